"""Get the facts of files from the cache, and have workers parse the files that it lacks."""

import contextlib
import functools
import os
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple

import anyio

from muscle_daemon import languages
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.domain.text import digest
from muscle_daemon.store.cache import Cache
from muscle_daemon.symbols.facts import Facts
from muscle_daemon.system.tasks import gather
from muscle_daemon.system.workers import NotImported, Worker

if TYPE_CHECKING:
    from muscle_daemon.symbols import parsing
else:
    parsing = NotImported("muscle_daemon.symbols.parsing")

VERSION = 4
"""Raise this when a file's facts would come out differently, so that cached ones are not used."""

_BYTES_PER_WORKER = 8_000_000
_LEAST_BYTES_PER_WORKER = 200_000


class Loaded(NamedTuple):
    encoded: dict[Source, str]
    """Facts stay JSON until they are needed, which takes far less memory."""
    parsed: int

    def facts(self, source: Source) -> Facts:
        return Facts.loads(self.encoded[source]) if source in self.encoded else Facts()


async def load(sources: Collection[Source], cache: Cache | None) -> Loaded:
    """Load the facts of any versions of files. Raises `ProcessError` if a worker fails."""
    keys = {
        source: digest("symbols", VERSION, source.digest, source.language)
        for source in sources
        if languages.symbol_syntax(source.language)
    }
    known = await cache.get(set(keys.values())) if cache else {}
    missing = {key: source for source, key in keys.items() if key not in known}
    limit = anyio.CapacityLimiter(os.cpu_count() or 1)

    async def parse(batch: Mapping[str, Source]) -> None:
        async with limit:
            texts = await anyio.to_thread.run_sync(_texts, batch)
            files = [(batch[key].language, text) for key, text in texts.items()]
            encoded = await Worker(parsing.parse_all, "Reading symbols").run(files)
        fresh = dict(zip(texts, encoded, strict=True))
        known.update(fresh)
        if cache:
            await cache.put("symbols", fresh)

    await gather(functools.partial(parse, batch) for batch in _batches(missing))
    return Loaded({s: known[key] for s, key in keys.items() if key in known}, len(missing))


def _batches(sources: Mapping[str, Source]) -> list[dict[str, Source]]:
    """Share sources evenly among workers, using every core unless there is little to do."""
    total, cores = sum(source.size for source in sources.values()), os.cpu_count() or 1
    rounds = total // (cores * _BYTES_PER_WORKER) + 1
    count = min(cores * rounds, total // _LEAST_BYTES_PER_WORKER + 1, len(sources))
    by_size = sorted(sources.items(), key=lambda item: item[1].size)
    return [dict(by_size[start::count]) for start in range(count)]


def _texts(sources: Mapping[str, Source]) -> dict[str, str]:
    texts = {}
    for key, source in sources.items():
        with contextlib.suppress(UnreadableError):
            texts[key] = source.read()
    return texts
