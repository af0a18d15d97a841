"""Run a review from start to end: take a snapshot, run the stages, report and store the result."""

from __future__ import annotations

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import anyio

from muscle_client.wire.errors import EXIT_GATE, EXIT_INCOMPLETE, MuscleError
from muscle_daemon.analyzers import running
from muscle_daemon.changes.stage import ChangeResult
from muscle_daemon.domain.coverage import Coverage, Gap
from muscle_daemon.domain.finding import (
    Finding,
    SeverityCounts,
    by_severity,
    identify,
    in_its_file,
    rank,
)
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.domain.text import digest, shown_path
from muscle_daemon.fixes.on_trial import TextsOnTrial
from muscle_daemon.lessons import queue
from muscle_daemon.lessons import sources as lesson_sources
from muscle_daemon.lessons import stage as learned_stage
from muscle_daemon.memory import guidance, recall, transaction
from muscle_daemon.memory.recall import Observation, Recall
from muscle_daemon.memory.tracking import SeenFinding
from muscle_daemon.memory.update import Update
from muscle_daemon.models import usage
from muscle_daemon.models.endpoint import Endpoint, NoModel
from muscle_daemon.publishing import publish
from muscle_daemon.review import change_step, lesson_steps, model_setup, modes, records, suggestions
from muscle_daemon.review.report import Gate, ReviewReport, ScopeSummary
from muscle_daemon.runtime import online_backup
from muscle_daemon.sharing import borrowing
from muscle_daemon.stages import merging, static
from muscle_daemon.stages.context import StageContext, StageResult
from muscle_daemon.store import tallies
from muscle_daemon.store.cache import Cache
from muscle_daemon.system.process import ProcessError
from muscle_daemon.system.tasks import gather
from muscle_daemon.team import sync
from muscle_daemon.toolchain import linters
from muscle_daemon.workspace import nested, snapshot
from muscle_daemon.workspace.scope import Scope, merge_warnings

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from muscle_daemon.domain.memory import GuidanceLine
    from muscle_daemon.jobs.job import Job
    from muscle_daemon.models.session import ModelSession
    from muscle_daemon.review.options import ReviewOptions
    from muscle_daemon.runtime.request import Request
    from muscle_daemon.system.settings import Settings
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
        may_edit_files = not (job.background or order.automatic) and order.scope.kind != "staged"
        # A review that tries fixes leaves the tree unchanged unless it applies a fix.
        may_edit_files &= not order.fixes or any(fix.applied for fix in report.fixes)
        published = await publish.refresh(request, settings, host_files=may_edit_files)
        report.published, report.warnings = published.written, report.warnings + published.warnings
        await online_backup.daily(request.services)
    report.workflow_name = order.mode
    _place_in_notebooks(report, files)
    return report


def _place_in_notebooks(report: ReviewReport, files: Snapshot) -> None:
    if lines := {source.path: source.file_lines for source in files.sources if source.file_lines}:
        for findings in (report.issues, report.leads, report.refuted):
            findings[:] = [in_its_file(each, lines.get(each.file, ())) for each in findings]


async def estimate(request: Request, order: ReviewOptions, job: Job) -> ReviewReport:
    """Estimate what a review would ask of its models, without calling them or storing anything."""
    assert isinstance(order.model, Endpoint)
    started, settings, name = time.monotonic(), order.settings, order.model.model
    files = await _snapshot(request, order.scope, settings, order.language)
    context = _context(request, order, job)
    known = (await static.review(files.sources, context)).findings
    reply = await request.database.read(usage.usual_reply, "find", name)
    session = request.session(order.model, settings.model, job)
    async with model_setup.stage(
        request, order, files.sources, known, session, context, order.warnings, files.skipped
    ) as stage:
        guess, outcome = await stage.estimate(files.sources, reply)
    report = _report(job.id, order, files, [], _coverage(order, files, {}, session))
    report.coverage.skipped += outcome.skipped
    report.status, report.estimate, report.workflow_name = "estimate", guess, order.mode
    report.duration_seconds = round(time.monotonic() - started, 3)
    if cap := order.budget:
        cost = guess.cost_usd if cap.dollars else guess.input_tokens + guess.output_tokens
        if (cost or 0) > cap.amount:
            report.warnings.append(f"That is more than the budget of {cap}.")
    return report


async def _review(
    request: Request, options: ReviewOptions, job: Job, session: ModelSession | None
) -> tuple[ReviewReport, Snapshot]:
    started, services, settings = time.monotonic(), request.services, options.settings
    job.progress("files")
    files = await _snapshot(request, options.scope, settings, options.language)
    job.version = _version_of(files)
    options.warnings.extend(merge_warnings(options.scope) + snapshot.guessed_encodings(files))
    options.warnings.extend(await nested.warnings(request.git, options.scope, files.skipped))
    context = _context(request, options, job)
    on_trial = frozenset(services.state(TextsOnTrial).digests)
    stages, change = await _without_a_model(request, options, files, context)
    if options.store:
        options.warnings.extend(await borrowing.follow(request, settings))
    triggers = await learned_stage.load(request)
    files.failed += triggers.malformed
    if triggers.runnables:
        stages["learned"] = await lesson_steps.matches(
            request, options, triggers, files.sources, context, session
        )
    disabled = settings.review.disabled_rules
    known = [f for outcome in stages.values() for f in outcome.findings if f.rule not in disabled]
    reviewed = {source.path for source in files.sources}
    known = [finding for finding in known if finding.file in reviewed]

    async def ask_the_model() -> None:
        if session:
            async with model_setup.stage(
                request,
                options,
                files.sources,
                known,
                session,
                context,
                options.warnings,
                files.skipped,
            ) as stage:
                stages["semantic"] = await stage.review(files.sources)

    async def run_linters() -> None:
        if options.linters and (
            found := await linters.review(request, job, settings, options.scope, files.sources)
        ):
            stages["linters"] = found
            if not options.linters_required:
                options.warnings.extend(gap.reason for gap in found.failed)
                found.skipped, found.failed = found.skipped + found.failed, []

    await gather([ask_the_model, run_linters])
    copies = await lesson_steps.copies(request, options, files.sources, known, context, session)
    coverage = _coverage(options, files, stages, session)
    outside = [*change.sources, *copies.sources, *(s for o in stages.values() for s in o.elsewhere)]
    elsewhere = list({s.path: s for s in outside if s.path not in reviewed}.values())
    found = [f for outcome in stages.values() for f in outcome.findings] + copies.findings
    repeats = change_step.repeats(change, stages)
    holders = files.sources + elsewhere + files.unreviewed
    observed = _seen_findings(options, holders, stages, found, repeats, coverage)
    narrowed = options.language is not None or options.depth.pressure
    trigger_ids = frozenset(trigger.id for trigger in triggers.runnables)
    seen = Observation(
        options.scope,
        files,
        stages,
        observed,
        narrowed,
        trigger_ids,
        on_trial,
        elsewhere,
        change.since,
        triggers.committed,
    )
    async with transaction.begin(request):
        if options.store or await recall.is_needed(request):
            recalled = await recall.recall(request, seen, context, settings, Update(job.id))
        else:
            recalled = recall.as_found(seen, Update(job.id))
        coverage.dismissed, coverage.quieted = recalled.dismissed, recalled.quieted
        recorded = [f for f in recalled.recorded if rank(f.severity) <= rank(options.floor)]
        coverage.below_severity += len(recalled.recorded) - len(recorded)
        recalled.findings += recorded
        report = _report(job.id, options, files, recalled.findings, coverage)
        report.leads.sort(key=lambda lead: -triggers.standing.get(lead.rule or "", 0))
        report.replacements = suggestions.replacements(report.issues + report.leads, files.sources)
        report.warnings += triggers.warnings + await sync.warnings(request)
        if options.show_refuted and session:
            report.refuted = sorted(identify(stages["semantic"].refuted), key=by_severity)
        report.still_open = recalled.still_open
        report.tokens_used = session.tokens if session else 0
        report.duration_seconds = round(time.monotonic() - started, 3)
        if options.store:
            await _store(request, options, seen, recalled, report, job.background)
    if report.stored:
        try:
            report.learned = await lesson_steps.learn(
                request, settings, context, session, report.warnings
            )
        except (MuscleError, ProcessError, UnreadableError) as error:
            report.warnings.append(f"No check was learned from what was fixed: {error}")
    return report, files


async def _without_a_model(
    request: Request, options: ReviewOptions, files: Snapshot, context: StageContext
) -> tuple[dict[str, StageResult], ChangeResult]:
    stages, change = {"static": StageResult()}, ChangeResult()

    async def analyze() -> None:
        stages["static"] = await static.with_tokens(files.sources, files.unreviewed, context)

    async def compare() -> None:
        nonlocal change
        if found := await change_step.check(request, options, files, context):
            change, stages["changes"] = found, found.outcome

    await gather([compare, analyze])
    return stages, change


async def version(request: Request, scope: Scope, settings: Settings, language: str | None) -> str:
    """Return a digest of the files in scope, which changes whenever a review's input does."""
    return _version_of(await _snapshot(request, scope, settings, language))


async def _snapshot(
    request: Request, scope: Scope, settings: Settings, language: str | None
) -> Snapshot:
    services, scratch = request.services, request.services.address.scratch
    return await snapshot.take(
        request.project, request.git, scope, settings.review, services.files, scratch, language
    )


def _version_of(files: Snapshot) -> str:
    edited = [
        (s.path, s.digest, s.before and s.before.digest) for s in files.sources + files.unreviewed
    ]
    return digest(edited, [source.path for source in files.deleted + files.renamed])


def _context(request: Request, options: ReviewOptions, job: Job) -> StageContext:
    services, credentials = request.services, request.secrets(options.model)

    async def lessons_for(paths: Sequence[str]) -> list[GuidanceLine]:
        budget = options.settings.memory.prompt_tokens
        return await services.database.read(guidance.relevant, paths, budget, borrowed=True)

    cache = Cache(services.database, writable=options.store)
    return StageContext(
        cache,
        services.locks,
        services.address.scratch,
        credentials,
        job.progress,
        lessons_for,
        request.project.checkout,
    )


async def _store(
    request: Request,
    options: ReviewOptions,
    seen: Observation,
    recalled: Recall,
    report: ReviewReport,
    background: bool,
) -> None:
    # After a failed --new-only gate the findings stay new, or a second run would pass the gate.
    if not options.automatic and not (options.new_only and report.gate and report.gate.failed):
        # In the background nobody is looking, so what an earlier gate failed on stays new.
        first_seen = {event.entity_id for event in recalled.update.events}
        recalled.accept([f for f in recalled.findings if f.id in first_seen or not background])

    fixed = [e.entity_id for e in recalled.update.events if e.action == "finding_fixed"]
    entries, secrets = (
        [recalled.update.entries[id_] for id_ in fixed],
        request.secrets(options.model),
    )
    to_learn = await anyio.to_thread.run_sync(
        lambda: lesson_sources.of_findings(entries, seen.files.sources, secrets, proven=False)
    )

    def change(connection: Connection) -> None:
        queue.add(connection, to_learn)
        recall.store(connection, recalled, options.settings)
        recall.record_outcomes(connection, seen, recalled, options.settings)
        counters = (counter for stage in seen.stages.values() for counter in stage.yields)
        tallies.add_all(connection, counters)
        records.save(connection, report, request.project.checkout)

    try:
        await request.database.write(change)
        report.stored = True
        report.fixed = fixed
    except MuscleError as error:  # The findings were paid for, so they are still delivered.
        _LOG.warning("Review %s was not stored: %s", report.session_id, error.message)
        report.warnings.append(f"This review was not stored. {error.message} {error.hint}")
        report.status, report.exit_code = "incomplete", report.exit_code or EXIT_INCOMPLETE


def _seen_findings(
    options: ReviewOptions,
    files: Sequence[Source],
    stages: dict[str, StageResult],
    found: Sequence[Finding],
    repeats: Sequence[Finding],
    coverage: Coverage,
) -> list[SeenFinding]:
    """List every finding for memory, including those that are only counted and not reported."""
    sources, seen, repeated = {source.path: source for source in files}, [], set(map(id, repeats))
    distinct = [finding for finding in identify(found) if id(finding) not in repeated]
    found, duplicates = merging.with_analyzers(distinct, options.settings.review.disabled_rules)
    duplicates += repeats
    coverage.merged += len(duplicates)
    seen += [SeenFinding(duplicate, sources[duplicate.file], "hidden") for duplicate in duplicates]
    for finding in found:
        source = sources[finding.file]
        if finding.rule in options.settings.review.disabled_rules:
            coverage.suppressed += 1
            seen.append(SeenFinding(finding, source, "silenced"))
        elif rank(finding.severity) > rank(options.floor):
            coverage.below_severity += 1
            seen.append(SeenFinding(finding, source, "hidden"))
        else:
            seen.append(SeenFinding(finding, source, "reported"))
    for stage in stages.values():
        seen += [SeenFinding(f, sources[f.file], "hidden") for f in stage.outside_change]
        seen += [SeenFinding(f, sources[f.file], "silenced") for f in stage.silenced]
        for finding in stage.silenced:
            is_in_scope = sources[finding.file].touches(finding.line, finding.end_line)
            coverage.suppressed += is_in_scope or bool(finding.since)
    cleared = stages["learned"].refuted if "learned" in stages else []
    return seen + [SeenFinding(match, sources[match.file], "silenced") for match in cleared]


def _report(
    job_id: str, options: ReviewOptions, files: Snapshot, found: list[Finding], coverage: Coverage
) -> ReviewReport:
    shown = sorted((f for f in found if f.new or not options.new_only), key=by_severity)
    issues = [finding for finding in shown if finding.state != "lead"]
    coverage.known = len(found) - len(shown)
    opinions = (finding.second_opinion for finding in issues)
    coverage.unconfirmed = sum(1 for o in opinions if o and o.verdict == "unconfirmed")
    gate, scope = None, options.scope
    if level := options.fail_on:
        gate = Gate(fail_on=level, failed=any(rank(f.severity) <= rank(level) for f in issues))
    status: Literal["complete", "incomplete", "empty"] = "empty"
    if files.sources or issues:  # A change that only deletes or moves files can break others.
        status = "complete"
    exit_code = 0
    if coverage.failed:
        status, exit_code = "incomplete", EXIT_INCOMPLETE
    return ReviewReport(
        session_id=job_id,
        target_path=shown_path(scope.target) or ".",
        status=status,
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
        warnings=list(options.warnings),
        exit_code=EXIT_GATE if gate and gate.failed else exit_code,
    )


def _coverage(
    options: ReviewOptions,
    files: Snapshot,
    stages: dict[str, StageResult],
    session: ModelSession | None,
) -> Coverage:
    outcomes = stages.values()
    failed = files.failed + [gap for outcome in outcomes for gap in outcome.failed]
    no_model = options.model if isinstance(options.model, NoModel) else None
    if no_model and options.require_model and files.sources:
        pressure = options.depth.pressure
        need = "--mode pressure needs a model" if pressure else "--require-model was given"
        reason = f"{need}, but {no_model.reason}. {no_model.hint}"
        target = shown_path(options.scope.target) or "."
        failed.append(Gap(file=target, reason=reason, stage="semantic", files=len(files.sources)))
    semantic = stages.get("semantic", StageResult())
    tallies = {name: outcome.tally for name, outcome in stages.items()}
    if session and session.budget:
        for path in sorted(semantic.unaffordable):
            failed.append(Gap(file=path, reason=session.budget.refusal, stage="refute"))
    code = [s for s in files.sources if s.language.kind == "code" or s.language.name == "notebook"]
    return Coverage(
        files=len(files.sources),
        lines=sum(source.line_count for source in files.sources),
        semantic="off" if no_model else "on",
        semantic_reason=no_model.reason if no_model else None,
        model=session.endpoint.model if session else None,
        skipped=files.skipped + [gap for outcome in outcomes for gap in outcome.skipped],
        failed=failed,
        stages=tallies | ({"refute": semantic.opinions} if semantic.opinions else {}),
        without_rules=Counter(s.language.name for s in code if not running.has_rules(s)),
        dropped_findings=sum(outcome.dropped for outcome in outcomes),
        outside_change=sum(len(outcome.outside_change) for outcome in outcomes),
        below_severity=0,
        suppressed=0,
        analyzer_runs=sum(outcome.analyzer_runs for outcome in outcomes),
        model_requests=session.requests if session else 0,
        intensity=options.depth.intensity,
        models=semantic.models,
        refuted=len(semantic.refuted),
        merged=semantic.merged,
        lookups=semantic.lookups,
    )
