"""Find where a model's quote stands in the code."""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

Span = tuple[int, int]
"""The first and the last line, counted from 1."""

TELLING_QUOTE = 8
"""A shorter quote, such as `}`, fits too many places: it counts only at the line that was named."""

_LINE_NUMBER = re.compile(r"(?m)^\s*(?:\d+\+?|-)\|")


def spans(quote: str, lines: Sequence[str], within: Iterable[Span], hint: int) -> list[Span]:
    """Every place that the quote can mean, in those parts of the file."""
    needle = bare(quote)
    if not needle:
        return []
    found = [span for part in within for span in _occurrences(needle, lines, *part)]
    if len(needle) >= TELLING_QUOTE:
        return found
    named = [span for span in found if span[0] <= hint <= span[1]]
    whole = [(a, b) for a, b in found if bare("".join(lines[a - 1 : b])) == needle]
    return named or (whole if len(whole) == 1 else [])


def distance(span: Span, hint: int) -> int:
    return max(span[0] - hint, hint - span[1], 0)


def line_hint(value: object) -> int:
    match = re.match(r"\d{1,9}", str(value).strip())
    return int(match[0]) if match else 0


def unnumbered(quote: str) -> str:
    """Without the line numbers that prompts put in front of code."""
    return _LINE_NUMBER.sub("", quote)


def bare(code: str) -> str:
    return "".join(code.split())  # Models re-indent and re-wrap what they copy.


def _occurrences(needle: str, lines: Sequence[str], first: int, last: int) -> Iterator[Span]:
    rows = [bare(line) for line in lines[first - 1 : last]]
    ends, haystack, at = list(itertools.accumulate(map(len, rows))), "".join(rows), -1
    while (at := haystack.find(needle, at + 1)) >= 0:
        end = bisect.bisect_left(ends, at + len(needle))
        yield first + bisect.bisect_right(ends, at), first + end
