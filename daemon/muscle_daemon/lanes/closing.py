"""Close a Lane: run the checks, list what is still unverified, and store a receipt."""

import secrets
from collections.abc import Iterator, Sequence
from typing import Literal

from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_GATE, MuscleError
from muscle_daemon.domain.text import now, one_line, shown_path
from muscle_daemon.fixes.comparison import shown_names
from muscle_daemon.jobs.job import Job
from muscle_daemon.lanes import (
    brief,
    deltas,
    directives,
    handover,
    ownership,
    records,
    saving,
    situation,
)
from muscle_daemon.lanes.brief import ReceiptStatus
from muscle_daemon.lanes.lane import Lane, Receipt, id_of
from muscle_daemon.lanes.ownership import Actor
from muscle_daemon.lanes.scopes import covers
from muscle_daemon.lanes.situation import Situation
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.settings import Settings
from muscle_daemon.toolchain import check
from muscle_daemon.toolchain.check import CheckReport
from muscle_daemon.workspace import listing, manifest
from muscle_daemon.workspace.scope import Scope

_MOST_ISSUES = 20


class Closed(handover.ChangedLane):
    receipt: ReceiptStatus
    exit_code: int


async def close(
    request: Request,
    job: Job,
    actor: Actor,
    lane: Lane,
    settings: Settings | None,
    scopes: list[str],
    conditions: list[str],
) -> Closed:
    """Close the Lane and return its receipt. If `settings` is None, no checks are run."""
    before = await situation.workspace_of(request)
    whole = Scope("folder", "")
    checked = await check.run(request, job, whole, settings, None) if settings else None
    runs = checked.checks if checked else []
    async with request.services.locks.hold(f"lane {id_of(lane.role, lane.name)}"):
        seen = await situation.look(request, lane.role, lane.name)
        edited = await manifest.changes(request.git, before, seen.workspace) or []

        def change(connection: Connection) -> Closed:
            current = records.find(connection, lane.role, lane.name)
            # Someone may have claimed it meanwhile.
            if refusal := ownership.refusal_to_end(current, actor.writer):
                raise refusal
            earlier = current.receipt.reopen_conditions if current.receipt else []
            current.receipt = receipt = Receipt(
                id=secrets.token_hex(4),
                closed_at=now(),
                writer=actor.writer,
                scopes=scopes or current.scopes,
                head=seen.workspace.head,
                checks_status=checked.status if checked else "not run",
                checks=[run.model_copy(update={"output": ""}) for run in runs],
                unverified=list(_unverified(connection, current, seen, checked, edited)),
                reopen_conditions=list(dict.fromkeys(earlier + conditions)),
            )
            saving.outdate(current, seen)
            ownership.let_go(current)
            current.state = "closed"
            summary = f"Closed, with receipt {receipt.id}."
            content = records.checkpoint_of(connection, current)
            event = records.add_version(
                connection, current, content, actor.writer, summary, receipt=receipt.model_dump()
            )
            handover.mark_saved(connection, current, seen.workspace, event)
            result = handover.changed(connection, current, actor, "closed", [])
            validity: Literal["unknown", "valid"] = "unknown" if seen.workspace.unread else "valid"
            status = ReceiptStatus(**dict(receipt), status=validity, changed=[])
            exit_code = EXIT_GATE if receipt.checks_status == "failed" else 0
            return Closed(**dict(result), receipt=status, exit_code=exit_code)

        return await request.memory().write(change)


async def require_files(request: Request, scopes: Sequence[str]) -> None:
    """Refuse a scope that matches no file, since its receipt would stay valid forever."""
    if not scopes:
        return
    whole, scratch = Scope("folder", ""), request.services.address.scratch
    entries = await listing.list_entries(request.project, request.git, whole, scratch)
    for scope in scopes:
        if not any(covers([scope], entry.path) for entry in entries):
            message = f"No file is in the scope `{scope}`, so the Lane was not closed."
            raise MuscleError("INVALID_PARAMS", message, "Scopes start at the checkout's root.")


def _unverified(
    connection: Connection,
    lane: Lane,
    seen: Situation,
    checked: CheckReport | None,
    edited: Sequence[str],
) -> Iterator[str]:
    runs = checked.checks if checked else []
    yield from (f"{run.label} failed." for run in runs if run.status == "failed")
    yield from (f"{run.label} did not run: {run.reason}." for run in runs if not run.ran)
    if not any(run.kind == "test" and run.ran for run in runs):
        yield "No tests ran." if checked else "No checks were run."
    if edited:
        yield f"{shown_names([shown_path(path) for path in edited])} changed while the checks ran."
    if unsaved := [shown_path(path) for path in seen.in_scope if path not in edited]:
        yield f"{shown_names(unsaved)} changed after the last save."
    if seen.workspace.unread:
        yield f"{shown_names(list(map(shown_path, seen.workspace.unread)))} could not be read."
    yield from (f"Stale: {each.text} ({each.reason})." for each in situation.stale_evidence(seen))
    issues = deltas.open_issues(records.checkpoint_of(connection, lane))
    yield from (f"Open issue: {one_line(issue, 200)}" for issue in issues[-_MOST_ISSUES:])
    if len(issues) > _MOST_ISSUES:
        yield f"{len(issues) - _MOST_ISSUES:,} earlier issues are open too."
    findings, more = situation.first_findings(connection, lane, view=seen.view)
    for finding in findings:
        yield f"Open finding {finding.id}: {finding.title} ({finding.file}:{finding.line})."
    yield from more
    for directive in directives.of_lane(connection, lane)[-_MOST_ISSUES:]:
        yield f"Directive {directive.id} is not done."
    if lane.gaps:
        versions = shown_names([str(gap.version) for gap in lane.gaps])
        yield f"No source note covers version {versions}."
    journal = brief.unsaved(connection, lane)
    if journal.requests:
        yield f"No save covers the last {journal.requests:,} of the user's requests."
    outcomes = {each.command: each.outcome for each in journal.checks}
    yield from (f"`{c}` failed when it was last run." for c in outcomes if outcomes[c] == "failed")
    for number in journal.refused_saves:
        yield f"A save was refused: `muscle lane show {lane.label} --attempt {number}`."
