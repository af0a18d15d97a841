"""Compare a Lane with its checkout, to get its drift, stale evidence, claim token and brief."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import anyio
from sqlalchemy import Connection

from muscle_client.wire.project import is_within
from muscle_daemon.domain.memory import OPEN
from muscle_daemon.domain.text import digest, one_line, shown_path
from muscle_daemon.fixes.comparison import shown_names
from muscle_daemon.lanes import bookmarks, brief, directives, ownership, records, requests, scopes
from muscle_daemon.lanes.brief import Drift, LaneBrief, OpenFinding, ReceiptStatus, StaleEvidence
from muscle_daemon.lanes.checkpoint import LIMIT
from muscle_daemon.lanes.lane import Lane, id_of
from muscle_daemon.lanes.ownership import Actor, WriterActivity
from muscle_daemon.memory import ledger, views
from muscle_daemon.memory.ledger import CheckoutView
from muscle_daemon.runtime.request import Request
from muscle_daemon.workspace import manifest
from muscle_daemon.workspace.manifest import Manifest

_NEARLY_FULL = LIMIT * 3 // 4
_MOST_FINDINGS = 10
_MOST_SEARCHED = 2000
_MOST_LISTED = 20


@dataclass(frozen=True)
class Situation:
    lane: Lane
    workspace: Manifest
    changed: list[str] | None
    """The paths that changed since the last save, or None if there is nothing to compare with."""
    fingerprint: str
    files: dict[str, str]
    """The current content hash of each file that the Lane's evidence names."""
    view: CheckoutView | None = None

    @property
    def in_scope(self) -> list[str]:
        return [path for path in self.changed or [] if self.lane.covers(path)]

    def token(self, lane: Lane, actor: Actor) -> str:
        return digest(lane.id, lane.created_at, lane.version, actor.checkout, self.fingerprint)[:16]


def actor_of(request: Request, writer: str | None) -> Actor:
    idle = request.configuration().settings.lanes.idle_seconds
    who, platform = ownership.identity(writer, request.caller.env)
    heard_from = request.services.state(WriterActivity).heard_from
    return Actor(who, platform, shown_path(request.project.checkout), idle, heard_from)


async def workspace_of(request: Request) -> Manifest:
    return await manifest.take(request.project, request.git, request.services.address.scratch)


async def look(request: Request, role: str, name: str) -> Situation:
    def load(connection: Connection) -> tuple[Lane, bytes | None, list[Lane]]:
        lane = records.find(connection, role, name)
        return lane, records.manifest_of(connection, lane), records.every(connection, "active")

    request.memory()
    await bookmarks.catch_up(request, id_of(role, name))
    lane, packed, active = await request.memory().read(load)
    now, here = await workspace_of(request), shown_path(request.project.checkout)
    then = await anyio.to_thread.run_sync(Manifest.unpacked, lane.saved_head, packed)
    changed = await manifest.changes(request.git, then, now) if packed or lane.saved_head else None
    fingerprint = await _fingerprint(lane, active, here, now)
    named = [claim.file for claim in lane.claims if claim.file]
    contents = await manifest.contents(request.git, named)
    return Situation(lane, now, changed, fingerprint, contents, await views.of(request))


async def token_for(request: Request, lane: Lane, actor: Actor, workspace: Manifest) -> str:
    active = await request.database.read(records.every, "active")
    fingerprint = await _fingerprint(lane, active, actor.checkout, workspace)
    return Situation(lane, workspace, None, fingerprint, {}).token(lane, actor)


async def _fingerprint(lane: Lane, active: list[Lane], checkout: str, workspace: Manifest) -> str:
    # Ignore other Lanes' files, or their edits would keep invalidating this Lane's claim token.
    neighbours = [other for other in active if other.id != lane.id and other.checkout == checkout]
    others = [scope for other in neighbours for scope in other.scopes]

    def counts(path: str) -> bool:
        return lane.covers(path) or not scopes.covers(others, path)

    only = counts if others and lane.scopes else None
    return await anyio.to_thread.run_sync(workspace.fingerprint, only)


async def conversation_of(request: Request, lane: Lane) -> requests.Conversation:
    """Quote what was said to a Lane's writers since its last save, as far as it has been read."""
    prompts = await request.database.read(records.count, lane, "request", lane.saved_event)
    return await anyio.to_thread.run_sync(requests.conversation, lane, prompts, request.masked)


def file_named(root: str, text: str) -> str | None:
    """Return the file in the checkout that an artifact or a required read names, if any."""
    for word in [text, *re.findall(r"[^\s`'\",;()]+", text[:300])[:8]]:
        path = os.path.realpath(os.path.join(root, re.sub(r"(:\d+)*[:.]?$", "", word[:1000])))
        if is_within(path, root) and os.path.isfile(path):
            return os.path.relpath(path, root)
    return None


def drift_of(seen: Situation) -> Drift:
    workspace, own = seen.workspace, seen.in_scope
    changed = own if not seen.lane.scopes else list(dict.fromkeys([*own, *(seen.changed or [])]))
    unread = sorted(workspace.unread.items())[:_MOST_LISTED]
    return Drift(
        known=seen.changed is not None,
        changed=[shown_path(path) for path in changed[: brief.MOST_FILES]],
        changed_count=len(changed),
        outside_scope=len(changed) - len(own),
        saved_head=seen.lane.saved_head,
        head=workspace.head,
        files=len(workspace.files.keys() - workspace.unread.keys()),
        partial=bool(workspace.unread),
        unread={shown_path(path): one_line(why, 200) for path, why in unread},
    )


def stale_evidence(seen: Situation) -> list[StaleEvidence]:
    found, changed = [], [shown_path(path) for path in seen.in_scope[:100]]
    for claim in seen.lane.claims:
        if claim.file:
            content = seen.files[claim.file]
            gone = "is gone" if content == manifest.ABSENT else "has changed"
            reason = f"{shown_path(claim.file)} {gone}" if content != claim.content else None
        elif seen.changed is None:
            reason = "the workspace that it was made in cannot be compared with this one"
        else:
            files = {*claim.outdated_by, *changed}
            reason = f"{shown_names(files)} changed afterwards" if files else None
        if reason:
            text = one_line(claim.text, 200)
            found.append(StaleEvidence(section=claim.section, text=text, reason=reason))
    return found[-_MOST_LISTED:]


def standing(seen: Situation) -> ReceiptStatus | None:
    if not (receipt := seen.lane.receipt):
        return None
    covered = receipt.scopes
    changed = [path for path in seen.changed or [] if not covered or scopes.covers(covered, path)]
    status: Literal["valid", "stale", "unknown"] = "valid"
    if changed or seen.lane.state != "closed":
        status = "stale"
    elif seen.changed is None or seen.workspace.unread:
        status = "unknown"
    shown = [shown_path(path) for path in changed[: brief.MOST_FILES]]
    return ReceiptStatus(**dict(receipt), status=status, changed=shown)


def first_findings(
    connection: Connection, lane: Lane, first: Sequence[str] = (), view: CheckoutView | None = None
) -> tuple[list[OpenFinding], list[str]]:
    """List the open findings in scope, those in `first` files first, and a warning if cut short."""
    touched = set(first)
    found = [
        e for e in ledger.search(connection, OPEN, _MOST_SEARCHED, view=view) if lane.covers(e.file)
    ]
    found.sort(key=lambda entry: entry.file not in touched)
    fields = set(OpenFinding.model_fields)
    shown = [OpenFinding(**entry.model_dump(include=fields)) for entry in found[:_MOST_FINDINGS]]
    if len(shown) == len(found):
        return shown, []
    warning = f"Only {len(shown)} of {len(found):,} open findings are named."
    return shown, [f"{warning} See `muscle findings list`."]


def room_warnings(lane: Lane, used: int) -> list[str]:
    warning = (
        f"The checkpoint has {used:,} of its {LIMIT:,} bytes. Keep details in files, "
        f"or go on in a successor with `muscle lane continue {lane.label}`."
    )
    return [warning] if used > _NEARLY_FULL and lane.state != "closed" else []


def brief_of(connection: Connection, seen: Situation, actor: Actor) -> LaneBrief:
    lane = records.find(connection, seen.lane.role, seen.lane.name)
    checkpoint = brief.abridged(records.checkpoint_of(connection, lane))
    drift, unsaved = drift_of(seen), brief.unsaved(connection, lane)
    findings, more = first_findings(connection, lane, [*drift.changed, *unsaved.files], seen.view)
    warnings = room_warnings(lane, checkpoint.bytes) + more
    if drift.partial:
        warnings.append(
            f"The evidence is partial: {shown_names(list(drift.unread))} could not be read."
        )
    if lane.checkout != actor.checkout:
        where = f"This Lane was last worked on in {lane.checkout}."
        warnings.append(f"{where} Claiming it moves it here.")
    return LaneBrief(
        **dict(brief.summary(lane, idle=actor.finds_idle(lane))),
        checkpoint=checkpoint,
        drift=drift,
        unsaved=unsaved,
        stale_evidence=stale_evidence(seen),
        source_gaps=lane.gaps[-_MOST_LISTED:],
        findings=findings,
        directives=directives.of_lane(connection, lane)[-_MOST_LISTED:],
        context=lane.context,
        receipt=standing(seen),
        review_token=seen.token(lane, actor),
        yours=lane.is_written_by(actor.writer),
        warnings=warnings,
    )
