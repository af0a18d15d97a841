"""Where a review meets memory: what is new, what is fixed, and what the project learns from it."""

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import anyio
from sqlalchemy import Connection

from muscle_daemon.analyzers import running
from muscle_daemon.domain import globs
from muscle_daemon.domain.finding import Finding, with_code
from muscle_daemon.domain.memory import OPEN, Entry, GuidanceLine, Rule
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.domain.text import now, shown_path
from muscle_daemon.memory import ageing, guidance, ledger, loans, matching, rules, scoring, tracking
from muscle_daemon.memory.settling import Settler
from muscle_daemon.memory.tracking import SeenFinding
from muscle_daemon.memory.update import Update
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages.context import StageContext, StageResult
from muscle_daemon.stages.prompt import view_of
from muscle_daemon.store import tables
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace.history import History
from muscle_daemon.workspace.scope import Scope
from muscle_daemon.workspace.snapshot import Snapshot

_FEW_FILES = 50


@dataclass(frozen=True)
class Observation:
    """What was looked at, and by which stages. With none, nothing can be closed."""

    scope: Scope
    files: Snapshot
    stages: Mapping[str, StageResult]
    sights: Sequence[SeenFinding]
    narrowed: bool = False
    """Whether an option left out files that the scope holds."""
    checks: frozenset[str] = frozenset()
    """The learned checks that ran."""
    on_trial: frozenset[str] = frozenset()
    """Digests of texts that a fix has put there only to test them. They settle nothing."""

    @functools.cached_property
    def gaps(self) -> dict[str, set[str]]:
        """The files that each stage did not cover."""
        gaps = {name: {gap.file for gap in s.failed + s.skipped} for name, s in self.stages.items()}
        for sight in self.sights:  # Most rules cannot see into a file that does not parse.
            if sight.finding.rule == "invalid-syntax":
                for name in gaps.keys() - {"semantic"}:
                    gaps[name].add(sight.source.path)
        return gaps


@dataclass
class Recall:
    """A review's findings as memory sees them."""

    update: Update
    findings: list[Finding] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)
    still_open: list[str] = field(default_factory=list)
    dismissed: int = 0
    quieted: int = 0
    cited: list[Rule] = field(default_factory=list)
    """Rules whose own citation has gone, or has come back."""

    def accept(self, findings: Sequence[Finding]) -> None:
        """From now on, these are not new."""
        for finding in (finding for finding in findings if finding.new):
            self.update.keep(
                self.update.entries.get(finding.id) or self.entries[finding.id], new=False
            )


async def recall(
    request: Request, seen: Observation, context: StageContext, settings: Settings, update: Update
) -> Recall:
    """Compare with the ledger. Nothing is stored yet."""
    database, sources = request.database, seen.files.sources
    lines = functools.cache(lambda source: view_of(source, context).lines)

    def load(connection: Connection) -> tuple[list[str], set[str], list[Rule]]:
        known = set(ledger.files(connection))
        gone = tracking.missing_files(request.project.checkout, known, sources)
        # Files that are gone pile up for ever, and a small review is no reason to load them all.
        if len(gone) > _FEW_FILES >= len(sources):
            traces = ledger.traces(connection, gone)
            closes = seen.scope.holds if seen.stages else lambda _: False
            gone = tracking.of_concern(traces, seen.files, seen.sights, lines, closes)
        paths = [source.path for source in sources if source.path in known] + gone
        quiet = {rule.id for rule in rules.with_status(connection, ["quiet"])}
        return paths, quiet, rules.citing(connection)

    paths, quiet, citing = await database.read(load)
    key = set(paths), database.stamp(tables.findings)
    entries = await database.remember("entries", key, lambda: database.read(ledger.in_files, paths))
    result = Recall(update)
    if not entries and not seen.sights and not citing:
        return result
    entries = tracking.left_after_renames(entries, seen.files.renamed, update)
    history = await History.of(request.project, request.git)
    settler = Settler(
        update, history, lines, functools.partial(_is_current, request, seen, settings)
    )
    tracks = await anyio.to_thread.run_sync(
        tracking.follow, sources, seen.sights, entries, lines, update
    )
    unseen = sorted({e.rule_id or "" for e, _, _ in tracks.unseen if e.source == "learned"})
    retired = {r.id for r in await database.read(rules.by_id, unseen) if r.archived_by == "user"}
    for entry, source, place in tracks.unseen if seen.stages else []:
        if entry.source == "learned" and entry.rule not in seen.checks:
            if entry.rule_id in retired:
                settler.check_gone(entry)
            continue
        with contextlib.suppress(UnreadableError):
            await settler.not_seen(entry, source, place, _covers(seen, entry, source, place))
    for entry in tracks.homeless if seen.stages and not seen.scope.commit else []:
        if seen.scope.holds(entry.file):
            await settler.file_gone(entry)
    unseen_now = (
        update.entries.get(e.id, e) for e, source, _ in tracks.unseen if not source.before
    )
    result.still_open = [e.id for e in unseen_now if e.state in OPEN and matching.is_opinion(e)]
    await _mark(request, seen, settler, quiet, result)
    if seen.stages:
        result.cited = await anyio.to_thread.run_sync(
            lambda: list(_recited(request, citing, sources, settler))
        )
    return result


def store(connection: Connection, recalled: Recall, settings: Settings) -> None:
    """Steps one to three: store, score, and promote."""
    rules.save(connection, recalled.cited)
    recalled.update.to_judge.update(rule.id for rule in recalled.cited)
    recalled.update.store(connection, settings.memory)
    ledger.touch(connection, recalled.entries.values(), now())


def validate(
    connection: Connection, seen: Observation, recalled: Recall, settings: Settings
) -> None:
    """Step four: record what came of each lesson that was used, and age the rules."""
    assert recalled.update.run_id
    guidance.record_uses(connection, recalled.update.run_id, _uses(connection, seen))
    if seen.scope.kind != "folder" or seen.narrowed:
        return
    failed = seen.files.failed + [gap for stage in seen.stages.values() for gap in stage.failed]
    digests = {source.path: source.digest for source in seen.files.sources}
    sweep = ageing.Sweep(
        shown_path(seen.scope.target),
        digests,
        frozenset(gap.file for gap in failed),
        "semantic" in seen.stages,
    )
    scoring.reconsider(connection, ageing.age(connection, sweep, settings.memory), settings.memory)


async def _mark(
    request: Request, seen: Observation, settler: Settler, quiet: set[str], result: Recall
) -> None:
    may_regress = seen.scope.commit in (None, settler.history.head)
    for sight in seen.sights:
        if sight.entry and sight.entry.confirmed:
            sight.finding.state = "open"
        if sight.entry:
            sight.entry = await settler.seen_again(sight, may_regress=may_regress)
    reported = [sight for sight in seen.sights if sight.role == "reported"]
    fresh = [sight for sight in reported if not sight.entry]
    found = [(_to_keep(sight, settler), settler.sighting(sight.source)) for sight in fresh]
    drafts = await request.database.read(result.update.draft, found)
    for sight, draft in zip(fresh, drafts, strict=True):
        sight.entry = draft
        if draft.rule_id not in quiet or draft.returned:
            result.update.add(draft)
    await _keep_as_leads(request, reported, result.update)
    for sight in reported:
        entry = sight.entry
        assert entry
        if entry.state == "dismissed":
            result.dismissed += 1
        elif (
            entry.rule_id in quiet
            and not sight.finding.returned
            and sight.finding.category != "security"
        ):
            result.quieted += 1
        else:
            finding = sight.finding
            finding.id, finding.new = entry.id, entry.new
            finding.state = "regressed" if entry.state == "regressed" else finding.state
            result.findings.append(finding)
        result.entries[entry.id] = entry


async def _keep_as_leads(request: Request, reported: Sequence[SeenFinding], update: Update) -> None:
    """A borrowed check never gates, not even on code that has come back."""
    back = [
        (sight, sight.entry)
        for sight in reported
        if sight.entry and sight.entry.state == "regressed" and sight.finding.state == "lead"
    ]
    if back:
        ids = sorted({entry.rule_id or "" for _, entry in back})
        found = await request.database.read(rules.by_id, ids)
        borrowed = {rule.id for rule in found if rule.borrowed and not rule.check}
        for sight, entry in back:
            if entry.rule_id in borrowed:
                sight.entry = update.keep(entry, state="lead")


def _to_keep(sight: SeenFinding, settler: Settler) -> Finding:
    if matching.is_opinion(sight.finding):
        return with_code(sight.finding, settler.lines(sight.source), matching.MARGIN)
    return sight.finding


def _covers(seen: Observation, entry: Entry, source: Source, place: Entry | None) -> bool:
    if running.is_from_a_linter(entry):
        linted = seen.stages["linters"].linted if "linters" in seen.stages else {}
        return (
            source.path in linted.get(entry.source, ()) and source.path not in seen.gaps["static"]
        )
    stage = {"model": "semantic", "learned": "learned"}.get(entry.source, "static")
    if stage not in seen.stages or source.path in seen.gaps[stage]:
        return False
    # In a change, the model is told to report nothing else, so its silence means nothing.
    return not (place and source.before)


def _is_current(request: Request, seen: Observation, settings: Settings, source: Source) -> bool:
    if source.digest in seen.on_trial:
        return False
    if seen.scope.kind not in ("staged", "commit"):
        return True
    try:
        limit = settings.review.max_file_bytes
        found = request.services.files.open(request.project.checkout, source.path, limit)
    except OSError:
        return False
    return not isinstance(found, str) and found.facts.digest == source.digest


def _recited(
    request: Request, citing: Sequence[Rule], sources: Sequence[Source], settler: Settler
) -> Iterator[Rule]:
    by_path = {source.path: source for source in sources}
    for rule in citing:
        citation = old = rule.citation
        assert citation and old
        with contextlib.suppress(UnreadableError):
            if (source := by_path.get(citation.file)) and settler.is_current(source):
                present = matching.survives(citation.quote, settler.lines(source))
            elif os.path.lexists(os.path.join(request.project.checkout, citation.file)):
                continue
            else:
                near = (
                    s
                    for s in sources
                    if globs.matches(rule.scope, s.path)
                    and s.path.endswith(os.path.splitext(citation.file)[1])
                )
                home = next(
                    (s for s in near if citation.present and citation.quote in s.read()), None
                )
                present = home is not None
                citation = citation.model_copy(update={"file": home.path}) if home else citation
            if (present, citation.file) != (old.present, old.file):
                yield rule.model_copy(
                    update={"citation": citation.model_copy(update={"present": present})}
                )


def _uses(connection: Connection, seen: Observation) -> Iterator[tuple[GuidanceLine, str]]:
    @functools.cache
    def names(lesson: GuidanceLine) -> list[str]:
        borrowed = lesson.kind == "borrowed"
        return loans.find(connection, lesson.ref).rule_ids if borrowed else [lesson.ref]

    said = [sight.entry for sight in seen.sights if sight.entry and sight.finding.source == "model"]
    for briefing in seen.stages["semantic"].briefings if "semantic" in seen.stages else []:
        refs = {ref for e in said if e.file in briefing.paths for ref in (e.id, e.rule_id)}
        for lesson in briefing.lessons:
            hit, miss = _OUTCOMES[lesson.kind]
            caught = not refs.isdisjoint(names(lesson))
            yield lesson, hit if caught else miss if briefing.answered else "unanswered"


_OUTCOMES = {
    "rule": ("caught", "clean"),
    "dismissal": ("repeated", "held"),
    "note": ("", "read"),
    "borrowed": ("caught", "clean"),
}
