"""Build the report of a `run` session, and export copies of it under `.muscle/sessions/`."""

import json
import os
import posixpath
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from muscle_client.wire.errors import EXIT_GATE, EXIT_INCOMPLETE
from muscle_client.wire.files import write_atomically
from muscle_daemon.domain.evaluation import CheckRun, Counts
from muscle_daemon.domain.record import Record
from muscle_daemon.generation.files import backup_of
from muscle_daemon.generation.records import (
    Iteration,
    IterationVerdict,
    Refusal,
    RunProblem,
    RunSession,
    Status,
    Strategy,
    owned,
)


class RunOverview(Record):
    session_id: str
    created_at: str
    task: str
    language: str | None
    output: str
    model: str
    status: Status
    reason: str
    total_iterations: int
    total_tokens: int
    total_duration_seconds: float


class Step(Record):
    iteration: int
    strategy: Strategy
    success: bool
    tokens: int
    duration_seconds: float
    files: list[str] = Field(description="Those that it wrote or deleted.")
    refused: list[Refusal]
    remedies: list[str] = Field(description="The ids of those in its prompt.")
    problem_count: int | None = Field(description="Null until it has been checked.")
    problems: list[RunProblem]
    checks: list[CheckRun] = Field(description="Without their output.")


class Artifact(Record):
    path: str
    action: Literal["created", "modified"]
    backup: str | None = Field(description="The file as it was before the session.")


class BudgetUse(Record):
    mode: Literal["unlimited", "auto", "fixed"]
    limit: int | None
    used: int
    remaining: int | None
    estimated: bool = Field(description="Whether `used` holds guesses, as the server did not say.")


class RunReport(RunOverview):
    iterations: list[Step]
    final_strategy: Strategy | None
    artifacts: list[Artifact]
    checks: list[CheckRun]
    problems: list[RunProblem]
    problem_count: int
    tests_ran: bool
    tests: Counts | None = Field(description="Null if none ran, or the runner gave no numbers.")
    unchecked_files: list[str] = Field(description="Code that no known tool reads.")
    budget_info: BudgetUse
    git_commit: str | None
    git_pushed_to: str | None = None
    git_problem: str | None = Field(description="Why there was no commit, or no push.")
    resumable: bool
    warnings: list[str] = Field(default_factory=list)
    exit_code: int


def summary(session: RunSession) -> RunOverview:
    return RunOverview(
        **{name: value for name, value in session if name in RunOverview.model_fields},
        session_id=session.id,
        total_iterations=session.iterations,
        total_tokens=session.tokens,
        total_duration_seconds=round(session.seconds, 3),
    )


def build(session: RunSession, iterations: Sequence[Iteration], *, on_record: bool) -> RunReport:
    """Build a session's report. `on_record` says whether a stored job exists to be resumed."""
    verdict, limit = session.verdict, session.budget
    artifacts = [
        Artifact(
            path=_shown_path(session, path),
            action="modified" if change.backed_up else "created",
            backup=backup_of(session.folder, path) if change.backed_up else None,
        )
        for path, change in sorted(owned(iterations).items())
    ]
    exit_code = _exit_code(session, bool(artifacts))
    return RunReport(
        **dict(summary(session)),
        iterations=[_step(session, iteration) for iteration in iterations],
        final_strategy=iterations[-1].strategy if iterations else None,
        artifacts=artifacts,
        checks=verdict.checks if verdict else [],
        problems=_problems(session, verdict),
        problem_count=verdict.problem_count if verdict else 0,
        tests_ran=bool(verdict and verdict.tests_ran),
        tests=verdict.tests if verdict else None,
        unchecked_files=[_shown_path(session, path) for path in verdict.unread] if verdict else [],
        budget_info=BudgetUse(
            mode=session.budget_mode,
            limit=limit,
            used=session.tokens,
            remaining=None if limit is None else max(0, limit - session.tokens),
            estimated=session.tokens_estimated,
        ),
        git_commit=session.git_commit,
        git_pushed_to=session.git_pushed_to,
        git_problem=session.git_problem,
        resumable=on_record and exit_code != 0 and session.status != "running",
        exit_code=exit_code,
    )


def export(folder: str, session: RunSession, iterations: Sequence[Iteration]) -> None:
    """Write a session's JSON files, which muscle never reads. It blocks, and may raise OSError."""
    report = build(session, iterations, on_record=True)
    context = session.model_dump(
        include={"task", "language", "output", "max_iterations", "timeout_seconds", "budget"}
    ) | report.model_dump(include={"final_strategy", "artifacts", "problems"})
    texts = {
        "meta.json": summary(session).model_dump_json(indent=2) + "\n",
        "iterations.jsonl": "".join(step.model_dump_json() + "\n" for step in report.iterations),
        "context.json": json.dumps(context, indent=2, ensure_ascii=False) + "\n",
        "report.json": report.model_dump_json(indent=2) + "\n",
    }
    os.makedirs(folder, 0o700, exist_ok=True)
    for name, text in texts.items():
        write_atomically(os.path.join(folder, name), text.encode())


def _exit_code(session: RunSession, has_files: bool) -> int:
    if session.status == "success":
        return EXIT_INCOMPLETE if session.git_problem else 0
    failing = session.verdict and any(problem.in_code for problem in session.verdict.problems)
    judged = has_files and failing and session.status != "model_failed"
    return EXIT_GATE if judged else EXIT_INCOMPLETE


def _step(session: RunSession, iteration: Iteration) -> Step:
    verdict = iteration.verdict
    return Step(
        iteration=iteration.number,
        strategy=iteration.strategy,
        success=bool(verdict and not verdict.problem_count),
        tokens=iteration.tokens,
        duration_seconds=round(iteration.seconds, 3),
        files=[
            _shown_path(session, change.path) for change in iteration.changes if iteration.written
        ],
        refused=iteration.refused,
        remedies=iteration.remedies,
        problem_count=verdict.problem_count if verdict else None,
        problems=_problems(session, verdict),
        checks=[run.model_copy(update={"output": ""}) for run in verdict.checks] if verdict else [],
    )


def _problems(session: RunSession, verdict: IterationVerdict | None) -> list[RunProblem]:
    return [
        problem.model_copy(update={"file": problem.file and _shown_path(session, problem.file)})
        for problem in (verdict.problems if verdict else [])
    ]


def _shown_path(session: RunSession, path: str) -> str:
    return posixpath.normpath(posixpath.join(session.output, path))
