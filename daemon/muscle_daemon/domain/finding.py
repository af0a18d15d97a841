"""Define a finding, which is a problem at a place in the code, whichever stage found it."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, TypeVar, get_args

from pydantic import Field

from muscle_daemon.domain.cells import HEADER, MARKERS, OUTPUT
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest, plain, squeeze

Severity = Literal["CRITICAL", "HIGH", "MEDIUM", "LOW", "INFO"]
Level = Literal["critical", "high", "medium", "low", "info"]
"""A level is a severity in the lower case that flags and settings use."""

Category = Literal[
    "security", "correctness", "performance", "style", "documentation", "best_practice"
]
State = Literal["open", "fixed", "dismissed", "regressed", "lead", "absent"]
"""A finding is in one of these states.

A `lead` is a trigger's match that is not yet confirmed. An `absent` finding is about code that the
checkout does not have, and that nobody was seen to fix.
"""

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
CATEGORIES: tuple[str, ...] = get_args(Category)

_RANKS = {name: rank for rank, name in enumerate(SEVERITIES)}
_FRAME_MARGIN = 2
_QUOTE_LINES = 8
_LINE_WIDTH = 400


class Fix(Record):
    old: str
    new: str


class Frame(Record):
    """A frame holds the lines around a finding as they were reviewed, with secrets masked."""

    start: int
    lines: list[str]


class Origin(Record):
    """An origin describes the fix that a trigger was learned from."""

    commit: str | None
    subject: str
    file: str
    line: int
    before: str
    after: str
    neighbours: list[str] = Field(description="The lines around it, which identify the place.")
    later_neighbours: list[str] = Field(default=[], description="The same, as the fix left them.")
    proven: bool = Field(default=False, description="Whether the project's checks vouched for it.")


class Opinion(Record):
    """An opinion is the answer of a model that was asked to refute a finding."""

    verdict: Literal["confirmed", "unconfirmed", "refuted"]
    trigger: str | None = Field(default=None, description="The input that makes it go wrong.")
    reason: str
    model: str | None = None


class Cell(Record):
    """A cell says where in a notebook a finding is."""

    number: int = Field(description="Counts all cells, from 1.")
    line: int | None = Field(description="The line in the cell, or null for its output.")

    def __str__(self) -> str:
        return f"cell {self.number}, {f'line {self.line}' if self.line else 'output'}"


def cell_at(lines: Sequence[str], line: int) -> Cell | None:
    """Return the place of a line, or None if these are not the lines of a notebook's script."""
    if not lines or not lines[0].startswith(HEADER):
        return None
    starts = [number for number, text in enumerate(lines[:line], 1) if text in MARKERS]
    number = max(1, sum(lines[start - 1] != OUTPUT for start in starts))
    if starts and lines[starts[-1] - 1] == OUTPUT:
        return Cell(number=number, line=None)
    return Cell(number=number, line=max(1, line - starts[-1]) if starts else 1)


class Finding(Record):
    id: str = Field(
        default="", description="Stays the same while the code around the finding moves."
    )
    file: str
    line: int
    end_line: int
    severity: Severity
    category: str
    title: str
    description: str
    quote: str = ""
    auto_fixable: bool = Field(
        default=False, description="Whether `fix` holds an exact replacement."
    )
    source: str = Field(description="`model`, or the name of an analyzer.")
    rule: str | None = None
    suggestion: str | None = None
    fix: Fix | None = None
    frame: Frame | None = None
    learned_from: Origin | None = None
    returned: bool = Field(default=False, description="Whether it is back where that fix was made.")
    question: str | None = Field(default=None, description="What its lesson asks about a match.")
    since: str | None = Field(default=None, description="For a fact about a change, its base.")
    second_opinion: Opinion | None = None
    passes: int = Field(default=1, description="How many passes of the model found it.")
    also_said: list[str] = Field(default=[], description="What else a model called it.")
    state: State = "open"
    new: bool = Field(default=True, description="Whether no earlier review had accepted it.")
    cell: Cell | None = Field(default=None, description="Its place, if its file is a notebook.")

    @property
    def place(self) -> str:
        return f"{self.file}, {self.cell}" if self.cell else f"{self.file}:{self.line}"


F = TypeVar("F", bound=Finding)


def rank(severity: str) -> int:
    """Return a severity's place in sort order, where 0 is the most severe."""
    return _RANKS[severity.upper()]  # type: ignore[index]


def by_severity(finding: Finding) -> tuple[int, str, int, str]:
    return rank(finding.severity), finding.file, finding.line, finding.rule or finding.title


def with_code(finding: F, lines: Sequence[str], margin: int = _FRAME_MARGIN) -> F:
    """Copy a finding, adding its quote and nearby code from the whole file's masked `lines`."""
    last = min(finding.end_line, finding.line + _QUOTE_LINES - 1)
    start = max(1, finding.line - margin)
    shown = [plain(line, _LINE_WIDTH) for line in lines[start - 1 : last + margin]]
    quote = "\n".join(shown[finding.line - start : last - start + 1]).strip()
    frame, cell = Frame(start=start, lines=shown), cell_at(lines, finding.line)
    return finding.model_copy(update={"quote": quote, "frame": frame, "cell": cell})


def in_its_file(finding: F, file_lines: Sequence[int]) -> F:
    """Copy a finding in a notebook, with the line numbers of the file in place of its script's."""
    if not file_lines or not finding.cell:
        return finding
    line, last = (file_lines[min(n, len(file_lines)) - 1] for n in (finding.line, finding.end_line))
    if frame := finding.frame:
        at = max(0, finding.line - frame.start)
        above = min(at, line - 1, (finding.cell.line or 1) - 1)
        own = itertools.takewhile(lambda text: text not in MARKERS, frame.lines[at - above :])
        frame = Frame(start=line - above, lines=[*own])
    return finding.model_copy(update={"line": line, "end_line": max(line, last), "frame": frame})


def identity_key(finding: Finding) -> tuple[str, str]:
    """Return what identifies a finding within its file, whatever its line and its wording."""
    return finding.rule or finding.category, squeeze(finding.quote)


def identify(findings: Iterable[Finding]) -> list[Finding]:
    """Give each finding its id. Identical findings in one file are told apart by their order."""
    seen: Counter[tuple[str, ...]] = Counter()
    named = sorted(findings, key=lambda f: (f.file, f.line, f.title))
    for finding in named:
        key = (finding.file, finding.source, *identity_key(finding))
        finding.id = digest(key, seen[key])[:12]
        seen[key] += 1
    return named


class SeverityCounts(Record):
    critical: int = 0
    high: int = 0
    medium: int = 0
    low: int = 0
    info: int = 0


def harmed_place(finding: Finding) -> tuple[str, int] | None:
    """Return the file and line that a finding's change breaks or misses, if it is about one."""
    named = re.match(r"It (?:breaks|misses) (.+?):(\d{1,9})\. ", finding.description)
    return (named[1], int(named[2])) if named else None
