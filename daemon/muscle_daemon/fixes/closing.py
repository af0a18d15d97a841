"""Decide which findings a change that passed has mended. A pass alone does not show that."""

from collections.abc import Mapping, Sequence

from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.text import one_line, squeeze
from muscle_daemon.fixes import proposals, structure
from muscle_daemon.fixes.patch import FileChange, unified
from muscle_daemon.fixes.verifier import TestedChange
from muscle_daemon.models.session import ModelSession


def is_checked_again(finding: Finding) -> bool:
    """Tell whether a program found it, so that a change fails unless the program no longer does."""
    return finding.source not in ("model", "agent")


async def decide(
    subject: TestedChange, shown: Mapping[str, FileChange], session: ModelSession | None
) -> None:
    """List the mended findings in the verdict. `shown` holds the changes, masked for a model."""
    verdict, mended = subject.verdict, []
    for finding in subject.findings if verdict.verification == "passed" else ():
        change = shown.get(finding.file)
        if is_checked_again(finding) or (change and await _is_proven(subject, finding, change)):
            mended.append(finding.id)
        elif why := await _objection(session, finding, change, list(shown.values())):
            verdict.notes.append(f"{finding.id} stays open: {why}.")
        else:
            mended.append(finding.id)
    verdict.mended = mended


async def _is_proven(subject: TestedChange, finding: Finding, change: FileChange) -> bool:
    """Tell whether the tests that prove a change ran what it changed at the finding's place."""
    if not subject.verdict.proven or finding.id in subject.unreached:
        return False
    before, after, quote = change.before or "", change.after or "", squeeze(finding.quote)
    old, new = (
        await structure.parse([(change.path, text, []) for text in (before, after)])
        if structure.grammar_of(change.path)
        else (None, None)
    )
    holding = (
        [f for f in old.functions if quote and quote in squeeze(before[f.start : f.body[1]])]
        if old
        else []
    )
    home = min(holding, key=lambda each: abs(each.first - finding.line), default=None)
    code = [c for c in subject.proof.code if c.path == change.path] if subject.proof else []
    if home and code and new and any(each.name == home.name for each in new.functions):
        return any(each.has_run and each.name == home.name for each in code)
    is_gone = squeeze(after).count(quote) < squeeze(before).count(quote)
    return is_gone and (not code or any(each.has_run for each in code))


async def _objection(
    session: ModelSession | None,
    finding: Finding,
    change: FileChange | None,
    changes: Sequence[FileChange],
) -> str | None:
    """Ask a judge whether the mistake is still made, and say why the finding cannot close."""
    if not session or not change:
        return (
            "no test shows that it is gone. Add one that fails without the change, "
            "or have a model judge it with --provider"
        )
    diff = "".join(unified(c.path, c.before or "", c.after or "") for c in changes)
    answer = await proposals.judgement(session, finding, (change.after or "").split("\n"), diff)
    rows = (proposals.fields(item, "verdict") for item in answer.items)
    word = next((row[0].lower() for row in rows if row), None)
    if word == "no":
        return None
    if word is None:
        return f"no judge answered ({answer.failure.reason if answer.failure else 'no verdict'})"
    said = "finds the mistake still there" if word == "yes" else "is unsure"
    reasons = (proposals.fields(item, "reason") for item in answer.items)
    reason = next((f": {one_line(row[0], 300).rstrip('.')}" for row in reasons if row), "")
    return f"a judge {said}{reason}"
