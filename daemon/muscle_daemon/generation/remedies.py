"""Store remedies: notes on what made an error go away, offered when the error comes back."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection, delete, select

from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest, now, one_line, plain, squeeze
from muscle_daemon.generation.records import Iteration, IterationVerdict, RunProblem, with_source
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
_VARIABLE_PARTS = re.compile(
    r"""`[^`]*`|(?<!\w)'[^']*'|"[^"]*"|\u2018[^\u2019]*\u2019|[\w.-]*/[\w./-]*\w"""
    r"|\b0x[0-9a-f]+\b|(?<!\w)-?\d+(?:\.\d+)?\b|(?<=undefined: )\S+"
)


class Signature(Record):
    """A signature identifies a kind of error by its message without names, paths and numbers."""

    tool: str | None = Field(description="If null, the pattern is text to look for in any error.")
    rule: str | None
    pattern: str

    @property
    def key(self) -> tuple[str | None, str | None, str]:
        return self.tool, self.rule, self.pattern

    @property
    def label(self) -> str:
        return with_source(self.pattern, self.tool, self.rule)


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


class RemedyStatistics(Record):
    total: int
    by_origin: dict[str, int]
    by_language: dict[str, int]
    uses: int
    successes: int


def signature(fault: RunProblem) -> Signature:
    pattern = _VARIABLE_PARTS.sub("_", fault.message.partition("\n")[0])
    # A failed assertion says nothing of its cause, and is like every other.
    if fault.test and re.search(r"(?i)assert|expect|\bwant\b", pattern):
        pattern = f"{short_name(fault.test)}: {pattern}"
    return Signature(tool=fault.tool, rule=fault.rule, pattern=one_line(pattern, LONGEST_PATTERN))


def errors_in(verdict: IterationVerdict | None) -> list[RunProblem]:
    return [error for error in (verdict.problems if verdict else []) if error.tool]


def every(connection: Connection) -> list[Remedy]:
    """Load all remedies, those with the best success rate first."""
    found = rows.load(connection, Remedy, select(remedies).order_by(remedies.c.created_at.desc()))
    return sorted(found, key=lambda remedy: -(remedy.successes + 1) / (remedy.uses + 2))


def add(connection: Connection, new: Iterable[Remedy]) -> int:
    """Give each remedy an id, and save and count the new ones. Known ones keep their counts."""
    known = set(connection.scalars(select(remedies.c.id)))
    fresh: dict[str, Remedy] = {}
    for remedy in new:
        remedy.id = digest(remedy.key, remedy.solution, remedy.root_cause, remedy.language)[:8]
        if remedy.id not in known:
            fresh[remedy.id] = remedy
    rows.save(connection, remedies, [(remedy, {}) for remedy in fresh.values()])
    return len(fresh)


def clear(connection: Connection) -> int:
    return connection.execute(delete(remedies)).rowcount


def summarise(known: Sequence[Remedy]) -> RemedyStatistics:
    return RemedyStatistics(
        total=len(known),
        by_origin=Counter(remedy.origin for remedy in known),
        by_language=Counter(remedy.language or "any" for remedy in known),
        uses=sum(remedy.uses for remedy in known),
        successes=sum(remedy.successes for remedy in known),
    )


def trusted(known: Iterable[Remedy]) -> list[Remedy]:
    """Filter out the learned or imported remedies that failed repeatedly and never succeeded."""
    return [r for r in known if r.origin == "user" or r.successes or r.uses < _GIVEN_UP_AFTER]


def matching(known: Sequence[Remedy], verdict: IterationVerdict | None) -> list[Remedy]:
    chosen: dict[str, Remedy] = {}
    for error in errors_in(verdict):
        fitting = [remedy for remedy in trusted(known) if _fits(remedy, error)]
        chosen |= {remedy.id: remedy for remedy in fitting[:_OFFERED_PER_ERROR]}
    return list(chosen.values())[:_MOST_OFFERED]


def learn(connection: Connection, before: IterationVerdict | None, iteration: Iteration) -> None:
    """Score the remedies that were offered, and save new ones for errors fixed without any."""
    errors, known = errors_in(before), every(connection)
    fixed = _fixed_errors(errors, iteration)
    offered = [remedy for remedy in known if remedy.id in iteration.remedies]
    for remedy in offered:
        aimed_at = [error for error in errors if _fits(remedy, error)]
        remedy.uses += 1
        remedy.successes += bool(aimed_at) and all(error in fixed for error in aimed_at)
    rows.save(connection, remedies, [(remedy, {}) for remedy in offered])
    new = {
        signature(error).key: _remedy(error, iteration)
        for error in fixed
        if not any(_fits(remedy, error) for remedy in offered)
    }
    add(connection, [remedy for remedy in new.values() if remedy.solution][:_MOST_PER_ITERATION])
    surplus = [remedy.id for remedy in known if remedy.origin == "learned"][_MOST_LEARNED:]
    connection.execute(delete(remedies).where(remedies.c.id.in_(surplus)))


def _fixed_errors(errors: Sequence[RunProblem], iteration: Iteration) -> list[RunProblem]:
    """Return the errors that their tool no longer reports, if nothing could be hiding them."""
    after = iteration.verdict
    if not after or not iteration.changes or after.tests_lost:
        return []
    truncated = after.problem_count > len(after.problems)
    if truncated or any(problem.kind == "compile" for problem in after.problems):
        return []
    ran = {run.name for run in after.checks if run.ran}
    left = {signature(error).key for error in after.problems}
    failing = {error.test for error in after.problems if error.test}
    return [
        error
        for error in errors
        if error.tool in ran and signature(error).key not in left and error.test not in failing
    ]


def _remedy(error: RunProblem, iteration: Iteration) -> Remedy:
    # A test fails in one file, and is usually fixed in another.
    own = [c for c in iteration.changes if c.path == error.file and not error.test]
    notes = dict.fromkeys(change.note for change in own or iteration.changes)
    solution = plain("\n".join(notes).strip(), LONGEST_SOLUTION)
    return Remedy(
        **dict(signature(error)), solution=solution, language=_language(error), origin="learned"
    )


def _fits(remedy: Remedy, error: RunProblem) -> bool:
    if remedy.language and _language(error) not in (None, remedy.language):
        return False
    if remedy.tool is None:
        return remedy.pattern.lower() in squeeze(error.text).lower()
    return remedy.tool == error.tool and remedy.key == signature(error).key


def _language(error: RunProblem) -> str | None:
    language = language_of(error.file)
    return language.name if language.kind == "code" else None
