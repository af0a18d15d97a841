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
