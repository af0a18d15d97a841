"""Declare the operations that look across all of memory: status, history, search, audit, why."""

from muscle_daemon.curation import reports
from muscle_daemon.curation.reports import MemoryStatus, Results
from muscle_daemon.curation.stories import Story, story_of
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line
from muscle_daemon.memory import guidance, review_runs, views
from muscle_daemon.memory.review_runs import RunSummary
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import audit

_DECISIONS = ("rule", "skill", "agent", "related", "transferred")


@operation("memory.status", effect="read")
async def status(request: Request, params: Params) -> MemoryStatus:
    """Count what the project remembers."""
    return await request.memory().read(reports.status, request.project, await views.of(request))


class MemoryHistoryParams(Params):
    limit: int = option(10, "How many of each to list.", flags="-n", ge=1, le=10_000)


class MemoryHistory(Record):
    reviews: list[RunSummary]
    events: list[audit.AuditEvent]
    lesson_uses: dict[str, int]


@operation("memory.history", effect="read")
async def history(request: Request, params: MemoryHistoryParams) -> MemoryHistory:
    """List the latest reviews, and the latest decisions about rules and borrowed lessons."""
    return await request.memory().read(
        lambda connection: MemoryHistory(
            reviews=review_runs.recent(connection, params.limit),
            events=audit.latest(connection, params.limit, kinds=_DECISIONS),
            lesson_uses=guidance.outcomes(connection),
        )
    )


class SearchParams(Params):
    query: str = option(..., "Words that must all appear.", positional=True, pattern=r"\S")
    limit: int = option(10, "How many of each to list.", flags="-n", ge=1, le=10_000)


@operation("memory.search", effect="read")
async def search(request: Request, params: SearchParams) -> Results:
    """Search rules, notes and findings."""
    words, view = one_line(params.query, 500), await views.of(request)
    return await request.memory().read(reports.search, words, params.limit, view)


_FORMER_ACTIONS = {"publish": "file", "restore": "backup_restored"} | {
    f"{kind}_{verb}": f"{kind}_{verb}d"
    for kind in ("skill", "agent")
    for verb in ("create", "revise", "archive")
}


class AuditParams(Params):
    action: str | None = option(
        None, "Only this action, such as rule_promoted, or all of rule.", flags="-a"
    )
    limit: int = option(30, "How many to list.", flags="-n", ge=1, le=100_000)


class Events(Record):
    events: list[audit.AuditEvent]


@operation("audit.list", effect="read")
async def audit_list(request: Request, params: AuditParams) -> Events:
    """List changes to memory and to published files, newest first."""
    action = params.action and one_line(params.action, 80)
    action = _FORMER_ACTIONS.get(action or "", action)
    return Events(events=await request.memory().read(audit.latest, params.limit, action=action))


class WhyParams(Params):
    id: str = option(
        ...,
        "The id of a rule, a finding or a borrowed lesson, or a skill's or an agent's name.",
        positional=True,
    )


@operation("why", effect="read")
async def why(request: Request, params: WhyParams) -> Story:
    """Tell the story of a rule or a finding, from first sight to publication."""
    story = await request.memory().read(story_of, params.id)
    story.findings = (await views.of(request)).apply(story.findings)
    return story
