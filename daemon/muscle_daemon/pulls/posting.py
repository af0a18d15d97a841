"""Review a pull request's commits, and bring its comments up to date with the result."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import Field

from muscle_client.wire.errors import EXIT_GATE, EXIT_INCOMPLETE, MuscleError
from muscle_daemon.domain.finding import SeverityCounts, rank
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.source import Source
from muscle_daemon.jobs.job import Job
from muscle_daemon.pulls import comments, locating, planning, summary
from muscle_daemon.pulls.comments import Conversation
from muscle_daemon.pulls.forge import Forge, PullRequest
from muscle_daemon.pulls.locating import Service
from muscle_daemon.pulls.planning import Changes
from muscle_daemon.pulls.rest import RefusedError
from muscle_daemon.review import pipeline
from muscle_daemon.review.options import ReviewOptions
from muscle_daemon.review.report import ReviewReport
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages.context import reading_context
from muscle_daemon.stages.prompt import view_of
from muscle_daemon.workspace import scope, snapshot
from muscle_daemon.workspace.history import History
from muscle_daemon.workspace.scope import Scope

_WHOLE_HISTORY = (
    "Fetch the whole history: `fetch-depth: 0` on GitHub, `GIT_DEPTH: 0` on GitLab, or "
    "`git fetch --unshallow`."
)


class LineComment(Record):
    finding: str
    file: str
    line: int
    end_line: int
    body: str


class PullReport(ReviewReport):
    service: str
    number: int
    url: str
    summary_comment: str
    comments: list[LineComment] = Field(description="Those that are new with this push.")
    resolved: list[str] = Field(description="Findings whose threads were closed.")
    reopened: list[str]
    dismissed: list[str] = Field(description="Findings that a maintainer's reply has dismissed.")
    posted: bool = Field(description="Whether the request's comments are now up to date.")
    dry_run: bool
    fallback: bool = Field(description="Whether it may not comment, and so gives annotations.")


@dataclass(frozen=True)
class Target:
    service: Service
    pull: PullRequest
    is_readable: bool
    """This is false if the request is known only from CI's variables."""


async def scope_of(request: Request, target: Target) -> Scope:
    """Return the request's own change, fetching its commits if this clone lacks them."""
    git, pull, remote = request.git, target.pull, target.service.remote
    for commit in (pull.head, pull.base):
        known = ("cat-file", "-e", f"{commit}^{{commit}}")
        if (await git.attempt(*known)).status and remote:
            await git.attempt(
                "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", remote, commit
            )
        if (await git.attempt(*known)).status:
            message = f"Commit {commit[:12]} of request {pull.number} is not in this clone."
            raise MuscleError("BAD_REVISION", message, f"Fetch its branch. {_WHOLE_HISTORY}")
    if not (fork := await git.line("merge-base", pull.base, pull.head)):
        hint = _WHOLE_HISTORY if await scope.is_shallow(git) else "Rebase it on its target."
        raise MuscleError("BAD_REVISION", "The request shares no history with its target.", hint)
    return Scope("commit", "", fork, pull.head)


async def run(
    request: Request, job: Job, options: ReviewOptions, target: Target, *, dry_run: bool
) -> PullReport:
    report, pull = await pipeline.run(request, options, job), target.pull
    history = await History.of(request.project, request.git)
    memory = await summary.memory_changes(history, options.scope.base or "", pull.head)
    job.progress("comments")
    async with locating.opened(request, target.service) as forge:
        conversation, may_post = Conversation(), bool(target.service.token) and not dry_run
        is_read = not target.is_readable
        with _or_incomplete(report):
            if target.is_readable:
                conversation = await comments.read(forge, await forge.threads(pull))
                is_read = True
        changes = await _changes(request, forge, options, report, conversation, history)
        _leave_out_dismissed(report, changes)
        is_posted, is_refused = False, not target.service.token
        with _or_incomplete(report):
            if may_post and is_read:
                is_refused = not await _post(forge, pull, report, changes, conversation, memory)
                is_posted = not is_refused
    if not is_posted and not dry_run:
        changes.commented, changes.new, changes.closing, changes.reopening = set(), [], [], []
    text = summary.write(report, changes, memory)
    if not is_posted and not dry_run:
        _add_to_step_summary(request, text, report.warnings)
    if is_refused and not dry_run:
        cause = "The token may not comment" if target.service.token else "There is no token"
        report.warnings.append(f"{cause}, so nothing was posted. That is usual for a fork.")
    return PullReport(
        **dict(report),
        service=forge.name,
        number=pull.number,
        url=pull.url,
        summary_comment=text,
        comments=[
            LineComment(
                finding=new.finding.id,
                file=new.place.file,
                line=new.place.first,
                end_line=new.place.last,
                body=new.body,
            )
            for new in changes.new
        ],
        resolved=[posted.finding for posted, _ in changes.closing],
        reopened=[posted.finding for posted, _ in changes.reopening],
        dismissed=[finding.id for finding, _ in changes.dismissed],
        posted=is_posted,
        dry_run=dry_run,
        fallback=not is_posted and not dry_run and "GITHUB_ACTIONS" in request.caller.env,
    )


@contextlib.contextmanager
def _or_incomplete(report: ReviewReport) -> Iterator[None]:
    """Turn a service's failure into a warning, so that the review is still delivered."""
    try:
        yield
    except MuscleError as error:
        report.warnings.append(f"The comments are not up to date. {error.message} {error.hint}")
        report.exit_code = report.exit_code or EXIT_INCOMPLETE


async def _changes(
    request: Request,
    forge: Forge,
    options: ReviewOptions,
    report: ReviewReport,
    conversation: Conversation,
    history: History,
) -> Changes:
    services, context = request.services, reading_context(request)
    where = options.scope, options.settings.review, services.files, services.address.scratch
    files = await snapshot.take(request.project, request.git, *where)
    moved = {s.before.path: s.path for s in (*files.sources, *files.renamed) if s.before}
    commented: dict[str, Source | None] = {
        path: await history.file_at(options.scope.commit, moved.get(path, path))
        for path in {posted.mark.file for posted in conversation.posted}
    }
    lines = {path: view_of(source, context).lines for path, source in commented.items() if source}
    return planning.plan(forge, report, conversation, {s.path: s for s in files.sources}, lines)


def _leave_out_dismissed(report: ReviewReport, changes: Changes) -> None:
    report.issues = changes.standing
    report.coverage.dismissed += len(changes.dismissed)
    report.summary = SeverityCounts(**Counter(f.severity.lower() for f in report.issues))
    if gate := report.gate:
        was_failed, gate.failed = (
            gate.failed,
            any(rank(f.severity) <= rank(gate.fail_on) for f in report.issues),
        )
        if was_failed and not gate.failed:
            report.exit_code = EXIT_INCOMPLETE if report.status == "incomplete" else 0
        report.exit_code = EXIT_GATE if gate.failed else report.exit_code


async def _post(
    forge: Forge,
    pull: PullRequest,
    report: ReviewReport,
    changes: Changes,
    conversation: Conversation,
    memory: Sequence[str],
) -> bool:
    """Make the planned changes, and return False if the token may not comment."""
    try:
        for new in list(changes.new):
            try:
                await forge.add_inline(pull, new.place, new.old_file, new.body)
            except RefusedError as error:
                if error.status not in (400, 422):
                    raise
                # The service draws the diff differently, or a push has come in between.
                changes.new.remove(new)
                changes.commented.remove(new.finding.id)
        edits = [
            (posted, comments.closed(posted, outcome), True) for posted, outcome in changes.closing
        ]
        edits += [
            (posted, comments.on_finding(found), False) for posted, found in changes.reopening
        ]
        for posted, body, is_resolved in edits:
            await forge.edit(pull, posted.thread, body)
            try:
                await forge.set_resolved(pull, posted.thread, resolved=is_resolved)
            except RefusedError as error:
                warning = (
                    f"A comment was updated, but its thread was not. {error.message} {error.hint}"
                )
                report.warnings += [warning] * (warning not in report.warnings)
        text = summary.write(report, changes, memory)
        if not conversation.summary:
            await forge.add_summary(pull, text)
        elif conversation.summary.comments[0].body.strip() != text:
            await forge.edit(pull, conversation.summary, text)
    except RefusedError as error:
        if not error.is_forbidden:
            raise
        return False
    return True


def _add_to_step_summary(request: Request, text: str, warnings: list[str]) -> None:
    if path := request.caller.env.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(os.path.join(request.caller.cwd, path), "ab") as file:
                file.write(f"{text}\n".encode(errors="replace"))
        except OSError as error:
            warnings.append(f"The step summary was not written: {error.strerror}.")
