"""Declare `overview`, which returns the state of a whole project in one answer."""

import os

from pydantic import Field
from sqlalchemy import Connection

from muscle_daemon.cost import reports, trends
from muscle_daemon.cost.api import cost
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import now, shown_path
from muscle_daemon.lanes import directives
from muscle_daemon.lanes.api import lanes
from muscle_daemon.memory import ledger, rules, views
from muscle_daemon.memory.rules import RuleView, viewed
from muscle_daemon.runtime.operation import Params, operation
from muscle_daemon.runtime.request import Request

_MOST_FILES = 20
_MOST_RULES = 500
_MOST_DIRECTIVES = 100


class Overview(Record):
    project: str = Field(description="Its folder's name, without the path.")
    at: str
    findings: dict[str, int]
    days: list[trends.Day]
    hotspots: list[trends.Hotspot]
    rule_counts: dict[str, int]
    rules: list[RuleView] = Field(description="The highest scores, candidates left out.")
    lanes: list[lanes.ListedLane]
    directives: list[directives.Directive]
    spend: reports.Stats


@operation("overview", effect="read", command=False)
async def overview(request: Request, params: Params) -> Overview:
    """Findings over time, the files where they recur, rules, Lanes, directives and spend."""
    database = request.memory()
    listed = (await lanes.list_(request, lanes.ListLanesParams())).lanes
    spend = await cost.stats(request, cost.PeriodParams())
    view = await views.of(request)

    def build(connection: Connection) -> Overview:
        statuses = ["active", "quiet", "stale", "archived"]
        return Overview(
            project=shown_path(os.path.basename(request.project.home)),
            at=now(),
            findings=ledger.counts(connection, view),
            days=trends.by_day(connection),
            hotspots=trends.hotspots(connection, _MOST_FILES),
            rule_counts=rules.counts(connection),
            rules=viewed(connection, rules.with_status(connection, statuses, _MOST_RULES)),
            lanes=listed,
            directives=directives.listed(connection, None, done_too=True)[-_MOST_DIRECTIVES:],
            spend=spend,
        )

    return await database.read(build)
