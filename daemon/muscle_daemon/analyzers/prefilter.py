"""Work out which words a file must hold for an ast-grep rule to match in it.

Compiling a rule and trying it at every node costs far more than looking for a word. Whatever is
not understood here asks for no word, so no match is ever lost.
"""

import functools
import json
import re
from collections.abc import Iterator
from typing import Any

Needs = list[tuple[str, ...]]
"""A file must hold at least one word of each tuple, perhaps as part of a longer word."""

_PATTERN_WORD = re.compile(r"(?<![\w$])[A-Za-z_]\w{2,}", re.A)
_REGEX_TOKEN = re.compile(
    r"\\[pPxuUb]\{[^}]*\}|\\[pPxuU]\w*|\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?:|\{[^}]*\}|.", re.S
)
_FLAGS_OR_NESTED_CLASS = re.compile(r"\(\?(?!:)|(?<!\\)\[[^\]]*\[")
_SHORTEST = 3


def needs_of(rule: Any) -> Needs:
    return _cached(json.dumps(rule, default=str))


def are_met(needs: Needs, text: str) -> bool:
    return all(any(word in text for word in clause) for clause in needs)


@functools.lru_cache(maxsize=4096)
def _cached(rule: str) -> Needs:
    try:
        return _of_rule(json.loads(rule))
    except RecursionError:
        return []


def _of_rule(rule: Any) -> Needs:
    needs: Needs = []
    for key, value in rule.items() if isinstance(rule, dict) else ():
        if key == "pattern" and isinstance(value, str) and "\\" not in value:
            needs += [(word,) for word in _PATTERN_WORD.findall(value)]
        elif key == "regex" and isinstance(value, str) and not _FLAGS_OR_NESTED_CLASS.search(value):
            needs += _of_regex(iter(_REGEX_TOKEN.findall(value)))
        elif key == "all" and isinstance(value, list):
            needs += [clause for each in value for clause in _of_rule(each)]
        elif key == "any" and isinstance(value, list):
            needs += _one_of([_of_rule(each) for each in value])
        elif key in ("has", "inside", "precedes", "follows"):
            needs += _of_rule(value)
    return needs


def _of_regex(tokens: Iterator[str]) -> Needs:
    """Read a regular expression up to its end, or the end of the group that it is in."""
    branches: list[list[Needs | str]] = [[]]
    for token in tokens:
        if token == ")":
            break
        if token == "|":
            branches.append([])
        elif token[0] == "(":
            branches[-1].append(_of_regex(tokens))
        elif token[0] in "?*{":
            branches[-1][-1:] = [" "]
        else:
            branches[-1].append(token if re.fullmatch(r"\w", token, re.A) else " ")
    return _one_of([_of_sequence(branch) for branch in branches])


def _of_sequence(parts: list[Needs | str]) -> Needs:
    words = "".join(part if isinstance(part, str) else " " for part in parts).split()
    groups = [clause for part in parts if isinstance(part, list) for clause in part]
    return [(word,) for word in words if len(word) >= _SHORTEST] + groups


def _one_of(choices: list[Needs]) -> Needs:
    if len(choices) == 1:
        return choices[0]
    if not choices or not all(choices):
        return []
    rarest = (max(needs, key=lambda clause: min(map(len, clause))) for needs in choices)
    return [tuple(word for clause in rarest for word in clause)]
