"""Save a session's progress, first to the database and then to its exported files."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import anyio
from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError, write_error
from muscle_daemon.generation import outcomes, report, sessions
from muscle_daemon.generation.options import session_folder
from muscle_daemon.generation.records import GAVE_UP, Iteration, RunSession, Status
from muscle_daemon.memory import escalations
from muscle_daemon.runtime.services import Services

INTERRUPTED = "Its daemon ended before it did."

_LOG = logging.getLogger(__name__)


@dataclass
class Checkpoints:
    services: Services
    session: RunSession
    iterations: list[Iteration]
    warnings: list[str] = field(default_factory=list)
    _counted_until: float = field(default_factory=time.monotonic)

    async def save(self, also: Callable[[Connection], None] = lambda _: None) -> None:
        """Save the session and its last iteration in one transaction, safe from cancellation."""
        session, moment = self.session, time.monotonic()
        session.seconds += moment - self._counted_until
        session.iterations, self._counted_until = len(self.iterations), moment

        def change(connection: Connection) -> None:
            sessions.save(connection, session, self.iterations[-1] if self.iterations else None)
            also(connection)

        with anyio.CancelScope(shield=True):
            await self.services.database.write(change)
            if not self.services.private:
                await anyio.to_thread.run_sync(self._export)

    async def end(self, status: Status, reason: str) -> None:
        self.session.status, self.session.reason = status, reason
        await self.save(self._conclude)

    def _conclude(self, connection: Connection) -> None:
        session = self.session
        if session.status in (*GAVE_UP, "success"):
            outcomes.add(connection, [outcomes.of(session, self.iterations)], replace=True)
        if session.status in GAVE_UP:
            left = session.verdict.problems[:1] if session.verdict else []
            reason = " ".join([session.reason, *(f"First problem: {f.text}" for f in left)])
            escalations.escalate(connection, "run", session.id, session.task, reason)
        elif session.status == "success":
            for other in sessions.with_same_goal(connection, session):
                escalations.settle(connection, "run", other, f"Session {session.id} succeeded.")

    def _export(self) -> None:
        folder = session_folder(self.services, self.session.id)
        try:
            report.export(folder, self.session, self.iterations)
        except OSError as error:
            warning = f"The session was not exported. {write_error(error, self.session.folder)}"
            if warning not in self.warnings:
                self.warnings.append(warning)


async def load(services: Services, session_id: str) -> Checkpoints | None:
    def read(connection: Connection) -> Checkpoints | None:
        if (session := sessions.find(connection, session_id)) is None:
            return None
        return Checkpoints(services, session, sessions.iterations_of(connection, session_id))

    return await services.database.read(read)


async def recover(services: Services) -> None:
    """Mark sessions that an earlier daemon left running as interrupted. Call it at start-up."""
    try:
        for session in await services.database.read(sessions.running):
            if crashed := await load(services, session.id):
                await crashed.end("interrupted", INTERRUPTED)
    except MuscleError as error:
        _LOG.warning("A session was not marked as interrupted: %s", error.message)
