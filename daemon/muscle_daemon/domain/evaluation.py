"""Define the results of running a project's own compiler, linters and tests."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import Field

from muscle_daemon.domain.record import Record

Kind = Literal["compile", "lint", "test"]
Outcome = Literal["passed", "failed", "skipped"]


class Replacement(NamedTuple):
    """Replaces a range of text. Lines and character columns start at 1, and the end is excluded."""

    line: int
    column: int
    end_line: int
    end_column: int
    text: str


class Problem(NamedTuple):
    """A problem is a tool's diagnostic."""

    file: str
    line: int
    message: str
    rule: str | None = None
    warning: bool = False
    end_line: int = 0
    rewrite: tuple[Replacement, ...] = ()
    """The rewrite is the tool's own fix, and is kept only if the tool calls that fix safe."""
    test: str | None = None
    cell: int = 0
    """If this is not 0, `line` counts within that cell of a notebook."""


class Counts(Record):
    passed: int = 0
    failed: int = 0
    skipped: int = 0


class CheckRun(Record):
    name: str
    kind: Kind
    folder: str
    command: str
    status: Literal["passed", "failed", "skipped", "error"] = Field(
        description="`error` means that it gave no verdict, as when it ran out of time."
    )
    reason: str | None = None
    hint: str | None = Field(default=None, description="How to get a skipped tool to run.")
    exit_status: int | None = None
    seconds: float = 0
    tests: Counts | None = Field(default=None, description="Null if its output does not say.")
    outside_target: int = Field(default=0, description="Problems left out, as in other files.")
    output: str = Field(default="", description="Its start and end, unless it passed.")
    output_file: str | None = Field(default=None, description="The whole output.")

    @property
    def ran(self) -> bool:
        return self.status in ("passed", "failed")

    @property
    def label(self) -> str:
        return self.name if self.folder == "." else f"{self.name} in {self.folder}"


class Usage(NamedTuple):
    """Records which tests ran which functions in one Python process."""

    tests: list[str]
    functions: dict[str, dict[str, str]]
    """Maps a path and a function's first line to a hexadecimal number, with a bit for each test.

    `-1` stands for every test of the project. Line 0 holds the tests that read the file, and the
    empty path holds those that start another program.
    """


@dataclass
class CheckResult:
    run: CheckRun
    problems: list[Problem] = field(default_factory=list)
    tests: dict[str, Outcome] = field(default_factory=dict)
    """Each test's name maps to its outcome. Some runners name only the tests that failed."""
    partial: bool = False
    """This is true if the check failed, and may have left out tests because of that."""
    excused: set[str] = field(default_factory=set)
    """Names the tests that are expected to fail, whatever their outcome."""
    usage: list[Usage] = field(default_factory=list)

    @property
    def passes(self) -> set[str]:
        return {name for name, outcome in self.tests.items() if outcome == "passed"} - self.excused

    @property
    def failures(self) -> set[str]:
        return {name for name, outcome in self.tests.items() if outcome == "failed"}
