"""Bring another project's lessons here, once or whenever they change."""

import functools
import os
import secrets
from dataclasses import dataclass, field

import anyio
from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import Project
from muscle_daemon.analyzers import learned
from muscle_daemon.domain.borrowing import Link, Loan, Mode
from muscle_daemon.domain.text import now, shown_path
from muscle_daemon.lessons import rule_files
from muscle_daemon.memory import lending, loans, transaction
from muscle_daemon.memory.lending import Intake
from muscle_daemon.publishing import escaping
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing import links, source
from muscle_daemon.sharing.source import LenderRules
from muscle_daemon.store import audit, tables
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace.git import Git

_LOCK = "borrowing"


@dataclass
class BorrowResult:
    link: Link
    intake: Intake
    lessons: list[Loan]
    """Those that were added."""
    scrubbed: dict[str, int] = field(default_factory=dict)


async def import_from(
    request: Request, settings: Settings, path: str, mode: Mode | None, *, dry_run: bool = False
) -> BorrowResult:
    database, project = request.memory(), source.project_at(path)
    if project.home == request.project.home:
        message = f"{shown_path(path)} is this very project."
        raise MuscleError("INVALID_PARAMS", message, "Name another with --project.")
    async with request.services.locks.hold(_LOCK):
        shelf = await anyio.to_thread.run_sync(source.read, project, request.caller.env)
        known = await database.read(links.listed)
        old = next((link for link in known if link.project_path == project.home), None)
        old = old or next((link for link in known if _has_moved(link, shelf)), None)
        link = Link(
            id=old.id if old else "k-" + secrets.token_hex(4),
            project_path=project.home,
            mode=mode or (old.mode if old else "snapshot"),
            marks=shelf.marks,
            version=shelf.version,
            left_out={},
            created_at=old.created_at if old else now(),
            synced_at=now(),
        )
        return await _cross(request, settings, project, shelf, link, asked=True, dry_run=dry_run)


async def follow(request: Request, settings: Settings) -> list[str]:
    """Catch up with attached projects. Returns warnings: what was borrowed outlasts its source."""
    database, warnings = request.database, []
    known = await database.remember(
        "links", database.stamp(tables.links), lambda: database.read(links.listed)
    )
    for link in (link for link in known if link.mode == "attach"):
        try:
            await database.remember(
                f"link {link.id}",
                source.stamp(link.project_path),
                functools.partial(_catch_up, request, settings, link.id),
            )
        except MuscleError as error:
            warnings.append(
                f"An attached project was not read, so its lessons are as of {link.synced_at}. "
                f"{error.message} See `muscle memory linked`."
            )
    return warnings


def read_linked(request: Request, link: Link) -> tuple[Project, LenderRules]:
    project = source.project_at(link.project_path)
    shelf = source.read(project, request.caller.env) if project.home == link.project_path else None
    # Consent was given for one project, and not for whichever comes to be in its folder.
    if shelf is None or (link.marks and set(link.marks).isdisjoint(shelf.marks)):
        message = f"{shown_path(link.project_path)} now holds another project's memory."
        raise MuscleError("SOURCE_REPLACED", message, "Import it again if you want its lessons.")
    return project, shelf


async def unlink(request: Request, settings: Settings, link: Link) -> Intake:
    def change(connection: Connection) -> Intake:
        intake = lending.take(connection, link.id, {}, settings.memory)
        links.remove(connection, link)
        summary = f"{shown_path(link.project_path)}: {len(intake.withdrawn)} withdrawn."
        event = audit.event("related_project_unlinked", link.id, summary, request.actor)
        audit.record(connection, [event])
        return intake

    async with request.services.locks.hold(_LOCK):
        return await transaction.run(request, change)


def _has_moved(link: Link, shelf: LenderRules) -> bool:
    left = not os.path.exists(Project(link.project_path, link.project_path).database)
    return left and not set(link.marks).isdisjoint(shelf.marks)


async def _catch_up(request: Request, settings: Settings, link_id: str) -> None:
    async with request.services.locks.hold(_LOCK):
        for link in await request.database.read(links.listed):
            if link.id == link_id and link.mode == "attach":
                project, shelf = await anyio.to_thread.run_sync(read_linked, request, link)
                if shelf.version != link.version or (shelf.marks and not link.marks):
                    link.marks, link.version, link.synced_at = shelf.marks, shelf.version, now()
                    await _cross(request, settings, project, shelf, link, asked=False)


async def _cross(
    request: Request,
    settings: Settings,
    project: Project,
    shelf: LenderRules,
    link: Link,
    *,
    asked: bool,
    dry_run: bool = False,
) -> BorrowResult:
    # Most daemons never borrow, and need not hold these.
    from muscle_daemon.sharing import offers, privacy
    from muscle_daemon.sharing.census import Census

    scratch = request.services.address.scratch
    lender = await Census.of(project, Git.of(project, request.caller), scratch)
    borrower = await Census.of(request.project, request.git, scratch)
    history = await lender.history()
    offered = await anyio.to_thread.run_sync(
        lambda: offers.of(
            shelf.rules,
            privacy.between(
                lender, history, borrower, offers.texts_of(shelf.rules), request.secrets()
            ),
            escaping.is_hostile,
        )
    )
    checks = {
        rule_id: rule_files.runnables(lending.as_rule(offer, rule_id))
        for rule_id, offer in offered.by_rule.items()
        if offer.check
    }
    # All checks run in one pass, so one that ast-grep refuses would stop this project's own.
    if checks and await learned.complaint([r for each in checks.values() for r in each], scratch):
        for rule_id, runnables in checks.items():
            if await learned.complaint(runnables, scratch):
                del offered.by_rule[rule_id]
                offered.left_out["malformed"] += 1
    link.left_out = dict(offered.left_out)

    def store(connection: Connection) -> BorrowResult:
        with connection.begin_nested() as trial:
            intake = lending.take(connection, link.id, offered.by_rule, settings.memory)
            links.save(connection, link)
            added = [loan for loan in loans.listed(connection) if loan.id in intake.added]
            crossing = BorrowResult(link, intake, added, dict(offered.scrubbed))
            if asked or added or intake.withdrawn:
                audit.record(connection, _events(crossing, request.actor if asked else None))
            if dry_run:
                trial.rollback()
        return crossing

    return await transaction.run(request, store)


def _events(crossing: BorrowResult, asker: audit.Actor | None) -> list[audit.AuditEvent]:
    link, intake = crossing.link, crossing.intake
    what = "followed" if not asker else "attached" if link.mode == "attach" else "imported"
    counts = f"{len(intake.added)} new, {len(intake.withdrawn)} withdrawn"
    lost = ", ".join(sorted(crossing.scrubbed)) or "nothing"
    return [
        audit.event(
            f"related_project_{what}",
            link.id,
            f"{shown_path(link.project_path)}: {counts}.",
            asker or "muscle",
            added=intake.added,
            withdrawn=intake.withdrawn,
        ),
        audit.event(
            "related_import_scrub",
            link.id,
            f"Removed: {lost}. Left out: {sum(link.left_out.values())}.",
            scrubbed=crossing.scrubbed,
            left_out=link.left_out,
        ),
    ]
