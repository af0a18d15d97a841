"""Define what the daemon sends to the worker that checks a change, and what comes back."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class FileTexts(NamedTuple):
    """Holds one changed file. A text is None on the side where the file does not exist."""

    path: str
    old_path: str
    before: str | None
    after: str | None


class Task(NamedTuple):
    root: str
    files: Sequence[FileTexts]
    touched: frozenset[str] = frozenset()
    """These are all the paths that changed, including generated ones such as lock files."""
    paths: Sequence[str] = ()
    """These are all the project's files after the change."""
    foreign: frozenset[str] = frozenset()
    """These paths are vendored, generated or excluded, so nothing in them is reported."""
    base: str | None = None
    revision: str | None = None
    """The new version is in this commit, or in git's index if it is "", or else on the disk."""
    git: Sequence[str] = ()
    env: Mapping[str, str] = {}
    homes: Sequence[str] = ()
    """Dependencies may be installed in these checkouts."""
    type_checker: str | None = None
    scratch: str = ""


class Place(NamedTuple):
    path: str
    line: int


class Hit(NamedTuple):
    rule: str
    path: str
    line: int
    title: str
    description: str
    removed: tuple[int, int] | None = None
    """If the mistake is that code was removed, these are its first and last old lines."""
    places: Sequence[Place] = ()
    """These are the places that the change breaks."""
    is_lead: bool = False
    undoes: tuple[str, str] | None = None
    """If the mistake is that a fix was taken back, these are its commit and its subject."""


class Outcome(NamedTuple):
    hits: list[Hit]
    problems: list[str]
    """Each of these names a check that could not run, and says why."""
