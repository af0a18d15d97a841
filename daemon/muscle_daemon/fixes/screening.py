"""The verifier's first half, which looks for faults in a change without running the project."""

from collections import Counter
from collections.abc import Sequence

from muscle_daemon.analyzers import learned, running
from muscle_daemon.changes import stage as changes_stage
from muscle_daemon.changes.task import FileTexts
from muscle_daemon.domain.finding import Finding, identity_key
from muscle_daemon.domain.fixing import Verdict
from muscle_daemon.domain.memory import COPY_PREFIX
from muscle_daemon.fixes import guards, structure
from muscle_daemon.fixes.patch import FileChange
from muscle_daemon.lessons import stage
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages import static
from muscle_daemon.stages.context import reading_context
from muscle_daemon.system.process import ProcessError
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace import content


async def screen(
    request: Request,
    settings: Settings,
    changes: Sequence[FileChange],
    findings: Sequence[Finding],
    verdict: Verdict,
) -> list[str]:
    """Screen a change meant to fix `findings`, and list files where more than comments changed."""
    edited = [change for change in changes if change.before != change.after]
    for reason in guards.find_cheats(edited, new_code_may_silence=not findings):
        verdict.fail(reason)
    await _compare_tests(request, edited, verdict)
    broken, cosmetic = await structure.compare_syntax(edited)
    triggers = await stage.load(request)
    before = await _analyze(request, triggers, [(c.path, c.before) for c in changes], verdict)
    after = await _analyze(request, triggers, [(c.path, c.after) for c in changes], verdict)
    for path in broken + [f.file for f in after if f.rule == "invalid-syntax"]:
        verdict.fail(f"{path} does not parse")
    then, now = (Counter(finding.rule for finding in side) for side in (before, after))
    trigger_ids = {trigger.id for trigger in triggers.runnables}
    same_then, same_now = (Counter(map(identity_key, side)) for side in (before, after))
    for finding in findings:
        if finding.source == learned.SOURCE and finding.rule not in trigger_ids:
            verdict.doubt(f"the check that found {finding.id} no longer runs")
        elif finding.since:
            verdict.doubt(f"only a review of its whole change can show that {finding.id} is gone")
        elif finding.source == learned.SOURCE or running.is_bundled(finding):
            matches_before = same_then[identity_key(finding)]
            # Rewording the code so that it is reported under a new quote fixes nothing.
            if same_now[identity_key(finding)] >= max(matches_before, 1) or (
                matches_before and now[finding.rule] >= then[finding.rule]
            ):
                verdict.fail(f"{finding.source} still reports it: {finding.title}")
    # A file that did not parse hid its other findings.
    unread = {finding.file for finding in before if finding.rule == "invalid-syntax"}
    for finding in after:
        minor = finding.severity == "INFO" or finding.rule in settings.review.disabled_rules
        key = identity_key(finding)
        fresh = now[finding.rule] > then[finding.rule] and same_now[key] > same_then[key]
        if fresh and not minor and finding.file not in unread:
            summary = f"{finding.place}: {finding.title}"
            if finding.state != "lead":
                verdict.fail(f"it brings a new finding, {summary}")
            elif finding.question and not (finding.rule or "").startswith(COPY_PREFIX):
                # Mined patterns and near copies match corrected code too often to be worth a word.
                verdict.notes.append(f"It brings a new lead, {summary.rstrip('.')}.")
    return [change.path for change in edited if change.path not in cosmetic]


async def _compare_tests(request: Request, edited: Sequence[FileChange], verdict: Verdict) -> None:
    """Keep a change from passing if it loosens a test in a way that mere counting does not show."""
    if verdict.verification == "failed" or not any(map(guards.edits_old_tests, edited)):
        return
    texts = [FileTexts(c.path, c.path, c.before, c.after) for c in edited]
    try:
        hits = await changes_stage.weakened_tests(request.project.checkout, texts)
    except ProcessError as error:
        verdict.doubt(str(error))
        return
    for hit in (hit for hit in hits if not hit.is_lead):
        verdict.doubt(f"it weakens the tests at {hit.path}:{hit.line}: {hit.title}")


async def _analyze(
    request: Request,
    triggers: stage.LoadedTriggers,
    texts: Sequence[tuple[str, str | None]],
    verdict: Verdict,
) -> list[Finding]:
    context = reading_context(request)
    sources = [content.from_text(path, text).source(path) for path, text in texts if text]
    outcomes = [await static.review(sources, context)]
    if triggers.runnables:
        outcomes.append(await stage.review(triggers, sources, context))
    for gap in (gap for outcome in outcomes for gap in outcome.failed):
        verdict.doubt(f"{gap.file} could not be analyzed: {gap.reason}")
    return [finding for outcome in outcomes for finding in outcome.findings]
