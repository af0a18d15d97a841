"""Find the lines of the published block that others have committed, so that they are kept."""

import contextlib
import os

from sqlalchemy import Connection

from muscle_client.wire.files import read_or_empty
from muscle_daemon.memory import notes, rules
from muscle_daemon.publishing import block, escaping, host_files, markers, specialists, statement
from muscle_daemon.publishing.block import Item
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import state, tables


async def to_keep(request: Request, *, own_too: bool) -> list[Item]:
    """List the committed lines, except those that this clone added and may therefore take out."""
    database, kept = request.database, list[Item]()
    for name in host_files.NAMES if request.project.git_dir else ():
        path = os.path.join(request.project.checkout, name)
        if not (
            present := _items(os.fsencode(read_or_empty(path)) if os.path.isfile(path) else b"")
        ):
            continue
        stamp = database.stamp(tables.project_state, tables.rules), own_too
        ours = await database.remember(
            "own lines", stamp, lambda: database.read(_removable, own_too=own_too)
        )
        if foreign := [item for item in present if item.line not in ours]:
            tracked = os.path.relpath(os.path.realpath(path), request.project.checkout)
            staged = _items((await request.git.attempt("cat-file", "blob", f":0:{tracked}")).stdout)
            kept += [item for item in foreign if item in staged and item not in kept]
    return kept


def own(connection: Connection) -> list[str]:
    """List the lines that this clone has added to a block."""
    if (lines := state.published_lines(connection)) is not None:
        return lines
    if (ids := state.published(connection)) is None:
        return []
    # An earlier release recorded only which rules it had published.
    stated = [s for rule in rules.by_id(connection, ids) if (s := statement.state(rule))]
    made, written = specialists.listed(connection), notes.listed(connection, *block.NOTE_CATEGORIES)
    return [item.line for item in block.items(stated, made, written)]


def _removable(connection: Connection, *, own_too: bool) -> set[str]:
    lines = set[str]() if own_too else set(own(connection))
    for rule in rules.with_status(connection, ["archived"]):
        if rule.archived_by == "user" and (stated := statement.state(rule)):
            lines |= {stated.line, escaping.own_line(rule.text)}
    return lines


def _items(data: bytes) -> list[Item]:
    with contextlib.suppress(markers.MarkerError):
        return block.items_in((markers.block_in(data) or b"").decode(errors="replace"))
    return []
