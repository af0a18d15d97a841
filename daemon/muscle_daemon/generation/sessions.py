"""Sessions and their iterations in the database."""

from sqlalchemy import Connection, select

from muscle_daemon.generation.records import Iteration, Session
from muscle_daemon.store import rows
from muscle_daemon.store.tables import iterations, sessions


def save(connection: Connection, session: Session, iteration: Iteration | None = None) -> None:
    rows.save(connection, sessions, [(session, {})])
    rows.save(connection, iterations, [(iteration, {})] if iteration else [])


def find(connection: Connection, session_id: str) -> Session | None:
    found = rows.load(connection, Session, select(sessions).where(sessions.c.id == session_id))
    return found[0] if found else None


def iterations_of(connection: Connection, session_id: str) -> list[Iteration]:
    query = select(iterations).where(iterations.c.session_id == session_id)
    return sorted(rows.load(connection, Iteration, query), key=lambda each: each.number)


def latest(connection: Connection, limit: int) -> list[Session]:
    return rows.load(connection, Session, rows.newest(sessions).limit(limit))


def running(connection: Connection) -> list[Session]:
    query = select(sessions).where(sessions.c.details["status"].as_string() == "running")
    return rows.load(connection, Session, query)


def with_same_goal(connection: Connection, session: Session) -> list[str]:
    query = select(sessions.c.id).where(
        sessions.c.details["task"].as_string() == session.task,
        sessions.c.details["output"].as_string() == session.output,
    )
    return list(connection.scalars(query))
