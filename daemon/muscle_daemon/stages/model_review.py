"""The semantic stage: passes of a model over each bundle, merged, then put to a second opinion."""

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
from muscle_daemon.stages import bundles, estimate, finder, merging, planning, refuter, risk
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
# A request is about this much larger than its code.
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
        bounds = depth.bounds
        bounds = bounds if briefs.may_read_others else bounds._replace(rounds=1)
        self._depth, self._bundle_bytes, self._named, self._floor = (
            depth,
            bundle_bytes,
            named,
            floor,
        )
        self._risk = functools.partial(risk.of, known=known, past=past_bugs)
        self._session = session
        self._briefs = briefs
        self._context = context
        self._replies = Replies(session, context, briefs.tree, bounds)
        self._bounds = bounds
        self._finder = Finder(session, depth, briefs, self._replies)
        self._outcome = StageResult(opinions=Tally() if depth.refutes else None)
        self._keys: dict[Bundle, list[str]] = {}
        self._known: dict[str, Entry] = {}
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
                await self._settle(bundle, await self._passes(bundle))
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
        outcome.yields += [
            ("reply", stage, Sum(1, n)) for stage, n in self._replies.reused.values()
        ]
        outcome.briefings = list(self._finder.briefings.values())
        outcome.models, outcome.lookups = sorted(self._replies.models), self._replies.lookups
        return outcome

    async def estimate(
        self, sources: Sequence[Source], reply: int | None
    ) -> tuple[Estimate, StageResult]:
        _, work = await self._plan(sources)
        sizes, tools = [], self._replies.tools(set())
        advice = len(await self._session.chain("find")[0].advice("find")) // CODE_BYTES
        for bundle in (unanswered := list(filter(self._missing, work))):
            brief = await self._briefs.for_finder(bundle)
            questions = (
                self._finder.question(bundle, brief, lens) for lens in self._missing(bundle)
            )
            sizes += [inquiry.opening_tokens(q, tools, self._bounds) + advice for q in questions]
            self._context.progress(
                "estimate", len(sizes), len(unanswered) * len(self._finder.lenses)
            )
        cached = len(work) * len(self._finder.lenses) - len(sizes)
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
        work = await self._recall(bundles.group(parts, self._bundle_bytes))
        work = await self._less_what_is_known(work)
        # All reading is done now, so that edits made during a long review do not disturb it.
        wanted = {piece.source for bundle in work if self._needs_code(bundle) for piece in bundle}
        if lost := await anyio.to_thread.run_sync(unreadable, wanted):
            self._problems |= lost
            kept = (tuple(piece for piece in bundle if piece.source not in lost) for bundle in work)
            work = await self._recall([bundle for bundle in kept if bundle])
        return sent, work

    async def _recall(self, work: list[Bundle]) -> list[Bundle]:
        new = {bundle: self._finder.keys(bundle) for bundle in work if bundle not in self._keys}
        self._keys |= new
        self._known |= await self._replies.known("find", itertools.chain(*new.values()))
        return work

    async def _less_what_is_known(self, work: list[Bundle]) -> list[Bundle]:
        """A file that was reviewed alone, as under a budget, is not paid for again in a bundle."""
        files = {bundle: bundles.by_file(bundle) for bundle in work if self._missing(bundle)}
        await self._recall([part for parts in files.values() for part in parts])
        result = [bundle for bundle in work if bundle not in files]
        for parts in files.values():
            result += [part for part in parts if not self._missing(part)]
            rest = tuple(piece for part in parts if self._missing(part) for piece in part)
            result += [rest] * bool(rest)
        return await self._recall(result)

    def _missing(self, bundle: Bundle) -> dict[str, str]:
        """The key of each pass that has no answer yet, by its lens."""
        passes = zip(self._finder.lenses, self._keys[bundle], strict=True)
        return {lens: key for lens, key in passes if key not in self._known}

    def _needs_code(self, bundle: Bundle) -> bool:
        return any(
            key not in self._known or self._known[key]["findings"] for key in self._keys[bundle]
        )

    async def _riskiest_first(self, work: list[Bundle]) -> list[Bundle]:
        budget, price = self._session.budget, self._session.chain("find")[0].price
        assert budget
        done = [bundle for bundle in work if not self._missing(bundle)]
        todo = list(filter(self._missing, work))
        requests = [sum(piece.size for piece in b) for b in todo for _ in self._missing(b)]
        tokens = int(sum(requests) * _OVERHEAD / CODE_BYTES)
        likely = Usage(tokens + 2 * LIKELY_REPLY * len(requests), 0, LIKELY_REPLY * len(requests))
        if budget.cap.cost(likely, price) > budget.cap.amount:
            # File by file, little is spent on harmless neighbours, and the next run can go on.
            todo = await self._recall([part for b in todo for part in bundles.by_file(b)])
        sources = {piece.source for bundle in todo for piece in bundle}
        scores = await anyio.to_thread.run_sync(self._risk, sources)
        return done + sorted(
            todo, key=lambda bundle: -max(scores[piece.source] for piece in bundle)
        )

    async def _passes(self, bundle: Bundle) -> list[FinderResult]:
        missing, brief = self._missing(bundle), None
        async with self._preparing:  # One at a time, so that requests leave in the order of work.
            stopped = self._session.why_stopped("find")
            if self._needs_code(bundle) and not (
                stopped and len(missing) == len(self._keys[bundle])
            ):
                for piece in bundle:
                    await self._briefs.view(piece.source)
            if missing and not stopped:
                brief = await self._briefs.for_finder(bundle)

        async def one(lens: str, key: str) -> FinderResult:
            if key in self._known:
                return finder.unpacked(bundle, self._known[key], self._briefs.views)
            if brief:
                return await self._finder.run(bundle, brief, lens, key)
            assert stopped
            return FinderResult(failures=[(piece, stopped.reason) for piece in bundle])

        passes = zip(self._finder.lenses, self._keys[bundle], strict=True)
        return await gather([functools.partial(one, lens, key) for lens, key in passes])

    async def _settle(self, bundle: Bundle, results: Sequence[FinderResult]) -> None:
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
                doubtful.append(functools.partial(self._doubt, finding, source))
            else:
                outcome.findings.append(finding)
        await gather(doubtful)
        for number, result in enumerate(results[1:], 2) if not self._depth.pressure else []:
            if not result.cached and not any(each.failures for each in results):
                opinions = [finding.second_opinion for finding, first in merged if first == number]
                new = sum(not opinion or opinion.verdict != "refuted" for opinion in opinions)
                outcome.yields.append(("pass", str(number), Sum(1, len(result.findings), new)))

    async def _doubt(self, finding: Finding, source: Source) -> None:
        outcome, asking = self._outcome, (self._session, self._briefs, self._replies)
        finding.second_opinion, how = await refuter.opinion_of(finding, source, *asking)
        refuted = finding.second_opinion.verdict == "refuted"
        (outcome.refuted if refuted else outcome.findings).append(finding)
        assert outcome.opinions
        outcome.yields += [("refuter", "", Sum(1, 1, refuted))] * (how == "done")
        if how == "unaffordable":
            outcome.unaffordable.add(source.path)
        name = "failed" if how == "unaffordable" else how
        setattr(outcome.opinions, name, getattr(outcome.opinions, name) + 1)
