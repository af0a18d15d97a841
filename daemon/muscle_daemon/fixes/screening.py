"""The verifier's first half: all that can be held against a change without running the project."""

from collections import Counter
from collections.abc import Sequence

from muscle_daemon.analyzers import learned, running
from muscle_daemon.domain.finding import Finding, likeness
from muscle_daemon.domain.fixing import Verdict
from muscle_daemon.fixes import guards, structure
from muscle_daemon.fixes.patch import FileChange
from muscle_daemon.lessons import stage
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages import static
from muscle_daemon.stages.context import reading_context
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace import content


async def screen(
    request: Request,
    settings: Settings,
    changes: Sequence[FileChange],
    findings: Sequence[Finding],
    verdict: Verdict,
) -> list[str]:
    """`findings` are what it means to fix. Returns the files whose code, not comments, changed."""
    edited = [change for change in changes if change.before != change.after]
    for reason in guards.cheats(edited, new_code_may_silence=not findings):
        verdict.fail(reason)
    broken, cosmetic = await structure.damage(edited)
    checks = await stage.load(request)
    before = await _analyze(request, checks, [(c.path, c.before) for c in changes], verdict)
    after = await _analyze(request, checks, [(c.path, c.after) for c in changes], verdict)
    for path in broken + [f.file for f in after if f.rule == "invalid-syntax"]:
        verdict.fail(f"{path} does not parse")
    then, now = (Counter(finding.rule for finding in side) for side in (before, after))
    same_then, same_now = (Counter(map(likeness, side)) for side in (before, after))
    for finding in findings:
        if finding.source == learned.SOURCE and all(c.id != finding.rule for c in checks.runnables):
            verdict.doubt(f"the check that found {finding.id} no longer runs")
        elif finding.source == learned.SOURCE or running.is_bundled(finding):
            there = same_then[likeness(finding)]
            # Rewording the code so that it is reported under a new quote fixes nothing.
            if same_now[likeness(finding)] >= max(there, 1) or (
                there and now[finding.rule] >= then[finding.rule]
            ):
                verdict.fail(f"{finding.source} still reports it: {finding.title}")
    # A file that did not parse hid its other findings.
    unread = {finding.file for finding in before if finding.rule == "invalid-syntax"}
    for finding in after:
        minor = finding.severity == "INFO" or finding.rule in settings.review.disabled_rules
        fresh = (
            now[finding.rule] > then[finding.rule]
            and same_now[likeness(finding)] > same_then[likeness(finding)]
        )
        if fresh and not minor and finding.file not in unread:
            words = f"{finding.file}:{finding.line}: {finding.title}"
            if finding.state == "lead":
                verdict.notes.append(f"It brings a new lead, {words}.")
            else:
                verdict.fail(f"it brings a new finding, {words}")
    return [change.path for change in edited if change.path not in cosmetic]


async def _analyze(
    request: Request,
    checks: stage.LoadedTriggers,
    texts: Sequence[tuple[str, str | None]],
    verdict: Verdict,
) -> list[Finding]:
    context = reading_context(request)
    sources = [content.from_text(path, text).source(path) for path, text in texts if text]
    outcomes = [await static.review(sources, context)]
    outcomes += [await stage.review(checks, sources, context)] if checks.runnables else []
    for gap in (gap for outcome in outcomes for gap in outcome.failed):
        verdict.doubt(f"{gap.file} could not be analyzed: {gap.reason}")
    return [finding for outcome in outcomes for finding in outcome.findings]
