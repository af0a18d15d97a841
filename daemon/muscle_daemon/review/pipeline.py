"""A review from start to end: scope, both stages, the verdict and the record."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_GATE, EXIT_INCOMPLETE, MuscleError
from muscle_daemon.analyzers import running
from muscle_daemon.domain.coverage import Coverage, Gap
from muscle_daemon.domain.finding import Finding, Level, SeverityCounts, by_severity, identify, rank
from muscle_daemon.domain.memory import GuidanceLine
from muscle_daemon.domain.source import UnreadableError
from muscle_daemon.domain.text import digest, shown_path
from muscle_daemon.fixes.landing import TextsOnTrial
from muscle_daemon.jobs.job import Job
from muscle_daemon.lessons import stage as learned_stage
from muscle_daemon.lessons import teaching
from muscle_daemon.memory import guidance, recall, transaction
from muscle_daemon.memory.recall import Observation, Recall
from muscle_daemon.memory.tracking import SeenFinding
from muscle_daemon.memory.update import Update
from muscle_daemon.models import usage
from muscle_daemon.models.endpoint import Endpoint, NoModel
from muscle_daemon.models.session import ModelSession
from muscle_daemon.publishing import publish
from muscle_daemon.review import model_setup, modes, records, suggestions
from muscle_daemon.review.options import ReviewOptions
from muscle_daemon.review.report import Gate, ReviewReport, ScopeSummary
from muscle_daemon.runtime import online_backup
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing import borrowing
from muscle_daemon.stages import merging, static
from muscle_daemon.stages.context import StageContext, StageResult
from muscle_daemon.store import tallies
from muscle_daemon.store.cache import Cache
from muscle_daemon.system.process import ProcessError
from muscle_daemon.system.settings import Settings
from muscle_daemon.system.tasks import gather
from muscle_daemon.toolchain import linters
from muscle_daemon.workspace import snapshot
from muscle_daemon.workspace.scope import Scope
from muscle_daemon.workspace.snapshot import Snapshot

_LOG = logging.getLogger(__name__)


async def run(request: Request, order: ReviewOptions, job: Job) -> ReviewReport:
    started, settings = time.monotonic(), order.settings
    with request.editing(job.id) if order.fixes else contextlib.nullcontext():
        async with request.model_session(order.model, settings.model, job, order.budget) as session:
            report, files = await _review(request, order, job, session)
            if order.fixes and order.failsafe and report.summary.critical:
                why = "--failsafe stops at a critical finding"
                report.not_fixed = {finding.id: why for finding in report.issues}
            elif order.fixes and report.stored:
                report.execution_mode = order.fixes.execution
                await modes.fix(request, job, order.fixes, report, files.sources, session)
    if session:
        report.tokens_used, report.coverage.model_requests = session.tokens, session.requests
        report.coverage.fallbacks = session.fallbacks
        report.warnings += [
            f"{step.to} stood in for {step.model} at the {step.stage} stage: {step.reason}."
            for step in session.fallbacks
        ]
    if order.mode in ("plan", "hybrid"):
        await modes.plan(request, job, settings, report)
    if order.fixes:
        report.duration_seconds = round(time.monotonic() - started, 3)
    if report.stored:
        # A git hook reviews what is staged, and must not edit files in the middle of a commit.
        in_front = not (job.background or order.automatic) and order.scope.kind != "staged"
        # Trying fixes changes the tree only by those that are applied.
        in_front &= not order.fixes or any(fix.applied for fix in report.fixes)
        published = await publish.refresh(request, settings, host_files=in_front)
        report.published, report.warnings = published.written, report.warnings + published.warnings
        await online_backup.daily(request.services)
    report.workflow_name = order.mode
    return report


async def estimate(request: Request, order: ReviewOptions, job: Job) -> ReviewReport:
    """What the review would ask of its models. Nothing is asked, and nothing is stored."""
    assert isinstance(order.model, Endpoint)
    started, settings, name = time.monotonic(), order.settings, order.model.model
    files = await _snapshot(request, order.scope, settings, order.language)
    context = _context(request, order, job)
    known = (await static.review(files.sources, context)).findings
    reply = await request.database.read(usage.usual_reply, "find", name)
    session = request.session(order.model, settings.model, job)
    async with model_setup.stage(
        request, order, files.sources, known, session, context, order.warnings
    ) as stage:
        guess, outcome = await stage.estimate(files.sources, reply)
    report = _report(job.id, order, files, [], _coverage(order, files, {}, session))
    report.coverage.skipped += outcome.skipped
    report.status, report.estimate, report.workflow_name = "estimate", guess, order.mode
    report.duration_seconds = round(time.monotonic() - started, 3)
    if cap := order.budget:
        cost = guess.cost_usd if cap.dollars else guess.input_tokens + guess.output_tokens
        report.warnings += [f"That is more than the budget of {cap}."] * ((cost or 0) > cap.amount)
    return report


async def _review(
    request: Request, order: ReviewOptions, job: Job, session: ModelSession | None
) -> tuple[ReviewReport, Snapshot]:
    started, services, settings = time.monotonic(), request.services, order.settings
    job.progress("files")
    files = await _snapshot(request, order.scope, settings, order.language)
    job.version = _version_of(files)
    context, on_trial = (
        _context(request, order, job),
        frozenset(services.state(TextsOnTrial).digests),
    )
    stages = {"static": await static.review(files.sources, context)}
    order.warnings.extend(await borrowing.follow(request, settings) if order.store else [])
    checks = await learned_stage.load(request)
    files.skipped += checks.malformed
    if checks.runnables:
        stages["learned"] = await learned_stage.review(checks, files.sources, context)
    disabled = settings.review.disabled_rules
    known = [f for outcome in stages.values() for f in outcome.findings if f.rule not in disabled]

    async def ask_the_model() -> None:
        if session:
            async with model_setup.stage(
                request, order, files.sources, known, session, context, order.warnings
            ) as stage:
                stages["semantic"] = await stage.review(files.sources)

    async def run_linters() -> None:
        if order.linters and (
            found := await linters.review(request, job, settings, order.scope, files.sources)
        ):
            stages["linters"] = found
            if not order.linters_required:
                order.warnings.extend(gap.reason for gap in found.failed)
                found.skipped, found.failed = found.skipped + found.failed, []

    await gather([ask_the_model, run_linters])
    if {"learned", "semantic"} <= stages.keys():
        learned_stage.confirm(
            stages["learned"].findings, stages["semantic"].findings, checks.borrowed
        )
    coverage = _coverage(order, files, stages, session)
    sights = _sights(order, files, stages, coverage)
    seen = Observation(
        order.scope,
        files,
        stages,
        sights,
        order.language is not None or order.depth.pressure,
        frozenset(check.id for check in checks.runnables),
        on_trial,
    )
    async with transaction.begin(request):
        recalled = await recall.recall(request, seen, context, settings, Update(job.id))
        coverage.dismissed, coverage.quieted = recalled.dismissed, recalled.quieted
        report = _report(job.id, order, files, recalled.findings, coverage)
        report.leads.sort(key=lambda lead: -checks.standing.get(lead.rule or "", 0))
        report.replacements = suggestions.replacements(report.issues + report.leads, files.sources)
        report.warnings += checks.warnings
        if order.show_refuted and session:
            report.refuted = sorted(identify(stages["semantic"].refuted), key=by_severity)
        report.still_open = recalled.still_open
        report.tokens_used = session.tokens if session else 0
        report.duration_seconds = round(time.monotonic() - started, 3)
        if order.store:
            await _store(request, order, seen, recalled, report, job.background)
    if report.stored:
        fixed = [recalled.update.entries[finding_id] for finding_id in report.fixed]
        try:
            report.learned = [
                r.id for r in await teaching.from_ledger(request, fixed, files.sources, settings)
            ]
        except (MuscleError, ProcessError, UnreadableError) as error:
            report.warnings.append(f"No check was learned from what was fixed: {error}")
    return report, files


async def version(request: Request, scope: Scope, settings: Settings, language: str | None) -> str:
    """Differs whenever a review would read something else."""
    return _version_of(await _snapshot(request, scope, settings, language))


async def _snapshot(
    request: Request, scope: Scope, settings: Settings, language: str | None
) -> Snapshot:
    services, scratch = request.services, request.services.address.scratch
    return await snapshot.take(
        request.project, request.git, scope, settings.review, services.files, scratch, language
    )


def _version_of(files: Snapshot) -> str:
    return digest([(s.path, s.digest, s.before and s.before.digest) for s in files.sources])


def _context(request: Request, order: ReviewOptions, job: Job) -> StageContext:
    services, credentials = request.services, request.secrets(order.model)

    async def lessons_for(paths: Sequence[str]) -> list[GuidanceLine]:
        budget = order.settings.memory.prompt_tokens
        return await services.database.read(guidance.relevant, paths, budget, borrowed=True)

    cache = Cache(services.database, writable=order.store)
    return StageContext(
        cache, services.locks, services.address.scratch, credentials, job.progress, lessons_for
    )


async def _store(
    request: Request,
    order: ReviewOptions,
    seen: Observation,
    recalled: Recall,
    report: ReviewReport,
    background: bool,
) -> None:
    # Or running a failed --new-only gate a second time would pass it.
    if not order.automatic and not (order.new_only and report.gate and report.gate.failed):
        # In the background nobody is looking, so what an earlier gate failed on stays new.
        first_seen = {event.entity_id for event in recalled.update.events}
        recalled.accept([f for f in recalled.findings if f.id in first_seen or not background])

    def change(connection: Connection) -> None:
        recall.store(connection, recalled, order.settings)
        recall.validate(connection, seen, recalled, order.settings)
        tallies.add_all(
            connection, (each for stage in seen.stages.values() for each in stage.yields)
        )
        records.save(connection, report, request.project.checkout)

    try:
        await request.database.write(change)
        report.stored = True
        report.fixed = [e.entity_id for e in recalled.update.events if e.action == "finding_fixed"]
    except MuscleError as error:  # The findings were paid for, so they are still delivered.
        _LOG.warning("Review %s was not stored: %s", report.session_id, error.message)
        report.warnings.append(f"This review was not stored. {error.message} {error.hint}")
        report.status, report.exit_code = "incomplete", report.exit_code or EXIT_INCOMPLETE


def _sights(
    order: ReviewOptions, files: Snapshot, stages: dict[str, StageResult], coverage: Coverage
) -> list[SeenFinding]:
    """All that was found. What is not shown is counted, and still tells memory that it is there."""
    sources, sights = {source.path: source for source in files.sources}, []
    found = [finding for stage in stages.values() for finding in stage.findings]
    found, echoes = merging.with_analyzers(identify(found), order.settings.review.disabled_rules)
    coverage.merged += len(echoes)
    sights += [SeenFinding(echo, sources[echo.file], "hidden") for echo in echoes]
    for finding in found:
        disabled = finding.rule in order.settings.review.disabled_rules
        minor = not disabled and rank(finding.severity) > rank(order.floor)
        coverage.suppressed += disabled
        coverage.below_severity += minor
        sights.append(
            SeenFinding(
                finding,
                sources[finding.file],
                "silenced" if disabled else "hidden" if minor else "reported",
            )
        )
    for stage in stages.values():
        sights += [SeenFinding(f, sources[f.file], "hidden") for f in stage.outside_change]
        sights += [SeenFinding(f, sources[f.file], "silenced") for f in stage.silenced]
        coverage.suppressed += sum(
            sources[f.file].touches(f.line, f.end_line) for f in stage.silenced
        )
    return sights


def _report(
    job_id: str, order: ReviewOptions, files: Snapshot, found: list[Finding], coverage: Coverage
) -> ReviewReport:
    shown = sorted((f for f in found if f.new or not order.new_only), key=by_severity)
    issues = [finding for finding in shown if finding.state != "lead"]
    coverage.known = len(found) - len(shown)
    opinions = (finding.second_opinion for finding in issues)
    coverage.unconfirmed = sum(1 for o in opinions if o and o.verdict == "unconfirmed")
    gate, scope = _gate(order.fail_on, issues), order.scope
    return ReviewReport(
        session_id=job_id,
        target_path=shown_path(scope.target) or ".",
        status="incomplete" if coverage.failed else "complete" if files.sources else "empty",
        scope=ScopeSummary(
            kind=scope.kind,
            target=shown_path(scope.target) or ".",
            base=scope.base,
            head=scope.head,
            files=[source.path for source in files.sources] if scope.is_diff else None,
        ),
        issues=issues,
        leads=[finding for finding in shown if finding.state == "lead"],
        summary=SeverityCounts(**Counter(finding.severity.lower() for finding in issues)),
        coverage=coverage,
        gate=gate,
        tokens_used=0,
        duration_seconds=0,
        stored=False,
        warnings=list(order.warnings),
        exit_code=EXIT_GATE if gate and gate.failed else EXIT_INCOMPLETE if coverage.failed else 0,
    )


def _gate(fail_on: Level | None, issues: list[Finding]) -> Gate | None:
    if fail_on is None:
        return None
    return Gate(fail_on=fail_on, failed=any(rank(f.severity) <= rank(fail_on) for f in issues))


def _coverage(
    order: ReviewOptions,
    files: Snapshot,
    stages: dict[str, StageResult],
    session: ModelSession | None,
) -> Coverage:
    outcomes = stages.values()
    failed = files.failed + [gap for outcome in outcomes for gap in outcome.failed]
    off = order.model if isinstance(order.model, NoModel) else None
    if off and order.require_model and files.sources:
        need = (
            "--mode pressure needs a model" if order.depth.pressure else "--require-model was given"
        )
        reason = f"{need}, but {off.reason}. {off.hint}"
        target = shown_path(order.scope.target) or "."
        failed.append(Gap(file=target, reason=reason, stage="semantic", files=len(files.sources)))
    deep, tallies = stages.get("semantic", StageResult()), {n: o.tally for n, o in stages.items()}
    if session and session.budget:
        refusal = session.budget.refusal
        failed += [
            Gap(file=path, reason=refusal, stage="refute") for path in sorted(deep.unaffordable)
        ]
    code = [
        source
        for source in files.sources
        if source.language.kind == "code" or source.language.name == "notebook"
    ]
    return Coverage(
        files=len(files.sources),
        lines=sum(source.line_count for source in files.sources),
        semantic="off" if off else "on",
        semantic_reason=off.reason if off else None,
        model=session.endpoint.model if session else None,
        skipped=files.skipped + [gap for outcome in outcomes for gap in outcome.skipped],
        failed=failed,
        stages=tallies | ({"refute": deep.opinions} if deep.opinions else {}),
        without_rules=Counter(s.language.name for s in code if not running.has_rules(s)),
        dropped_findings=sum(outcome.dropped for outcome in outcomes),
        outside_change=sum(len(outcome.outside_change) for outcome in outcomes),
        below_severity=0,
        suppressed=0,
        analyzer_runs=sum(outcome.analyzer_runs for outcome in outcomes),
        model_requests=session.requests if session else 0,
        intensity=order.depth.intensity,
        models=deep.models,
        refuted=len(deep.refuted),
        merged=deep.merged,
        lookups=deep.lookups,
    )
