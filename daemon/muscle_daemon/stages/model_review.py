"""The model stage, which runs passes over each bundle, merges them and gets second opinions."""

import functools
import itertools
from collections.abc import Mapping, Sequence

import anyio

from muscle_daemon.analyzers import suppression
from muscle_daemon.domain.coverage import Gap, Tally
from muscle_daemon.domain.finding import Finding, Level, by_severity, rank
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.tokens import CODE_BYTES
from muscle_daemon.models import inquiry
from muscle_daemon.models.budget import LIKELY_REPLY
from muscle_daemon.models.dialects import Usage
from muscle_daemon.models.session import ModelSession
from muscle_daemon.stages import bundles, diffs, estimate, finder, merging, planning, refuter, risk
from muscle_daemon.stages.briefs import Briefs
from muscle_daemon.stages.bundles import Bundle
from muscle_daemon.stages.context import StageContext, StageResult, unreadable
from muscle_daemon.stages.depth import Depth
from muscle_daemon.stages.estimate import Estimate
from muscle_daemon.stages.finder import Finder, FinderResult
from muscle_daemon.stages.replies import Entry, Replies
from muscle_daemon.store.tallies import Sum
from muscle_daemon.system.tasks import gather

# Workers beyond the provider's slots get the next requests ready while those are waited for.
_AHEAD = 2
# A request is about this many times as large as the code in it.
_OVERHEAD = 1.6


class ModelStage:
    def __init__(
        self,
        session: ModelSession,
        briefs: Briefs,
        context: StageContext,
        depth: Depth,
        *,
        bundle_bytes: int,
        named: bool,
        floor: Level,
        known: Sequence[Finding],
        past_bugs: Mapping[str, int],
    ) -> None:
        """Prepare the stage.

        A file that the user `named` is sent whatever its kind. Findings below `floor` are not
        shown, so they get no second opinion. `known` and `past_bugs` rank the files by risk.
        """
        bounds = depth.bounds if briefs.may_read_others else depth.bounds._replace(rounds=1)
        self._depth, self._bundle_bytes = depth, bundle_bytes
        self._named, self._floor = named, floor
        self._risk = functools.partial(risk.of, known=known, past=past_bugs)
        self._session = session
        self._briefs = briefs
        self._context = context
        self._replies = Replies(session, context, briefs.tree, bounds)
        self._bounds = bounds
        self._finder = Finder(session, depth, briefs, self._replies)
        self._outcome = StageResult(opinions=Tally() if depth.refutes else None)
        self._keys: dict[Bundle, list[str]] = {}
        self._cached: dict[str, Entry] = {}
        self._problems: dict[Source, str] = {}
        self._asked: set[Source] = set()
        self._preparing = anyio.Lock(fast_acquire=True)

    async def review(self, sources: Sequence[Source]) -> StageResult:
        outcome, (sent, work) = self._outcome, await self._plan(sources)
        if self._session.budget:
            work = await self._riskiest_first(work)
        queue, finished = iter(work), itertools.count(1)

        async def worker() -> None:
            for bundle in queue:
                await self._collect(bundle, await self._passes(bundle))
                done = next(finished)
                if self._missing(bundle):
                    self._context.progress("semantic", done, len(work))

        if any(map(self._missing, work)):
            self._context.progress("semantic", 0, len(work))
        await gather([worker] * (self._session.concurrency + _AHEAD))
        for source in sent:
            if reason := self._problems.get(source):
                outcome.failed.append(Gap(file=source.path, reason=reason, stage="semantic"))
            elif source in self._asked:
                outcome.tally.done += 1
            else:
                outcome.tally.cached += 1
        outcome.tally.skipped = len(outcome.skipped)
        outcome.tally.failed = len(sent) - outcome.tally.done - outcome.tally.cached
        for stage, tokens in self._replies.reused.values():
            outcome.yields.append(("reply", stage, Sum(1, tokens)))
        outcome.briefings = list(self._finder.briefings.values())
        outcome.models, outcome.lookups = sorted(self._replies.models), self._replies.lookups
        return outcome

    async def estimate(
        self, sources: Sequence[Source], reply: int | None
    ) -> tuple[Estimate, StageResult]:
        _, work = await self._plan(sources)
        sizes, tools = [], [] if self._session.asks_an_agent("find") else self._replies.tools(set())
        advice = len(await self._session.chain("find")[0].advice("find")) // CODE_BYTES
        unanswered, passes = list(filter(self._missing, work)), len(self._finder.lenses)
        for bundle in unanswered:
            brief = await self._briefs.for_finder(bundle)
            for lens in self._missing(bundle):
                question = self._finder.question(bundle, brief, lens)
                sizes.append(inquiry.opening_tokens(question, tools, self._bounds) + advice)
            self._context.progress("estimate", len(sizes), len(unanswered) * passes)
        cached = len(work) * passes - len(sizes)
        guess = estimate.of(sizes, len(unanswered), cached, self._depth, self._session, reply)
        return guess, self._outcome

    async def _plan(self, sources: Sequence[Source]) -> tuple[list[Source], list[Bundle]]:
        outcome, sent = self._outcome, []
        no_code = not any(source.language.kind == "code" for source in sources)
        for source in sources:
            is_design = self._depth.pressure and no_code and source.language.kind == "prose"
            if reason := planning.reason_to_withhold(source, named=self._named or is_design):
                outcome.skipped.append(Gap(file=source.path, reason=reason, stage="semantic"))
            else:
                sent.append(source)
        parts, self._problems = await planning.split(
            sent, self._bundle_bytes, self._context, outcome
        )
        if change := self._briefs.change:
            self._problems |= await anyio.to_thread.run_sync(unreadable, sent)
            parts = [piece for piece in parts if piece.source not in self._problems]
            work, repeats = await diffs.plan(change, parts, self._bundle_bytes, self._briefs)
            outcome.skipped += repeats
            left_out = {gap.file for gap in repeats}
            sent = [source for source in sent if source.path not in left_out]
        else:
            work = bundles.group(parts, self._bundle_bytes)
        work = await self._split_off_cached(await self._load_cached(work))
        # All reading is done now, so that edits made during a long review do not disturb it.
        wanted = {piece.source for bundle in work if self._needs_code(bundle) for piece in bundle}
        if lost := await anyio.to_thread.run_sync(unreadable, wanted):
            self._problems |= lost
            kept = (tuple(piece for piece in bundle if piece.source not in lost) for bundle in work)
            work = await self._load_cached([bundle for bundle in kept if bundle])
        if self._briefs.may_read_others:
            # Parsing all at once spares each bundle a worker of its own.
            with self._briefs.warning_on_failure():
                unanswered = filter(self._missing, work)
                await self._briefs.index.load(p.source.path for b in unanswered for p in b)
        return sent, work

    async def _load_cached(self, work: list[Bundle]) -> list[Bundle]:
        new = {bundle: self._finder.keys(bundle) for bundle in work if bundle not in self._keys}
        self._keys |= new
        self._cached |= await self._replies.known("find", itertools.chain(*new.values()))
        return work

    async def _split_off_cached(self, work: list[Bundle]) -> list[Bundle]:
        """Split cached files out of bundles, such as files once reviewed alone under a budget."""
        files = {bundle: bundles.by_file(bundle) for bundle in work if self._missing(bundle)}
        await self._load_cached([part for parts in files.values() for part in parts])
        result = [bundle for bundle in work if bundle not in files]
        for parts in files.values():
            result += [part for part in parts if not self._missing(part)]
            if rest := tuple(piece for part in parts if self._missing(part) for piece in part):
                result.append(rest)
        return await self._load_cached(result)

    def _missing(self, bundle: Bundle) -> dict[str, str]:
        """Return the cache key of each pass that has no answer yet, by the pass's lens."""
        passes = zip(self._finder.lenses, self._keys[bundle], strict=True)
        return {lens: key for lens, key in passes if key not in self._cached}

    def _needs_code(self, bundle: Bundle) -> bool:
        keys = self._keys[bundle]
        return any(key not in self._cached or self._cached[key]["findings"] for key in keys)

    async def _riskiest_first(self, work: list[Bundle]) -> list[Bundle]:
        budget, price = self._session.budget, self._session.chain("find")[0].price
        assert budget
        done = [bundle for bundle in work if not self._missing(bundle)]
        todo = list(filter(self._missing, work))
        requests = [sum(piece.size for piece in b) for b in todo for _ in self._missing(b)]
        tokens = int(sum(requests) * _OVERHEAD / CODE_BYTES)
        likely = Usage(tokens + 2 * LIKELY_REPLY * len(requests), 0, LIKELY_REPLY * len(requests))
        if budget.cap.cost(likely, price) > budget.cap.amount:
            # Going file by file spends little on low-risk files, and lets the next run resume.
            todo = await self._load_cached([part for b in todo for part in bundles.by_file(b)])
        sources = {piece.source for bundle in todo for piece in bundle}
        scores = await anyio.to_thread.run_sync(self._risk, sources)
        todo.sort(key=lambda bundle: -max(scores[piece.source] for piece in bundle))
        return done + todo

    async def _passes(self, bundle: Bundle) -> list[FinderResult]:
        missing, brief = self._missing(bundle), None
        async with self._preparing:  # One at a time, so that requests leave in the order of work.
            stopped = self._session.why_stopped("find")
            nothing_cached = len(missing) == len(self._keys[bundle])
            if self._needs_code(bundle) and not (stopped and nothing_cached):
                for piece in bundle:
                    await self._briefs.view(piece.source)
            if missing and not stopped:
                brief = await self._briefs.for_finder(bundle)

        results: list[FinderResult] = []
        for lens, key in zip(self._finder.lenses, self._keys[bundle], strict=True):
            if key in self._cached:
                results.append(finder.unpacked(bundle, self._cached[key], self._briefs.views))
            elif brief:
                found = [finding for result in results for finding in result.findings]
                results.append(await self._finder.run(bundle, brief, lens, key, found))
            else:
                assert stopped
                results.append(FinderResult(failures=[(piece, stopped.reason) for piece in bundle]))
            if results[-1].failures:
                break  # A later pass would be cached without knowing what this one finds.
        return results

    async def _collect(self, bundle: Bundle, results: Sequence[FinderResult]) -> None:
        outcome, doubtful = self._outcome, []
        for result in results:
            outcome.dropped += result.dropped
            self._asked.update(piece.source for piece in bundle if not result.cached)
            for piece, reason in result.failures:
                self._problems.setdefault(piece.source, reason)
        merged = merging.merge([result.findings for result in results])
        for finding in sorted((finding for finding, _ in merged), key=by_severity):
            source = bundle[finder.piece_with(finding, bundle)].source
            lines, span = self._briefs.views[source].lines, (finding.line, finding.end_line)
            outcome.merged += finding.passes - 1
            if not source.touches(*span, beside_deletions=True):
                outcome.outside_change.append(finding)
            elif suppression.is_ignored(lines, *span, ("model", finding.category)):
                outcome.silenced.append(finding)
            elif outcome.opinions and rank(finding.severity) <= rank(self._floor):
                doubtful.append((finding, source))
            else:
                outcome.findings.append(finding)
        starts = range(0, len(doubtful), refuter.MOST_CLAIMS)
        batches = (doubtful[start : start + refuter.MOST_CLAIMS] for start in starts)
        await gather(functools.partial(self._second_opinions, batch) for batch in batches)
        if self._depth.pressure or any(result.failures for result in results):
            return
        for number, result in enumerate(results[1:], 2):
            if not result.cached:
                opinions = [finding.second_opinion for finding, first in merged if first == number]
                new = sum(not opinion or opinion.verdict != "refuted" for opinion in opinions)
                outcome.yields.append(("pass", str(number), Sum(1, len(result.findings), new)))

    async def _second_opinions(self, claims: Sequence[tuple[Finding, Source]]) -> None:
        outcome = self._outcome
        assert outcome.opinions
        opinions = await refuter.opinions_of(claims, self._session, self._briefs, self._replies)
        for (finding, source), (opinion, how) in zip(claims, opinions, strict=True):
            finding.second_opinion, refuted = opinion, opinion.verdict == "refuted"
            (outcome.refuted if refuted else outcome.findings).append(finding)
            if how == "done":
                outcome.yields.append(("refuter", "", Sum(1, 1, refuted)))
            if how == "unaffordable":
                outcome.unaffordable.add(source.path)
            name = "failed" if how == "unaffordable" else how
            setattr(outcome.opinions, name, getattr(outcome.opinions, name) + 1)
