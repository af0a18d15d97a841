"""Recognise lines that look like definitions, to rank and cut excerpts of any text.

Nothing is resolved here. To learn what a name refers to, ask `symbols`.
"""

import re
from collections.abc import Sequence

from muscle_daemon import languages

_LONGEST_LINE = 300
_FORMS = [
    re.compile(pattern)
    for pattern in (
        r"\s*(?:[a-z]+(?:\(\w+\))? +){0,4}?"
        rf"(?:{languages.any_word('definitions')})"
        r" +(?:\([^()]*\) *)?([\w$]+)",
        # A method with no keyword, as in Java and JavaScript.
        r"\s*(?:[\w<>\[\],.?*&]+ +){0,6}(?!(?:if|for|while|switch|catch|return)\b)([\w$]+)"
        r"\([^();]*\)[^;=(){]*\{\s*$",
        # At the top level only: a local variable defines nothing that a report would name.
        r"(?:(?:export|pub|const|let|var|static) +)*(?:exports\.)?([\w$]+) *(?::[^=]+)?=(?!=)",
        r"\s+(?:(?:public|private|protected|static|final) +)+[\w<>\[\],. ]+ ([\w$]+) *=",
    )
]


def defined_in(line: str) -> str | None:
    matches = (form.match(line[:_LONGEST_LINE]) for form in _FORMS)
    return next((match[1] for match in matches if match), None)


def end_of(lines: Sequence[str], first: int) -> int:
    """Return the last line of the definition that starts at line `first`, going by indentation."""
    depth, last = _indent(lines[first - 1]), first
    for number in range(first + 1, len(lines) + 1):
        if not (line := lines[number - 1]).strip():
            continue
        if _indent(line) < depth or (_indent(line) == depth and line.lstrip()[0] not in "{})]"):
            break
        last = number
    return last


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
