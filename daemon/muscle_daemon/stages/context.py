"""What both stages of a review are given, and what both give back."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from muscle_daemon.domain.coverage import Gap, Tally
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.memory import GuidanceLine
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.store import tallies
from muscle_daemon.store.cache import Cache
from muscle_daemon.system.masking import Masked, mask_source
from muscle_daemon.system.tasks import KeyedLocks


@dataclass(frozen=True)
class StageContext:
    cache: Cache
    locks: KeyedLocks
    scratch: str
    credentials: frozenset[str] = field(repr=False)
    progress: Callable[[str, int, int], None]
    lessons_for: Callable[[Sequence[str]], Awaitable[list[GuidanceLine]]] | None = None
    """What the project has learned about these files."""

    def masked(self, source: Source, also: Iterable[str] = ()) -> Masked:
        known = self.credentials.union(also)
        return mask_source(source.read(), known, code=source.language.kind == "code")


class Briefing(NamedTuple):
    """The lessons that went into one request."""

    lessons: list[GuidanceLine]
    paths: list[str]
    answered: bool


@dataclass
class StageResult:
    findings: list[Finding] = field(default_factory=list)
    skipped: list[Gap] = field(default_factory=list)
    failed: list[Gap] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    outside_change: list[Finding] = field(default_factory=list)
    silenced: list[Finding] = field(default_factory=list)
    briefings: list[Briefing] = field(default_factory=list)
    linted: dict[str, set[str]] = field(default_factory=dict)
    """The files that each of the project's own linters covered."""
    dropped: int = 0
    analyzer_runs: int = 0
    refuted: list[Finding] = field(default_factory=list)
    opinions: Tally | None = None
    """The findings that were due a second opinion, by what came of asking."""
    unaffordable: set[str] = field(default_factory=set)
    """Files with a finding whose second opinion the budget did not reach."""
    merged: int = 0
    yields: list[tuple[tallies.Kind, str, tallies.Sum]] = field(default_factory=list)
    """What the cache, the later passes and the refuter were good for."""
    lookups: int = 0
    models: list[str] = field(default_factory=list)


def unreadable(sources: Iterable[Source]) -> dict[Source, str]:
    """Read the sources, and say which can no longer be read. Call it in a thread."""
    problems = {}
    for source in sources:
        try:
            source.read()
        except UnreadableError as error:
            problems[source] = str(error)
    return problems
