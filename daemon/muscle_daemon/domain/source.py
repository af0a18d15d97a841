"""A file as a review sees it: decoded, with line ends made `\\n`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from muscle_daemon.domain.language import Language


class UnreadableError(Exception):
    """The file can no longer be read as it was when the review began."""


class Hunk(NamedTuple):
    start: int
    """The first new line. For a pure deletion, the line that follows it."""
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
    """Unchanged files are opened only if needed, so this may raise `UnreadableError`."""
    before: "Source | None" = None
    """In a diff scope, the earlier version. A new file has none, and counts as changed whole."""
    hunks: tuple[Hunk, ...] = ()

    def touches(self, first: int, last: int, *, beside_deletions: bool = False) -> bool:
        """Whether any of these lines is in scope."""
        return self.before is None or any(
            (hunk.start <= last and first < hunk.start + hunk.added)
            if hunk.added
            else (beside_deletions and hunk.start - 1 <= last and first <= hunk.start)
            for hunk in self.hunks
        )
