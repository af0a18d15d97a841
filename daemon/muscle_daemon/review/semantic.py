"""The semantic stage: ask a model about each bundle, and keep what can be placed in the code."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import anyio

from muscle_daemon.checks import suppression
from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.finding import Finding, with_code
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import digest
from muscle_daemon.models.session import Session
from muscle_daemon.review import bundles, pieces, placing, planning, prompt
from muscle_daemon.review.bundles import Bundle
from muscle_daemon.review.context import Briefing, Context, Outcome, unreadable
from muscle_daemon.review.pieces import Piece
from muscle_daemon.review.prompt import View
from muscle_daemon.system.tasks import gather

# How often a bundle may be halved. A cut-off reply has been paid for; a rejected prompt has not.
_HALVINGS = {"cut_off": 2, "too_long": 6}


@dataclass
class _Result:
    findings: list[Finding] = field(default_factory=list)
    dropped: int = 0
    failures: list[tuple[Piece, str]] = field(default_factory=list)
    cached: bool = False


async def review(
    sources: Sequence[Source], session: Session, limit: int, context: Context, *, named: bool
) -> Outcome:
    outcome, sent = Outcome(), []
    for source in sources:
        if reason := planning.reason_to_withhold(source, named=named):
            outcome.skipped.append(Gap(file=source.path, reason=reason, stage="semantic"))
        else:
            sent.append(source)
    parts, problems = await planning.split(sent, limit, context, outcome)
    finder = _Finder(session, context)
    results = await finder.run(bundles.group(parts, limit))
    outcome.briefings = finder.briefings
    _settle(sent, results, problems, finder.views, outcome)
    return outcome


class _Finder:
    def __init__(self, session: Session, context: Context) -> None:
        self._session = session
        self._context = context
        self._unreadable: dict[Source, str] = {}
        self.views: dict[Source, View] = {}
        self.briefings: list[Briefing] = []

    async def run(self, work: Sequence[Bundle]) -> dict[Bundle, _Result]:
        stable = digest(self._session.endpoint.identity, prompt.instructions())
        keys = {b: digest(stable, [(piece.source.path, piece.digest) for piece in b]) for b in work}
        entries = await self._context.cache.get(set(keys.values()))
        # All reading is done now, so that edits made during a long review do not disturb it.
        needed = [b for b in work if keys[b] not in entries or entries[keys[b]]["findings"]]
        wanted = {piece.source for bundle in needed for piece in bundle}
        self._unreadable = await anyio.to_thread.run_sync(unreadable, wanted)
        results: dict[Bundle, _Result] = {}
        queue = iter(work)

        async def worker() -> None:
            for bundle in queue:
                results[bundle] = await self._one(bundle, keys[bundle], entries.get(keys[bundle]))
                if not results[bundle].cached:
                    self._context.progress("semantic", len(results), len(work))

        if len(entries) < len(work):
            self._context.progress("semantic", 0, len(work))
        await gather([worker] * self._session.concurrency)
        return results

    async def _one(self, bundle: Bundle, key: str, entry: Any) -> _Result:
        if entry is None:
            async with self._context.flights.alone(key):
                entry = (await self._context.cache.get([key])).get(key)
                if entry is None:
                    result = await self._ask(bundle, depth=0)
                    if not result.failures:
                        await self._context.cache.put("reply", {key: _packed(bundle, result)})
                    return result
        result = _Result(dropped=entry["dropped"], cached=True)
        for index, row in entry["findings"]:
            piece = bundle[index]
            if await self._viewable([piece], result):
                finding = _shifted(Finding(**row), piece.first)
                result.findings.append(with_code(finding, self.views[piece.source].lines))
        return result

    async def _ask(self, bundle: Bundle, depth: int) -> _Result:
        result = _Result()
        if stopped := self._session.stopped:
            return _Result(failures=[(piece, stopped.reason) for piece in bundle])
        if not (bundle := await self._viewable(bundle, result)):
            return result
        paths, recall = sorted({piece.source.path for piece in bundle}), self._context.lessons_for
        # Lessons are no part of the cache's key: a new one is no reason to pay for old code again.
        lessons = await recall(paths) if recall else []
        request = prompt.build(bundle, self.views, lessons)
        answer = await self._session.ask("find", request, "findings")
        self.briefings.append(Briefing(lessons, paths, answer.failure is None))
        placed = await anyio.to_thread.run_sync(
            lambda: [placing.place(claim, bundle, self.views) for claim in answer.items[:500]]
        )
        findings = [finding for finding in placed if finding]
        dropped = len(answer.items) - len(findings)
        failure = answer.failure
        if failure and depth < _HALVINGS.get(failure.kind, 0) and (halves := _halves(bundle)):
            parts = [await self._ask(half, depth + 1) for half in halves]
            result.failures += [failed for part in parts for failed in part.failures]
            # What was saved from the broken reply stands, unless a half says it again.
            findings = [finding for part in parts for finding in part.findings] + findings
            dropped = max(dropped, sum(part.dropped for part in parts))
        elif failure:
            result.failures += [(piece, failure.reason) for piece in bundle]
        result.findings, result.dropped = _distinct(findings), dropped
        return result

    async def _viewable(self, parts: Iterable[Piece], result: _Result) -> Bundle:
        kept = []
        for piece in parts:
            source = piece.source
            if source in self._unreadable:
                result.failures.append((piece, self._unreadable[source]))
                continue
            if source not in self.views:
                view = await anyio.to_thread.run_sync(prompt.view_of, source, self._context)
                self.views[source] = view
            kept.append(piece)
        return tuple(kept)


def _halves(bundle: Bundle) -> list[Bundle]:
    parts = tuple(pieces.halve(bundle[0])) if len(bundle) == 1 else bundle
    return [parts[: len(parts) // 2], parts[len(parts) // 2 :]] if len(parts) > 1 else []


def _distinct(findings: Iterable[Finding]) -> list[Finding]:
    first: dict[tuple[object, ...], Finding] = {}
    for finding in findings:
        first.setdefault((finding.file, finding.line, finding.title.lower()), finding)
    return list(first.values())


def _packed(bundle: Bundle, result: _Result) -> dict[str, Any]:
    """Lines are counted from the start of their piece, which may move within its file."""

    def rows() -> Iterator[tuple[int, dict[str, Any]]]:
        for finding in result.findings:
            index = max(
                index
                for index, piece in enumerate(bundle)
                if piece.source.path == finding.file and piece.first <= finding.line
            )
            yield index, _shifted(finding, -bundle[index].first).model_dump(exclude={"frame"})

    return {"findings": list(rows()), "dropped": result.dropped}


def _shifted(finding: Finding, by: int) -> Finding:
    return finding.model_copy(update={"line": finding.line + by, "end_line": finding.end_line + by})


def _settle(
    sent: Sequence[Source],
    results: dict[Bundle, _Result],
    problems: dict[Source, str],
    views: dict[Source, View],
    outcome: Outcome,
) -> None:
    by_path = {source.path: source for source in sent}
    failures: defaultdict[Source, list[tuple[Piece, str]]] = defaultdict(list)
    asked: set[Source] = set()
    for bundle, result in results.items():
        outcome.dropped += result.dropped
        asked.update(piece.source for piece in bundle if not result.cached)
        for piece, reason in result.failures:
            failures[piece.source].append((piece, reason))
        for finding in result.findings:
            source, span = by_path[finding.file], (finding.line, finding.end_line)
            if not source.touches(*span, beside_deletions=True):
                outcome.outside_change.append(finding)
            elif suppression.is_ignored(views[source].lines, *span, ("model", finding.category)):
                outcome.silenced.append(finding)
            else:
                outcome.findings.append(finding)
    for source in sent:
        if source in problems or source in failures:
            reason = problems.get(source) or failures[source][0][1]
            outcome.failed.append(Gap(file=source.path, reason=reason, stage="semantic"))
        elif source in asked:
            outcome.tally.done += 1
        else:
            outcome.tally.cached += 1
    outcome.tally.skipped, outcome.tally.failed = len(outcome.skipped), len(outcome.failed)
