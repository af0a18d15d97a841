"""Store the links to the projects that this project has imported from."""

from sqlalchemy import Connection, delete

from muscle_daemon.domain.borrowing import Link
from muscle_daemon.store import rows
from muscle_daemon.store.tables import links


def listed(connection: Connection) -> list[Link]:
    return rows.load(connection, Link, rows.newest(links))


def save(connection: Connection, link: Link) -> None:
    rows.save(connection, links, [(link, {})])


def remove(connection: Connection, link: Link) -> None:
    connection.execute(delete(links).where(links.c.id == link.id))
