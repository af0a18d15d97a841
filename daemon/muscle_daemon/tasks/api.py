"""Declare the operations with which an agent fetches and answers tasks."""

import json
import math
from typing import Annotated, Any, Literal

import anyio
from pydantic import AfterValidator, Field

from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line
from muscle_daemon.models.routes import STAGES
from muscle_daemon.runtime.operation import Params, operation, option, text_of
from muscle_daemon.runtime.request import Request
from muscle_daemon.tasks import answers, rows
from muscle_daemon.tasks.board import Board
from muscle_daemon.tasks.fetching import (
    FOLLOW_UP_SECONDS,
    PART_CHARACTERS,
    NextTask,
    Task,
    next_task,
    task_of,
)
from muscle_daemon.tasks.rows import StoredTask

_LONGEST_ANSWER = 2_000_000
_STAGE = "Only a task of this stage. It does not wait while the job needs another stage's answers."


def _checked_stage(name: str) -> str:
    if name not in STAGES:
        raise ValueError(f"it should be one of {', '.join(STAGES)}")
    return name


_Stage = Annotated[str, AfterValidator(_checked_stage)]


class NextTaskParams(Params):
    job_id: str | None = option(
        None, "By default, any job of this checkout.", flags="-j", metavar="ID"
    )
    stage: _Stage | None = option(None, _STAGE, metavar="NAME")
    timeout: float | None = option(
        None, "Give up waiting after this long, and exit 3.", metavar="SECONDS", ge=0
    )


@operation("tasks.next", effect="record")
async def next_(request: Request, params: NextTaskParams) -> NextTask:
    """Take the next request that a job has for you as its model.

    It waits while the job may still ask, and gives no task once the job is over. The task is yours
    for model.timeout_seconds, and is then offered again.
    """
    timeout = math.inf if params.timeout is None else params.timeout
    return await next_task(request, params.job_id, params.stage, timeout, math.inf)


class OneTask(Params):
    id: str = option(..., "The task, as `muscle tasks next` gave it.", positional=True)


class AnswerTaskParams(OneTask):
    file: str | None = option(
        None, "The answer's JSON, or `-` for standard input.", metavar="FILE", read_into="answer"
    )
    answer: str | None = option(
        None, "The answer's JSON itself.", metavar="JSON", max_length=_LONGEST_ANSWER
    )
    next: bool = option(
        False, "Then take the job's next task, without waiting for those that others hold."
    )
    stage: _Stage | None = option(
        None,
        "With --next: only a task of this stage and of the same pass, so that a later pass gets a "
        "fresh reader.",
        metavar="NAME",
    )


class AnsweredTask(Record):
    job_id: str
    accepted: bool = Field(description="False if the task already had an answer, which stands.")
    status: Literal["task", "waiting", "done"] | None = Field(
        default=None, description="With --next: as for `tasks next`."
    )
    tasks: dict[str, int] = {}  # noqa: RUF012
    task: Task | None = None


@operation("tasks.answer", effect="record")
async def answer(request: Request, params: AnswerTaskParams) -> AnsweredTask:
    """Answer a task with the JSON object that its prompt asks for.

    A malformed answer is refused with the reason, and the task stays open.
    """
    text = text_of(request, params.file, params.answer)
    if text is None:
        raise MuscleError("INVALID_PARAMS", "No answer was given.", "Pass --file or --answer.")
    if params.stage and not params.next:
        raise MuscleError("INVALID_PARAMS", "--stage goes with --next.", "Add --next.")
    task, accepted = await _stored(request, params.id), False
    if not task.answered:
        question = _question(task)
        found = await anyio.to_thread.run_sync(
            answers.checked, text, question["key"], question["schema"]
        )
        # The job gets the answer as any model's reply, and masks what it shows and stores.
        masked = json.dumps(answers.with_strings(found, request.masked))
        if accepted := await request.database.write(rows.save_answer, task.id, masked):
            request.services.state(Board).deliver(task.id, json.dumps(found))
    result = AnsweredTask(job_id=task.job_id, accepted=accepted)
    if params.next:
        same_pass = task.question["pass"] if params.stage and task.question else None
        try:
            after = await next_task(
                request, task.job_id, params.stage, math.inf, FOLLOW_UP_SECONDS, same_pass
            )
        except MuscleError as error:
            message = f"The answer is stored, but there is no next task. {error.message}"
            raise MuscleError(error.code, message, error.hint, error.exit_code) from None
        result.status, result.tasks, result.task = after.status, after.tasks, after.task
    return result


class ShowTaskParams(OneTask):
    part: int | None = option(
        None, f"Only this part of the prompt, of {PART_CHARACTERS:,} characters each.", ge=1
    )


class ShownTask(Record):
    task: Task


@operation("tasks.show", effect="read")
async def show(request: Request, params: ShowTaskParams) -> ShownTask:
    """Show an open task again, whole or in parts that fit a tool's output."""
    stored = await _stored(request, params.id)
    question = _question(stored)
    task = task_of(
        stored.id, stored.job_id, stored.stage, question["prompt"], question.get("places", [])
    )
    if params.part:
        if params.part > task.parts:
            message = f"The prompt has no part {params.part}."
            raise MuscleError("INVALID_PARAMS", message, f"Its last part is {task.parts}.")
        task.prompt = task.prompt[(params.part - 1) * PART_CHARACTERS :][:PART_CHARACTERS]
    return ShownTask(task=task)


class ListTasksParams(Params):
    job_id: str | None = option(None, "Only this job's tasks.", flags="-j", metavar="ID")


class ListedTask(Record):
    id: str
    job_id: str
    stage: str
    state: Literal["open", "leased"]


class ListedTasks(Record):
    tasks: list[ListedTask]


@operation("tasks.list", effect="read")
async def list_(request: Request, params: ListTasksParams) -> ListedTasks:
    """List the tasks that wait for an answer."""
    job_id = params.job_id and (await request.services.runner.find(params.job_id)).id
    board = request.services.state(Board).open
    unanswered = await request.database.read(rows.unanswered, job_id)
    return ListedTasks(
        tasks=[
            ListedTask(
                id=task_id,
                job_id=job,
                stage=stage,
                state="leased" if task_id in board and board[task_id].is_leased else "open",
            )
            for task_id, job, stage, interrupted in unanswered
            if interrupted or task_id in board
        ]
    )


async def _stored(request: Request, task_id: str) -> StoredTask:
    task_id = one_line(task_id, 40)
    if task := await request.database.read(rows.load, task_id):
        return task
    message = f"There is no task {task_id}."
    raise MuscleError("TASK_NOT_FOUND", message, "`muscle tasks list` shows the open ones.")


def _question(task: StoredTask) -> dict[str, Any]:
    if task.question:
        return task.question
    cause = "it has been answered" if task.answered else f"job {task.job_id} has ended"
    message, hint = f"Task {task.id} is closed: {cause}.", "Run `muscle tasks next`."
    raise MuscleError("TASK_CLOSED", message, hint, EXIT_INCOMPLETE)
