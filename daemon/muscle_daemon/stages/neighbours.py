"""Choose the code that a bundle calls and the code that calls it, and make excerpts of both."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import plain
from muscle_daemon.languages import is_test
from muscle_daemon.stages.pieces import Piece
from muscle_daemon.stages.prompt import View
from muscle_daemon.symbols.facts import CONSTRUCTORS, Definition, Facts
from muscle_daemon.symbols.index import Index, Reference
from muscle_daemon.symbols.resolving import Target
from muscle_daemon.workspace.tree import Tree

_CHANGED_WEIGHT = 20
_MOST_REFERENCES = 3000
_MOST_DEFINITIONS = 25
_MOST_OVERLOADS = 3
_CALLERS_EACH = 3
_BODY_LINES = 60
_TYPE_LINES = 25
_WIDTH = 160
_LEAST_USEFUL_BYTES = 100
CODE_SPAN = re.compile(r"`(?:[\w.]*\.)?([A-Za-z_]\w{2,})(?:\([^`]*)?`", re.A)


class Neighbour(NamedTuple):
    kind: Literal["callee", "caller", "leftover"]
    name: str
    path: str
    first: int
    last: int
    """`first` and `last` span the whole definition or call, however little of it `text` shows."""
    text: str
    cause: tuple[str, int] | None = None
    """For code that a change may have broken or missed, this is the file and line of the change."""


class _Choice(NamedTuple):
    neighbour: Neighbour
    lines: list[int]


async def around(
    pieces: Sequence[Piece],
    views: Mapping[Source, View],
    tree: Tree,
    room: int,
    index: Index | None = None,
) -> list[Neighbour]:
    """Pick the most relevant callees and callers that fit `room` bytes, taking each in turn."""
    if not room:
        return []
    index = index or Index(tree, None)
    await index.load(piece.source.path for piece in pieces)
    callers = await _callers(pieces, index)
    callees = await _callees(pieces, index) + await _named_in_prose(pieces, views, index)
    chosen: dict[tuple[str, int], Neighbour] = {}
    for choice in itertools.chain(*itertools.zip_longest(callees, callers)):
        if choice and room >= _LEAST_USEFUL_BYTES and choice.neighbour[2:4] not in chosen:
            neighbour, numbers = choice
            text = excerpt(neighbour.path, await tree.lines(neighbour.path), numbers)
            if (size := len(text.encode()) + 1) <= room:
                chosen[neighbour[2:4]] = neighbour._replace(text=text)
                room -= size
    return list(chosen.values())


async def uses_in(pieces: Sequence[Piece], index: Index) -> list[tuple[Reference, Target, int]]:
    """List what the pieces refer to, with weights. A changed line weighs most, and a test less."""
    weights: dict[Reference, int] = {}
    for piece in pieces:
        source, facts = piece.source, await index.facts(piece.source.path)
        touched = [each for each, _ in changed_definitions(source, facts) if each.kind != "type"]
        for chain, lines in facts.references.items():
            for line in (line for line in lines if piece.first <= line <= piece.last):
                # The lines around a change may belong to functions that have no part in it.
                in_touched = any(each.first <= line <= each.last for each in touched)
                if not in_touched and not source.touches(line - 2, line + 2, beside_deletions=True):
                    continue
                weight = _CHANGED_WEIGHT if source.touches(line, line) else 1
                weights[Reference(source.path, chain, line)] = weight * (2 - is_test(source.path))
    references = sorted(weights, key=lambda each: -weights[each])[:_MOST_REFERENCES]
    return [
        (reference, target, weights[reference])
        for reference, targets in zip(references, await index.resolve(references), strict=True)
        for target in targets[-_MOST_OVERLOADS:]
    ]


def excerpt(path: str, lines: Sequence[str], numbers: Iterable[int]) -> str:
    shown = (n for n in sorted(set(numbers)) if 0 < n <= len(lines) and lines[n - 1].strip())
    return "\n".join([f"In {path}:", *(f"{n}|{plain(lines[n - 1], _WIDTH)}" for n in shown)])


def changed_definitions(source: Source, facts: Facts) -> Iterator[tuple[Definition, int]]:
    """Yield each definition that a change touches outside its members, with the first such line."""
    seen = set()
    for hunk in source.hunks:
        for line in range(hunk.start, hunk.start + max(1, hunk.added)):
            named = (each for each in facts.around(line) if each.name and not each.local_to)
            own = next((each for each in named if each.kind != "value" or not each.owner), None)
            # A deletion just above a definition does not touch it.
            if own and own.first not in seen and (hunk.added or own.first < line):
                seen.add(own.first)
                yield own, line


async def _callees(pieces: Sequence[Piece], index: Index) -> list[_Choice]:
    heaviest, targets = Counter[tuple[str, int]](), {}
    for _, (path, definition), weight in await uses_in(pieces, index):
        is_variable = definition.kind == "value" and (definition.local_to or definition.owner)
        has_body = definition.first and (not is_variable or definition.name.isupper())
        if has_body and not _is_shown(pieces, path, definition.first):
            heaviest[path, definition.first] = max(heaviest[path, definition.first], weight)
            targets[path, definition.first] = Target(path, definition)
    return [await _body(targets[place], index) for place, _ in heaviest.most_common()]


async def _named_in_prose(
    pieces: Sequence[Piece], views: Mapping[Source, View], index: Index
) -> list[_Choice]:
    """Find what a document names in code spans, where the project defines that name once."""
    names = [
        name
        for source, first, last, *_ in pieces
        if source.language.kind == "prose"
        for name in CODE_SPAN.findall("\n".join(views[source].lines[first - 1 : last]))
    ]
    found = await index.defining([*dict.fromkeys(names)][: 4 * _MOST_DEFINITIONS])
    own = ([each for each in targets if not is_test(each.path)] for targets in found.values())
    return [await _body(targets[0], index) for targets in own if len(targets) == 1]


async def _body(target: Target, index: Index) -> _Choice:
    """Choose a callee's lines: its body, or for a large type its heading and constructor."""
    path, whole = target
    first, last, heading = whole.first, whole.last, []
    if whole.kind == "type" and last - first > _TYPE_LINES:
        members = (d for d in (await index.facts(path)).definitions if d.owner == whole.name)
        made_by = next((d for d in members if d.name in (*CONSTRUCTORS, whole.name)), None)
        heading = [first]
        first, last = (made_by.first, made_by.last) if made_by else (first, first + _TYPE_LINES)
    numbers = [*heading, *range(first, min(last, first + _BODY_LINES) + 1)]
    return _Choice(Neighbour("callee", whole.name, path, whole.first, whole.last, ""), numbers)


async def _callers(pieces: Sequence[Piece], index: Index) -> list[_Choice]:
    """List the callers of what the pieces define or change, each one's first before any second."""
    subjects = (await _subjects(pieces, index))[:_MOST_DEFINITIONS]
    rounds: list[list[_Choice]] = [[] for _ in range(_CALLERS_EACH)]
    found = await index.callers([target for target, _ in subjects])
    for ((home, definition), changed_at), uses in zip(subjects, found, strict=True):
        uses = [use for use in uses if not _is_shown(pieces, use.path, use.line)]
        # Other files come first, each once: they are what the model cannot guess at.
        firsts = {use.path: use for use in reversed(uses)}
        uses.sort(key=lambda use: (is_test(use.path), firsts[use.path] != use, use.path == home))
        for choices, (path, _, line) in zip(rounds, uses, strict=False):
            cause = (home, changed_at) if changed_at else None
            inside = [d.first for d in (await index.facts(path)).around(line) if d.name][:1]
            caller = Neighbour("caller", definition.name, path, line, line + 2, "", cause)
            choices.append(_Choice(caller, [*inside, *range(line, line + 3)]))
    return list(itertools.chain(*rounds))


async def _subjects(pieces: Sequence[Piece], index: Index) -> list[tuple[Target, int | None]]:
    """List the definitions whose callers matter, each with the line of its change, if any."""
    sources = sorted({piece.source: None for piece in pieces}, key=lambda s: is_test(s.path))
    removed, changed, others = await index.removed_by(sources), [], []
    gone: list[tuple[Target, int | None]] = []
    for source in sources:
        path, facts = source.path, await index.facts(source.path)
        for definition in removed.get(path, []):
            cuts = (h for h in source.hunks if 0 <= definition.first - h.old_start < h.removed)
            line = max(1, min(next(cuts, source.hunks[0]).start, source.line_count))
            if _is_shown(pieces, path, line):
                gone.append((Target(path, definition), line))
        for definition, line in changed_definitions(source, facts):
            if _is_shown(pieces, path, line):
                changed.append((Target(path, definition), line))
        if source.before is None:
            others += [
                (Target(path, each), None)
                for each in facts.definitions
                if each.name and each.kind != "value" and not each.local_to
                if _is_shown(pieces, path, each.first)
            ]
    return [*gone, *changed, *others]


def _is_shown(pieces: Sequence[Piece], path: str, line: int) -> bool:
    return any(piece.source.path == path and piece.first <= line <= piece.last for piece in pieces)
