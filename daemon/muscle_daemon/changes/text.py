"""Reduce code to its words and tokens, so that layout and comments make no difference."""

import functools
import re
from collections.abc import Iterable

from muscle_daemon import languages
from muscle_daemon.domain.text import one_line
from muscle_daemon.languages.c import keywords

_STRING = r""""{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`"""
_WORD = re.compile(r"[^\W\d]\w*")
_TOKEN = re.compile(r"\d[\w.]*(?:(?<=[eE])-\d+)?|\w+|[<>=!:]=+|&&|\|\||\?[.?]|=>|[^\s,;]")
_MOST_NAMED = 3


def words(text: str) -> set[str]:
    return set(_WORD.findall(text))


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.replace("'", '"'))


def has_word(text: str, word: str) -> bool:
    return word in text and _whole(word).search(text) is not None


def without_comments(path: str, text: str) -> str:
    """Blank out comments and Python's docstrings. Every line keeps its number."""

    def kept(match: re.Match[str]) -> str:
        start = text.rfind("\n", 0, match.start()) + 1
        is_docstring = match[0][:3] in ('"""', "'''") and not text[start : match.start()].strip()
        return match[1] if match[1] and not is_docstring else "\n" * match[0].count("\n")

    return _strings_and_comments(languages.spec_of(path).comments).sub(kept, text)


def without_strings(code: str) -> str:
    """Replace each string by `"_"`, or by `""` if it is empty. Every line keeps its number."""

    def blank(match: re.Match[str]) -> str:
        return ('""' if len(match[0]) == 2 else '"_"') + "\n" * match[0].count("\n")

    return re.sub(_STRING, blank, code)


def comments_in(path: str, text: str) -> dict[int, str]:
    """Map the first line of each comment to its text."""
    found, line, position = {}, 1, 0
    for match in _strings_and_comments(languages.spec_of(path).comments).finditer(text):
        if not match[1]:
            line, position = line + text.count("\n", position, match.start()), match.start()
            found[line] = match[0]
    return found


def likeness(one: Iterable[str], other: Iterable[str]) -> float:
    """Return the share of two collections' distinct items that they have in common."""
    one, other = set(one), set(other)
    return len(one & other) / max(1, len(one | other))


def span(code: str, limit: int = 100) -> str:
    code = keywords.as_written(code)
    return f"`{one_line(code.replace('`', chr(39)), limit)}`"


def listed(names: Iterable[str], most: int = _MOST_NAMED) -> str:
    """Join the first few names, and count the rest."""
    names = list(dict.fromkeys(names))
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


@functools.cache
def _strings_and_comments(marks: str) -> re.Pattern[str]:
    forms = [r"/\*[\s\S]*?\*/" if m == "/*" else re.escape(m) + ".*" for m in marks.split()]
    return re.compile("|".join([f"({_STRING})", *forms]))


@functools.cache
def _whole(word: str) -> re.Pattern[str]:
    # A pattern that starts with the word itself is searched for many times faster.
    return re.compile(rf"{re.escape(word)}(?![\w$])(?<![\w$]{re.escape(word)})")
