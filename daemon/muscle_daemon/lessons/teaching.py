"""Turn fixes into triggers: read the fixes, mine patterns, and store the selective patterns."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import anyio
from sqlalchemy import Connection

from muscle_client.wire.decoding import decode
from muscle_daemon import languages
from muscle_daemon.analyzers import learned, running
from muscle_daemon.domain.finding import Origin
from muscle_daemon.domain.memory import Entry, Rule, Trigger
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.domain.text import digest, now, one_line, shown_path, squeeze
from muscle_daemon.languages import is_test, language_of
from muscle_daemon.lessons import mining, queue
from muscle_daemon.lessons.admission import Admission
from muscle_daemon.lessons.mining import FixedFile, MinedFix, TreeFile
from muscle_daemon.lessons.queue import QueuedFix
from muscle_daemon.memory import rules, scoring, transaction
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import audit
from muscle_daemon.store.cache import Cache
from muscle_daemon.system.settings import Settings
from muscle_daemon.system.tasks import gather
from muscle_daemon.workspace import content, skipping, snapshot
from muscle_daemon.workspace.fixes import FixCommit
from muscle_daemon.workspace.history import History
from muscle_daemon.workspace.scope import Scope
from muscle_daemon.workspace.snapshot import Snapshot

Lessons = list[dict[str, Any]]

LANGUAGES = tuple(name for name, spec in languages.BY_GRAMMAR.items() if spec.syntax)

# Only a small commit counts as one fix, since a larger one also holds unrelated changes.
_MOST_FILES = 4
_MOST_LINES = 40
_CHUNK = 100


def grammar_for(path: str) -> str | None:
    """Return a file's grammar if it is the project's own code, in a language that has triggers."""
    grammar = languages.grammar_of(language_of(path))
    own = not is_test(path) and not skipping.by_name(path, "", None)
    return grammar if own and grammar in LANGUAGES else None


def is_small(changes: Sequence[FixedFile]) -> bool:
    return len(changes) <= _MOST_FILES and sum(c.changed_lines for c in changes) <= _MOST_LINES


async def read_fixes(
    request: Request, commits: Sequence[FixCommit], limit: int, *, small: bool
) -> list[MinedFix]:
    """Read each commit's changed code as a fix. With `small`, a large commit's fix has no files."""
    code = [[file for file in commit.files if grammar_for(file.path)] for commit in commits]
    code = [files if len(files) <= _MOST_FILES or not small else [] for files in code]
    wanted = {blob for files in code for file in files for blob in file[1:]}
    blobs = await content.read_blobs(request.git, wanted, limit)

    def text(blob: str) -> str | None:
        return decode(data) if isinstance(data := blobs.get(blob), bytes) else None

    def each() -> Iterator[MinedFix]:
        for commit, files in zip(commits, code, strict=True):
            changes = [
                FixedFile(shown_path(file.path), grammar_for(file.path) or "", before, after)
                for file in files
                if (before := text(file.old_blob)) and (after := text(file.blob))
                if not skipping.looks_generated(file.path, after)
            ]
            too_large = small and not is_small(changes)
            yield MinedFix(commit.sha, commit.subject, [] if too_large else changes)

    return await anyio.to_thread.run_sync(lambda: list(each()))


async def mine_commits(
    request: Request,
    commits: Sequence[FixCommit],
    settings: Settings,
    progress: Callable[[int], None],
    *,
    small: bool,
) -> list[Lessons]:
    """Return each commit's lessons, caching them so that an interrupted job can resume."""
    cache = Cache(request.database, writable=True)
    keys = {c.sha: digest("lessons", running.version(), c.sha, small) for c in commits}
    found = await cache.get(set(keys.values()))
    todo = [commit for commit in commits if keys[commit.sha] not in found]
    chunks = iter([todo[start : start + _CHUNK] for start in range(0, len(todo), _CHUNK)])

    async def worker() -> None:
        for chunk in chunks:
            fixes = await read_fixes(request, chunk, settings.review.max_file_bytes, small=small)
            lessons = await mining.mine(fixes)
            mined = dict(zip((keys[commit.sha] for commit in chunk), lessons, strict=True))
            await cache.put("lessons", mined)
            found.update(mined)
            progress(len(found))

    await gather([worker] * 2)
    return [found[keys[commit.sha]] for commit in commits]


async def present_tree(request: Request, settings: Settings) -> Snapshot:
    files, scratch = request.services.files, request.services.address.scratch
    scope = Scope("folder", "")
    return await snapshot.take(request.project, request.git, scope, settings.review, files, scratch)


async def admit(
    request: Request,
    mined: Sequence[Lessons],
    tree: Snapshot,
    settings: Settings,
    *,
    must_survive: bool = False,
    like: Sequence[Entry | QueuedFix] = (),
) -> tuple[Admission, list[Rule]]:
    """Store the selective lessons as rules, and return the outcome and all rules the fixes led to.

    `like` holds the finding behind each fix, whose category and severity a new rule takes.
    """
    files = await anyio.to_thread.run_sync(lambda: list(_files(tree.sources)))
    levels = (level for lessons in mined for lesson in lessons for level in lesson["ladder"])
    survey = await mining.survey(levels, files)

    def store(connection: Connection) -> tuple[Admission, list[Rule]]:
        known = {rule.kind or "": rule for rule in rules.with_checks(connection)}
        admission = Admission({kind: rule.check for kind, rule in known.items() if rule.check})
        for index, lessons in enumerate(mined):
            before = len(admission.added)
            admission.admit(lessons, survey, must_survive=must_survive)
            for kind in admission.added[before:]:
                finding = like[index] if like else None
                known[kind] = _rule(connection, kind, admission.checks[kind], finding)
        triggers = admission.checks
        events = [_event("learned", known[k], triggers[k].origins[0]) for k in admission.added]
        for kind in admission.repeated:
            events.append(_event("repeated", known[kind], triggers[kind].origins[-1]))
        touched = [known[kind] for kind in dict.fromkeys(admission.relevant)]
        rules.save(connection, touched)
        audit.record(connection, events)
        return admission, scoring.reconsider(connection, [r.id for r in touched], settings.memory)

    return await transaction.run(request, store)


def _event(action: str, rule: Rule, origin: Origin) -> audit.AuditEvent:
    summary = f"From {(origin.commit or 'the working tree')[:16]}: {origin.subject}"
    return audit.event(f"rule_{action}", rule.id, summary, change=origin.model_dump())


async def from_queue(request: Request, settings: Settings) -> list[Rule]:
    """Mine the queued fixes that are committed or proven, and return the rules they led to."""
    database = request.database
    waiting = await database.read(queue.waiting, "uncommitted", "ready")
    history = await History.of(request.project, request.git) if waiting else None
    ready = []
    for fix in waiting:
        if (
            history
            and fix.state == "uncommitted"
            and (commit := await queue.commit_of(fix, history))
        ):
            fix.state, fix.commit, fix.subject = (
                "ready",
                commit[0],
                one_line(request.masked(commit[1]), 200),
            )
        if fix.state == "ready":
            ready.append(fix)
    if not ready:
        return []
    mined, taught = await mining.mine([_minable(fix.fix) for fix in ready]), list[Rule]()
    if any(mined):
        tree = await present_tree(request, settings)
        _, taught = await admit(request, mined, tree, settings, like=ready)
    moved = [
        fix.model_copy(update={"state": "mined"})
        if fix.story
        else QueuedFix(id=fix.id, state="done", finding=fix.finding)
        for fix in ready
    ]
    await database.write(queue.save, moved)
    return taught


def _minable(fix: MinedFix) -> MinedFix:
    files = [file for file in fix.files if grammar_for(file.path)]
    return fix._replace(files=files if is_small(files) else [])


def _files(sources: Sequence[Source]) -> Iterator[TreeFile]:
    for source in sources:
        if grammar := grammar_for(source.path):
            with contextlib.suppress(UnreadableError):
                yield TreeFile(source.path, grammar, source.read())


def _shortened_pair(before: str, after: str) -> tuple[str, str]:
    """Shorten both texts to one line each, cutting their common start first if they are long."""
    before, after = squeeze(before), squeeze(after)
    spare = len(os.path.commonprefix([before, after])) - 25  # noqa: RUF071 (no paths)
    if spare > 0 and (len(before) > 55 or len(after) > 70):
        before, after = "…" + before[spare:], "…" + after[spare:]
    return one_line(before, 55), one_line(after, 70)


def _rule(
    connection: Connection, kind: str, trigger: Trigger, like: Entry | QueuedFix | None
) -> Rule:
    # A committed copy of the trigger may have run here already. Keep the id that its findings use.
    old = next((id_ for id_, known, _, _ in rules.headings(connection) if known == kind), None)
    origin = trigger.origins[0]
    before, after = _shortened_pair(origin.before, origin.after)
    if trigger.local:
        scope = origin.file
    else:
        scope = "**" if len(trigger.languages) > 1 else f"**/*.{origin.file.rpartition('.')[2]}"
    return Rule(
        id=old or rules.id_for(kind),
        text=f"{trigger.edit.capitalize()} in a fix: `{before}` became `{after}`",
        advice=None,
        category=like.category if like else "correctness",
        severity=like.severity if like else "MEDIUM",
        scope=scope,
        status="active",
        origin=learned.SOURCE,
        kind=kind,
        check=trigger,
        created_at=now(),
    )
