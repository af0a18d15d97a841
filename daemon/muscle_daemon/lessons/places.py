"""Find the code around each match of a lesson, by which its verdict is kept, and apply verdicts."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import anyio

from muscle_daemon.analyzers.learned import RunnableTrigger
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import digest, split_lines, squeeze
from muscle_daemon.lessons import verdicts
from muscle_daemon.lessons.verdicts import MatchVerdict
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages.context import StageContext, StageResult
from muscle_daemon.symbols import loading
from muscle_daemon.symbols.facts import Facts
from muscle_daemon.system.process import ProcessError

_NEARBY = 3


class Place(NamedTuple):
    key: str
    trigger: RunnableTrigger
    finding: Finding
    source: Source
    first: int
    last: int
    """`first` and `last` span the function that holds the match, or else the lines beside it."""

    @property
    def id(self) -> str:
        return self.key[:8]


async def of(
    matches: Iterable[Finding],
    triggers: Iterable[RunnableTrigger],
    sources: Iterable[Source],
    context: StageContext,
) -> list[Place]:
    """Return a place for each match of a written lesson among `triggers`."""
    lessons = {trigger.id: trigger for trigger in triggers if trigger.question}
    wanted = sorted((m for m in matches if m.rule in lessons), key=lambda m: (m.file, m.line))
    paths = {match.file for match in wanted}
    by_path = {source.path: source for source in sources if source.path in paths}
    loaded = loading.Loaded({}, 0)
    with contextlib.suppress(ProcessError):
        loaded = await loading.load(by_path.values(), context.cache)

    def place_all() -> list[Place]:
        found, twins = [], Counter[str]()
        lines = {path: split_lines(source.read()) for path, source in by_path.items()}
        facts = {path: loaded.facts(source) for path, source in by_path.items()}
        for match in wanted:
            source = by_path[match.file]
            first, last = _span(match, facts[match.file], source.line_count)
            code = squeeze("\n".join(lines[match.file][first - 1 : last]))
            same = digest(match.rule, match.file, code, squeeze(match.quote))
            twins[same] += 1
            trigger = lessons[match.rule or ""]
            found.append(Place(digest(same, twins[same]), trigger, match, source, first, last))
        return found

    return await anyio.to_thread.run_sync(place_all) if wanted else []


async def with_stored_verdicts(
    request: Request,
    outcome: StageResult,
    triggers: Sequence[RunnableTrigger],
    sources: Sequence[Source],
    context: StageContext,
) -> None:
    """Apply what has been decided about a stage's matches, and ask nobody."""
    if not any(trigger.question for trigger in triggers):
        return
    if matches := outcome.findings + outcome.outside_change:
        judged = await request.database.read(verdicts.judged_lessons)
        places = await of(matches, (t for t in triggers if t.id in judged), sources, context)
        known = await request.database.read(verdicts.by_id, [place.key for place in places])
        apply(outcome, places, known)


def apply(outcome: StageResult, places: Iterable[Place], known: Mapping[str, MatchVerdict]) -> None:
    """Make a finding of each match that was judged `yes`, and move each `no` to `refuted`."""
    cleared = []
    for place in (place for place in places if place.key in known):
        verdict, match = known[place.key], place.finding
        if verdict.verdict == "yes":
            match.state, match.description = "open", verdict.reason
        elif verdict.verdict == "no":
            cleared.append(match)
    gone = set(map(id, cleared))
    for findings in (outcome.findings, outcome.outside_change):
        findings[:] = [finding for finding in findings if id(finding) not in gone]
    outcome.refuted += cleared


def _span(match: Finding, facts: Facts, line_count: int) -> tuple[int, int]:
    for each in facts.around(match.line):
        if each.kind == "function" and each.name:
            return each.first, min(max(each.last, match.end_line), line_count)
    return max(1, match.line - _NEARBY), min(match.end_line + _NEARBY, line_count)
