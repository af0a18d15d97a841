"""The steps that follow a review in the modes that fix its findings or write a plan for them."""

import os
from collections.abc import Mapping, Sequence

from muscle_client.wire.errors import EXIT_GATE, EXIT_INCOMPLETE
from muscle_client.wire.files import write_atomically
from muscle_client.wire.project import PLANS_NAME
from muscle_daemon.domain.finding import Finding, rank
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import shown_path
from muscle_daemon.filters import shortening
from muscle_daemon.fixes import crediting, fixing
from muscle_daemon.fixes.records import FixRecord
from muscle_daemon.jobs.job import Job
from muscle_daemon.models.session import ModelSession
from muscle_daemon.publishing import handoff
from muscle_daemon.review.report import ReviewReport
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import recording
from muscle_daemon.system.settings import Settings


async def fix(
    request: Request,
    job: Job,
    order: fixing.FixOptions,
    report: ReviewReport,
    sources: Sequence[Source],
    session: ModelSession | None,
) -> None:
    by_path: Mapping[str, Source] = {source.path: source for source in sources}
    outcome = await fixing.fix(request, job, order, report.issues, by_path, session)
    applied = [record for record in outcome.records if record.applied]
    report.warnings += outcome.warnings + await crediting.credit(request, order.settings, applied)
    report.fixes, report.not_fixed = [record.view() for record in outcome.records], outcome.left
    report.checks = await shortening.shorten_checks(request, outcome.checks, report.warnings)
    report.test_runs = outcome.test_runs
    report.learned += [rule_id for record in applied for rule_id in record.learned]
    closed = {finding_id for record in applied for finding_id in record.closes}
    for finding in (*report.issues, *report.leads):
        if finding.id in closed:
            finding.state = "fixed"
        else:
            _shift_lines(finding, applied)
    if report.gate:
        floor = rank(report.gate.fail_on)
        unfixed = (finding for finding in report.issues if finding.state != "fixed")
        report.gate.failed = any(rank(finding.severity) <= floor for finding in unfixed)
    report.status = "incomplete" if outcome.incomplete else report.status
    incomplete = EXIT_INCOMPLETE if report.status == "incomplete" else 0
    report.exit_code = EXIT_GATE if report.gate and report.gate.failed else incomplete


async def plan(request: Request, job: Job, settings: Settings, report: ReviewReport) -> None:
    commands = [
        run.command if run.folder == "." else f"cd {run.folder} && {run.command}"
        for run in report.checks
        if run.kind == "test" and run.ran
    ]
    if not commands and settings.checks.test:
        commands = [settings.checks.test]
    gaps = [f"{gap.file}: {gap.reason}" for gap in report.coverage.failed]
    if report.coverage.semantic == "off":
        gaps.append(f"No model read the code, as {report.coverage.semantic_reason}.")
    todo = [finding for finding in report.issues if finding.state != "fixed"]
    target, stored = report.target_path, report.stored
    report.plan = handoff.plan(
        target, todo, report.fixes, report.not_fixed, commands, gaps, remembered=stored
    )
    if report.stored:
        path = os.path.join(request.project.state, PLANS_NAME, job.id, "plan.md")
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            write_atomically(path, report.plan.encode())
            report.plan_file = shown_path(os.path.relpath(path, request.project.checkout))
        except OSError as error:
            report.warnings.append(f"The plan was not saved: {error.strerror}.")
        recording.prune(os.path.dirname(os.path.dirname(path)))


def _shift_lines(finding: Finding, applied: Sequence[FixRecord]) -> None:
    """Shift a finding's line numbers to allow for the fixes that were applied above it."""
    edits = (edit for record in applied for edit in record.edits if edit.file == finding.file)
    if shift := sum(len(edit.new) - len(edit.old) for edit in edits if edit.end < finding.line):
        finding.line, finding.end_line = finding.line + shift, finding.end_line + shift
        if finding.frame:
            finding.frame = finding.frame.model_copy(update={"start": finding.frame.start + shift})
