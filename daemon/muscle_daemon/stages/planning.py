"""Decide which files are sent to the model, and cut those files into pieces."""

from collections.abc import Sequence

import anyio

from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import digest
from muscle_daemon.stages import pieces
from muscle_daemon.stages.context import StageContext, StageResult, unreadable
from muscle_daemon.stages.pieces import Piece
from muscle_daemon.symbols import loading
from muscle_daemon.system.process import ProcessError
from muscle_daemon.system.secrets import is_secret_file

_LARGEST_DOCUMENT = 20_000
# Raise this when `pieces.cut` would cut differently, so that cached cuts are not used.
_VERSION = 2


def reason_to_withhold(source: Source, *, named: bool) -> str | None:
    """Say why a file is kept from the model. A `named` file is sent unless secret or empty."""
    if is_secret_file(source.path) or (source.before and is_secret_file(source.before.path)):
        return "secret file, never sent to a model"
    if any(
        s and s.language[:2] == ("notebook", "data") and s.size for s in (source, source.before)
    ):
        return "not a valid notebook, so its code cannot be told from its outputs"
    if not source.line_count and not source.hunks:
        return "empty"
    kind = source.language.kind
    if source.path.endswith((".json", ".xml")) and source.size > _LARGEST_DOCUMENT:
        kind = "data"
    return f"{kind}, not code" if kind in ("prose", "data") and not named else None


async def split(
    sources: Sequence[Source], limit: int, context: StageContext, outcome: StageResult
) -> tuple[list[Piece], dict[Source, str]]:
    """Cut sources into ordered pieces, caching the cuts, and also return any read errors."""

    def key_of(source: Source) -> str:
        earlier = source.before and source.before.digest
        return digest(
            "cuts", _VERSION, loading.VERSION, limit, source.digest, earlier, source.language
        )

    keys = {source: key_of(source) for source in sources if source.before or source.size > limit}
    cuts = await context.cache.get(set(keys.values()))
    todo = [source for source, key in keys.items() if key not in cuts]
    problems = await anyio.to_thread.run_sync(unreadable, todo)
    if todo := [source for source in todo if source not in problems]:
        try:
            outcome.analyzer_runs += 1
            loaded = await loading.load(todo, context.cache)
        except ProcessError:
            loaded = loading.Loaded(
                {}, 0
            )  # Indentation and blank lines still give fair places to cut.

        def cut_all() -> dict[str, list[tuple[object, ...]]]:
            return {
                keys[source]: [
                    p[1:] for p in pieces.cut(source, loaded.facts(source).spans(), limit)
                ]
                for source in todo
            }

        fresh = await anyio.to_thread.run_sync(cut_all)
        await context.cache.put("cuts", fresh)
        cuts |= fresh
    found: list[Piece] = []
    for source in sources:
        if source not in keys:
            found.append(pieces.whole(source))
        elif source not in problems:
            found += [Piece(source, *row) for row in cuts[keys[source]]]
    return found, problems
