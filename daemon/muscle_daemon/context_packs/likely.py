"""Run the search for a task's likely files in a worker, and validate its result."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError
from muscle_daemon.context_packs.history import PastChange
from muscle_daemon.domain.record import Record
from muscle_daemon.system import process
from muscle_daemon.system.workers import NotImported, Worker

if TYPE_CHECKING:
    from muscle_daemon.context_packs import worker
else:
    worker = NotImported("muscle_daemon.context_packs.worker")


_RANK = Worker(worker.rank, timeout=45)


class LikelyFile(Record):
    file: str
    score: float
    why: str
    lines: int
    tests: list[str] = Field(description="Tests that import it, or are named for it.")


class Extent(Record):
    """Measurements of the files that a task is about."""

    basis: Literal["named", "given", "guessed", "none"] = Field(
        description="The task names them or what they define; they are the scope; or they fit best."
    )
    files: int
    lines: int
    folders: int
    used_by: int = Field(description="Other source files that import them.")
    source_files: int
    tested: int = Field(description="Those of the source files for which a test was found.")
    name_uses: int = Field(description="Files that hold an identifier that the task names.")
    past_bugs: int = Field(default=0, description="Recent fix commits, and findings on record.")


class Found(Record):
    files: list[LikelyFile]
    """The likely files, best first."""
    core: list[str]
    """The paths of the task's main files, which `extent` measures."""
    pool: list[str] | None
    """The readable files of the scope, if one was given."""
    skipped: dict[str, str]
    """The reason why each unread file of the scope, or named by the task, was skipped."""
    unread: int
    """The number of files that there was no time to read."""
    extent: Extent


async def find(
    root: str,
    task: str,
    paths: Sequence[str],
    scope: Sequence[str] | None,
    named: Sequence[str],
    changes: Sequence[PastChange],
    most_bytes: int,
    secrets: frozenset[str],
) -> Found:
    commits = [(change.subject, change.paths) for change in changes]
    try:
        found = await _RANK.run(root, task, paths, scope, named, commits, most_bytes, secrets)
    except process.ProcessError as error:
        message = f"The search for the task's files failed: {error}."
        hint = "Run `muscle doctor`. In a very large project, add to review.exclude."
        raise MuscleError("SEARCH_FAILED", message, hint, EXIT_INCOMPLETE) from error
    return Found.model_validate(found)
