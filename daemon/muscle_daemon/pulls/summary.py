"""Write the one comment that sums a request's review up."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from muscle_client.wire.project import STATE_NAME
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.text import shown_path
from muscle_daemon.lessons import rule_files
from muscle_daemon.memory import shared_files
from muscle_daemon.memory.dismissals import Dismissal
from muscle_daemon.pulls import comments
from muscle_daemon.pulls.comments import inert, span
from muscle_daemon.pulls.planning import Changes
from muscle_daemon.review.report import ReviewReport
from muscle_daemon.system.masking import mask
from muscle_daemon.team.formats import SharedNote, SharedRule
from muscle_daemon.workspace.history import History
from muscle_daemon.workspace.record_files import MalformedError

_MOST_LISTED = 40
# Five sections of this size fit GitHub's limit of 65,536 characters for a comment.
_SECTION_LENGTH = 12_000
_NAMED_FILES = 5
_VERBS = {"A": "Adds", "D": "Removes"}
_NOTHING_TO_READ = ("deleted", "no line changed")


def write(report: ReviewReport, changes: Changes, memory: Sequence[str]) -> str:
    """Write the summary. `memory` describes what the request changes under `.muscle/`."""
    dismissed = [
        f"{_heading(finding)}, by {span(rejection.author)}: {inert(rejection.reason)}"
        for finding, rejection in changes.dismissed
    ]
    unrepeated = [f"{inert(p.mark.title)} in {span(p.mark.file)}" for p in changes.unrepeated]
    blocks = [comments.SUMMARY_MARKER, "## muscle review", _verdict(report)]
    blocks += _section("", [_row(finding, changes) for finding in changes.standing])
    blocks += _section("Reported earlier, and not seen to be mended", unrepeated)
    blocks += _section("Dismissed in this request", dismissed)
    blocks += _section("Not covered", list(_gaps(report)))
    blocks += _section("This request changes what muscle checks", memory)
    if any(finding.id not in changes.commented for finding in changes.standing):
        blocks.append("A maintainer can dismiss a finding with `/muscle dismiss ID REASON`.")
    return "\n\n".join(blocks)


async def memory_changes(history: History, base: str, head: str) -> list[str]:
    """Describe each rule, dismissal, note and setting that differs between two commits."""
    options = ("-r", "-z", "--name-status", "--no-renames")
    fields = await history.git.fields("diff-tree", *options, base, head, "--", STATE_NAME)
    changed = [
        (status, path, base if status == "D" else head)
        for status, path in zip(fields[::2], fields[1::2], strict=True)
        if not path.endswith("/.gitignore")
    ]
    # What weakens the review comes first, in case the list is cut.
    changed.sort(key=lambda row: row[0] == "A" and not row[1].startswith(shared_files.DISMISSALS))
    await history.read_files((commit, path) for _, path, commit in changed[:_MOST_LISTED])
    rows = []
    for number, (status, path, commit) in enumerate(changed):
        source = await history.file_at(commit, path) if number < _MOST_LISTED else None
        what = _described(path, source.read()) if source else ""
        name = span(shown_path(path))
        rows.append(f"{_VERBS.get(status, 'Changes')} {f'{what} ({name})' if what else name}")
    return rows


def _described(path: str, text: str) -> str:
    with contextlib.suppress(MalformedError):
        if path.startswith(shared_files.DISMISSALS):
            found = shared_files.parse(text, Dismissal)
            about = f"{_quoted(found.title or found.rule or found.quote)} in {span(found.file)}"
            return f"the dismissal of {about}, because {_quoted(found.reason)}"
        if path.startswith(shared_files.RULES):
            return f"the rule {_quoted(shared_files.parse(text, SharedRule).text)}"
        if path.startswith(shared_files.NOTES):
            return f"the note {_quoted(shared_files.parse(text, SharedNote).title)}"
        if path.startswith(rule_files.FOLDER) and (triggers := rule_files.parse(text)):
            return f"the {'check' if triggers[0].gating else 'lesson'} {_quoted(triggers[0].title)}"
    return ""


def _quoted(text: str) -> str:
    return f'"{inert(mask(text)[:300])}"'


def _verdict(report: ReviewReport) -> str:
    parts = [f"{number} {severity}" for severity, number in report.summary if number]
    total, files = len(report.issues), report.coverage.files
    found = f"{total} finding{'s' * (total != 1)}: {', '.join(parts)}" if total else "No findings"
    where = f"{files:,} file{'s' * (files != 1)} at {report.scope.head[:8]}"
    if report.status == "incomplete":
        text = f"**This review is incomplete.** So far: {found.lower()}, in {where}."
    elif report.status == "empty":
        text = f"**Nothing to review** at {report.scope.head[:8]}."
    else:
        text = f"**{found}** in {where}."
    if report.gate and report.gate.failed:
        text += f" This fails `--fail-on {report.gate.fail_on}`."
    return text


def _heading(finding: Finding) -> str:
    place = span(finding.place)
    return f"**{finding.severity.title()}** {place} {inert(finding.title)} ({span(finding.id)})"


def _row(finding: Finding, changes: Changes) -> str:
    details = [] if finding.id in changes.commented else comments.explanation(finding)
    return "\n  ".join([_heading(finding), *details])


def _gaps(report: ReviewReport) -> Iterator[str]:
    coverage, skipped = report.coverage, defaultdict(list)
    yield from (f"{span(gap.file)}: {inert(gap.reason)}" for gap in coverage.failed)
    if coverage.semantic == "off":
        yield f"No model read the code: {inert(coverage.semantic_reason or 'none is set up')}."
    if count := len(report.leads):
        yield f"Matches of the project's lessons that nobody has judged: {count:,}."
    if coverage.without_rules:
        yield f"The analyzers have no rules for {inert(', '.join(coverage.without_rules))}."
    for gap in (gap for gap in coverage.skipped if gap.reason not in _NOTHING_TO_READ):
        skipped[gap.reason].append(gap.file)
    for reason, files in skipped.items():
        rest = f" and {len(files) - _NAMED_FILES:,} more" if len(files) > _NAMED_FILES else ""
        yield f"Skipped ({inert(reason)}): {', '.join(map(span, files[:_NAMED_FILES]))}{rest}"
    yield "The project's own tests and linters did not run."


def _section(title: str, rows: Sequence[str]) -> list[str]:
    shown, room = list[str](), _SECTION_LENGTH
    for row in rows[:_MOST_LISTED]:
        if (room := room - len(row)) > 0:
            shown.append(f"- {row}")
    if len(rows) > len(shown):
        shown.append(f"- And {len(rows) - len(shown):,} more.")
    return [*filter(None, [title and f"### {title}"]), "\n".join(shown)] if rows else []
