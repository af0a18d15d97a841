"""Declare the change feed, which tells a client which topics have changed and need rereading."""

import contextlib
import os
import time
from typing import Literal, get_args

import anyio
from pydantic import Field

from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import backups, tables
from muscle_daemon.system import configuration

Topic = Literal[
    "findings",
    "rules",
    "reviews",
    "jobs",
    "fixes",
    "lanes",
    "notes",
    "skills",
    "sessions",
    "spend",
    "projects",
    "audit",
    "settings",
    "backups",
]

_TABLES = {
    "findings": (tables.findings,),
    "rules": (tables.rules,),
    "reviews": (tables.review_runs,),
    "jobs": (tables.jobs,),
    "fixes": (tables.fixes,),
    "lanes": (tables.lanes, tables.directives),
    "notes": (tables.notes,),
    "skills": (tables.specialists,),
    "sessions": (tables.sessions, tables.iterations, tables.remedies),
    "spend": (tables.model_calls, tables.tallies, tables.tunings),
    "projects": (tables.links, tables.borrowed),
    "audit": (tables.audit,),
    "settings": (tables.project_state,),
    "backups": (),
}
# Polling counters costs next to nothing, and merges a burst of writes into one answer.
_POLL_SECONDS = 0.2


class FollowFeedParams(Params):
    cursor: str = option("", "From the last answer. Without one, every topic counts as changed.")
    topics: list[Topic] = option(list(get_args(Topic)), "What to wait for.", min_length=1)
    timeout: float = option(30, "How long to wait, in seconds.", ge=0, le=300)


class Changes(Record):
    cursor: str
    changed: list[Topic] = Field(description="Empty if the time ran out, or the daemon is ending.")


@operation("changes.follow", effect="read", command=False)
async def follow(request: Request, params: FollowFeedParams) -> Changes:
    """Wait until something may have changed since the cursor, and say what.

    To a cursor from an earlier daemon, everything has. Waiting does not keep a daemon alive.
    """
    services, seen = request.services, set(params.cursor.split("."))
    project, caller = request.project, request.caller
    files: dict[Topic, list[str | None]] = {
        "settings": [configuration.project_file(project), configuration.user_file(caller)],
        "backups": [backups.folder_of(project.state)],
    }
    deadline = time.monotonic() + params.timeout
    services.followers += 1
    try:
        while True:
            now = {topic: _version(request, topic, files.get(topic, [])) for topic in params.topics}
            changed = [topic for topic, version in now.items() if version not in seen]
            if changed or services.ending or time.monotonic() >= deadline:
                # While the daemon ends, report no change: a client's reread would start another.
                changed = [] if services.ending else changed
                return Changes(cursor=".".join(now.values()), changed=changed)
            await anyio.sleep(min(_POLL_SECONDS, params.timeout))
    finally:
        services.followers -= 1


def _version(request: Request, topic: Topic, files: list[str | None]) -> str:
    services = request.services
    state: list[object] = [topic, services.started_at, services.database.stamp(*_TABLES[topic])]
    if topic == "jobs":  # Progress is not written to the disk.
        state += [(job.id, job.events[-1].sequence) for job in services.runner.active()]
    for path in filter(None, files):
        with contextlib.suppress(OSError):
            state.append(os.stat(path).st_mtime_ns)
    return digest(state)[:10]
