"""A review from start to end: scope, both stages, the verdict and the record."""

import contextlib
import logging
import time
from collections import Counter
from dataclasses import dataclass

from muscle_client.wire.errors import EXIT_GATE, EXIT_INCOMPLETE, MuscleError
from muscle_daemon.checks import analyzers
from muscle_daemon.domain.coverage import Coverage, Gap
from muscle_daemon.domain.finding import Finding, Level, by_severity, identify, rank
from muscle_daemon.domain.text import shown_path
from muscle_daemon.jobs.job import Job
from muscle_daemon.models import usage
from muscle_daemon.models.endpoint import Endpoint, NoModel
from muscle_daemon.models.session import Session
from muscle_daemon.review import records, semantic, static
from muscle_daemon.review.context import Context, Outcome
from muscle_daemon.review.report import Gate, Report, ScopeSummary, Summary
from muscle_daemon.store.cache import Cache
from muscle_daemon.system.masking import credentials_in
from muscle_daemon.system.settings import Settings
from muscle_daemon.workflows.services import Request
from muscle_daemon.workspace import snapshot
from muscle_daemon.workspace.scope import Scope
from muscle_daemon.workspace.snapshot import Snapshot

_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Order:
    """A review whose options have all been checked."""

    scope: Scope
    settings: Settings
    model: Endpoint | NoModel
    severity: Level
    fail_on: Level | None
    language: str | None
    require_model: bool
    store: bool
    warnings: list[str]


async def run(request: Request, order: Order, job: Job) -> Report:
    started, services = time.monotonic(), request.services
    scratch = services.address.scratch
    job.progress("files")
    files = await snapshot.take(
        request.project,
        request.git,
        order.scope,
        order.settings.review,
        services.files,
        scratch,
        order.language,
    )
    credentials = credentials_in(request.caller.env)
    if isinstance(order.model, Endpoint) and len(key := order.model.key or "") >= 8:
        credentials |= {key}
    cache = Cache(services.database, writable=order.store)
    context = Context(cache, services.flights, scratch, credentials, job.progress)
    stages = {"static": await static.review(files.sources, context)}
    session = None
    if isinstance(order.model, Endpoint):
        session = _session(request, order, order.model, job)
        try:
            limit, named = order.settings.review.bundle_bytes, order.scope.kind == "file"
            stages["semantic"] = await semantic.review(
                files.sources, session, limit, context, named=named
            )
        finally:
            await session.close()
    report = _report(job.id, order, files, stages, session)
    report.duration_seconds = round(time.monotonic() - started, 3)
    if order.store:
        await _store(request, report)
    return report


def _session(request: Request, order: Order, endpoint: Endpoint, job: Job) -> Session:
    async def record(call: usage.Call) -> None:
        # A disk that cannot take this fails the review's own record too, which is reported.
        with contextlib.suppress(MuscleError):
            if order.store:
                await request.services.database.write(lambda c: usage.record(c, job.id, call))

    settings, slots = order.settings.model, request.services.slots
    return Session(
        endpoint, settings, request.caller.env, slots, background=job.background, record=record
    )


async def _store(request: Request, report: Report) -> None:
    try:
        await request.services.database.write(
            lambda connection: records.save(connection, report, request.project.checkout)
        )
        report.stored = True
    except MuscleError as error:  # The findings were paid for, so they are still delivered.
        _LOG.warning("Review %s was not stored: %s", report.session_id, error.message)
        report.warnings.append(f"This review was not stored. {error.message} {error.hint}")
        report.status, report.exit_code = "incomplete", report.exit_code or EXIT_INCOMPLETE


def _report(
    job_id: str, order: Order, files: Snapshot, stages: dict[str, Outcome], session: Session | None
) -> Report:
    found = identify(finding for stage in stages.values() for finding in stage.findings)
    allowed = [f for f in found if f.rule not in order.settings.review.disabled_rules]
    # A finding that fails the gate is always shown.
    floor = max(rank(order.severity), rank(order.fail_on or "critical"))
    issues = sorted((f for f in allowed if rank(f.severity) <= floor), key=by_severity)
    coverage = _coverage(order, files, stages, session)
    coverage.suppressed += len(found) - len(allowed)
    coverage.below_severity = len(allowed) - len(issues)
    gate, scope = _gate(order.fail_on, issues), order.scope
    return Report(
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
        summary=Summary(**Counter(finding.severity.lower() for finding in issues)),
        coverage=coverage,
        gate=gate,
        tokens_used=session.tokens if session else 0,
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
    order: Order, files: Snapshot, stages: dict[str, Outcome], session: Session | None
) -> Coverage:
    outcomes = stages.values()
    failed = files.failed + [gap for outcome in outcomes for gap in outcome.failed]
    off = order.model if isinstance(order.model, NoModel) else None
    if off and order.require_model and files.sources:
        reason = f"--require-model was given, but {off.reason}. {off.hint}"
        target = shown_path(order.scope.target) or "."
        failed.append(Gap(file=target, reason=reason, stage="semantic", files=len(files.sources)))
    code = [source for source in files.sources if source.language.kind == "code"]
    return Coverage(
        files=len(files.sources),
        lines=sum(source.line_count for source in files.sources),
        semantic="off" if off else "on",
        semantic_reason=off.reason if off else None,
        model=session.endpoint.model if session else None,
        skipped=files.skipped + [gap for outcome in outcomes for gap in outcome.skipped],
        failed=failed,
        stages={name: outcome.tally for name, outcome in stages.items()},
        without_rules=Counter(s.language.name for s in code if not analyzers.has_rules(s)),
        dropped_findings=sum(outcome.dropped for outcome in outcomes),
        outside_change=sum(outcome.outside_change for outcome in outcomes),
        below_severity=0,
        suppressed=sum(outcome.suppressed for outcome in outcomes),
        analyzer_runs=sum(outcome.analyzer_runs for outcome in outcomes),
        model_requests=session.requests if session else 0,
    )
