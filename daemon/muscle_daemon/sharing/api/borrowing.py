"""Declare the commands that import other projects' rules and decide on the resulting loans."""

import os
from collections.abc import Callable

import anyio
from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_client.wire.project import locate, resolve
from muscle_daemon.domain.borrowing import Loan, Mode
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.memory import lending, loans, transaction
from muscle_daemon.publishing import publish
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing import borrowing, links, loan_reports
from muscle_daemon.sharing.loan_reports import Candidates, LessonView, LinkView, ProjectImported
from muscle_daemon.store import state
from muscle_daemon.system.settings import MemorySettings

_PATH = r"^[^\x00]+$"


def exclusive(**flags: bool) -> None:
    if len(given := [f"--{name.replace('_', '-')}" for name, on in flags.items() if on]) > 1:
        message = f"{given[0]} and {given[1]} cannot be used together."
        raise MuscleError("INVALID_PARAMS", message, "Choose one.")


class ImportProjectParams(Params):
    project: str = option(..., "The project to read.", metavar="PATH", pattern=_PATH)
    mode: Mode | None = option(
        None,
        "snapshot copies once; attach follows its later lessons and withdrawals. "
        "By default, as last time, or else snapshot.",
    )
    dry_run: bool = option(False, "Show what would cross, and store nothing.")


@operation("memory.import-project", effect="record")
async def import_project(request: Request, params: ImportProjectParams) -> ProjectImported:
    """Borrow another project's rules and checks, without its names, paths and code.

    They are provisional: checks give only leads, and nothing is published. The other project is
    only read. It is safe to repeat.
    """
    if not await request.memory().read(state.is_enabled):
        message = "muscle is disabled here."
        raise MuscleError("PROJECT_DISABLED", message, "Run `muscle enable`.", EXIT_REFUSED)
    path, settings = resolve(request.caller.cwd, params.project), request.configuration().settings
    done = await borrowing.import_from(request, settings, path, params.mode, dry_run=params.dry_run)
    return await request.memory().read(loan_reports.import_report, done, params.dry_run)


class Links(Record):
    links: list[LinkView]


@operation("memory.linked", effect="read")
async def linked(request: Request, params: Params) -> Links:
    """List the projects that this one has imported from."""
    known, held = await request.memory().read(lambda c: (links.listed(c), loans.listed(c)))
    views = (loan_reports.link_view(request, link, held) for link in known)
    return Links(links=await anyio.to_thread.run_sync(lambda: list(views)))


class UnlinkParams(Params):
    project: str = option(
        ..., "Its path, even if it is gone, or the link's id.", metavar="PATH", pattern=_PATH
    )


class Unlinked(Record):
    project_path: str
    withdrawn: int


@operation("memory.unlink", effect="record")
async def unlink(request: Request, params: UnlinkParams) -> Unlinked:
    """Stop using another project's lessons. Those that you promoted stay, as your own rules."""
    known = await request.memory().read(links.listed)
    path = resolve(request.caller.cwd, params.project)
    names = [params.project, path, *([locate(path).home] if os.path.isdir(path) else [])]
    link = next((k for name in names for k in known if name in (k.id, k.project_path)), None)
    if link is None:
        message = f"Nothing was imported from {shown_path(path)}."
        raise MuscleError("LINK_NOT_FOUND", message, "See `muscle memory linked`.")
    intake = await borrowing.unlink(request, request.configuration().settings, link)
    return Unlinked(project_path=shown_path(link.project_path), withdrawn=len(intake.withdrawn))


class CandidatesParams(Params):
    all: bool = option(False, "List every borrowed lesson.")
    candidates_only: bool = option(False, "Only those that are due, as by default.")
    limit: int = option(20, "How many to list.", flags="-n", ge=1, le=100_000)


@operation("memory.promotion-candidates", effect="read")
async def promotion_candidates(request: Request, params: CandidatesParams) -> Candidates:
    """List the borrowed lessons that are due to be promoted or archived, with the evidence."""
    exclusive(all=params.all, candidates_only=params.candidates_only)
    return await request.memory().read(loan_reports.candidates, params.limit, everything=params.all)


class FeedbackParams(Params):
    lesson_key: str = option(..., "The lesson's id.", positional=True)
    accept: bool = option(False, "It holds here. This is the default.")
    reject: bool = option(False, "It does not. It is no longer used.")
    note: str | None = option(None, "Why, for the record.", metavar="TEXT")


class Decided(LessonView):
    files: list[str] = Field(description="The files that were written or removed.")
    warnings: list[str]


@operation("memory.lesson-feedback", effect="record")
async def lesson_feedback(request: Request, params: FeedbackParams) -> Decided:
    """Vote on a borrowed lesson. The latest vote counts, once."""
    exclusive(accept=params.accept, reject=params.reject)
    note = params.note and one_line(request.masked(params.note), 500)

    def vote(connection: Connection, loan: Loan, memory: MemorySettings) -> Loan:
        return lending.vote(connection, loan, not params.reject, note, request.actor, memory)

    return await _decide(request, params.lesson_key, vote)


class PromoteParams(Params):
    lesson_id: str = option(..., "The lesson's id.", positional=True)
    force: bool = option(False, "Even if this project has not validated it.", negatable=True)


@operation("memory.promote-lesson", effect="record")
async def promote_lesson(request: Request, params: PromoteParams) -> Decided:
    """Make a borrowed lesson this project's own rule. It is published, and a check's hits gate."""
    return await _decide(
        request,
        params.lesson_id,
        lambda c, loan, memory: lending.promote(c, loan, params.force, request.actor, memory),
    )


class ArchiveLoanParams(Params):
    lesson_id: str = option(..., "The lesson's id.", positional=True)
    reason: str = option("No reason given.", "Why, for the record.", flags="-r")
    force: bool = option(False, "Even if this project has validated it.", negatable=True)


@operation("memory.archive-lesson", effect="record")
async def archive_lesson(request: Request, params: ArchiveLoanParams) -> Decided:
    """Stop using a borrowed lesson. No import brings it back."""
    why = one_line(request.masked(params.reason), 500)
    return await _decide(
        request,
        params.lesson_id,
        lambda c, loan, memory: lending.archive(c, loan, why, params.force, request.actor, memory),
    )


async def _decide(
    request: Request, lesson_id: str, change: Callable[[Connection, Loan, MemorySettings], Loan]
) -> Decided:
    settings = request.configuration().settings

    def store(connection: Connection) -> LessonView:
        loan = change(connection, loans.find(connection, lesson_id), settings.memory)
        return loan_reports.loan_views(connection, [loan])[0]

    lesson = await transaction.run(request, store)
    done = await publish.refresh(request, settings, host_files=lesson.state == "promoted")
    return Decided(**dict(lesson), files=done.written, warnings=done.warnings)
