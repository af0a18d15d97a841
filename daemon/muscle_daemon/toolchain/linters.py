"""The stage of a review that runs the linters which the project itself has chosen."""

import os
from collections.abc import Sequence

import anyio

from muscle_daemon.analyzers import running, suppression
from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import split_lines
from muscle_daemon.jobs.job import Job
from muscle_daemon.languages.tooling.tool import Selection
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages import context
from muscle_daemon.stages.context import StageResult
from muscle_daemon.system.settings import Settings
from muscle_daemon.toolchain import detection, new_errors, setup, tsconfig
from muscle_daemon.workspace.scope import Scope


async def review(
    request: Request, job: Job, settings: Settings, scope: Scope, sources: Sequence[Source]
) -> StageResult | None:
    """Run the project's own linters on the sources, or return None if no linter applies."""
    outcome, by_path = StageResult(), {source.path: source for source in sources}
    if scope.kind in ("staged", "commit"):  # Linters read the disk, which may hold another version.
        on_disk = ((s, context.open_source(request, s.path, settings)) for s in sources)
        by_path = {s.path: s for s, there in on_disk if there and there.digest == s.digest}
    if not by_path:
        return None
    target = os.path.commonpath(list(by_path)) if scope.is_diff else scope.target
    selection = Selection(list(by_path), target)
    # Linters read the other files from the disk too, so only its state can be compared with a base.
    # After a merge, the errors that the base lacks may be the other side's.
    base = scope.base if scope.kind in ("changed", "base") and not scope.merged else None
    reported = selection._replace(target="") if base else selection
    async with setup.open_runner(request, job, settings, reported) as runner:
        if base:
            tools = await new_errors.tools_for(runner.site, selection, settings)
        else:
            tools = await detection.linters(runner.site, selection, settings.checks)
        results, doubted = await tsconfig.rerun_packages(
            runner, await runner.run(tools) if tools else []
        )
    if not results:
        return None
    for result in results:
        run, names_a_file = result.run, any(problem.file for problem in result.problems)
        if run.status == "skipped":
            reason = f"{run.name} skipped ({run.reason})"
            outcome.skipped.append(Gap(file=run.folder, reason=reason, stage="linters"))
        elif run.status == "error" or (run.status == "failed" and not names_a_file):
            why = run.reason or f"it failed with exit status {run.exit_status}"
            reason = f"{run.name} gave no result, as {why}; `muscle check` shows why"
            outcome.failed.append(Gap(file=run.folder, reason=reason, stage="linters"))
        else:
            within = (p for p in by_path if run.folder == "." or p.startswith(run.folder + "/"))
            outcome.linted.setdefault(run.name, set()).update(within)
    if doubted:
        outcome.linted.get("tsc", set()).difference_update(doubted)
        reason = f"tsc left out {tsconfig.left_out(doubted)} (review their folder to check them)"
        outcome.skipped.append(Gap(file=".", reason=reason, stage="linters", files=len(doubted)))
    outcome.tally.done = len(set().union(*outcome.linted.values()))
    outcome.tally.skipped, outcome.tally.failed = len(outcome.skipped), len(outcome.failed)
    found = await anyio.to_thread.run_sync(setup.findings_of, request, results, settings)
    found = [finding for finding in found if not running.is_bundled(finding)]

    def is_in_the_change(finding: Finding) -> bool:
        source = by_path.get(finding.file)
        return source is not None and source.touches(finding.line, finding.end_line)

    inside, others = (
        [*filter(is_in_the_change, found)],
        [f for f in found if not is_in_the_change(f)],
    )
    errors = [finding for finding in others if finding.severity != "LOW"]
    new = (
        await new_errors.among(request, job, settings, base, selection, by_path, errors)
        if base
        else []
    )
    caused = set(map(id, new))
    outcome.outside_change = [f for f in others if f.file in by_path and id(f) not in caused]
    opened = (
        context.open_source(request, path, settings)
        for path in {f.file for f in new} - by_path.keys()
    )
    outcome.elsewhere = [source for source in opened if source]
    homes = {source.path: source for source in outcome.elsewhere} | by_path
    for finding in (finding for finding in inside + new if finding.file in homes):
        lines, span = split_lines(homes[finding.file].read()), (finding.line, finding.end_line)
        is_ignored = suppression.is_ignored(lines, *span, [finding.rule or ""])
        (outcome.silenced if is_ignored else outcome.findings).append(finding)
    return outcome
