"""Keep a short log of how sessions ended, which can be cleared or shared on its own."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence

from pydantic import Field
from sqlalchemy import Connection

from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line
from muscle_daemon.generation import remedies
from muscle_daemon.generation.records import Iteration, RunSession, Status, Strategy
from muscle_daemon.generation.remedies import Remedy, Signature
from muscle_daemon.store import state

KEPT = 300
MOST_ERRORS = 8
LONGEST_TASK = 120

_COMMON = 5
_LARGEST = 2**53


class RunOutcome(Record):
    session_id: str
    created_at: str
    task: str
    language: str | None = None
    status: Status
    iterations: int = Field(ge=0, le=_LARGEST)
    tokens: int = Field(ge=0, le=_LARGEST)
    final_strategy: Strategy | None = None
    errors: list[Signature] = Field(default_factory=list)


class CommonError(Signature):
    sessions: int


class Statistics(Record):
    sessions: int
    succeeded: int
    first_try: int = Field(description="Those that succeeded in one iteration.")
    by_status: dict[str, int]
    winning_strategies: dict[str, int] = Field(description="The last strategy of each success.")
    median_iterations: float | None = Field(description="Of those that succeeded.")
    total_tokens: int
    common_errors: list[CommonError]


def of(session: RunSession, iterations: Sequence[Iteration]) -> RunOutcome:
    problems = (problem for each in iterations for problem in remedies.errors_in(each.verdict))
    errors = {error.key: error for error in map(remedies.signature, problems)}
    return RunOutcome(
        **session.model_dump(include={"created_at", "language", "status", "iterations", "tokens"}),
        session_id=session.id,
        task=one_line(session.task, LONGEST_TASK),
        final_strategy=iterations[-1].strategy if iterations else None,
        errors=list(errors.values())[:MOST_ERRORS],
    )


def every(connection: Connection) -> list[RunOutcome]:
    return [RunOutcome(**entry) for entry in state.run_outcomes(connection)]


def add(connection: Connection, new: Iterable[RunOutcome], *, replace: bool) -> int:
    """Merge outcomes into the log, and return how many of the sessions kept are new to it."""
    old = {outcome.session_id: outcome for outcome in every(connection)}
    given = {outcome.session_id: outcome for outcome in new}
    merged = old | given if replace else given | old
    kept = sorted(merged.values(), key=lambda outcome: outcome.created_at)[-KEPT:]
    state.set_run_outcomes(connection, [outcome.model_dump() for outcome in kept])
    return sum(outcome.session_id not in old for outcome in kept)


def clear(connection: Connection) -> int:
    count = len(state.run_outcomes(connection))
    state.set_run_outcomes(connection, [])
    return count


def summarise(log: Sequence[RunOutcome]) -> Statistics:
    successes = [outcome for outcome in log if outcome.status == "success"]
    errors = Counter(key for outcome in log for key in dict.fromkeys(e.key for e in outcome.errors))
    return Statistics(
        sessions=len(log),
        succeeded=len(successes),
        first_try=sum(outcome.iterations == 1 for outcome in successes),
        by_status=Counter(outcome.status for outcome in log),
        winning_strategies=Counter(o.final_strategy for o in successes if o.final_strategy),
        median_iterations=statistics.median(o.iterations for o in successes) if successes else None,
        total_tokens=sum(outcome.tokens for outcome in log),
        common_errors=[
            CommonError(tool=tool, rule=rule, pattern=pattern, sessions=count)
            for (tool, rule, pattern), count in errors.most_common(_COMMON)
        ],
    )


def guidance(log: Sequence[RunOutcome], known: Sequence[Remedy], language: str | None) -> list[str]:
    """Write guidance for a first prompt: the commonest past errors, each with its best remedy."""
    alike = [outcome for outcome in log if not language or outcome.language in (None, language)]
    lines = []
    for error in summarise(alike).common_errors:
        remedy = next((r for r in remedies.trusted(known) if r.key == error.key), None)
        if remedy and (not language or remedy.language in (None, language)):
            lines.append(remedy.advice)
        elif not remedy and error.sessions > 1:
            lines.append(f"- Error: {error.label}")
    return ["Earlier sessions ran into these errors. Avoid them.", *lines] if lines else []
