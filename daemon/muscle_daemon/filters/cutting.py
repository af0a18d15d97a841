"""Decide which lines of a command's output a filter keeps, and mark where lines were cut.

This runs users' regular expressions, so only the worker calls it.
"""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from muscle_daemon.domain.text import split_lines, without_colours

Rule = Mapping[str, Any]
"""A `Filter` as a plain mapping, which is how the worker receives it."""

_MAYBE_FAILED = re.compile(
    r"(?i:(?<!\b0 )(?<!\bno )\b(?:errors?|fail(?:ed|ures?|ing)?|fatal|panic(?:ked)?|traceback"
    r"|exception|segmentation fault|not ok|timed out)\b(?!:? 0\b))|[a-z](?:Error|Exception)\b|ERR!"
    r"|^E {2,}\S"
)
# These show a failure even if the exit status is 0, as it can be after a pipe or `|| true`.
_PLAINLY_FAILED = re.compile(
    r"\bFAIL(?:ED)?\b|^(?:error\b|not ok |Traceback |panic: )|: error\b"
    r"|\b[1-9]\d* (?:failed|failing|errors?)\b"
)
_ALWAYS_KEPT = 10


class Cut(NamedTuple):
    lines: list[list[str]]
    """The lines of the output, in one list for each stream."""
    kept: list[list[bool]]
    message: str | None
    """The success message that replaces the whole output, or None if lines are shown."""

    @property
    def total(self) -> int:
        return sum(map(len, self.lines))

    @property
    def removed(self) -> int:
        return self.total - sum(map(sum, self.kept))

    def shown(self, *, marked: bool = True) -> list[str]:
        """Render each stream's kept lines, with a marker at each cut if `marked` is set."""
        if self.message is not None:
            return [self.message + "\n"] + [""] * (len(self.lines) - 1)
        return [_render(*stream, marked) for stream in zip(self.lines, self.kept, strict=True)]


def matches(rule: Rule, command: str) -> bool:
    return not rule["command_regex"] or re.search(rule["command_regex"], command) is not None


def cut(rule: Rule, streams: Sequence[str], *, failed: bool) -> Cut:
    lines = [split_lines(text) for text in streams]
    uncoloured = [[without_colours(line).removesuffix("\r") for line in each] for each in lines]
    if not failed and _is_replaced(rule, list(itertools.chain(*uncoloured))):
        return Cut(lines, [[False] * len(each) for each in lines], rule["success_message"])
    kept = [_kept_lines(rule, each, failed) for each in uncoloured]
    left = itertools.compress(itertools.chain(*uncoloured), itertools.chain(*kept))
    if failed and not any(line.strip() for line in left):
        kept = [[n >= len(each) - _ALWAYS_KEPT for n in range(len(each))] for each in lines]
    return Cut(lines, kept, None)


def _is_replaced(rule: Rule, lines: list[str]) -> bool:
    if not (rule["success_message"] and rule["unless"]):
        return False
    unless_match = re.search(rule["unless"], "\n".join(lines), re.IGNORECASE | re.MULTILINE)
    signs = (sign.search(line) for sign in (_PLAINLY_FAILED, _MAYBE_FAILED) for line in lines)
    return not unless_match and not any(signs)


def _kept_lines(rule: Rule, lines: list[str], failed: bool) -> list[bool]:
    left: Sequence[int] = range(len(lines))
    if keep := [re.compile(pattern).search for pattern in rule["keep_regexes"]]:
        # Keep a failed command's last lines: they usually give the cause, which no regex foresees.
        end = len(lines) - _ALWAYS_KEPT if failed else len(lines)
        left = [n for n in left if n >= end or any(found(lines[n]) for found in keep)]
    for pattern in rule["strip_regexes"]:
        found = re.compile(pattern).search
        left = [n for n in left if not found(lines[n])]
    if (cap := rule["line_cap"]) and len(left) > cap:
        left = [*left[: cap // 2], *left[cap // 2 - cap :]]
    kept = [False] * len(lines)
    for n in itertools.chain(left, _failure_lines(lines) if failed else ()):
        kept[n] = True
    if heading := rule.get("heading_regex"):
        found = re.compile(heading).search
        for n in [n for n in range(len(lines) - 1) if kept[n + 1] and found(lines[n])]:
            kept[n] = True
    return kept


def _failure_lines(lines: list[str]) -> list[int]:
    """Return the indexes of the first and last few lines that mention a failure."""
    chosen: list[int] = []
    for sign in (_PLAINLY_FAILED, _MAYBE_FAILED):
        found = [n for n, line in enumerate(lines) if sign.search(line)]
        chosen += found[:_ALWAYS_KEPT] + found[-_ALWAYS_KEPT:]
    return chosen


def _render(lines: list[str], kept: list[bool], marked: bool) -> str:
    parts, start = [], 0
    for stays, run in itertools.groupby(kept):
        length = len(list(run))
        if stays:
            parts += lines[start : start + length]
        elif marked:
            parts.append(f"[... {length:,} line{'s' if length > 1 else ''} cut ...]")
        start += length
    return "".join(part + "\n" for part in parts)
