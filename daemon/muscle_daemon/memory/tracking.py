"""Follow the ledger's entries into the code as it now is, and pair them with what was found."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import anyio

from muscle_daemon.domain.finding import Finding, with_code
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.domain.text import squeeze
from muscle_daemon.memory import matching
from muscle_daemon.stages import context, prompt
from muscle_daemon.workspace import sparse

if TYPE_CHECKING:
    from muscle_daemon.domain.memory import Entry
    from muscle_daemon.memory.ledger import Trace
    from muscle_daemon.memory.update import Update
    from muscle_daemon.runtime.request import Request
    from muscle_daemon.system.settings import Settings
    from muscle_daemon.workspace.snapshot import Snapshot

Lines = Callable[[Source], list[str]]
"""This function returns a file's lines, with secrets masked."""


@dataclass(eq=False)
class SeenFinding:
    """A finding of the current review, whether it is reported, hidden or silenced."""

    finding: Finding
    source: Source
    role: Literal["reported", "hidden", "silenced"]
    entry: Entry | None = None


@dataclass
class TrackedEntries:
    unseen: list[tuple[Entry, Source, Entry | None]] = field(default_factory=list)
    """Each entry that no finding matched is here with its file, and its new place if known."""
    homeless: list[Entry] = field(default_factory=list)
    """These are the entries whose file is gone."""


def missing_files(checkout: str, known: Iterable[str], sources: Sequence[Source]) -> list[str]:
    present = {source.path for source in sources}
    # A backslash marks a name that was escaped as it is not UTF-8, so it cannot be looked up.
    return [
        path
        for path in known
        if path not in present and "\\" not in path and sparse.is_missing(checkout, path)
    ]


def relevant_missing_files(
    traces: Iterable[Trace],
    files: Snapshot,
    sights: Sequence[SeenFinding],
    lines: Lines,
    closes: Callable[[str], bool],
) -> list[str]:
    """Return the missing files with an entry that this review may close, or may find elsewhere."""
    digests = {source.digest for source in files.sources}
    earlier = {s.before.path for s in (*files.sources, *files.renamed) if s.before}
    code = {line for seen in sights for line in matching.lines_of(seen.finding.quote)}
    for source in files.sources:
        with contextlib.suppress(UnreadableError):
            code.update(map(squeeze, lines(source)))
    return sorted(
        {
            trace.file
            for trace in traces
            if (trace.present and closes(trace.file))
            or trace.file in earlier
            or trace.digest in digests
            or matching.lines_of(trace.quote) <= code
        }
    )


def left_after_renames(
    entries: Sequence[Entry], renamed: Sequence[Source], update: Update
) -> list[Entry]:
    """Move the entries of files that were only renamed, and return the others."""
    homes = {source.before.path: source for source in renamed if source.before}
    for entry in (entry for entry in entries if entry.file in homes):
        _moved(entry, homes[entry.file], update)
    return [entry for entry in entries if entry.file not in homes]


def follow(
    sources: Sequence[Source],
    sights: Sequence[SeenFinding],
    entries: Sequence[Entry],
    lines: Lines,
    update: Update,
) -> TrackedEntries:
    """Set the `entry` of each finding in `sights`. This reads files, so call it in a thread."""
    tracks, by_file, seen_in = TrackedEntries(), defaultdict(list), defaultdict(list)
    for entry in entries:
        by_file[entry.file].append(entry)
    for seen in sights:
        seen_in[seen.source].append(seen)

    @functools.cache
    def line_set(source: Source) -> frozenset[str]:
        with contextlib.suppress(UnreadableError):
            return frozenset(map(squeeze, lines(source)))
        return frozenset()

    homes = _NewHomes([source for source in sources if source.path not in by_file], line_set)
    for path in sorted(by_file.keys() - {source.path for source in sources}):
        # If the file was already recorded as deleted, look for it only among files with findings.
        is_recent = any(entry.present for entry in by_file[path])
        if home := homes.take(path, by_file[path], None if is_recent else seen_in):
            by_file[home.path] = [_moved(entry, home, update) for entry in by_file[path]]
        else:
            tracks.homeless += by_file[path]
    for source in sources:
        if source.path in by_file:
            with contextlib.suppress(UnreadableError):
                _within_file(source, seen_in[source], by_file[source.path], lines, tracks)
    _across_files([seen for seen in sights if not seen.entry], tracks, line_set, update)
    return tracks


class _NewHomes:
    """Finds what a missing file was renamed to, among the files that have no entries yet."""

    def __init__(
        self, sources: Sequence[Source], line_set: Callable[[Source], frozenset[str]]
    ) -> None:
        self._free, self._line_set = dict.fromkeys(sources), line_set
        self._by_old_path = {source.before.path: source for source in sources if source.before}
        self._by_digest: defaultdict[str, dict[Source, None]] = defaultdict(dict)
        self._by_name: defaultdict[str, list[Source]] = defaultdict(list)
        for source in sources:
            self._by_digest[source.digest][source] = None
            self._by_name[os.path.basename(source.path)].append(source)

    def take(
        self, path: str, entries: list[Entry], only: Container[Source] | None
    ) -> Source | None:
        """Return the new home of a file's entries, which no other file can then have."""

        def free(sources: Iterable[Source]) -> Iterator[Source]:
            return (s for s in sources if s in self._free and (only is None or s in only))

        digests, name = {entry.seen.digest for entry in entries}, os.path.basename(path)
        same = itertools.chain(
            filter(None, [self._by_old_path.get(path)]),
            (source for source in self._by_name[name] if source.digest in digests),
            *(self._by_digest[digest] for digest in digests),
        )
        home = next(free(same), None) or self._edited(name, entries, free)
        if home:
            del self._free[home], self._by_digest[home.digest][home]
        return home

    def _edited(
        self, name: str, entries: list[Entry], free: Callable[[Iterable[Source]], Iterator[Source]]
    ) -> Source | None:
        stem, suffix = os.path.splitext(name)
        with_a_quote: dict[Source, None] = {}
        for entry in entries:
            # A home has all of the quote and most of the lines around it, so few files can be one.
            quoted = min(map(self._having, matching.lines_of(entry.quote)), key=len, default=[])
            around = matching.lines_of("\n".join(entry.frame.lines)) if entry.frame else set()
            rarest = sorted(map(self._having, around), key=len)[: (len(around) + 1) // 2]
            fewest = min([quoted], rarest, key=lambda groups: sum(map(len, groups)))
            with_a_quote |= dict.fromkeys(free(itertools.chain(*fewest)))
        scored = [
            (
                sum(matching.home_score(e, self._line_set(s)) for e in entries),
                s.path.endswith(name),
                s,
            )
            for s in with_a_quote
            if s.path.endswith(suffix) or os.path.basename(s.path).startswith(stem + ".")
        ]
        best = max(scored, key=lambda row: row[:2], default=None)
        return best[2] if best and best[0] else None

    def _having(self, line: str) -> list[Source]:
        return self._by_line.get(line, [])

    @functools.cached_property
    def _by_line(self) -> dict[str, list[Source]]:
        found = defaultdict(list)
        for source in self._free:
            for line in self._line_set(source):
                found[line].append(source)
        return found


def _within_file(
    source: Source,
    findings: list[SeenFinding],
    entries: list[Entry],
    lines: Lines,
    tracks: TrackedEntries,
) -> None:
    settled = {(e.rule, e.line): e for e in entries if e.seen.digest == source.digest and e.rule}
    keys = [(seen.finding.rule or "", seen.finding.line) for seen in findings]
    if len(settled) == len(entries) == len(keys) and settled.keys() == set(keys):
        # Most files are as the last review left them.
        for seen, key in zip(findings, keys, strict=True):
            seen.entry = settled[key]
        return
    opinions = [entry for entry in entries if matching.is_from_model_or_agent(entry)]
    located = matching.relocate(opinions, lines(source)) if opinions else {}
    pairs = matching.pair([seen.finding for seen in findings], entries, located)
    for index, entry in pairs.items():
        findings[index].entry = entry
    paired = {entry.id for entry in pairs.values()}
    tracks.unseen += [(e, source, located.get(e.id)) for e in entries if e.id not in paired]


def _across_files(
    unpaired: list[SeenFinding],
    tracks: TrackedEntries,
    line_set: Callable[[Source], frozenset[str]],
    update: Update,
) -> None:
    """Pair findings with entries whose code moved, with its surroundings, from another file."""
    wanted = defaultdict(list)
    for seen in unpaired:
        wanted[seen.finding.rule, squeeze(seen.finding.quote)].append(seen)
    leftovers = [(entry, source) for entry, source, place in tracks.unseen if place is None]
    moved = set()
    for entry, old_home in [*leftovers, *((entry, None) for entry in tracks.homeless)]:
        if entry.state == "fixed":
            continue
        for seen in wanted.get((entry.rule, squeeze(entry.quote)), []):
            here = matching.share_of_frame(entry, line_set(seen.source))
            there = matching.share_of_frame(entry, line_set(old_home)) if old_home else 0
            fits_better = here > 0.5 and here - there >= 0.5
            if fits_better and not seen.entry and seen.source is not old_home:
                seen.entry = _moved(entry, seen.source, update)
                moved.add(entry.id)
                break
    tracks.unseen = [row for row in tracks.unseen if row[0].id not in moved]
    tracks.homeless = [entry for entry in tracks.homeless if entry.id not in moved]


def _moved(entry: Entry, home: Source, update: Update) -> Entry:
    return moved_to(entry, home.path, update)


def moved_to(entry: Entry, path: str, update: Update) -> Entry:
    moved = update.keep(entry, file=path, present=True)
    update.note(moved, "moved", f"From {entry.file} to {path}")
    return moved


async def located(
    request: Request, settings: Settings, entry: Entry, margin: int
) -> tuple[Entry, Source] | None:
    """Return an entry where its code is now, framed by `margin` lines, or None if it is gone."""

    def look() -> tuple[Entry, Source] | None:
        if not (source := context.open_source(request, entry.file, settings)):
            return None
        lines = prompt.view_of(source, context.reading_context(request)).lines
        unmoved = source.digest == entry.seen.digest and entry.state != "fixed"
        place = entry if unmoved else matching.relocate([entry], lines).get(entry.id)
        return (with_code(place, lines, margin), source) if place else None

    return await anyio.to_thread.run_sync(look)
