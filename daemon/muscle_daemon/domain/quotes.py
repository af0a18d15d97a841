"""Find where the code that a model quoted is in a file."""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

Span = tuple[int, int]
"""A span is a range's first and last line, counted from 1."""

MIN_QUOTE_LENGTH = 8
"""A quote shorter than this, such as `}`, fits too many places to be trusted on its own."""

_LINE_NUMBER = re.compile(r"(?m)^\s*(?:\d+\+?|-)\|")


def spans(quote: str, lines: Sequence[str], within: Iterable[Span], hint: int) -> list[Span]:
    """Return the line ranges inside `within` that a quote can refer to, ignoring whitespace.

    A short quote counts only at the line `hint`, or where it alone matches whole lines.
    """
    needle = strip_whitespace(quote)
    if not needle:
        return []
    found = [span for part in within for span in _occurrences(needle, lines, *part)]
    if len(needle) >= MIN_QUOTE_LENGTH:
        return found
    named = [span for span in found if span[0] <= hint <= span[1]]
    whole = [(a, b) for a, b in found if strip_whitespace("".join(lines[a - 1 : b])) == needle]
    return named or (whole if len(whole) == 1 else [])


def distance(span: Span, hint: int) -> int:
    return max(span[0] - hint, hint - span[1], 0)


def line_hint(value: object) -> int:
    match = re.match(r"\d{1,9}", str(value).strip())
    return int(match[0]) if match else 0


def unnumbered(quote: str) -> str:
    """Remove from a quote the line numbers that prompts put in front of code."""
    return _LINE_NUMBER.sub("", quote)


def strip_whitespace(code: str) -> str:
    return "".join(code.split())  # Models re-indent and re-wrap what they copy.


def _occurrences(needle: str, lines: Sequence[str], first: int, last: int) -> Iterator[Span]:
    rows = [strip_whitespace(line) for line in lines[first - 1 : last]]
    ends, haystack, at = list(itertools.accumulate(map(len, rows))), "".join(rows), -1
    while (at := haystack.find(needle, at + 1)) >= 0:
        end = bisect.bisect_left(ends, at + len(needle))
        yield first + bisect.bisect_right(ends, at), first + end
