"""Add to a Lane's checkpoint. A save that is refused is kept, so that nothing said is lost."""

import os
import re

from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.fixes.comparison import some
from muscle_daemon.lanes import checkpoint, handover, ownership, records, situation
from muscle_daemon.lanes.checkpoint import LIMIT
from muscle_daemon.lanes.deltas import Delta
from muscle_daemon.lanes.lane import Claim, Lane, SourceGap, id_of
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
    # One at a time, since each save's drift is measured from the one before.
    async with request.services.locks.hold(f"lane {id_of(role, name)}"):
        seen = await situation.look(request, role, name)
        claims = await _claims(request, delta)
        outcome = await request.memory().write(_save, seen, actor, delta, claims)
    if isinstance(outcome, MuscleError):  # Raised only now, or keeping it would be rolled back.
        raise outcome
    outcome.warnings += _missing(request.project.checkout, delta)
    return outcome


def outdate(lane: Lane, seen: Situation) -> None:
    """Before the point that drift counts from is moved."""
    changed = (
        [shown_path(path) for path in seen.in_scope[:4]]
        if seen.changed is not None
        else ["the history"]
    )
    for claim in (claim for claim in lane.claims if not claim.file):
        claim.outdated_by = claim.outdated_by or changed


def _save(
    connection: Connection, seen: Situation, actor: Actor, delta: Delta, claims: list[Claim]
) -> LaneSaved | MuscleError:
    lane = records.find(connection, seen.lane.role, seen.lane.name)
    if refusal := ownership.refusal(lane, actor.writer) or elsewhere(lane, actor):
        return _retained(connection, lane, actor, delta, refusal)
    present = records.checkpoint_of(connection, lane)
    before = checkpoint.render(present)
    present.change(delta.additions(present))
    news = checkpoint.render(present) != before or bool(delta.sources)
    ownership.stamp(present, lane, actor, seen.workspace.head, seen.workspace.branch)
    size = checkpoint.size(checkpoint.render(present))
    if excess := delta.excess() or (
        f"The checkpoint would be {size:,} bytes" if size > LIMIT and news else None
    ):
        hint = f"Save less and name files for the rest, or run `muscle lane continue {lane.label}`."
        too_large = MuscleError("TOO_LARGE", f"{excess}, and the limit is {LIMIT:,}.", hint)
        return _retained(connection, lane, actor, delta, too_large)
    warnings = situation.room_warnings(lane, size)
    covered = _covered(lane, delta)
    if news:
        _advance(connection, lane, seen, delta, claims)
        lane.gaps = [gap for gap in lane.gaps if gap.version not in covered]
        summary = ", ".join(
            f"{len(items)} {key.replace('_', ' ')}" for key, items in delta.items.items()
        )
        event = records.add_version(
            connection, lane, present, actor.writer, f"Saved: {summary}.", sources=delta.sources
        )
        handover.mark_saved(connection, lane, seen.workspace, event)
        records.prune_journal(connection, lane)
    if seen.workspace.unread:
        warnings.append(
            f"The evidence is partial: {len(seen.workspace.unread):,} paths could not be read."
        )
    return LaneSaved(
        role=lane.role,
        lane=lane.name,
        saved=news,
        version=lane.version,
        writer=lane.writer,
        bytes=size if news else checkpoint.size(before),
        source_gaps=lane.gaps[-20:],
        warnings=warnings,
    )


def _advance(
    connection: Connection, lane: Lane, seen: Situation, delta: Delta, claims: list[Claim]
) -> None:
    outdate(lane, seen)
    # Evidence that is given again is about the present.
    again = {(claim.section, claim.file or claim.text) for claim in claims}
    kept = [c for c in lane.claims if (c.section, c.file or c.text) not in again]
    kept = [c for c in kept if c.section != "required_reads" or "read" not in delta.items]
    fresh = [claim.model_copy(update={"version": lane.version + 1}) for claim in claims]
    lane.claims = (kept + fresh)[-_MOST_CLAIMS:]
    if not delta.sources:
        requests = records.count(connection, lane, "request", lane.saved_event)
        lane.gaps.append(SourceGap(version=lane.version + 1, requests=requests))


def _covered(lane: Lane, delta: Delta) -> set[int]:
    named, gaps = delta.items.get("covers", []), {str(gap.version) for gap in lane.gaps}
    if named and (not delta.sources or not gaps.issuperset(named)):
        message = "Nothing was saved: --covers takes a save that has no source, and a --source."
        raise MuscleError(
            "INVALID_PARAMS", message, f"`muscle lane resume {lane.label}` lists the gaps."
        )
    return set(map(int, named))


def elsewhere(lane: Lane, actor: Actor) -> MuscleError | None:
    if lane.checkout == actor.checkout:
        return None
    message = f"Lane {lane.label} is being worked on in {lane.checkout}, not here."
    hint = f"Save there, or move it here with `muscle lane resume {lane.label} --claim`."
    return MuscleError("STALE_WRITER", message, hint, EXIT_REFUSED)


def _retained(
    connection: Connection, lane: Lane, actor: Actor, delta: Delta, error: MuscleError
) -> MuscleError:
    number = records.note(
        connection,
        lane,
        "refused",
        actor.writer,
        f"{error.code}: {error.message}",
        delta=delta.items,
    )
    kept = "The checkpoint is unchanged, and your save is kept: "
    kept += f"`muscle lane show {lane.label} --attempt {number}`."
    return MuscleError(error.code, f"{error.message} {kept}", error.hint, error.exit_code)


def _missing(root: str, delta: Delta) -> list[str]:
    texts = [text for key in ("artifact", "read") for text in delta.items.get(key, [])]
    paths = [found[1] for text in texts if (found := _LEADING_PATH.match(text))]
    absent = [path for path in paths if not os.path.lexists(os.path.join(root, path))]
    return [f"Saved as given, but there is no {some(absent)} in this checkout."] * bool(absent)


async def _claims(request: Request, delta: Delta) -> list[Claim]:
    root = request.project.checkout
    claims = [
        Claim(section="verification", text=one_line(t, 300), version=0)
        for t in delta.items.get("verification", [])
    ]
    for key, section in (("artifact", "artifacts"), ("read", "required_reads")):
        for text in delta.items.get(key, [])[-_MOST_CLAIMS:]:
            if file := situation.file_named(root, text):
                claims.append(
                    Claim.model_validate(
                        {
                            "section": section,
                            "text": one_line(text, 300),
                            "version": 0,
                            "file": file,
                        }
                    )
                )
    contents = await manifest.contents(request.git, [claim.file for claim in claims if claim.file])
    for claim in claims:
        claim.content = contents.get(claim.file or "")
    return claims
