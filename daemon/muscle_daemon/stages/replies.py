"""Cache a model's answers, and reuse each while the code that it depends on is unchanged."""

import contextlib
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, NamedTuple

from muscle_daemon.domain.text import digest
from muscle_daemon.domain.tool import LookupTool, RefusedError
from muscle_daemon.models import inquiry
from muscle_daemon.models.agent import is_agent
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.models.inquiry import Bounds, Question
from muscle_daemon.models.session import ModelSession
from muscle_daemon.stages.context import StageContext
from muscle_daemon.workspace import lookups
from muscle_daemon.workspace.tree import Tree, checked_path

Entry = dict[str, Any]


class Passage(NamedTuple):
    """Names lines of another file that an answer depends on. No `last` means the whole file."""

    path: str
    first: int = 1
    last: int | None = None


class NewReply(NamedTuple):
    entry: Entry
    by: Endpoint | None
    """This is the model that answered, or None if the entry is partial and must not be cached."""
    passages: Sequence[Passage] = ()


class _Shared(NamedTuple):
    entry: Entry
    key: str
    label: str


class Replies:
    def __init__(
        self, session: ModelSession, context: StageContext, tree: Tree, bounds: Bounds
    ) -> None:
        self.lookups = 0
        self.models: set[str] = set()
        self.reused: dict[str, tuple[str, int]] = {}
        """Maps the key of each reused answer to its stage and the tokens that it first cost."""
        self._session = session
        self._context = context
        self._tree = tree
        self._bounds = bounds
        self._digests: dict[str, str] = {}

    def tools(self, read: set[str]) -> list[LookupTool]:
        """Return the model's lookup tools, which add the path of each file read to `read`."""

        def watched(tool: LookupTool) -> LookupTool:
            async def run(arguments: Any) -> str:
                result = await tool.run(arguments)
                read.add(checked_path(arguments.path))
                return result

            return tool._replace(run=run) if tool.name == "read" else tool

        return list(map(watched, lookups.tools(self._tree, None)))

    async def ask(self, question: Question) -> tuple[inquiry.InquiryResult, list[Passage]]:
        read: set[str] = set()
        outcome = await inquiry.inquire(self._session, question, self.tools(read), self._bounds)
        self.lookups += len(outcome.lookups)
        if outcome.by:
            self.models.add(outcome.by.label)
        return outcome, [Passage(path) for path in sorted(read)]

    async def known(self, stage: str, work: Iterable[str]) -> dict[str, Entry]:
        """Load valid cached answers from any of a stage's models, preferring earlier models."""
        models = await self._models(stage)
        keys = [(key, model, digest(key, mark)) for key in work for model, mark in models.items()]
        stored = await self._context.cache.get({full for _, _, full in keys})
        found: dict[str, Entry] = {}
        for key, model, full in keys:
            if key not in found and full in stored and await self._is_current(stored[full]):
                found[key] = stored[full]
                self.reused[key] = stage, stored[full]["tokens"]
                self.models.add(model.label)
        return found

    async def once(
        self, stage: str, key: str, ask: Callable[[], Awaitable[NewReply]]
    ) -> tuple[Entry, bool]:
        """Return the answer for a key, asking only if needed, and whether it was reused."""
        marks = await self._models(stage)
        # An agent answers one job's tasks, so it cannot be kept waiting for another job's.
        owner = id(self) if self._session.asks_an_agent(stage) else None
        async with self._context.locks.hold(digest(key, [*marks.values()], owner)) as held:
            # A job that stores nothing still hands its answer to those that wait for it.
            if held.result and (entry := held.result.entry) and await self._is_current(entry):
                label, full = held.result.label, held.result.key
                self.models.add(label)
                self.reused[key] = stage, entry["tokens"]
                await self._context.cache.put("reply", {full: entry})
                return entry, True
            if entry := (await self.known(stage, [key])).get(key):
                return entry, True
            fresh = await ask()
            if fresh.by:
                fresh.entry["rests_on"] = await self._fingerprints(fresh.passages)
                held.result = _Shared(fresh.entry, digest(key, marks[fresh.by]), fresh.by.label)
                await self._context.cache.put("reply", {held.result.key: fresh.entry})
            return fresh.entry, False

    async def _models(self, stage: str) -> dict[Endpoint, str]:
        """Map each of a stage's models to a digest of everything that affects its answers."""
        models = {}
        for channel in self._session.chain(stage):
            advice = await channel.advice(stage)
            # An agent makes its own lookups, so its answers serve every intensity.
            bounds = None if is_agent(channel.endpoint) else self._bounds
            models[channel.endpoint] = digest(channel.endpoint.identity, advice, bounds)
        return models

    async def _fingerprints(self, passages: Sequence[Passage]) -> list[Any]:
        marks, files = [], await self._file_digests(path for path, _, _ in passages)
        for path, first, last in passages:
            with contextlib.suppress(RefusedError):
                lines = await self._tree.lines(path)
                opening, count = digest(lines[first - 1 : first]), len(lines[first - 1 : last])
                wanted = _mark(lines, first - 1, count) if last else digest(lines)
                marks.append([path, opening if last else None, count, wanted, files.get(path)])
        return marks

    async def _is_current(self, entry: Entry) -> bool:
        files = await self._file_digests(mark[0] for mark in entry["rests_on"])
        for path, opening, count, wanted, *whole in entry["rests_on"]:
            if path in files and whole == [files[path]]:
                continue
            found = []
            with contextlib.suppress(RefusedError):
                lines = await self._tree.lines(path)
                starts = (n for n in range(len(lines)) if digest(lines[n : n + 1]) == opening)
                found = [_mark(lines, n, count) for n in starts] if opening else [digest(lines)]
            if wanted not in found:
                return False
        return True

    async def _file_digests(self, paths: Iterable[str]) -> dict[str, str]:
        """Return digests that show, without reading it, that a file has not changed at all."""
        new = sorted(set(paths) - self._digests.keys())
        self._digests |= {source.path: source.digest for source in await self._tree.sources(new)}
        return self._digests


def _mark(lines: Sequence[str], start: int, count: int) -> str:
    """Digest a passage, and whether its block goes on, so that an appended line is noticed too."""
    passage = lines[start : start + count]
    following = next((line for line in lines[start + count :] if line.strip()), "")
    first, after = (len(line) - len(line.lstrip()) for line in ("".join(passage[:1]), following))
    return digest(passage, after > first)
