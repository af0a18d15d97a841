"""The types that describe a compiler, linter or test command, where it runs, and its output."""

import contextlib
import os
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from muscle_client.wire.files import read_or_empty
from muscle_client.wire.project import is_within
from muscle_daemon.domain.evaluation import Counts, Kind, Outcome, Problem
from muscle_daemon.domain.globs import folders_above
from muscle_daemon.domain.text import digest, shown_path
from muscle_daemon.languages import is_test, language_of
from muscle_daemon.system import process

OUT = "\0out"
"""In a command or its environment, this placeholder stands for an empty folder for that run."""

_SAMPLES = frozenset(
    ["examples", "example", "fixtures", "testdata", "templates", "docs", "samples"]
)


@dataclass(frozen=True)
class ToolSite:
    root: str
    homes: tuple[str, ...]
    """Lists the checkouts whose installed dependencies may be used, the nearest first."""
    env: Mapping[str, str] = field(repr=False)
    cache: str
    """This folder holds caches and build output that tools would otherwise leave in the tree."""
    scratch: str

    def path(self, *parts: str) -> str:
        return os.path.normpath(os.path.join(self.root, *parts))

    def has(self, folder: str, *names: str) -> bool:
        return any(os.path.exists(self.path(folder, name)) for name in names)

    def text(self, folder: str, name: str) -> str:
        path = self.path(folder, name)
        return read_or_empty(path).removeprefix("\ufeff") if os.path.isfile(path) else ""

    def program(self, name: str) -> str | None:
        return process.find_program(name, self.env)

    def cache_for(self, name: str, folder: str) -> str:
        path = os.path.join(self.cache, f"{name}-{digest(self.root, folder)[:8]}")
        with contextlib.suppress(OSError):
            os.utime(path)  # A cache folder that goes unused for long is removed.
        return path


class Selection(NamedTuple):
    """Holds the files to check and their target, which is a file, a folder, or "" for all."""

    files: Sequence[str]
    target: str

    def of(self, *languages: str) -> "Selection":
        return self._replace(files=[f for f in self.files if language_of(f).name in languages])

    def under(self, folder: str) -> list[str]:
        """List the selected files in a folder, as paths relative to that folder."""
        return [_local(f, folder) for f in self.files if not folder or is_within(f, folder)]

    def seen_from(self, folder: str) -> str:
        """Return the target as an argument for a program that runs in `folder`."""
        inside = self.target != folder and (not folder or is_within(self.target, folder))
        return _local(self.target, folder) if inside else "."

    def tests_seen_from(self, folder: str) -> list[str]:
        """List the target if it holds only tests. Tests for other code may be anywhere."""
        narrow = self.seen_from(folder)
        return [narrow] if narrow != "." and all(map(is_test, self.files)) else []

    def homes(self, is_home: Callable[[str], bool]) -> list[str]:
        """Find the nearest project folder around the target, or else the topmost ones inside."""
        if not self.files:
            return []
        if around := [f for f in folders_above(self.target + "/") if is_home(f)]:
            return around[-1:]
        found: list[str] = []
        for folder in self.folders():
            if not any(is_within(folder, home) for home in found) and is_home(folder):
                found.append(folder)
        return found

    def outside(self, homes: Collection[str]) -> list[str]:
        """List the selected files that are in none of these folders, leaving out samples."""
        loose = (f for f in self.files if not any(not h or is_within(f, h) for h in homes))
        own = (f for f in loose if _SAMPLES.isdisjoint(f[len(self.target) :].split("/")))
        return [_local(file, "") for file in own]

    def folders(self) -> list[str]:
        """List the folders below the target that hold selected files, leaving out samples."""
        every = {folder for file in self.files for folder in folders_above(file)}
        below = (f for f in every if len(f) > len(self.target))
        return sorted(f for f in below if _SAMPLES.isdisjoint(f[len(self.target) :].split("/")))


class Output(NamedTuple):
    status: int
    stdout: str
    stderr: str
    out: str
    cwd: str
    started: float

    @property
    def text(self) -> str:
        return f"{self.stdout}\n{self.stderr}"

    def file(self, name: str) -> str:
        return read_or_empty(os.path.join(self.out, name))


@dataclass
class ParsedOutput:
    problems: list[Problem] = field(default_factory=list)
    tests: dict[str, Outcome] = field(default_factory=dict)
    counts: Counts | None = None

    def add_test(self, name: str, outcome: Outcome) -> None:
        """Record a test, numbering a repeated name so that a pass cannot hide a failure."""
        self.counts = counts = self.counts or Counts()
        setattr(counts, outcome, getattr(counts, outcome) + 1)
        twin, number = name, 1
        while twin in self.tests:
            twin = f"{name} #{(number := number + 1)}"
        self.tests[twin] = outcome


@dataclass(frozen=True)
class Tool:
    name: str
    kind: Kind
    folder: str
    command: Sequence[str] = ()
    read: Callable[[Output], ParsedOutput] = lambda _: ParsedOutput()
    """This parser raises ValueError, LookupError or TypeError on output in the wrong format."""
    env: Mapping[str, str] = field(default_factory=dict)
    skip: tuple[str, str] | None = None
    """If the tool cannot run, this holds the reason and a hint on how to get it running."""
    absent: tuple[str, str] | None = None
    """Holds a pattern for output that shows the tool is not installed, and a hint to install it."""
    turn: str | None = None
    """Tools with the same `turn` share a build folder, and so run one after another."""
    chosen: bool = True
    """This is true if the project asked for the tool, by configuring or installing it."""
    bails: bool = False
    """This is true if the tool may stop at its first failure."""
    sets_verdict: bool = False
    """This is true if reported errors fail the check even when the tool exits with 0."""
    builds: bool = False
    """This is true if other tools need its output. Such tools run first, in their order."""
    only: "Callable[[Tool, Collection[str]], Tool | None] | None" = None
    """This function narrows the tool to the named tests, or returns None if it cannot."""
    affected: "Callable[[Tool, Sequence[str]], Awaitable[Subset | str]] | None" = None
    """This narrows it to the tests that changed files can affect, or says why it cannot."""
    choice: tuple[bool, Collection[str]] | None = None
    """If the tool runs pytest, that runs only (True) or all but (False) the named tests."""
    copies: Sequence[str] = ()
    """Lists the project's folders of which its tests use a copy that nothing rebuilds."""
    libraries: Sequence[str] = ()
    """Lists folders whose time changes when the libraries that it runs with do."""
    is_plain: bool = False
    """This is true if it only runs tests, so that marks in the code do not change its verdict."""
    without_linters: Mapping[str, str] = field(default_factory=dict)
    """These texts replace files so that it skips the linters that would refuse marked code."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.name, self.kind, shown_path(self.folder) or "."


class Subset(NamedTuple):
    tool: Tool | None
    """This is None if the change can affect none of the tool's tests."""
    covers: Callable[[str], bool]
    """This function tells whether a test that ran before the change must run now."""


def missing(name: str, kinds: Iterable[Kind], folder: str, hint: str) -> list[Tool]:
    return [Tool(name, kind, folder, skip=("it is not installed", hint)) for kind in kinds]


def _local(path: str, folder: str) -> str:
    # The dot keeps a name that starts with `-` or `@` from being read as an option.
    return "./" + path[len(folder) :].lstrip("/")
