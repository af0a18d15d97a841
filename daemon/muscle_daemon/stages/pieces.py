"""Cut files into pieces that fit a request, where a reader would cut them."""

import itertools
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import digest, split_lines

Span = tuple[int, int]
"""A span is a first and a last line number, counted from 1."""

_AROUND_A_CHANGE = 12
_ENCLOSING_LINES = 150
_COMMENT_OR_DECORATOR = ("@", "#", "//", "/*", "*")
_CONTINUES = (")", "]", "}", "else", "elif", "except", "finally", "catch", "end")


class Piece(NamedTuple):
    source: Source
    first: int
    last: int
    size: int
    digest: str
    """This digest covers only the piece's text, so adding lines above does not change it."""


def whole(source: Source) -> Piece:
    return Piece(source, 1, source.line_count, source.size, source.digest)


def cut(source: Source, definitions: Sequence[Span], limit: int) -> list[Piece]:
    """Cut the lines in scope into pieces: the whole file, or the surroundings of each change."""
    layout = _Layout(source, definitions)
    spans = _changed_spans(source, definitions) if source.before else [(1, source.line_count)]
    return [piece for span in spans for piece in layout.fit(span, limit)]


def halve(piece: Piece) -> list[Piece]:
    """Split in two a piece that was too large for the model to read or answer in one request."""
    if piece.first >= piece.last:
        return [piece]
    layout = _Layout(piece.source, [])
    at = layout.best_cut(piece.first, piece.last, margin=3)
    return [layout.piece(piece.first, at - 1), layout.piece(at, piece.last)]


def deletions(source: Source, first: int, last: int) -> Iterator[tuple[int, int, int]]:
    """Yield the deletions in a span as (line they precede, old first line, line count)."""
    for hunk in source.hunks:
        if hunk.removed and first <= min(hunk.start, max(1, source.line_count)) <= max(1, last):
            yield hunk.start, hunk.old_start, hunk.removed


def _changed_spans(source: Source, definitions: Sequence[Span]) -> list[Span]:
    spans: list[Span] = []
    for hunk in source.hunks:
        start, end = hunk.start, hunk.start + max(hunk.added, 1) - 1
        around = [(start - _AROUND_A_CHANGE, end + _AROUND_A_CHANGE)]
        enclosing = [(a, b) for a, b in definitions if a <= start <= b and b - a < _ENCLOSING_LINES]
        around += sorted(enclosing, key=lambda span: span[1] - span[0])[:1]
        first = max(1, min(a for a, _ in around))
        last = min(source.line_count, max(b for _, b in around))
        while spans and first <= spans[-1][1] + 1:
            earlier = spans.pop()
            first, last = min(first, earlier[0]), max(last, earlier[1])
        spans.append((first, last))
    return spans


class _Layout:
    def __init__(self, source: Source, definitions: Sequence[Span]) -> None:
        self._source = source
        self._lines = split_lines(source.read())
        self._old = split_lines(source.before.read()) if source.before else []
        self._offsets = [0, *itertools.accumulate(len(line) + 1 for line in self._lines)]
        steps = [0] * (len(self._lines) + 3)
        for first, last in definitions:
            # A definition begins with the comments and decorators above it.
            while first > 1 and self._lines[first - 2].lstrip().startswith(_COMMENT_OR_DECORATOR):
                first -= 1
            steps[first + 1] += 1
            steps[min(last, len(self._lines)) + 1] -= 1
        self._depth = list(itertools.accumulate(steps))

    def fit(self, span: Span, limit: int) -> list[Piece]:
        piece = self.piece(*span)
        if piece.size <= limit or piece.first >= piece.last:
            return [piece]
        at = self.best_cut(*span, margin=16)
        return self.fit((span[0], at - 1), limit) + self.fit((at, span[1]), limit)

    def best_cut(self, first: int, last: int, margin: int) -> int:
        """Choose the line that starts a new piece, not within 1/margin of either end.

        Ties are broken by the line's text, not its position, so that an edit moves few cuts.
        """
        edge = (last - first) // margin
        return min(range(first + 1 + edge, last + 1 - edge), key=self._cost)

    def piece(self, first: int, last: int) -> Piece:
        gone = [
            (before - first, self._old[start - 1 : start - 1 + count])
            for before, start, count in deletions(self._source, first, last)
        ]
        added = [
            (hunk.start - first, hunk.added)
            for hunk in self._source.hunks
            if hunk.start <= last and first < hunk.start + hunk.added
        ]
        size = self._offsets[last] - self._offsets[first - 1]
        size += sum(len(line) + 1 for _, lines in gone for line in lines)
        text_digest = digest(self._lines[first - 1 : last], gone, added)
        return Piece(self._source, first, last, size, text_digest)

    def _cost(self, number: int) -> tuple[int, ...]:
        line, above = self._lines[number - 1], self._lines[number - 2].strip()
        code = line.lstrip()
        poor = not code or code.startswith(_CONTINUES) or above.startswith(_COMMENT_OR_DECORATOR)
        indent = len(line) - len(code)
        return self._depth[number], poor, indent, bool(above), zlib.crc32(line.encode())
