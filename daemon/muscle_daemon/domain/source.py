"""Define a file as a review sees it: decoded, and with `\\n` as its line ends."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from muscle_daemon.domain.language import Language


class UnreadableError(Exception):
    """The file can no longer be read as it was when the review began."""


class Hunk(NamedTuple):
    start: int
    """The start is the first added line or, for a pure deletion, the line after the deletion."""
    added: int
    old_start: int
    removed: int


@dataclass(frozen=True, eq=False)
class Source:
    path: str
    language: Language
    digest: str
    size: int
    line_count: int
    read: Callable[[], str] = field(repr=False)
    """This returns the text. Unchanged files are read lazily, so it may raise `UnreadableError`."""
    before: "Source | None" = None
    """In a diff, this is the earlier version. A new file has none, and counts as all changed."""
    hunks: tuple[Hunk, ...] = ()
    file_lines: tuple[int, ...] = field(default=(), repr=False)
    """A notebook is read as a script. This gives the file's line for each line of that script."""
    encoding: str = "utf-8"

    def touches(self, first: int, last: int, *, beside_deletions: bool = False) -> bool:
        """Say whether any line from `first` to `last` is in the review's scope."""
        return self.before is None or any(
            (hunk.start <= last and first < hunk.start + hunk.added)
            if hunk.added
            else (beside_deletions and hunk.start - 1 <= last and first <= hunk.start)
            for hunk in self.hunks
        )
