"""Hold the fixes that wait to be learned from, so that none is lost, or learned early or twice.

A fix that was only seen in the working tree waits for its commit. Once it is committed or proven
it is `ready`. The miner makes it `mined`, and a model's lesson makes it `done`.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection, delete, select

from muscle_daemon.domain.finding import Severity
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest, now
from muscle_daemon.lessons.mining import FixedFile, MinedFix
from muscle_daemon.store import rows
from muscle_daemon.store.tables import lesson_queue
from muscle_daemon.system.masking import MASK
from muscle_daemon.workspace.history import History

State = Literal["uncommitted", "ready", "mined", "done"]

_MOST_WAITING = 100


class QueuedFix(Record):
    id: str
    state: State
    created_at: str = Field(default_factory=now)
    subject: str = ""
    story: str = ""
    files: list[FixedFile] = Field(default=[], description="Masked, and dropped once it is done.")
    commit: str | None = None
    proven: bool = False
    since: str | None = Field(default=None, description="The commit at HEAD when it was seen.")
    branch: str = ""
    finding: str | None = None
    failures: int = Field(default=0, description="How many requests for its lesson have failed.")
    taught: list[str] = Field(default=[], description="The ids of the lessons written from it.")
    category: str = "correctness"
    severity: Severity = "MEDIUM"

    @property
    def fix(self) -> MinedFix:
        return MinedFix(self.commit, self.subject, self.files, self.proven, self.story)


def id_of(files: Iterable[FixedFile]) -> str:
    """Identify a fix by its changed lines, which stay the same when it is committed or rebased."""
    return digest([(file.path, *map(sorted, _lines_changed(file))) for file in sorted(files)])[:24]


def add(connection: Connection, fixes: Sequence[QueuedFix]) -> None:
    """Queue fixes. One that has got further than waiting for its commit stays as it is."""
    if not fixes:
        return
    further = in_states(connection, [fix.id for fix in fixes], "ready", "mined", "done")
    save(connection, [fix for fix in fixes if fix.id not in further])
    for state in ("uncommitted", "mined"):
        own = rows.newest(lesson_queue).where(lesson_queue.c.state == state)
        old = own.with_only_columns(lesson_queue.c.id).offset(_MOST_WAITING)
        connection.execute(delete(lesson_queue).where(lesson_queue.c.id.in_(old)))


def save(connection: Connection, fixes: Iterable[QueuedFix]) -> None:
    rows.save(connection, lesson_queue, ((fix, {}) for fix in fixes))


def waiting(connection: Connection, *states: State) -> list[QueuedFix]:
    query = rows.newest(lesson_queue).where(lesson_queue.c.state.in_(states))
    return rows.load(connection, QueuedFix, query)


def in_states(connection: Connection, ids: Sequence[str], *states: State) -> set[str]:
    known = select(lesson_queue.c.id).where(lesson_queue.c.state.in_(states))
    queries = (known.where(lesson_queue.c.id.in_(batch)) for batch in rows.batches(ids))
    return {found for query in queries for found in connection.scalars(query)}


def count_failure(connection: Connection, fix_id: str) -> None:
    query = select(lesson_queue).where(lesson_queue.c.id == fix_id)
    stored = rows.load(connection, QueuedFix, query)
    save(connection, [fix.model_copy(update={"failures": fix.failures + 1}) for fix in stored])


def withdraw(connection: Connection, findings: Sequence[str]) -> list[str]:
    """Forget the fixes of these findings, which have been undone, and return their lessons' ids."""
    own = lesson_queue.c.details["finding"].as_string().in_(findings)
    undone = rows.load(connection, QueuedFix, select(lesson_queue).where(own))
    connection.execute(delete(lesson_queue).where(own))
    return [rule_id for fix in undone for rule_id in fix.taught]


async def commit_of(fix: QueuedFix, history: History) -> tuple[str, str] | None:
    """Return the id and subject of the commit that has made a fix on its branch since it was seen.

    A stash, a checkout or a switch of branch also makes bad code vanish, but brings no such commit.
    """
    if history.head == fix.since or history.branch != fix.branch:
        return None
    commit = None
    for file in fix.files:
        removed, added = ([t for t in side if MASK not in t] for side in _lines_changed(file))
        gone = [line for line in removed if line not in file.after]
        code = max([line for line in added if line not in file.before] or gone, key=len, default="")
        if code:
            if await history.has(history.head, file.path, code) != (code in file.after):
                return None
            commit = commit or await history.commit_that_moved(fix.since, file.path, code)
    return commit


def _lines_changed(file: FixedFile) -> tuple[list[str], list[str]]:
    """Return the lines that a fix removed and those that it added, without their indentation."""
    old, new = (Counter(map(str.strip, text.split("\n"))) for text in (file.before, file.after))
    return [*filter(None, old - new)], [*filter(None, new - old)]
