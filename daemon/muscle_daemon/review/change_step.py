"""Take a review's step with the checks on a change, and drop what other stages say again."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from muscle_daemon.analyzers import running
from muscle_daemon.changes import stage
from muscle_daemon.workspace.history import History
from muscle_daemon.workspace.scope import uncommitted

if TYPE_CHECKING:
    from muscle_daemon.changes.stage import ChangeResult
    from muscle_daemon.domain.finding import Finding
    from muscle_daemon.review.options import ReviewOptions
    from muscle_daemon.runtime.request import Request
    from muscle_daemon.stages.context import StageContext, StageResult
    from muscle_daemon.workspace.snapshot import Snapshot


async def check(
    request: Request, options: ReviewOptions, files: Snapshot, context: StageContext
) -> ChangeResult | None:
    """Check the change under review, or return None if the scope is no change."""
    scope, settings = options.scope, options.settings
    if scope.kind == "file" and options.automatic and request.project.git_dir:
        # An editor has saved the file, and what it breaks is part of the uncommitted change.
        head = (await History.of(request.project, request.git)).head
        scope = await uncommitted(request.project, request.git, head, scope.target)
    if not scope.is_diff:
        return None
    if scope.target or options.language:
        files = await stage.whole_change(request, settings, scope)
    result = await stage.review(request, settings, scope, files, context)
    if options.language:
        wanted = {s.path for s in result.sources if s.language.name == options.language}
        result.outcome.findings = [f for f in result.outcome.findings if f.file in wanted]
        result.since = None
    return result


def repeats(change: ChangeResult, stages: Mapping[str, StageResult]) -> list[Finding]:
    """List the analyzers' and linters' findings that a finding about the change covers."""
    shown = [finding for finding in change.outcome.findings if finding.state != "lead"]
    handlers = {(f.file, f.line) for f in shown if f.rule == "error-swallowed"}
    return [
        finding
        for name in stages.keys() & {"static", "linters"}
        for finding in stages[name].findings
        if ((finding.file, finding.line) in handlers and finding.category != "security")
        or ((finding.file, finding.line) in change.broken and running.is_from_a_linter(finding))
    ]
