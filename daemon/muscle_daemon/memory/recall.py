"""Compare a review with the ledger: what is new, what is fixed, and what the project learns."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import anyio

from muscle_daemon.analyzers import running
from muscle_daemon.domain import globs, memory
from muscle_daemon.domain.change_rules import RULES
from muscle_daemon.domain.finding import Finding, with_code
from muscle_daemon.domain.language import TOKENS_ONLY
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.domain.text import now, shown_path
from muscle_daemon.memory import (
    ageing,
    dismissals,
    guidance,
    ledger,
    loans,
    matching,
    rules,
    scoring,
    settling,
    shared_files,
    tracking,
)
from muscle_daemon.stages import prompt
from muscle_daemon.store import tables
from muscle_daemon.system.secrets import TOKEN_RULES
from muscle_daemon.workspace import sparse
from muscle_daemon.workspace.history import History
from muscle_daemon.workspace.snapshot import LARGEST_SCANNED, Snapshot

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from muscle_daemon.memory.dismissals import Dismissal
    from muscle_daemon.memory.shared_files import Records
    from muscle_daemon.memory.tracking import SeenFinding
    from muscle_daemon.memory.update import Update
    from muscle_daemon.runtime.request import Request
    from muscle_daemon.stages.context import StageContext, StageResult
    from muscle_daemon.system.settings import Settings
    from muscle_daemon.workspace.scope import Scope

_FEW_FILES = 50


@dataclass(frozen=True)
class Observation:
    """What a review looked at and found. If it has no stages, it cannot close any finding."""

    scope: Scope
    files: Snapshot
    stages: Mapping[str, StageResult]
    sights: Sequence[SeenFinding]
    narrowed: bool = False
    """This is true if an option left out some files that are in the scope."""
    checks: frozenset[str] = frozenset()
    """These are the ids of the triggers that ran."""
    on_trial: frozenset[str] = frozenset()
    """These are digests of files that hold a fix only to test it. They change no entry's state."""
    elsewhere: Sequence[Source] = ()
    """These files are outside the scope, but have a finding. No stage covered them."""
    since: str | None = None
    """This is the base with which the working tree was compared, if all checks on changes ran."""
    committed: frozenset[str] = frozenset()
    """These are the ids of the rule files' triggers, which no dismissals here can make quiet."""

    @functools.cached_property
    def gaps(self) -> dict[str, set[str]]:
        """Return the files that each stage did not cover."""
        gaps = {name: {gap.file for gap in s.failed + s.skipped} for name, s in self.stages.items()}
        for item in self.sights:  # Most rules cannot see into a file that does not parse.
            if item.finding.rule == "invalid-syntax":
                for name in gaps.keys() - {"semantic"}:
                    gaps[name].add(item.source.path)
        return gaps


@dataclass
class Recall:
    """The result of comparing a review's findings with the ledger."""

    update: Update
    findings: list[Finding] = field(default_factory=list)
    entries: dict[str, memory.Entry] = field(default_factory=dict)
    still_open: list[str] = field(default_factory=list)
    dismissed: int = 0
    quieted: int = 0
    cited: list[memory.Rule] = field(default_factory=list)
    """These are the rules whose cited code has gone, moved or come back."""
    recorded: list[Finding] = field(default_factory=list)
    """These are the open findings that an agent or a person recorded, in the code under review."""

    def accept(self, findings: Sequence[Finding]) -> None:
        """Mark these findings as no longer new."""
        for finding in (finding for finding in findings if finding.new):
            entry = self.update.entries.get(finding.id) or self.entries[finding.id]
            self.update.keep(entry, new=False)


async def recall(
    request: Request,
    seen: Observation,
    context: StageContext,
    settings: Settings,
    update: Update,
    history: History | None = None,
) -> Recall:
    """Compare a review's findings with the ledger, collecting the changes in `update`, unsaved."""
    database, sources = (
        request.database,
        [*seen.files.sources, *seen.files.unreviewed, *seen.elsewhere],
    )
    lines = functools.cache(lambda source: prompt.view_of(source, context).lines)

    def load(connection: Connection) -> tuple[list[str], set[str], list[memory.Rule]]:
        known = set(ledger.files(connection))
        gone = tracking.missing_files(request.project.checkout, known, sources)
        # Deleted files pile up for ever, so a small review loads only those that concern it.
        if len(gone) > _FEW_FILES >= len(sources):
            traces = ledger.traces(connection, gone)
            closes = seen.scope.holds if seen.stages else lambda _: False
            gone = tracking.relevant_missing_files(traces, seen.files, seen.sights, lines, closes)
        paths = [source.path for source in sources if source.path in known] + gone
        hushed = rules.with_status(connection, ["quiet"])
        quiet = {rule.id for rule in hushed if rule.kind not in seen.committed}
        return paths, quiet, rules.citing(connection)

    paths, quiet, citing = await database.read(load)
    key = set(paths), database.stamp(tables.findings)
    entries = await database.remember("entries", key, lambda: database.read(ledger.in_files, paths))
    result, shared = Recall(update), await dismissals.load(request)
    facts = await database.read(ledger.unresolved_of_kinds, RULES) if seen.stages else []
    if not entries and not seen.sights and not citing and not facts:
        return result
    history = history or await History.of(request.project, request.git)
    reviewed = {source.path for source in sources}
    if any(entry.present and entry.file not in reviewed for entry in entries):
        left_out = await history.left_out()
        entries = [e for e in entries if e.file in reviewed or e.file not in left_out]
    entries = tracking.left_after_renames(entries, seen.files.renamed, update)
    is_current = functools.partial(_is_current, request, seen, settings)
    settler = settling.Settler(update, history, lines, is_current, seen.scope.commit)
    tracks = await anyio.to_thread.run_sync(
        tracking.follow, sources, seen.sights, entries, lines, update
    )
    tracks.unseen = [r for r in tracks.unseen if r[1] not in seen.elsewhere and not r[0].since]
    tracks.homeless = [entry for entry in tracks.homeless if not entry.since]
    repeated = {sight.entry.id for sight in seen.sights if sight.entry}
    touched = set(seen.files.touched)
    for entry in (entry for entry in facts if entry.id not in repeated):
        # With nothing left uncommitted, the change that such a fact is about has been discarded.
        was_checked = seen.scope.holds(entry.file) and (
            entry.since == seen.since
            or (entry.since == history.head and not await history.has_uncommitted_work())
        )
        settler.change_not_seen(
            update.entries.get(entry.id, entry),
            was_checked=was_checked,
            is_edited=entry.file in touched,
        )
    if seen.stages:
        await _settle_unseen(request, seen, tracks, settler)
        await _list_unrepeated(tracks, settler, result)
    await _settle_seen(request, seen, settler, quiet, shared, result)
    if seen.stages:
        left_out = await history.left_out() if citing else {}
        citing = [rule for rule in citing if rule.citation and rule.citation.file not in left_out]
        result.cited = await anyio.to_thread.run_sync(
            lambda: list(_changed_citations(request, citing, sources, settler))
        )
    return result


async def is_needed(request: Request) -> bool:
    """Tell whether anything is known that could change a review's findings."""
    if not request.database.is_blank:
        return True
    return bool((await shared_files.texts(request, shared_files.DISMISSALS)).version)


def as_found(seen: Observation, update: Update) -> Recall:
    """Give what `recall` would when nothing is known, for a review that stores nothing."""
    findings = [item.finding for item in seen.sights if item.role == "reported"]
    for finding in findings:
        if finding.state == "lead":
            finding.auto_fixable, finding.fix = False, None
    return Recall(update, findings)


def store(connection: Connection, recalled: Recall, settings: Settings) -> None:
    """Store a review's changes to the ledger, then score and promote the rules that they affect."""
    rules.save(connection, recalled.cited)
    recalled.update.to_judge.update(rule.id for rule in recalled.cited)
    recalled.update.store(connection, settings.memory)
    ledger.touch(connection, recalled.entries.values(), now())


def record_outcomes(
    connection: Connection, seen: Observation, recalled: Recall, settings: Settings
) -> None:
    """Record what came of the guidance that a review used, and age the rules that it covered."""
    assert recalled.update.run_id
    guidance.record_uses(connection, recalled.update.run_id, _uses(connection, seen))
    if seen.scope.kind != "folder" or seen.narrowed:
        return
    gaps = seen.files.failed + [gap for stage in seen.stages.values() for gap in stage.failed]
    digests = {source.path: source.digest for source in seen.files.sources}
    failed = frozenset(gap.file for gap in gaps)
    sweep = ageing.Sweep(shown_path(seen.scope.target), digests, failed, "semantic" in seen.stages)
    scoring.reconsider(connection, ageing.age(connection, sweep, settings.memory), settings.memory)


async def _settle_unseen(
    request: Request, seen: Observation, tracks: tracking.TrackedEntries, settler: settling.Settler
) -> None:
    rule_ids = sorted({e.rule_id or "" for e, _, _ in tracks.unseen if e.source == "learned"})
    found = await request.database.read(rules.by_id, rule_ids)
    retired = {rule.id for rule in found if rule.is_retired}
    # The copies of an uncommitted change have no stored trigger, and last as long as that change.
    retired |= {
        r.id for r in found if not r.check and (r.kind or "").startswith(memory.COPY_PREFIX)
    }
    changed = [e for e, source, _ in tracks.unseen if e.seen.digest != source.digest]
    await settler.lineage.prefetch([e for e in changed + tracks.homeless if settler.may_close(e)])
    for entry, source, place in tracks.unseen:
        if entry.source != "learned" or entry.rule in seen.checks:
            with contextlib.suppress(UnreadableError):
                await settler.not_seen(entry, source, place, _covers(seen, entry, source, place))
        elif entry.rule_id in retired:
            settler.check_gone(entry)
    reviewed = {source.path for source in seen.files.sources}
    for entry in tracks.homeless:
        if seen.scope.commit or not seen.scope.holds(entry.file):
            continue
        # A review of a change does not read a file that an earlier commit renamed.
        home = await settler.lineage.new_name(entry)
        if home and home not in reviewed and not sparse.is_missing(request.project.checkout, home):
            tracking.moved_to(entry, home, settler.update)
        else:
            await settler.file_gone(entry)


async def _list_unrepeated(
    tracks: tracking.TrackedEntries, settler: settling.Settler, result: Recall
) -> None:
    """List the earlier findings of models and agents that the code under review still has."""
    for stored, source, place in tracks.unseen:
        if not place or not source.touches(place.line, place.end_line):
            continue
        entry = settler.update.entries.get(stored.id, stored)
        if (
            state := await settler.lineage.state_in(entry, source, is_quoted=True)
        ) not in memory.OPEN:
            continue
        if entry.source == "agent":
            here = {"file": source.path, "line": place.line, "end_line": place.end_line}
            fields = entry.model_dump(include=set(Finding.model_fields)) | here | {"state": state}
            result.recorded.append(with_code(Finding.model_validate(fields), settler.lines(source)))
            result.entries[entry.id] = entry
        else:
            result.still_open.append(entry.id)


async def _settle_seen(
    request: Request,
    seen: Observation,
    settler: settling.Settler,
    quiet: set[str],
    shared: Records[Dismissal],
    result: Recall,
) -> None:
    may_regress = seen.scope.commit in (None, settler.history.head)
    for item in seen.sights:
        if item.entry and item.entry.confirmed:
            item.finding.state = "open"
        if item.finding.state == "lead":
            item.finding.auto_fixable = False
        if item.entry:
            item.entry = await settler.seen_again(item, may_regress=may_regress)
    reported = [item for item in seen.sights if item.role == "reported"]
    fresh = [item for item in reported if not item.entry]
    found = [(_to_keep(item, settler), settler.sighting(item.source)) for item in fresh]
    drafts = await request.database.read(result.update.draft, found)
    for item, draft in zip(fresh, drafts, strict=True):
        item.entry = draft
        if draft.rule_id not in quiet or draft.returned:
            result.update.add(draft)
    await _keep_as_leads(request, reported, result.update)
    await _apply_shared_dismissals(request, seen.sights, shared, result)
    for item in reported:
        entry, finding = item.entry, item.finding
        assert entry
        if entry.state == "dismissed":
            result.dismissed += 1
        elif entry.rule_id in quiet and not finding.returned and finding.category != "security":
            result.quieted += 1
        else:
            finding.id, finding.new = entry.id, entry.new
            if entry.state == "regressed":
                finding.state = "regressed"
            if finding.state == "lead":  # Its entry keeps the rewrite, in case it is confirmed.
                finding.fix = None
            result.findings.append(finding)
        result.entries[entry.id] = entry


async def _apply_shared_dismissals(
    request: Request, sights: Sequence[SeenFinding], shared: Records[Dismissal], result: Recall
) -> None:
    if shared.by_name or any(item.entry and item.entry.shared for item in sights):
        found = [(item.finding, item.entry) for item in sights]
        entries = await anyio.to_thread.run_sync(
            dismissals.apply, request.project.checkout, shared, found, result.update
        )
        for item, entry in zip(sights, entries, strict=True):
            item.entry = entry


async def _keep_as_leads(request: Request, reported: Sequence[SeenFinding], update: Update) -> None:
    """Keep a borrowed trigger's matches as leads, even where fixed code has come back."""
    back = [
        (item, item.entry)
        for item in reported
        if item.entry and item.entry.state == "regressed" and item.finding.state == "lead"
    ]
    if back:
        ids = sorted({entry.rule_id or "" for _, entry in back})
        found = await request.database.read(rules.by_id, ids)
        borrowed = {rule.id for rule in found if rule.borrowed and not rule.check}
        for item, entry in back:
            if entry.rule_id in borrowed:
                item.entry = update.keep(entry, state="lead")


def _to_keep(item: SeenFinding, settler: settling.Settler) -> Finding:
    if matching.is_from_model_or_agent(item.finding):
        return with_code(item.finding, settler.lines(item.source), matching.MARGIN)
    return item.finding


def _covers(
    seen: Observation, entry: memory.Entry, source: Source, place: memory.Entry | None
) -> bool:
    if (
        source.language == TOKENS_ONLY
        and (entry.rule or "").removeprefix("secret-") not in TOKEN_RULES
    ):
        return False
    if running.is_from_a_linter(entry):
        linted = seen.stages["linters"].linted if "linters" in seen.stages else {}
        paths = linted.get(entry.source, ())
        return source.path in paths and source.path not in seen.gaps["static"]
    stage = {"model": "semantic", "learned": "learned"}.get(entry.source, "static")
    if stage not in seen.stages or source.path in seen.gaps[stage]:
        return False
    # A model that reviews a diff is told to ignore other code, so its silence means nothing.
    return not (place and source.before)


def _is_current(request: Request, seen: Observation, settings: Settings, source: Source) -> bool:
    if source.digest in seen.on_trial:
        return False
    if seen.scope.kind not in ("staged", "commit"):
        return True
    try:
        limit = (
            LARGEST_SCANNED if source.language == TOKENS_ONLY else settings.review.max_file_bytes
        )
        found = request.services.files.open(request.project.checkout, source.path, limit)
    except OSError:
        return False
    return not isinstance(found, str) and found.facts.digest == source.digest


def _changed_citations(
    request: Request,
    citing: Sequence[memory.Rule],
    sources: Sequence[Source],
    settler: settling.Settler,
) -> Iterator[memory.Rule]:
    """Yield a changed copy of each rule whose cited code has gone, moved or come back."""
    by_path = {source.path: source for source in sources}
    for rule in citing:
        citation = rule.citation
        assert citation
        path = citation.file
        with contextlib.suppress(UnreadableError):
            if (source := by_path.get(citation.file)) and settler.is_current(source):
                present = matching.survives(citation.quote, settler.lines(source))
            elif not sparse.is_missing(request.project.checkout, citation.file):
                continue
            else:
                suffix = os.path.splitext(citation.file)[1]
                near = (s for s in sources if globs.matches(rule.scope, s.path))
                found = (
                    s.path for s in near if s.path.endswith(suffix) and citation.quote in s.read()
                )
                home = next(found, None) if citation.present else None
                path, present = home or path, home is not None
            if (present, path) != (citation.present, citation.file):
                changed = citation.model_copy(update={"file": path, "present": present})
                yield rule.model_copy(update={"citation": changed})


def _uses(connection: Connection, seen: Observation) -> Iterator[tuple[memory.GuidanceLine, str]]:
    """Yield each line of guidance that the model was sent, with what came of it."""

    @functools.cache
    def ids(line: memory.GuidanceLine) -> list[str]:
        return loans.find(connection, line.ref).rule_ids if line.kind == "borrowed" else [line.ref]

    if "semantic" not in seen.stages:
        return
    reported = [s.entry for s in seen.sights if s.entry and s.finding.source == "model"]
    for briefing in seen.stages["semantic"].briefings:
        refs = {ref for e in reported if e.file in briefing.paths for ref in (e.id, e.rule_id)}
        for line in briefing.lessons:
            hit, miss = _OUTCOMES[line.kind]
            if refs.intersection(ids(line)):
                yield line, hit
            else:
                yield line, miss if briefing.answered else "unanswered"


_OUTCOMES = {
    "rule": ("caught", "clean"),
    "dismissal": ("repeated", "held"),
    "note": ("", "read"),
    "borrowed": ("caught", "clean"),
}
