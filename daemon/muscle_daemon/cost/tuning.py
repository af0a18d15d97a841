"""Recommend settings from the project's recorded usage, apply them, and undo them."""

import secrets
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_daemon.analyzers import running
from muscle_daemon.cost import advice, spending, standings, tunings
from muscle_daemon.cost.advice import Recommendation, UsageFacts
from muscle_daemon.cost.tunings import Tuning
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import now, timestamp
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import tallies
from muscle_daemon.system import configuration, settings_file
from muscle_daemon.system.settings import is_list, value_of

LOCK = "tuning"

_DAYS = 90


class Recommendations(Record):
    recommendations: list[Recommendation]


class LaterPass(Record):
    number: int
    bundles: int
    findings: int
    new: int = Field(description="Those that no earlier pass had, and that were not refuted.")


class OptimizeStatus(Recommendations):
    tokens_spent: int
    tokens_wasted: int = Field(description="On requests that gave no whole answer.")
    tokens_saved_estimate: int = Field(description="What reused answers took when first given.")
    passes: list[LaterPass]
    second_opinions: int
    refuted: int
    applied: int


async def status(request: Request) -> OptimizeStatus:
    read = request.database.read
    passes, reused, opinions = await read(
        lambda c: [tallies.by_subject(c, kind) for kind in ("pass", "reply", "refuter")]
    )
    return OptimizeStatus(
        recommendations=await recommendations(request),
        tokens_spent=sum(row.input + row.output for row in await read(spending.groups, 0)),
        tokens_wasted=await read(spending.wasted),
        tokens_saved_estimate=sum(each.before for each in reused.values()),
        passes=[
            LaterPass(number=int(number), bundles=times, findings=before, new=after)
            for number, (times, before, after) in sorted(passes.items())
        ],
        second_opinions=sum(each.before for each in opinions.values()),
        refuted=sum(each.after for each in opinions.values()),
        applied=sum(not each.undone_at for each in await read(tunings.latest)),
    )


async def recommendations(request: Request) -> list[Recommendation]:
    settings = request.configuration().settings
    facts, past = await request.database.read(lambda c: (_facts(c), tunings.latest(c)))
    undone = {tuning.recommendation for tuning in past if tuning.undone_at}
    found = advice.recommend(facts, settings)
    for each in (each for each in found if each.id in undone):
        each.safe, each.evidence = False, f"{each.evidence} You undid this before."
    return found


async def apply(request: Request, chosen: Sequence[Recommendation]) -> list[Tuning]:
    path, done = configuration.project_file(request.project), []
    for each in chosen:
        in_force = value_of(request.configuration().settings, each.key)
        tuning = Tuning(
            **each.model_dump(exclude={"id"}),
            id=secrets.token_hex(4),
            recommendation=each.id,
            created_at=now(),
            before=settings_file.read(path).get(each.key),
            after=[*in_force, each.value] if is_list(each.key) else each.value,
        )
        await _change(request, tuning, tuning.after)
        done.append(tuning)
    return done


async def undo(request: Request, tuning: Tuning) -> Tuning:
    own = settings_file.read(configuration.project_file(request.project)).get(tuning.key)
    if own == tuning.after:
        value = tuning.before
    elif is_list(tuning.key):  # Whatever has been added since stays.
        value = [item for item in own or [] if item != tuning.value] or None
    else:
        raise MuscleError(
            "SETTING_CHANGED",
            f"{tuning.key} has been changed since, so it is left as it is.",
            f"Use `muscle settings set {tuning.key} VALUE`.",
            EXIT_REFUSED,
        )
    tuning.undone_at = now()
    await _change(request, tuning, value)
    return tuning


async def _change(request: Request, tuning: Tuning, value: Any) -> None:
    def save_and_edit(connection: Connection) -> None:
        # The file is edited inside the transaction, so that a failed write leaves no record.
        tunings.save(connection, tuning, request.actor)
        settings_file.edit(configuration.project_file(request.project), {tuning.key: value})

    await request.memory().write(save_and_edit)


def _facts(connection: Connection) -> UsageFacts:
    since = time.time() - _DAYS * 86_400
    resized = [
        datetime.fromisoformat(tuning.created_at.replace("Z", "+00:00")).timestamp() + 1
        for tuning in tunings.latest(connection)
        if tuning.key == "review.bundle_bytes"
    ]
    # Only the analyzers' rules and triggers can be switched off by name.
    known = running.rule_names()
    rules = standings.by_rule(connection).items()
    return UsageFacts(
        tallies.by_subject(connection, "pass", timestamp(since)),
        tallies.by_subject(connection, "refuter", timestamp(since)).get("", tallies.Sum()),
        {rule: standing for rule, standing in rules if rule in known or rule.startswith("check-")},
        standings.unchecked_outcomes(connection),
        spending.outcomes(connection, "find", max([since, *resized])),
    )
