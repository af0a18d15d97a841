"""Plan the requests for a diff: leave out repeats of one edit, and keep related files together."""

import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Sequence

import anyio

from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.source import Source
from muscle_daemon.stages import bundles, neighbours, sweeps
from muscle_daemon.stages.briefs import Briefs
from muscle_daemon.stages.bundles import Bundle
from muscle_daemon.stages.change_map import Change
from muscle_daemon.stages.pieces import Piece


async def plan(
    change: Change, pieces: Sequence[Piece], limit: int, briefs: Briefs
) -> tuple[list[Bundle], list[Gap]]:
    """Return the bundles, and the files that are left out because they only repeat an edit."""
    kept, repeats, links = list(pieces), dict[Source, sweeps.Edit](), Counter[tuple[str, str]]()
    if briefs.may_read_others:
        with briefs.warning_on_failure():
            kept, repeats = await _without_repeats(change, pieces, briefs)
    work = bundles.group_linked(kept, limit, links)
    if len(work) > 1:
        with briefs.warning_on_failure():
            await _name_definitions(change, briefs)
            work = bundles.group_linked(kept, limit, await _links(kept, briefs))
    change.repeats = repeats.keys() - {piece.source for piece in kept}
    return work, [
        Gap(file=source.path, reason=f"with only a repeated edit ({edit})", stage="semantic")
        for source, edit in repeats.items()
        if source in change.repeats
    ]


async def _without_repeats(
    change: Change, pieces: Sequence[Piece], briefs: Briefs
) -> tuple[list[Piece], dict[Source, sweeps.Edit]]:
    edited = {piece.source for piece in pieces if piece.source.before}
    views = {source: await briefs.view(source) for source in edited}
    edits = await anyio.to_thread.run_sync(sweeps.repeated_edits, views)
    found = await sweeps.confirmed(edits, briefs.tree)
    if not found:
        return list(pieces), {}
    change.sweeps = [sweep.summary() for sweep in found]
    briefs.leftovers = [each for sweep in found for each in sweep.neighbours()]

    def repeated() -> dict[Piece, sweeps.Edit]:
        judged = (
            (p, sweeps.only_repeats(p, views[p.source], found)) for p in pieces if p.source in views
        )
        return {piece: edit for piece, edit in judged if edit}

    repeats = await anyio.to_thread.run_sync(repeated)
    return [p for p in pieces if p not in repeats], {p.source: edit for p, edit in repeats.items()}


async def _name_definitions(change: Change, briefs: Briefs) -> None:
    await briefs.index.load(source.path for source in change.sources)
    removed = await briefs.index.removed_by(change.sources)
    for source in change.sources:
        facts = await briefs.index.facts(source.path)
        changed = [definition for definition, _ in neighbours.changed_definitions(source, facts)]
        if source.before is None:
            changed = [d for d in facts.definitions if d.name and not d.owner and not d.local_to]
        gone = [f"{definition.name} (removed)" for definition in removed.get(source.path, [])]
        change.definitions[source] = [*gone, *(definition.name for definition in changed)]


async def _links(pieces: Sequence[Piece], briefs: Briefs) -> Counter[tuple[str, str]]:
    """Weigh how much each two files need each other: by references, and a little by name."""
    sources, links = {p.source.path: p.source for p in pieces}, Counter[tuple[str, str]]()
    for use, (home, definition), weight in await neighbours.uses_in(pieces, briefs.index):
        if home in sources and home != use.path:
            is_changed = sources[home].touches(definition.first, definition.last)
            links[min(use.path, home), max(use.path, home)] += weight * (5 if is_changed else 1)
    for _, namesakes in itertools.groupby(sorted(sources, key=_stem), _stem):
        links.update(itertools.pairwise(namesakes))
    return links


def _stem(path: str) -> str:
    """Return what a file's name shares with that of its test, its header or its style sheet."""
    return re.sub(r"^test_|(_test|Tests?)$", "", posixpath.basename(path).partition(".")[0])
