"""`muscle check` runs the project's compiler, linters, tests and triggers, and reports on them."""

import re
import time
from collections.abc import Sequence
from typing import Literal

import anyio
from pydantic import Field

from muscle_client.wire.errors import EXIT_GATE, EXIT_INCOMPLETE
from muscle_daemon.analyzers import learned
from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.evaluation import CheckResult, CheckRun, Kind
from muscle_daemon.domain.finding import Finding, by_severity, identify
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.filters import shortening
from muscle_daemon.jobs.job import Job
from muscle_daemon.lessons import places, stage
from muscle_daemon.memory import recall, views
from muscle_daemon.memory.tracking import SeenFinding
from muscle_daemon.memory.update import Update
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages.context import reading_context
from muscle_daemon.system.settings import Settings
from muscle_daemon.system.tasks import gather
from muscle_daemon.toolchain import detection, setup, tsconfig
from muscle_daemon.workspace import snapshot
from muscle_daemon.workspace.scope import Scope

_MOST_LISTED = 500
_ASSERTION = re.compile(r"(?i)assert|expect")


class CheckReport(Record):
    passed: bool
    status: Literal["passed", "failed", "incomplete"]
    target_path: str
    checks: list[CheckRun]
    issues: list[Finding]
    leads: list[Finding] = Field(description="Unconfirmed matches of learned checks. They pass.")
    compiler_errors: list[str]
    test_failures: list[str]
    linter_warnings: list[str]
    assertion_failures: list[str] = Field(description="The test failures that are assertions.")
    duration_seconds: float
    warnings: list[str]
    exit_code: int


async def run(
    request: Request, job: Job, scope: Scope, settings: Settings, language: str | None
) -> CheckReport:
    started, selection = time.monotonic(), await setup.select(request, scope.target)
    if language:
        selection = selection.of(language)
    results: list[CheckResult] = []
    trigger_runs: list[CheckRun] = []
    hits: list[Finding] = []
    triggers = await stage.load(request)

    async def run_tools() -> None:
        async with setup.open_runner(request, job, settings, selection) as runner:
            first = await runner.run(
                await detection.detect(runner.site, selection, settings.checks)
            )
            settled, doubted = await tsconfig.rerun_packages(runner, first, every=True)
        results.extend([*settled, CheckResult(_skipped_tsc(doubted))] if doubted else settled)

    async def run_triggers() -> None:
        if found := await _trigger_run(request, triggers, scope, settings, language):
            trigger_runs.append(found[0])
            hits.extend(found[1])
        trigger_runs.extend(map(_unreadable_rule, triggers.malformed))

    await gather([run_tools, run_triggers])
    found = await anyio.to_thread.run_sync(setup.findings_of, request, results, settings)
    issues = identify(found) + [hit for hit in hits if hit.state != "lead"]
    issues = await views.in_their_files(request, issues)
    runs = [result.run for result in results] + trigger_runs
    status = _status_of(runs)
    lists = {kind: _listed(request, results, kind) for kind in ("compile", "lint", "test")}
    lists["lint"] += [f"{f.place}: {f.title}" for f in hits if f.state != "lead"]
    warnings = list(triggers.warnings)
    shown = await shortening.shorten_checks(request, runs, warnings)
    return CheckReport(
        passed=status == "passed",
        status=status,
        target_path=shown_path(scope.target) or ".",
        checks=shown,
        issues=sorted(issues, key=by_severity),
        leads=await views.in_their_files(request, [hit for hit in hits if hit.state == "lead"]),
        compiler_errors=lists["compile"],
        test_failures=lists["test"],
        linter_warnings=lists["lint"],
        assertion_failures=[line for line in lists["test"] if _ASSERTION.search(line)],
        duration_seconds=round(time.monotonic() - started, 3),
        warnings=warnings,
        exit_code={"passed": 0, "failed": EXIT_GATE, "incomplete": EXIT_INCOMPLETE}[status],
    )


def _status_of(runs: Sequence[CheckRun]) -> Literal["passed", "failed", "incomplete"]:
    statuses = {run.status for run in runs}
    if "failed" in statuses:
        return "failed"
    return "passed" if "passed" in statuses and "error" not in statuses else "incomplete"


def _skipped_tsc(files: Sequence[str]) -> CheckRun:
    return CheckRun(
        name="tsc",
        kind="compile",
        folder=".",
        command="",
        status="skipped",
        reason=f"it left out {tsconfig.left_out(files)}",
        hint="Check their folder with --target.",
    )


def _unreadable_rule(gap: Gap) -> CheckRun:
    return CheckRun(
        name=gap.file,
        kind="lint",
        folder=".",
        command="",
        status="error",
        reason=gap.reason,
        hint="Mend the file, or remove it.",
    )


def _listed(request: Request, results: Sequence[CheckResult], kind: Kind | str) -> list[str]:
    lines = [
        f"{r.run.label} failed with exit status {r.run.exit_status}: {r.run.output[-300:]}"
        for r in results
        if r.run.kind == kind and r.run.status == "failed" and not r.problems
    ]
    for run, problem in setup.distinct(results):
        if run.kind == kind:
            place = f"{problem.file}:{problem.line}" if problem.file else run.name
            rule = f"{problem.rule} " if problem.rule else ""
            lines.append(f"{problem.test or place}: {rule}{problem.message}")
    rest = [f"... and {len(lines) - _MOST_LISTED:,} more"] if len(lines) > _MOST_LISTED else []
    return [one_line(request.masked(line[:2000]), 500) for line in lines[:_MOST_LISTED]] + rest


async def _trigger_run(
    request: Request,
    triggers: stage.LoadedTriggers,
    scope: Scope,
    settings: Settings,
    language: str | None,
) -> tuple[CheckRun, list[Finding]] | None:
    """Run the triggers as one check. Memory filters out dismissed findings, and is not changed."""
    if not triggers.runnables:
        return None
    started, cache, context = time.monotonic(), request.services.files, reading_context(request)
    files = await snapshot.take(
        request.project, request.git, scope, settings.review, cache, context.scratch, language
    )
    outcome = await stage.review(triggers, files.sources, context)
    await places.with_stored_verdicts(request, outcome, triggers.runnables, files.sources, context)
    if not outcome.tally.done + outcome.tally.cached + outcome.tally.failed:
        return None
    sources = {source.path: source for source in files.sources}
    wanted = (f for f in outcome.findings if f.rule not in settings.review.disabled_rules)
    reported = [SeenFinding(f, sources[f.file], "reported") for f in identify(wanted)]
    seen = recall.Observation(scope, files, {}, reported)
    hits = (await recall.recall(request, seen, context, settings, Update())).findings
    run = CheckRun(
        name=learned.SOURCE,
        kind="lint",
        folder=".",
        command="",
        status="error" if outcome.failed else "passed",
        reason=outcome.failed[0].reason if outcome.failed else None,
        seconds=round(time.monotonic() - started, 3),
    )
    if any(hit.state != "lead" for hit in hits):
        run.status = "failed"
    return run, hits
