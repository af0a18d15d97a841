"""Read the ledger as one checkout sees it: what is open is what its files hold now.

Most files are as they were when their findings were last decided, and then the stored state is
right. Only the entries of the other files are looked at, and nothing is written to the ledger.
"""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import anyio
from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError
from muscle_daemon.analyzers import running
from muscle_daemon.domain.change_rules import RULES
from muscle_daemon.domain.finding import F, Finding, State, cell_at, in_its_file
from muscle_daemon.domain.memory import UNRESOLVED, Entry
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.domain.text import split_lines
from muscle_daemon.memory import ledger, matching, sightings
from muscle_daemon.memory.ledger import CheckoutView, FileVersions
from muscle_daemon.memory.lineage import Lineage
from muscle_daemon.runtime.request import Request
from muscle_daemon.runtime.services import Services
from muscle_daemon.stages import static
from muscle_daemon.stages.context import reading_context
from muscle_daemon.stages.prompt import view_of
from muscle_daemon.store import tables
from muscle_daemon.store.cache import Cache
from muscle_daemon.workspace.content import LARGEST_FILE
from muscle_daemon.workspace.history import History

_MOST_ANALYZED = 200


async def of(request: Request) -> CheckoutView:
    database, checkout = request.database, request.project.checkout
    stamp = database.stamp(tables.findings)
    stored = await database.remember("versions", stamp, lambda: database.read(_versions))
    if not stored.digests:
        return CheckoutView()
    # Threads that each make many short system calls take far longer together than in turn.
    async with request.services.locks.hold("views"):
        differing = await anyio.to_thread.run_sync(_differing, request.services, checkout, stored)
    view = CheckoutView()
    # If git cannot be run, the stored states are the best that is known.
    with contextlib.suppress(MuscleError):
        view = await _of_files(request, differing) if differing else view
    key = stamp, database.stamp(tables.rules)
    if orphans := await database.remember(
        "orphans", key, lambda: database.read(ledger.of_absent_checks)
    ):
        view = CheckoutView(dict(view.entries), dict(view.stored), view.unchecked)
        for entry in orphans:
            view.set(entry, state="absent")
    return view


async def _of_files(request: Request, differing: Mapping[str, str]) -> CheckoutView:
    database, checkout = request.database, request.project.checkout
    history = await History.of(request.project, request.git)
    key = (
        database.stamp(tables.findings),
        differing,
        history.head,
        history.branch,
        history.index_time(),
    )
    name, build = f"view of {checkout}", lambda: _build(request, history, sorted(differing))
    view = await database.remember(name, key, build)
    if (now := request.services.files.digests(checkout, view.renamed)) != view.renamed:
        view = await database.remember(name, (key, now), build)
    return view


async def find(request: Request, ids: Sequence[str]) -> list[Entry]:
    """Return the entries with these ids, or starts of ids, as the caller's checkout has them."""
    found = await request.memory().read(lambda c: [ledger.find(c, each) for each in ids])
    return (await of(request)).apply(found)


async def in_files(request: Request, paths: Sequence[str]) -> list[Entry]:
    """Return the entries of some files, as the caller's checkout has them."""
    entries = await request.database.read(ledger.in_files, paths)
    return (await of(request)).apply(entries) if entries else []


async def in_their_files(request: Request, findings: Sequence[F]) -> list[F]:
    """Give the findings in notebooks the lines that they now have in their files."""

    def moved(finding: F) -> F:
        with contextlib.suppress(OSError):
            root, files = request.project.checkout, request.services.files
            found = files.open(root, finding.file, LARGEST_FILE) if finding.cell else ""
            if not isinstance(found, str):
                return in_its_file(finding, found.facts.file_lines)
        return finding

    if not any(finding.cell for finding in findings):
        return [*findings]
    return await anyio.to_thread.run_sync(lambda: [*map(moved, findings)])


def is_as_stored(connection: Connection, services: Services) -> bool:
    """Tell whether every stored state holds in the main checkout. This reads files, but not git."""
    differing = _differing(services, services.project.checkout, _versions(connection))
    return not differing and not ledger.of_absent_checks(connection)


def _versions(connection: Connection) -> FileVersions:
    found = ledger.versions(connection)
    # A fact about a change holds only where that change is, whatever its own file says.
    found.uncertain.update(entry.file for entry in ledger.unresolved_of_kinds(connection, RULES))
    return found


def _differing(services: Services, checkout: str, stored: FileVersions) -> dict[str, str]:
    """Map the files whose entries need a closer look to their digests. A missing one has ""."""
    present = services.files.digests(checkout, stored.digests)
    return {
        path: digest
        for path, digest in present.items()
        if digest != stored.digests[path] or path in stored.uncertain
        if digest or path in stored.followed
    }


async def _build(request: Request, history: History, paths: Sequence[str]) -> CheckoutView:
    context, view = reading_context(request), CheckoutView()
    lineage = Lineage(history, functools.cache(lambda source: view_of(source, context).lines))
    entries = [e for e in await request.database.read(ledger.in_files, paths) if not e.is_rejected]
    homes = await anyio.to_thread.run_sync(_homes, request, entries, {})
    await history.read_files((history.head, entry.file) for entry in homes.get(None, ()))
    names = {e.file: name for e in homes.get(None, ()) if (name := await lineage.new_name(e))}
    if names:
        homes = await anyio.to_thread.run_sync(_homes, request, entries, names)
    homeless = homes.pop(None, [])
    view.renamed = {s.path: s.digest for s, own in homes.items() if s and own[0].file != s.path}
    left_out = await history.left_out() if homeless else {}
    for entry in homeless:
        # An earlier release did not record the checkout, so its entries wait for a review.
        is_known = entry.seen.checkout is not None and entry.file not in left_out
        if entry.since:  # A fact may be about the deletion of its file.
            view.set(entry, state=_state_of_fact(entry, None, history, is_quoted=True))
        elif is_known and entry.state in UNRESOLVED:
            view.set(entry, state=await lineage.gone_state(entry, None))
    by_source = {source: own for source, own in homes.items() if source}
    reported = await _analyzed(request, by_source)
    for source, own in by_source.items():
        with contextlib.suppress(UnreadableError):
            lines = await anyio.to_thread.run_sync(lineage.lines, source)
            places: dict[str, Finding] = {**matching.relocate(own, lines)}
            if (found := reported.get(source.path)) is not None:
                pairs = matching.pair(found, [e for e in own if running.is_bundled(e)], {})
                confirmed = {entry.id: found[index] for index, entry in pairs.items()}
                places |= confirmed
            for entry in own:
                place = places.get(entry.id)
                if entry.since:
                    state = _state_of_fact(entry, source, history, is_quoted=place is not None)
                elif found is not None and _needs_analyzers(entry, source):
                    is_held = entry.id in confirmed
                    state = (
                        await lineage.open_state(entry)
                        if is_held
                        else await lineage.gone_state(entry, source)
                    )
                else:
                    state = await lineage.state_in(entry, source, is_quoted=place is not None)
                    is_gone = state not in UNRESOLVED and entry.state in UNRESOLVED
                    # An edit is no evidence of a fix, so the finding waits for a review.
                    if is_gone and await lineage.is_being_mended(entry, source):
                        state = await lineage.open_state(entry)
                        view.unchecked.append(entry.id)
                view.set(entry, state=state, **_place(entry, source, place, state))
    return view


def _homes(
    request: Request, entries: Sequence[Entry], renames: Mapping[str, str]
) -> dict[Source | None, list[Entry]]:
    """Group entries by their file, under any name that it has had. None holds those with none."""
    files, checkout = request.services.files, request.project.checkout

    @functools.cache
    def opened(path: str) -> Source | None:
        with contextlib.suppress(OSError):
            found = files.open(checkout, path, LARGEST_FILE)
            return None if isinstance(found, str) else found.source(path)
        return None

    homes = defaultdict(list)
    for entry in entries:
        earlier = (each.file for each in (entry.seen, *entry.others) if each.file)
        names = [renames.get(entry.file, entry.file), *earlier]
        homes[next(filter(None, map(opened, names)), None)].append(entry)
    return homes


def _needs_analyzers(entry: Entry, source: Source) -> bool:
    is_undecided = sightings.state_of_version(entry, source.digest) is None
    return is_undecided and running.is_bundled(entry) and entry.state != "dismissed"


async def _analyzed(
    request: Request, homes: Mapping[Source, Sequence[Entry]]
) -> dict[str, list[Finding]]:
    """Ask the bundled analyzers about edited files, since a cause may lie far from its finding."""
    edited = [s for s, own in homes.items() if any(_needs_analyzers(e, s) for e in own)]
    if not 0 < len(edited) <= _MOST_ANALYZED:
        return {}
    services = request.services
    cache = Cache(services.database, writable=True, later=services.background.start)
    outcome = await static.review(edited, replace(reading_context(request), cache=cache))
    blind = {gap.file for gap in outcome.failed + outcome.skipped}
    blind |= {finding.file for finding in outcome.findings if finding.rule == "invalid-syntax"}
    found = {source.path: list[Finding]() for source in edited if source.path not in blind}
    for finding in (finding for finding in outcome.findings if finding.file in found):
        found[finding.file].append(finding)
    return found


def _state_of_fact(
    entry: Entry, source: Source | None, history: History, *, is_quoted: bool
) -> State:
    here = sightings.latest_here(entry, history)
    if not here or not here.state or history.branch not in here.branches:
        return "absent" if entry.state in UNRESOLVED else entry.state
    is_gone = source is not None and here.digest != source.digest and not is_quoted
    return "absent" if is_gone and here.state in UNRESOLVED else here.state


def _place(entry: Entry, source: Source, place: Finding | None, state: State) -> dict[str, object]:
    """Return where an unresolved entry is in this version of its file."""
    if state not in UNRESOLVED or not place or source.digest == entry.seen.digest:
        return {"file": source.path}
    start = entry.frame.start + place.line - entry.line if entry.frame else 0
    frame = entry.frame and entry.frame.model_copy(update={"start": start})
    cell = entry.cell and cell_at(split_lines(source.read()), place.line)
    lines: dict[str, object] = {"line": place.line, "end_line": place.end_line}
    return lines | {"file": source.path, "frame": frame, "cell": cell}
