"""Facts about this copy of the project, which are not committed as settings are."""

from sqlalchemy import Connection, insert, select

from muscle_daemon.store.tables import project_state


def is_enabled(connection: Connection) -> bool:
    query = select(project_state.c.value).where(project_state.c.key == "enabled")
    return connection.scalar(query) is not False


def set_enabled(connection: Connection, enabled: bool) -> None:
    statement = insert(project_state).prefix_with("OR REPLACE")
    connection.execute(statement, {"key": "enabled", "value": enabled})
