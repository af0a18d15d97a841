"""Save and query `run` sessions and their iterations in the database."""

from sqlalchemy import Connection, select

from muscle_daemon.generation.records import Iteration, RunSession
from muscle_daemon.store import rows
from muscle_daemon.store.tables import iterations, sessions


def save(connection: Connection, session: RunSession, iteration: Iteration | None = None) -> None:
    rows.save(connection, sessions, [(session, {})])
    rows.save(connection, iterations, [(iteration, {})] if iteration else [])


def find(connection: Connection, session_id: str) -> RunSession | None:
    found = rows.load(connection, RunSession, select(sessions).where(sessions.c.id == session_id))
    return found[0] if found else None


def iterations_of(connection: Connection, session_id: str) -> list[Iteration]:
    query = select(iterations).where(iterations.c.session_id == session_id)
    return sorted(rows.load(connection, Iteration, query), key=lambda each: each.number)


def latest(connection: Connection, limit: int) -> list[RunSession]:
    return rows.load(connection, RunSession, rows.newest(sessions).limit(limit))


def running(connection: Connection) -> list[RunSession]:
    query = select(sessions).where(sessions.c.details["status"].as_string() == "running")
    return rows.load(connection, RunSession, query)


def with_same_goal(connection: Connection, session: RunSession) -> list[str]:
    query = select(sessions.c.id).where(
        sessions.c.details["task"].as_string() == session.task,
        sessions.c.details["output"].as_string() == session.output,
    )
    return list(connection.scalars(query))
