"""A program that judges a project's code, and the place where it runs."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from muscle_client.wire.files import read_or_empty
from muscle_client.wire.project import is_within
from muscle_daemon.domain.evaluation import Counts, Kind, Outcome, Problem
from muscle_daemon.domain.globs import folders_above
from muscle_daemon.domain.text import digest
from muscle_daemon.languages import is_test, language_of
from muscle_daemon.system import process

OUT = "\0out"
"""In a command or its environment, stands for an empty folder that belongs to this one run."""

_ASIDE = frozenset(["examples", "example", "fixtures", "testdata", "templates", "docs", "samples"])


@dataclass(frozen=True)
class ToolSite:
    root: str
    homes: tuple[str, ...]
    """Checkouts whose installed dependencies may be used, the nearest first."""
    env: Mapping[str, str] = field(repr=False)
    cache: str
    """For what tools would otherwise leave in the tree."""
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
            os.utime(path)  # One that goes unused for long is removed.
        return path


class Selection(NamedTuple):
    """The files under the target, and the target: a file, a folder, or "" for everything."""

    files: Sequence[str]
    target: str

    def of(self, *languages: str) -> "Selection":
        return self._replace(files=[f for f in self.files if language_of(f).name in languages])

    def under(self, folder: str) -> list[str]:
        """The files in a folder, as a program run there would name them."""
        return [_local(f, folder) for f in self.files if not folder or is_within(f, folder)]

    def seen_from(self, folder: str) -> str:
        """What to hand to a program that runs in the folder."""
        inside = self.target != folder and (not folder or is_within(self.target, folder))
        return _local(self.target, folder) if inside else "."

    def tests_seen_from(self, folder: str) -> list[str]:
        """The target, if it holds tests alone. Those of other code may be anywhere."""
        narrow = self.seen_from(folder)
        return [narrow] if narrow != "." and all(map(is_test, self.files)) else []

    def homes(self, is_home: Callable[[str], bool]) -> list[str]:
        """Where a tool runs: the nearest folder around the target, else the top ones in it."""
        if not self.files:
            return []
        around = [f for f in folders_above(self.target + "/") if is_home(f)]
        found = around[-1:]
        for folder in [] if found else self.folders():
            if not any(is_within(folder, home) for home in found) and is_home(folder):
                found.append(folder)
        return found

    def folders(self) -> list[str]:
        """Those below the target that hold its files, less samples, which are no part of it."""
        every = {folder for file in self.files for folder in folders_above(file)}
        below = (f for f in every if len(f) > len(self.target))
        return sorted(f for f in below if _ASIDE.isdisjoint(f[len(self.target) :].split("/")))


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
        """Tests that share a name are all kept, so that one cannot hide another's failure."""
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
    """Raises ValueError, LookupError or TypeError on output that is not in the tool's format."""
    env: Mapping[str, str] = field(default_factory=dict)
    skip: tuple[str, str] | None = None
    """Why it cannot run, and how to change that."""
    absent: tuple[str, str] | None = None
    """A pattern for the output by which it turns out to be missing, and how to get it."""
    turn: str | None = None
    """Tools that share a build folder have the same one, and run one after another."""
    chosen: bool = True
    """Whether the project asked for it, by configuring or installing it."""
    bails: bool = False
    """Whether it may stop at its first failure."""
    sets_verdict: bool = False
    """Whether its exit status says nothing, and its errors alone decide."""


def missing(name: str, kinds: Iterable[Kind], folder: str, hint: str) -> list[Tool]:
    return [Tool(name, kind, folder, skip=("it is not installed", hint)) for kind in kinds]


def _local(path: str, folder: str) -> str:
    # The dot keeps a name that starts with `-` or `@` from being read as an option.
    return "./" + path[len(folder) :].lstrip("/")
