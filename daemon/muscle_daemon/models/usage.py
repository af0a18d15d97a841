"""Record every request made to a model, whatever its outcome."""

from typing import NamedTuple

from sqlalchemy import Connection, Integer, Subquery, cast, func, insert, literal, select, union_all

from muscle_daemon.domain.text import timestamp
from muscle_daemon.store.tables import model_calls, tallies


class ModelCall(NamedTuple):
    created_at: float
    stage: str
    provider: str
    model: str
    outcome: str
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    seconds: float


def record(connection: Connection, job_id: str, call: ModelCall) -> None:
    connection.execute(insert(model_calls), {"job_id": job_id, **call._asdict()})


def since(moment: float) -> Subquery:
    """Select the calls since a time: a row per recent call, and daily sums for pruned calls."""
    calls, names = model_calls.c, ("stage", "provider", "model", "outcome")
    recent = select(
        func.date(calls.created_at, "unixepoch").label("day"),
        *(calls[name] for name in names),
        literal(1).label("requests"),
        cast(calls.input_tokens.is_(None), Integer).label("uncounted"),
        *(calls[f"{name}_tokens"] for name in ("input", "cached", "output")),
    ).where(calls.created_at >= moment)
    sums, inputs = tallies.c, tallies.alias().c
    older = select(
        sums.day,
        *(func.json_extract(sums.subject, f"$[{index}]") for index in range(len(names))),
        *(sums.times, inputs.times, sums.before, inputs.before, sums.after),
    ).where(
        sums.kind == "call",
        inputs.kind == "call_input",
        inputs.day == sums.day,
        inputs.subject == sums.subject,
        sums.day >= timestamp(max(0, moment))[:10],
    )
    return union_all(recent, older).subquery()


def total_tokens(connection: Connection) -> int:
    calls = since(0).c
    sums = select(func.total(calls.input_tokens) + func.total(calls.output_tokens))
    return int(connection.scalar(sums) or 0)


def usual_reply(connection: Connection, stage: str, model: str) -> int | None:
    """Return the mean output tokens of a model's latest successful replies in this stage."""
    calls = model_calls.c
    same = select(calls.output_tokens).filter_by(stage=stage, model=model, outcome="ok")
    latest = same.order_by(calls.id.desc()).limit(100).subquery()
    mean = connection.scalar(select(func.avg(latest.c.output_tokens)))
    return round(mean) if mean else None
