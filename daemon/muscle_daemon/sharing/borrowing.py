"""Import another project's rules as loans, either once or whenever they change."""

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
    """The loans that this import added."""
    scrubbed: dict[str, int] = field(default_factory=dict)


async def import_from(
    request: Request, settings: Settings, path: str, mode: Mode | None, *, dry_run: bool = False
) -> BorrowResult:
    database, project = request.memory(), source.project_at(path)
    if project.home == request.project.home:
        message = f"{shown_path(path)} is this very project."
        raise MuscleError("INVALID_PARAMS", message, "Name another with --project.")
    async with request.services.locks.hold(_LOCK):
        lent = await anyio.to_thread.run_sync(source.read, project, request.caller.env)
        known = await database.read(links.listed)
        old = next((link for link in known if link.project_path == project.home), None)
        old = old or next((link for link in known if _has_moved(link, lent)), None)
        link = Link(
            id=old.id if old else "k-" + secrets.token_hex(4),
            project_path=project.home,
            mode=mode or (old.mode if old else "snapshot"),
            marks=lent.marks,
            version=lent.version,
            left_out={},
            created_at=old.created_at if old else now(),
            synced_at=now(),
        )
        return await _borrow(request, settings, project, lent, link, asked=True, dry_run=dry_run)


async def follow(request: Request, settings: Settings) -> list[str]:
    """Update the loans from attached projects. An unreadable project only gives a warning."""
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
    lent = source.read(project, request.caller.env) if project.home == link.project_path else None
    # Consent was given for one project, and not for whichever comes to be in its folder.
    if lent is None or (link.marks and set(link.marks).isdisjoint(lent.marks)):
        message = f"{shown_path(link.project_path)} now holds another project's memory."
        raise MuscleError("SOURCE_REPLACED", message, "Import it again if you want its lessons.")
    return project, lent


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


def _has_moved(link: Link, lent: LenderRules) -> bool:
    left = not os.path.exists(Project(link.project_path, link.project_path).database)
    return left and not set(link.marks).isdisjoint(lent.marks)


async def _catch_up(request: Request, settings: Settings, link_id: str) -> None:
    async with request.services.locks.hold(_LOCK):
        for link in await request.database.read(links.listed):
            if link.id == link_id and link.mode == "attach":
                project, lent = await anyio.to_thread.run_sync(read_linked, request, link)
                if lent.version != link.version or (lent.marks and not link.marks):
                    link.marks, link.version, link.synced_at = lent.marks, lent.version, now()
                    await _borrow(request, settings, project, lent, link, asked=False)


async def _borrow(
    request: Request,
    settings: Settings,
    project: Project,
    lent: LenderRules,
    link: Link,
    *,
    asked: bool,
    dry_run: bool = False,
) -> BorrowResult:
    # Most daemons never borrow, so these modules are loaded only here.
    from muscle_daemon.sharing import offers, privacy
    from muscle_daemon.sharing.census import Census

    scratch = request.services.address.scratch
    lender = await Census.of(project, Git.of(project, request.caller), scratch)
    borrower = await Census.of(request.project, request.git, scratch)
    history = await lender.history()
    texts = offers.texts_of(lent.rules)
    private = await anyio.to_thread.run_sync(
        lambda: privacy.between(lender, history, borrower, texts, request.secrets())
    )
    offered = await anyio.to_thread.run_sync(offers.of, lent.rules, private, escaping.is_hostile)
    triggers = {
        rule_id: rule_files.runnables(lending.as_rule(offer, rule_id))
        for rule_id, offer in offered.by_rule.items()
        if offer.check
    }
    # All triggers run in one pass, so one that ast-grep refuses would stop this project's own.
    together = [runnable for each in triggers.values() for runnable in each]
    if triggers and await learned.rule_error(together, scratch):
        for rule_id, runnables in triggers.items():
            if await learned.rule_error(runnables, scratch):
                del offered.by_rule[rule_id]
                offered.left_out["malformed"] += 1
    link.left_out = dict(offered.left_out)

    def store(connection: Connection) -> BorrowResult:
        with connection.begin_nested() as savepoint:
            intake = lending.take(connection, link.id, offered.by_rule, settings.memory)
            links.save(connection, link)
            added = [loan for loan in loans.listed(connection) if loan.id in intake.added]
            result = BorrowResult(link, intake, added, dict(offered.scrubbed))
            if asked or added or intake.withdrawn:
                audit.record(connection, _events(result, request.actor if asked else None))
            if dry_run:
                savepoint.rollback()
        return result

    return await transaction.run(request, store)


def _events(result: BorrowResult, actor: audit.Actor | None) -> list[audit.AuditEvent]:
    link, intake = result.link, result.intake
    requested = "attached" if link.mode == "attach" else "imported"
    what = requested if actor else "followed"
    counts = f"{len(intake.added)} new, {len(intake.withdrawn)} withdrawn"
    removed = ", ".join(sorted(result.scrubbed)) or "nothing"
    return [
        audit.event(
            f"related_project_{what}",
            link.id,
            f"{shown_path(link.project_path)}: {counts}.",
            actor or "muscle",
            added=intake.added,
            withdrawn=intake.withdrawn,
        ),
        audit.event(
            "related_import_scrub",
            link.id,
            f"Removed: {removed}. Left out: {sum(link.left_out.values())}.",
            scrubbed=result.scrubbed,
            left_out=link.left_out,
        ),
    ]
