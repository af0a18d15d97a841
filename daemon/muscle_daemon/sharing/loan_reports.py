"""Describe loans, and the links that brought them, for the `memory` commands."""

import time
from collections import Counter
from typing import Literal, get_args

from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.borrowing import Link, Loan, LoanState, Mode
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path, timestamp
from muscle_daemon.memory import guidance, loans
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing import borrowing, links

_IDLE_DAYS = 14
_IDLE_PROMPTS = 10


class LessonView(Loan):
    lesson_key: str = Field(description="The same as `id`.")
    source_project_path: str | None = Field(description="Null once it is unlinked.")
    prompts: int = Field(description="Answered model requests that held it.")
    evidence: str = Field(description="`support`, in words.")
    recommendation: Literal["promote", "archive"] | None


def loan_views(connection: Connection, found: list[Loan]) -> list[LessonView]:
    """Add to each loan its source, its use in prompts, and whether to promote or archive it."""
    paths = {link.id: shown_path(link.project_path) for link in links.listed(connection)}
    prompts, long_ago = guidance.loan_uses(connection), timestamp(time.time() - _IDLE_DAYS * 86_400)

    def view(loan: Loan) -> LessonView:
        tried = loan.created_at < long_ago and prompts.get(loan.id, 0) >= _IDLE_PROMPTS
        idle = loan.state == "provisional" and tried and not loan.support.points
        action: Literal["promote", "archive"] | None = None
        if loan.state == "validated":
            action = "promote"
        elif idle or loan.state == "doubted":
            action = "archive"
        return LessonView(
            **dict(loan),
            lesson_key=loan.id,
            source_project_path=next((paths[i] for i in loan.lenders if i in paths), None),
            prompts=prompts.get(loan.id, 0),
            evidence=str(loan.support),
            recommendation=action,
        )

    return list(map(view, found))


class ProjectImported(Record):
    project_path: str
    mode: Mode
    applied: bool
    imported: int
    lessons: list[LessonView] = Field(description="Those that are new here.")
    known: int = Field(description="Imported before.")
    archived: int = Field(description="Archived here, and left so.")
    withdrawn: int = Field(description="Imported before, and no longer offered.")
    left_out: dict[str, int] = Field(description="Rules that did not cross, by the reason.")
    scrubbed: dict[str, int] = Field(description="How many lessons lost each kind of thing.")


def import_report(
    connection: Connection, done: borrowing.BorrowResult, dry_run: bool
) -> ProjectImported:
    return ProjectImported(
        project_path=shown_path(done.link.project_path),
        mode=done.link.mode,
        applied=not dry_run,
        imported=len(done.lessons),
        lessons=loan_views(connection, done.lessons),
        known=len(done.intake.known),
        archived=len(done.intake.archived),
        withdrawn=len(done.intake.withdrawn),
        left_out=done.link.left_out,
        scrubbed=done.scrubbed,
    )


class LinkView(Record):
    id: str
    project_path: str
    mode: Mode
    synced_at: str = Field(description="When its lessons were last taken.")
    lesson_counts: dict[str, int]
    left_out: dict[str, int]
    behind: bool = Field(description="Whether an attached one has changes for the next review.")
    problem: str | None = Field(description="Why an attached one cannot be read.")


def link_view(request: Request, link: Link, held: list[Loan]) -> LinkView:
    """Describe a link. This reads an attached project's database, so call it in a thread."""
    behind, problem = False, None
    try:
        if link.mode == "attach":
            behind = borrowing.read_linked(request, link)[1].version != link.version
    except MuscleError as error:
        problem = f"{error.message} {error.hint}"
    return LinkView(
        **link.model_dump(include={"id", "mode", "synced_at", "left_out"}),
        project_path=shown_path(link.project_path),
        lesson_counts=Counter(loan.state for loan in held if link.id in loan.lenders),
        behind=behind,
        problem=problem,
    )


class Candidates(Record):
    lessons: list[LessonView]
    more: bool
    lesson_counts: dict[str, int] = Field(description="Of all borrowed lessons, by state.")


def candidates(connection: Connection, limit: int, *, everything: bool) -> Candidates:
    """List the loans that are due to be promoted or archived, or all loans with `everything`."""
    held = loan_views(connection, loans.listed(connection))
    found = [loan for loan in held if everything or loan.recommendation]
    actions, states = ("promote", "archive", None), get_args(LoanState)
    found.sort(
        key=lambda v: (actions.index(v.recommendation), states.index(v.state), -v.support.points)
    )
    counts = Counter[str](loan.state for loan in held)
    return Candidates(lessons=found[:limit], more=len(found) > limit, lesson_counts=counts)
