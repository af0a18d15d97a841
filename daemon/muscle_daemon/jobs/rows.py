"""Store and load jobs and their events."""

from sqlalchemy import Connection, delete, func, insert, select, update

from muscle_daemon.jobs.job import Job, JobEvent
from muscle_daemon.store.rows import counts_by_key
from muscle_daemon.store.tables import job_events, jobs, tasks

KEPT = 200
"""The number of ended jobs that stay stored. Their reviews and findings are kept regardless."""

HOUSEKEEPING = "learn.automatic"
"""The kind of job that runs after every turn of an agent, and whose result users rarely want."""

_OPEN = jobs.c.state.in_(["queued", "running"])
_SUMMARY = [column for column in jobs.c if column.name != "result"]


def save(connection: Connection, job: Job) -> None:
    values = {column.name: getattr(job, column.name) for column in jobs.c}
    if not connection.execute(update(jobs).where(jobs.c.id == job.id), values).rowcount:
        connection.execute(insert(jobs), values)
    events = [
        {"job_id": job.id, "sequence": event.sequence, "event": event.model_dump()}
        for event in list(job.events)
    ]
    connection.execute(insert(job_events).prefix_with("OR REPLACE"), events)
    if job.state in ("succeeded", "failed", "cancelled"):
        cleared = {"question": None}
        if job.state != "cancelled":  # `resume` can still use a cancelled job's answers.
            cleared["answer"] = None
        connection.execute(update(tasks).where(tasks.c.job_id == job.id), cleared)
    if job.ended:
        old = select(jobs.c.id).where(~_OPEN).order_by(jobs.c.finished_at.desc()).offset(KEPT)
        connection.execute(delete(jobs).where(jobs.c.id.in_(old)))


def load(connection: Connection, job_id: str) -> Job | None:
    row = connection.execute(select(jobs).where(jobs.c.id == job_id)).first()
    if row is None:
        return None
    job = Job(**row._asdict())
    query = select(job_events.c.event).where(job_events.c.job_id == job_id)
    job.events = [JobEvent(**e) for e in connection.scalars(query.order_by(job_events.c.sequence))]
    return job


def unfinished(connection: Connection) -> list[Job]:
    ids = connection.scalars(select(jobs.c.id).where(_OPEN).order_by(jobs.c.created_at)).all()
    return [job for job_id in ids if (job := load(connection, job_id))]


def recent(connection: Connection, limit: int) -> list[Job]:
    """List the latest jobs, newest first, without their results and events."""
    query = select(*_SUMMARY).order_by(jobs.c.created_at.desc()).limit(limit)
    return [Job(**row._asdict()) for row in connection.execute(query)]


def latest_ended(connection: Connection) -> str | None:
    """Return the id of the ended job that a user most likely wants, preferring background jobs."""
    order = [jobs.c.kind == HOUSEKEEPING, jobs.c.background.desc(), jobs.c.finished_at.desc()]
    found: str | None = connection.scalar(select(jobs.c.id).where(~_OPEN).order_by(*order).limit(1))
    return found


def ended_in_background(connection: Connection) -> list[Job]:
    """List the latest background reviews that ran to the end, without results and events."""
    where = jobs.c.background, jobs.c.kind == "review", jobs.c.state.in_(["succeeded", "failed"])
    query = select(*_SUMMARY).where(*where).order_by(jobs.c.finished_at.desc()).limit(20)
    return [Job(**row._asdict()) for row in connection.execute(query)]


def counts(connection: Connection) -> dict[str, int]:
    return counts_by_key(connection, select(jobs.c.state, func.count()).group_by(jobs.c.state))
