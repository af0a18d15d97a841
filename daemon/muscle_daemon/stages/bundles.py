"""Group pieces into requests, so that editing one file leaves the other groups as they were.

Filling bundles in order would shift every later one when a file grows. Here a list that is too
large is cut at a place chosen by the paths alone, and so on in each half.
"""

import itertools
import os
import zlib
from collections.abc import Mapping, Sequence

from muscle_daemon.stages.pieces import Piece

Bundle = tuple[Piece, ...]

_MOST_PIECES = 24


def group(pieces: Sequence[Piece], limit: int) -> list[Bundle]:
    """Group pieces, sorted by path and line, into bundles that fit the size `limit`."""
    costs = [_cost(piece, pieces[index - 1]) for index, piece in enumerate(pieces)]
    bundles, pending = [], [(0, len(pieces))] if pieces else []
    while pending:
        start, end = pending.pop()
        fits = end - start <= _MOST_PIECES and sum(p.size for p in pieces[start:end]) <= limit
        if fits or end - start == 1:
            bundles.append(tuple(pieces[start:end]))
        else:
            at = min(range(start + 1, end), key=costs.__getitem__)
            pending += [(at, end), (start, at)]
    return bundles


def group_linked(
    pieces: Sequence[Piece], limit: int, links: Mapping[tuple[str, str], int]
) -> list[Bundle]:
    """Group the pieces of a diff, keeping together the files with the heaviest `links`."""
    clusters: dict[str, list[Piece]] = {}
    for piece in pieces:
        clusters.setdefault(piece.source.path, []).append(piece)
    for a, b in sorted(links, key=lambda pair: (-links[pair], pair)):
        one, other = clusters.get(a, []), clusters.get(b, [])
        if one is not other and _fits(one + other, limit):
            joined = one + other
            clusters |= {piece.source.path: joined for piece in joined}
    packed: list[list[Piece]] = []
    for cluster in {id(each): each for each in clusters.values()}.values():
        for part in group(cluster, limit):
            if roomy := next((each for each in packed if _fits([*each, *part], limit)), None):
                roomy += part
            else:
                packed.append([*part])
    return [tuple(sorted(each, key=lambda p: (p.source.path, p.first))) for each in packed]


def by_file(bundle: Bundle) -> list[Bundle]:
    return [tuple(parts) for _, parts in itertools.groupby(bundle, lambda piece: piece.source)]


def _fits(pieces: Sequence[Piece], limit: int) -> bool:
    few = len({piece.source for piece in pieces}) <= _MOST_PIECES
    return few and sum(piece.size for piece in pieces) <= limit


def _cost(piece: Piece, previous: Piece) -> tuple[bool, bool, int]:
    """Score a cut between two pieces, so a file's pieces and a folder's files stay together."""
    path, other = piece.source.path, previous.source.path
    name = piece.digest if path == other else path
    return path == other, os.path.dirname(path) == os.path.dirname(other), zlib.crc32(name.encode())
