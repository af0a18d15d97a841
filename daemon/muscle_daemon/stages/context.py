"""The context that every stage of a review is given, and the result that every stage returns."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from muscle_client.wire.project import is_within
from muscle_daemon.domain.coverage import Gap, Tally
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.store.cache import Cache
from muscle_daemon.system.masking import Masked, credentials_in, mask_source

if TYPE_CHECKING:
    from muscle_daemon.domain.finding import Finding
    from muscle_daemon.domain.memory import GuidanceLine
    from muscle_daemon.runtime.request import Request
    from muscle_daemon.store import tallies
    from muscle_daemon.system.settings import Settings
    from muscle_daemon.system.tasks import KeyedLocks


@dataclass(frozen=True)
class StageContext:
    cache: Cache
    locks: KeyedLocks
    scratch: str
    credentials: frozenset[str] = field(repr=False)
    progress: Callable[[str, int, int], None]
    lessons_for: Callable[[Sequence[str]], Awaitable[list[GuidanceLine]]] | None = None
    """This callback returns the guidance that memory has for the given paths."""
    checkout: str | None = None
    """The settings of the project's own linters are read from this folder."""

    def masked(self, source: Source, also: Iterable[str] = ()) -> Masked:
        known = self.credentials.union(also)
        return mask_source(source.read(), known, code=source.language.kind == "code")


class Briefing(NamedTuple):
    """Records the guidance that went into one model request, and whether the model answered."""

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
    """Maps each of the project's own linters to the files that it covered."""
    dropped: int = 0
    analyzer_runs: int = 0
    refuted: list[Finding] = field(default_factory=list)
    opinions: Tally | None = None
    """Counts the findings that needed a second opinion, by the outcome of the request."""
    unaffordable: set[str] = field(default_factory=set)
    """Names the files with a finding that got no second opinion because the budget ran out."""
    merged: int = 0
    yields: list[tuple[tallies.Kind, str, tallies.Sum]] = field(default_factory=list)
    """Holds counters of what the cache, the later passes and the refuter each contributed."""
    lookups: int = 0
    models: list[str] = field(default_factory=list)
    elsewhere: list[Source] = field(default_factory=list)
    """These files are outside the change, but hold a finding that it caused."""


def unreadable(sources: Iterable[Source]) -> dict[Source, str]:
    """Read the sources, and return the error for each that fails. Call this in a thread."""
    problems = {}
    for source in sources:
        try:
            source.read()
        except UnreadableError as error:
            problems[source] = str(error)
    return problems


def reading_context(request: Request) -> StageContext:
    services, credentials = request.services, credentials_in(request.caller.env)
    cache, scratch = Cache(services.database, writable=False), services.address.scratch
    checkout = request.project.checkout
    return StageContext(
        cache, services.locks, scratch, credentials, lambda *_: None, None, checkout
    )


def open_source(request: Request, name: str, settings: Settings) -> Source | None:
    """Open a text file in the checkout, named relative to its root or to the caller's folder."""
    root = request.project.checkout
    for start in (root, request.caller.cwd):
        try:
            path = os.path.realpath(os.path.join(start, name))
            relative = os.path.relpath(path, root)
            if is_within(path, root) and not {".git", ".muscle"} & set(relative.split("/")):
                found = request.services.files.open(root, relative, settings.review.max_file_bytes)
                return None if isinstance(found, str) else found.source(relative)
        except (OSError, ValueError):
            continue
    return None
