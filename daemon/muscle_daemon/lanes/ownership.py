"""Decide who may write a Lane. Call these inside the transaction that acts on the answer."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_daemon.domain.caller import host_session
from muscle_daemon.domain.text import now, one_line
from muscle_daemon.lanes import records, scopes
from muscle_daemon.lanes.checkpoint import Checkpoint
from muscle_daemon.lanes.lane import Lane

USER = "user"

_WRITERS_KEPT = 50


@dataclass(frozen=True)
class Actor:
    """The session or person that is acting on a Lane, and the checkout that they are in."""

    writer: str
    platform: str | None
    checkout: str
    idle_seconds: float
    heard_from: Mapping[str, float] = field(repr=False)
    """The time of the latest hook call from each host session."""

    def finds_idle(self, lane: Lane) -> bool:
        return lane.writer_left or self.finds_long_silent(lane)

    def finds_long_silent(self, lane: Lane) -> bool:
        latest = max(lane.active_at, self.heard_from.get(lane.writer or "", 0))
        return time.time() - latest > self.idle_seconds


@dataclass
class WriterActivity:
    """Tracks the time of the latest hook call from each host session that writes a Lane."""

    heard_from: dict[str, float] = field(default_factory=dict)


def identity(given: str | None, env: Mapping[str, str]) -> tuple[str, str | None]:
    """Return the writer's id and its host. A given id wins over the environment's session id."""
    session, host = host_session(env) or (USER, None)
    return one_line(given or session, 100), host


def refusal(lane: Lane, writer: str) -> MuscleError | None:
    """Return the error that forbids this writer to change the Lane, or None if it may."""
    if lane.state == "closed":
        return closed(lane)
    if lane.is_written_by(writer):
        return None
    holder = f"its writer is {lane.writer}" if lane.writer else "it has been released"
    message = f"You ({writer}) are not the writer of Lane {lane.label}: {holder}."
    resume = f"muscle lane resume {lane.label}"
    if lane.state == "released":
        hint = f"Run `{resume} --claim`."
    else:
        hint = f"Run `{resume}`, then claim it with the token if it should be yours."
    return MuscleError("STALE_WRITER", message, hint, EXIT_REFUSED)


def refusal_to_end(lane: Lane, writer: str) -> MuscleError | None:
    """Do as `refusal`, but let the user release or close a Lane whose writer has left."""
    is_users_to_end = writer == USER and lane.state == "active" and lane.writer_left
    return None if is_users_to_end else refusal(lane, writer)


def closed(lane: Lane) -> MuscleError:
    message = f"Lane {lane.label} is closed."
    if lane.receipt and (conditions := lane.receipt.reopen_conditions):
        message += f" It is to be reopened if: {one_line('; '.join(conditions), 500)}."
    hint = f"`muscle lane reopen {lane.label} --reason TEXT` opens it again."
    if lane.successor:
        hint = f"Its work goes on in `muscle lane resume {lane.successor}`."
    return MuscleError("LANE_CLOSED", message, hint, EXIT_REFUSED)


def take(connection: Connection, lane: Lane, actor: Actor) -> list[str]:
    """Make the actor the Lane's writer, and return warnings about overlapping scopes."""
    warnings = require_no_overlap(connection, lane, actor)
    if not lane.is_written_by(actor.writer):
        earlier = [*lane.superseded, *lane.aliases, *filter(None, [lane.writer])]
        lane.superseded = [w for w in dict.fromkeys(earlier) if w != actor.writer][-_WRITERS_KEPT:]
        lane.writer, lane.aliases, lane.context = actor.writer, [], None
    lane.state, lane.checkout, lane.active_at = "active", actor.checkout, time.time()
    lane.from_file, lane.displaced, lane.writer_left = None, [], False
    return warnings


def let_go(lane: Lane) -> None:
    # Record the writer as superseded now, since the next claim will not know who it was.
    earlier = [*lane.superseded, *lane.aliases, *filter(None, [lane.writer])]
    lane.superseded = earlier[-_WRITERS_KEPT:]
    lane.writer, lane.aliases, lane.writer_left = None, [], False


def require_no_overlap(connection: Connection, lane: Lane, actor: Actor) -> list[str]:
    warnings = []
    for other in records.every(connection, "active"):
        here = other.id != lane.id and other.checkout == actor.checkout
        if here and (clash := scopes.overlap(lane.scopes, other.scopes)):
            message = f"The scope `{clash[0]}` overlaps `{clash[1]}` of Lane {other.label}"
            message += f", whose writer is {other.writer}."
            if not actor.finds_idle(other):
                name = f"{lane.role}-{lane.name}"
                hint = (
                    "Give this Lane a worktree: `lane create` takes --worktree, or run "
                    f"`git worktree add -b {name} ../{name}` and then this command there. "
                    "Or narrow the scope, or have that Lane released."
                )
                raise MuscleError("SCOPE_CONFLICT", message, hint, EXIT_REFUSED)
            warnings.append(f"{message} That writer has long been idle.")
    return warnings


def stamp(
    checkpoint: Checkpoint, lane: Lane, actor: Actor, head: str | None, branch: str | None
) -> None:
    if checkpoint.value("session_id") != lane.writer:
        handoff_id = secrets.token_hex(8)
        checkpoint.stamp(platform=actor.platform, session_id=lane.writer, handoff_id=handoff_id)
    checkpoint.stamp(updated_at=now(), workspace=actor.checkout, branch=branch, head=head)


def follow(connection: Connection, old: str, new: str) -> None:
    """Move a session's Lanes to its new id, keeping the old id as an alias for its MCP server."""
    for lane in records.every(connection):
        if lane.is_written_by(old) and not lane.is_written_by(new):
            # Always keep the first id, since the session's MCP server started with it.
            first, *later = [*lane.aliases, lane.writer or old]
            lane.writer, lane.aliases, lane.context = new, [first, *later[-_WRITERS_KEPT:]], None
            lane.superseded = [writer for writer in lane.superseded if writer != new]
            records.save(connection, lane)
            summary = f"The writer's session {old} became {new}."
            records.note(connection, lane, "snapshot", new, summary)
