"""A row for every request made to a model, whatever came of it."""

from typing import NamedTuple

from sqlalchemy import Connection, func, insert, select

from muscle_daemon.store.tables import model_calls


class Call(NamedTuple):
    created_at: float
    stage: str
    provider: str
    model: str
    outcome: str
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    seconds: float


def record(connection: Connection, job_id: str, call: Call) -> None:
    connection.execute(insert(model_calls), {"job_id": job_id, **call._asdict()})


def total_tokens(connection: Connection) -> int:
    sums = select(func.total(model_calls.c.input_tokens) + func.total(model_calls.c.output_tokens))
    return int(connection.scalar(sums) or 0)


def usual_reply(connection: Connection, stage: str, model: str) -> int | None:
    """The mean tokens of this model's latest replies."""
    calls = model_calls.c
    same = select(calls.output_tokens).filter_by(stage=stage, model=model, outcome="ok")
    latest = same.order_by(calls.id.desc()).limit(100).subquery()
    mean = connection.scalar(select(func.avg(latest.c.output_tokens)))
    return round(mean) if mean else None
