"""Add a delta to a Lane's checkpoint. A refused save is stored too, so its content is not lost."""

import os
import re

import anyio
from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.fixes.comparison import shown_names
from muscle_daemon.lanes import checkpoint, handover, ownership, records, requests, situation
from muscle_daemon.lanes.checkpoint import LIMIT
from muscle_daemon.lanes.deltas import Delta
from muscle_daemon.lanes.lane import Lane, LaneEvidence, SourceGap, id_of
from muscle_daemon.lanes.ownership import Actor
from muscle_daemon.lanes.situation import Situation
from muscle_daemon.runtime.request import Request
from muscle_daemon.workspace import manifest

_MOST_CLAIMS = 200
_LEADING_PATH = re.compile(r"`?((?:[\w.-]+/)*[\w-][\w.-]*\.[a-z]\w{0,5})(?=[\s`:,]|$)")


class LaneSaved(Record):
    role: str
    lane: str
    saved: bool = Field(description="False if there was nothing to add.")
    version: int
    writer: str | None
    bytes: int
    limit: int = LIMIT
    source_gaps: list[SourceGap]
    warnings: list[str]


async def save(request: Request, actor: Actor, role: str, name: str, delta: Delta) -> LaneSaved:
    # Saves run one at a time, since each save's drift is measured from the one before.
    async with request.services.locks.hold(f"lane {id_of(role, name)}"):
        seen = await situation.look(request, role, name)
        delta = await anyio.to_thread.run_sync(
            requests.with_citations, seen.lane, delta, request.masked
        )
        claims = await _claims(request, delta)
        outcome = await request.memory().write(_save, seen, actor, delta, claims)
    if isinstance(outcome, MuscleError):  # Raising earlier would roll back the stored attempt.
        raise outcome
    outcome.warnings += _missing_file_warnings(request.project.checkout, delta)
    return outcome


def outdate(lane: Lane, seen: Situation) -> None:
    """Mark evidence that drift has made stale. Call this before a save resets the baseline."""
    changed = [shown_path(path) for path in seen.in_scope[:4]]
    if seen.changed is None:
        changed = ["the history"]
    for claim in (claim for claim in lane.claims if not claim.file):
        claim.outdated_by = claim.outdated_by or changed


def _save(
    connection: Connection, seen: Situation, actor: Actor, delta: Delta, claims: list[LaneEvidence]
) -> LaneSaved | MuscleError:
    lane = records.find(connection, seen.lane.role, seen.lane.name)
    if refusal := ownership.refusal(lane, actor.writer) or wrong_checkout_error(lane, actor):
        return _record_refusal(connection, lane, actor, delta, refusal)
    content = records.checkpoint_of(connection, lane)
    before = checkpoint.render(content)
    content.change(delta.additions(content))
    has_changes = checkpoint.render(content) != before or bool(delta.sources)
    ownership.stamp(content, lane, actor, seen.workspace.head, seen.workspace.branch)
    size = checkpoint.size(checkpoint.render(content))
    excess = delta.excess()
    if not excess and has_changes and size > LIMIT:
        excess = f"The checkpoint would be {size:,} bytes"
    if excess:
        hint = f"Save less and name files for the rest, or run `muscle lane continue {lane.label}`."
        too_large = MuscleError("TOO_LARGE", f"{excess}, and the limit is {LIMIT:,}.", hint)
        return _record_refusal(connection, lane, actor, delta, too_large)
    warnings = situation.room_warnings(lane, size)
    covered = _covered(lane, delta)
    if has_changes:
        _update_evidence(lane, seen, delta, claims)
        prompts = records.count(connection, lane, "request", lane.saved_event)
        requests.account_for(lane, delta, covered, prompts)
        counts = (f"{len(items)} {key.replace('_', ' ')}" for key, items in delta.items.items())
        summary = f"Saved: {', '.join(counts)}."
        event = records.add_version(
            connection, lane, content, actor.writer, summary, sources=delta.sources
        )
        handover.mark_saved(connection, lane, seen.workspace, event)
        records.prune_journal(connection, lane)
    if unread := seen.workspace.unread:
        warnings.append(f"The evidence is partial: {len(unread):,} paths could not be read.")
    if delta.only_cites and (left := [p.id for p in lane.requests if p.gap == lane.version]):
        warnings.append(f"No source note accounts for {shown_names(left)}.")
    return LaneSaved(
        role=lane.role,
        lane=lane.name,
        saved=has_changes,
        version=lane.version,
        writer=lane.writer,
        bytes=size if has_changes else checkpoint.size(before),
        source_gaps=lane.gaps[-20:],
        warnings=warnings,
    )


def _update_evidence(lane: Lane, seen: Situation, delta: Delta, claims: list[LaneEvidence]) -> None:
    outdate(lane, seen)
    # Evidence that is given again replaces its older, possibly stale, entry.
    again = {(claim.section, claim.file or claim.text) for claim in claims}
    kept = [c for c in lane.claims if (c.section, c.file or c.text) not in again]
    kept = [c for c in kept if c.section != "required_reads" or "read" not in delta.items]
    fresh = [claim.model_copy(update={"version": lane.version + 1}) for claim in claims]
    lane.claims = (kept + fresh)[-_MOST_CLAIMS:]


def _covered(lane: Lane, delta: Delta) -> set[int]:
    named, gaps = delta.items.get("covers", []), {str(gap.version) for gap in lane.gaps}
    if named and (not delta.sources or not gaps.issuperset(named)):
        message = "Nothing was saved: --covers takes a save that has no source, and a --source."
        hint = f"`muscle lane resume {lane.label}` lists the gaps."
        raise MuscleError("INVALID_PARAMS", message, hint)
    return set(map(int, named))


def wrong_checkout_error(lane: Lane, actor: Actor) -> MuscleError | None:
    if lane.checkout == actor.checkout:
        return None
    message = f"Lane {lane.label} is being worked on in {lane.checkout}, not here."
    hint = f"Save there, or move it here with `muscle lane resume {lane.label} --claim`."
    return MuscleError("STALE_WRITER", message, hint, EXIT_REFUSED)


def _record_refusal(
    connection: Connection, lane: Lane, actor: Actor, delta: Delta, error: MuscleError
) -> MuscleError:
    summary = f"{error.code}: {error.message}"
    number = records.note(connection, lane, "refused", actor.writer, summary, delta=delta.items)
    kept = "The checkpoint is unchanged, and your save is kept: "
    kept += f"`muscle lane show {lane.label} --attempt {number}`."
    return MuscleError(error.code, f"{error.message} {kept}", error.hint, error.exit_code)


def _missing_file_warnings(root: str, delta: Delta) -> list[str]:
    texts = [text for key in ("artifact", "read") for text in delta.items.get(key, [])]
    paths = [found[1] for text in texts if (found := _LEADING_PATH.match(text))]
    absent = [path for path in paths if not os.path.lexists(os.path.join(root, path))]
    return (
        [f"Saved as given, but there is no {shown_names(absent)} in this checkout."]
        if absent
        else []
    )


async def _claims(request: Request, delta: Delta) -> list[LaneEvidence]:
    root = request.project.checkout
    claims = [
        LaneEvidence(section="verification", text=one_line(t, 300), version=0)
        for t in delta.items.get("verification", [])
    ]
    for key, section in (("artifact", "artifacts"), ("read", "required_reads")):
        for text in delta.items.get(key, [])[-_MOST_CLAIMS:]:
            if file := situation.file_named(root, text):
                fields = {"section": section, "text": one_line(text, 300), "file": file}
                claims.append(LaneEvidence.model_validate({**fields, "version": 0}))
    contents = await manifest.contents(request.git, [claim.file for claim in claims if claim.file])
    for claim in claims:
        claim.content = contents.get(claim.file or "")
    return claims
