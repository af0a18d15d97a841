"""What made an error go away, kept for the next time that it turns up in this project."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection, delete, select

from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest, now, one_line, plain, squeeze
from muscle_daemon.generation.records import Iteration, IterationVerdict, Obstacle
from muscle_daemon.generation.verdict import short_name
from muscle_daemon.languages import language_of
from muscle_daemon.store import rows
from muscle_daemon.store.tables import remedies

LONGEST_PATTERN = 200
LONGEST_SOLUTION = 600

_MOST_LEARNED = 500
_MOST_PER_ITERATION = 10
_MOST_OFFERED = 6
_OFFERED_PER_ERROR = 2
_GIVEN_UP_AFTER = 3
_PARTICULARS = re.compile(
    r"""`[^`]*`|(?<!\w)'[^']*'|"[^"]*"|\u2018[^\u2019]*\u2019|[\w.-]*/[\w./-]*\w"""
    r"|\b0x[0-9a-f]+\b|(?<!\w)-?\d+(?:\.\d+)?\b|(?<=undefined: )\S+"
)


class Signature(Record):
    """An error without its names, paths and numbers."""

    tool: str | None = Field(description="If null, the pattern is text to look for in any error.")
    rule: str | None
    pattern: str

    @property
    def key(self) -> tuple[str | None, str | None, str]:
        return self.tool, self.rule, self.pattern

    @property
    def label(self) -> str:
        source = " ".join(filter(None, (self.tool, self.rule)))
        return self.pattern + f" [{source}]" * bool(source)


class Remedy(Signature):
    id: str = ""
    created_at: str = Field(default_factory=now)
    solution: str
    root_cause: str | None = None
    language: str | None = None
    origin: Literal["learned", "user", "imported"]
    uses: int = Field(default=0, description="Iterations that had it in their prompt.")
    successes: int = Field(default=0, description="Those of them after which the error was gone.")

    @property
    def advice(self) -> str:
        cause = f" Cause: {self.root_cause}" if self.root_cause else ""
        return f"- Error: {self.label}{cause}\n  Remedy: " + self.solution.replace("\n", "\n    ")


def signature(fault: Obstacle) -> Signature:
    pattern = _PARTICULARS.sub("_", fault.message.partition("\n")[0])
    # A failed assertion says nothing of its cause, and is like every other.
    if fault.test and re.search(r"(?i)assert|expect|\bwant\b", pattern):
        pattern = f"{short_name(fault.test)}: {pattern}"
    return Signature(tool=fault.tool, rule=fault.rule, pattern=one_line(pattern, LONGEST_PATTERN))


def errors_in(verdict: IterationVerdict | None) -> list[Obstacle]:
    return [fault for fault in (verdict.problems if verdict else []) if fault.tool]


def every(connection: Connection) -> list[Remedy]:
    """The most promising first."""
    found = rows.load(connection, Remedy, select(remedies).order_by(remedies.c.created_at.desc()))
    return sorted(found, key=lambda remedy: -(remedy.successes + 1) / (remedy.uses + 2))


def add(connection: Connection, new: Iterable[Remedy]) -> int:
    """Gives each its id, and returns how many were not known. Known ones keep their counts."""
    known = set(connection.scalars(select(remedies.c.id)))
    fresh: dict[str, Remedy] = {}
    for remedy in new:
        remedy.id = digest(remedy.key, remedy.solution, remedy.root_cause, remedy.language)[:8]
        fresh |= {} if remedy.id in known else {remedy.id: remedy}
    rows.save(connection, remedies, [(remedy, {}) for remedy in fresh.values()])
    return len(fresh)


def clear(connection: Connection) -> int:
    return connection.execute(delete(remedies)).rowcount


def trusted(known: Iterable[Remedy]) -> list[Remedy]:
    """Without those that muscle took up by itself, and that have failed every time since."""
    return [r for r in known if r.origin == "user" or r.successes or r.uses < _GIVEN_UP_AFTER]


def matching(known: Sequence[Remedy], verdict: IterationVerdict | None) -> list[Remedy]:
    chosen: dict[str, Remedy] = {}
    for fault in errors_in(verdict):
        fitting = [remedy for remedy in trusted(known) if _fits(remedy, fault)]
        chosen |= {remedy.id: remedy for remedy in fitting[:_OFFERED_PER_ERROR]}
    return list(chosen.values())[:_MOST_OFFERED]


def learn(connection: Connection, before: IterationVerdict | None, iteration: Iteration) -> None:
    """Score the remedies that were offered, and keep what worked where none was."""
    faults, known = errors_in(before), every(connection)
    gone = _gone(faults, iteration)
    offered = [remedy for remedy in known if remedy.id in iteration.remedies]
    for remedy in offered:
        aimed_at = [fault for fault in faults if _fits(remedy, fault)]
        remedy.uses += 1
        remedy.successes += bool(aimed_at) and all(fault in gone for fault in aimed_at)
    rows.save(connection, remedies, [(remedy, {}) for remedy in offered])
    new = {
        signature(fault).key: _remedy(fault, iteration)
        for fault in gone
        if not any(_fits(remedy, fault) for remedy in offered)
    }
    add(connection, [remedy for remedy in new.values() if remedy.solution][:_MOST_PER_ITERATION])
    surplus = [remedy.id for remedy in known if remedy.origin == "learned"][_MOST_LEARNED:]
    connection.execute(delete(remedies).where(remedies.c.id.in_(surplus)))


def _gone(faults: Sequence[Obstacle], iteration: Iteration) -> list[Obstacle]:
    """Only those that their tool looked for again, with nothing new in its way."""
    after = iteration.verdict
    if not after or not iteration.changes or after.tests_lost:
        return []
    if after.problem_count > len(after.problems) or any(
        f.kind == "compile" for f in after.problems
    ):
        return []
    ran = {run.name for run in after.checks if run.ran}
    left = {signature(fault).key for fault in after.problems}
    failing = {fault.test for fault in after.problems if fault.test}
    return [
        fault
        for fault in faults
        if fault.tool in ran and signature(fault).key not in left and fault.test not in failing
    ]


def _remedy(fault: Obstacle, iteration: Iteration) -> Remedy:
    # A test fails in one file, and is mostly mended in another.
    own = [c for c in iteration.changes if c.path == fault.file and not fault.test]
    notes = dict.fromkeys(change.note for change in own or iteration.changes)
    solution = plain("\n".join(notes).strip(), LONGEST_SOLUTION)
    return Remedy(
        **dict(signature(fault)), solution=solution, language=_language(fault), origin="learned"
    )


def _fits(remedy: Remedy, fault: Obstacle) -> bool:
    if remedy.language and _language(fault) not in (None, remedy.language):
        return False
    if remedy.tool is None:
        return remedy.pattern.lower() in squeeze(fault.text).lower()
    return remedy.tool == fault.tool and remedy.key == signature(fault).key


def _language(fault: Obstacle) -> str | None:
    language = language_of(fault.file)
    return language.name if language.kind == "code" else None
