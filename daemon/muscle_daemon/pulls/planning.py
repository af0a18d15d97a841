"""Compare a review with the comments that a request has, and work out what to add and to close."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.source import Source
from muscle_daemon.memory import marks, matching
from muscle_daemon.pulls import comments
from muscle_daemon.pulls.comments import Conversation, Posted, Rejection
from muscle_daemon.pulls.forge import Forge, Place
from muscle_daemon.review.report import ReviewReport

# More would bury people's own comments, and run into the services' limits on new content.
_MOST_NEW = 30


@dataclass(frozen=True)
class NewComment:
    finding: Finding
    place: Place
    old_file: str
    body: str


@dataclass
class Changes:
    standing: list[Finding] = field(default_factory=list)
    """These are the review's findings that no maintainer has dismissed."""
    dismissed: list[tuple[Finding, Rejection]] = field(default_factory=list)
    commented: set[str] = field(default_factory=set)
    """These are the ids of the findings that have a comment on their line, or will get one."""
    new: list[NewComment] = field(default_factory=list)
    closing: list[tuple[Posted, str]] = field(default_factory=list)
    """Each comment to close comes with what became of its finding."""
    reopening: list[tuple[Posted, Finding]] = field(default_factory=list)
    unrepeated: list[Posted] = field(default_factory=list)
    """These stay open: the review did not report them, but nothing shows that they are mended."""


def plan(
    forge: Forge,
    report: ReviewReport,
    conversation: Conversation,
    sources: Mapping[str, Source],
    lines: Mapping[str, Sequence[str]],
) -> Changes:
    """Plan the comments. `lines` are those of each commented file that the last commit has."""
    found, head = report.issues + report.leads, report.scope.head
    posted = {str(number): each for number, each in enumerate(conversation.posted)}
    known = {key: each.mark for key, each in posted.items()}
    pairs = marks.pair(found, known, lambda path: path not in lines or path not in sources)
    rejections, changes = dict(conversation.rejections), Changes()
    for index, finding in enumerate(report.issues):
        own = posted.get(pairs.get(index, ""))
        if rejection := rejections.get(own.finding if own else "") or rejections.get(finding.id):
            changes.dismissed.append((finding, rejection))
            if own and own.standing == "open":
                changes.closing.append((own, _dismissed(rejection)))
            continue
        changes.standing.append(finding)
        if own and own.standing == "closed":
            changes.reopening.append((own, finding))
        new = None if own else _new_comment(forge, report, finding, sources.get(finding.file))
        if new and len(changes.new) < _MOST_NEW:
            changes.new.append(new)
        elif not own:
            continue
        changes.commented.add(finding.id)
    repeated = {key for index, key in pairs.items() if index < len(report.issues)}
    for key, own in posted.items():
        if key in repeated or own.standing == "closed":
            continue
        if rejection := rejections.get(own.finding):
            changes.closing.append((own, _dismissed(rejection)))
        elif key not in pairs.values() and (outcome := _outcome(own, report, lines)):
            changes.closing.append((own, f"**{outcome} as of {head[:8]}.**"))
        else:
            changes.unrepeated.append(own)
    return changes


def _dismissed(rejection: Rejection) -> str:
    return f"**Dismissed by {comments.span(rejection.author)}:** {comments.inert(rejection.reason)}"


def _outcome(
    posted: Posted, report: ReviewReport, lines: Mapping[str, Sequence[str]]
) -> str | None:
    """Say what became of a finding that was not reported again, if the review shows that."""
    mark, coverage = posted.mark, report.coverage
    present = matching.lines_of("\n".join(lines.get(mark.file, ())))
    is_gone = not matching.lines_of(mark.quote) <= present
    left_out = [
        gap.file for gap in coverage.skipped if gap.reason not in ("deleted", "no line changed")
    ]
    left_out += [finding.file for finding in report.issues if finding.rule == "invalid-syntax"]
    is_covered = not coverage.failed and (
        mark.file not in left_out or mark.rule == "invalid-syntax"
    )
    if is_covered and (mark.rule or coverage.semantic == "on"):
        is_edited = not matching.lines_of("\n".join(mark.above + mark.below)) <= present
        if is_gone:
            return "Fixed"
        # A model's silence about the same code proves nothing.
        return "No longer reported" if mark.rule or is_edited else None
    return "This code is gone" if is_gone else None


def _new_comment(
    forge: Forge, report: ReviewReport, finding: Finding, source: Source | None
) -> NewComment | None:
    """Place a comment on lines that the request adds, since a service may refuse others."""
    if source is None:
        return None
    fix, old_file = report.replacements.get(finding.id), (source.before or source).path
    if fix and all(source.touches(line, line) for line in range(fix.line, fix.end_line + 1)):
        suggestion = forge.suggestion_tag(fix.end_line - fix.line + 1), fix.text
        place = Place(source.path, fix.line, fix.end_line, report.scope.head)
        return NewComment(finding, place, old_file, comments.on_finding(finding, suggestion))
    if source.file_lines:  # The finding has a line of the notebook's file, and not of its script.
        added = (n for hunk in source.hunks for n in range(hunk.start, hunk.start + hunk.added))
        is_added = not source.before or finding.line in {source.file_lines[n - 1] for n in added}
        place = Place(source.path, finding.line, finding.line, report.scope.head)
        comment = NewComment(finding, place, old_file, comments.on_finding(finding))
        return comment if is_added else None
    for line in range(finding.line, min(finding.end_line, source.line_count) + 1):
        if source.touches(line, line):
            place = Place(source.path, line, line, report.scope.head)
            return NewComment(finding, place, old_file, comments.on_finding(finding))
    return None
