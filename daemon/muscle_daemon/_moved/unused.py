"""Released functions that the daemon itself no longer calls."""

from collections.abc import Sequence

from ast_grep_py import SgNode
from sqlalchemy import Connection

from muscle_daemon.lanes.brief import OpenFinding
from muscle_daemon.lanes.lane import Lane
from muscle_daemon.lanes.situation import first_findings


def parent_of(node: SgNode) -> SgNode | None:
    """Return a node's parent, skipping nodes that only group: brackets and Go's one-item lists."""
    parent = node.parent()
    grouping = ("parenthesized_expression", "expression_list", "literal_element")
    while parent and parent.kind() in grouping:
        parent = parent.parent()
    return parent


def open_findings(
    connection: Connection, lane: Lane, first: Sequence[str] = ()
) -> list[OpenFinding]:
    return first_findings(connection, lane, first)[0]
