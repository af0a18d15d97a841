"""Store tasks and their answers, so that a restart loses neither."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, insert, literal, select, update

from muscle_daemon.jobs import rows as job_rows
from muscle_daemon.jobs.job import Job
from muscle_daemon.models.agent import NewTask
from muscle_daemon.store.tables import jobs, tasks
from muscle_daemon.system.model_names import AGENT


class StoredTask(NamedTuple):
    id: str
    job_id: str
    stage: str
    answered: bool
    answer: str | None
    question: dict[str, Any] | None
    """The task's `prompt`, `key` and `schema`, until it is answered or its job ends."""


def load(connection: Connection, task_id: str) -> StoredTask | None:
    row = connection.execute(select(tasks).where(tasks.c.id == task_id)).first()
    return StoredTask(**row._asdict()) if row else None


def unanswered(connection: Connection, job_id: str | None) -> list[tuple[str, str, str, bool]]:
    """List each unanswered task's id, job and stage, and whether that job is interrupted."""
    columns = tasks.c.id, tasks.c.job_id, tasks.c.stage, jobs.c.state == "interrupted"
    query = select(*columns).join(jobs).where(tasks.c.question.is_not(None))
    if job_id:
        query = query.where(tasks.c.job_id == job_id)
    return list(connection.execute(query.order_by(jobs.c.created_at)).tuples())


def interrupted_jobs(connection: Connection, checkout: str) -> list[Job]:
    """List a checkout's interrupted jobs that use an agent, newest first."""
    query = select(jobs.c.id).where(jobs.c.state == "interrupted", _agents_job_in(checkout))
    ids = connection.scalars(query.order_by(jobs.c.created_at.desc())).all()
    return [job for job_id in ids if (job := job_rows.load(connection, job_id))]


def jobs_to_restart(connection: Connection, checkout: str) -> list[Job]:
    """List the interrupted jobs, less those after whose end agents were given a new job."""
    latest = select(func.max(jobs.c.created_at)).where(_agents_job_in(checkout))
    since = connection.scalar(latest) or 0
    stopped = interrupted_jobs(connection, checkout)
    return [job for job in stopped if (job.finished_at or 0) >= since]


def _agents_job_in(checkout: str) -> ColumnElement[bool]:
    # A job with another main model may still ask an agent, for one stage or as a fallback.
    uses_an_agent = (jobs.c.model == AGENT) | jobs.c.id.in_(select(tasks.c.job_id))
    return uses_an_agent & (jobs.c.checkout == literal(checkout, jobs.c.checkout.type))


def open_unless_answered(
    connection: Connection, task_id: str, job_id: str, task: NewTask
) -> str | None:
    """Store a task as open, or return the answer that it got before the job was restarted."""
    if (earlier := load(connection, task_id)) and earlier.answer is not None:
        return earlier.answer
    question = {
        "prompt": task.prompt,
        "key": task.key,
        "schema": task.schema,
        "pass": task.pass_number,
        "places": list(task.places),
    }
    row = StoredTask(task_id, job_id, task.stage, False, None, question)
    connection.execute(insert(tasks).prefix_with("OR REPLACE"), row._asdict())
    return None


def save_answer(connection: Connection, task_id: str, answer: str) -> bool:
    """Store an answer, and tell whether it was the first."""
    unanswered = update(tasks).where(tasks.c.id == task_id, tasks.c.question.is_not(None))
    values = {"answered": True, "answer": answer, "question": None}
    return bool(connection.execute(unanswered, values).rowcount)
