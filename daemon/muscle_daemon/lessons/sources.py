"""Gather the fixes to learn from: commits, fixed findings, and what an agent has just edited."""

import os
from collections.abc import Iterable, Mapping, Sequence

import anyio

from muscle_daemon.analyzers import learned
from muscle_daemon.domain import globs
from muscle_daemon.domain.memory import Entry
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.domain.tool import clipped
from muscle_daemon.languages import grammar_of, is_test, language_in, language_of
from muscle_daemon.lessons import queue
from muscle_daemon.lessons.mining import FixedFile, MinedFix
from muscle_daemon.lessons.queue import QueuedFix
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.masking import MASK, mask, mask_source
from muscle_daemon.system.secrets import is_secret_file
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace import content, notebooks, skipping
from muscle_daemon.workspace.fixes import FixCommit
from muscle_daemon.workspace.history import History

MOST_LINES = 300

_MOST_FILES = 15
_MESSAGE_BYTES = 2000
_TEST_BYTES = 3500
_TELLING_LINE = 12


def is_teachable(path: str, settings: Settings) -> bool:
    """Tell whether a file is the project's own code or configuration, and a model may see it."""
    has_code = language_of(path).kind in ("code", "config") or notebooks.is_notebook(path)
    is_code = has_code and not is_test(path)
    return is_code and _may_be_shown(path, settings) and not skipping.by_name(path, "", None)


def is_test_to_show(path: str, settings: Settings) -> bool:
    return is_test(path) and language_of(path).kind == "code" and _may_be_shown(path, settings)


def _may_be_shown(path: str, settings: Settings) -> bool:
    return not is_secret_file(path) and not globs.compiled(*settings.review.exclude).match(path)


def masked_file(path: str, before: str, after: str, secrets: frozenset[str]) -> FixedFile:
    """Mask both versions of a file. A secret that either gives away is hidden in both."""
    before, after = (notebooks.code_only(path, text) for text in (before, after))
    language = language_in(path, after)
    old = mask_source(before, secrets, code=language.kind == "code")
    new = mask_source(after, secrets | old.values, code=language.kind == "code")
    old = mask_source(before, secrets | new.values, code=language.kind == "code")
    return FixedFile(path, grammar_of(language) or "", old.text, new.text)


def of_findings(
    fixed: Iterable[Entry], sources: Sequence[Source], secrets: frozenset[str], *, proven: bool
) -> list[QueuedFix]:
    """Return the fix of each finding that no analyzer reported. Call this in a thread."""
    by_path, queued = {source.path: source for source in sources}, []
    for entry in fixed:
        source, change = by_path.get(entry.file), entry.change
        if entry.source not in ("model", "agent", learned.SOURCE) or not source or not change:
            continue
        if is_test(entry.file) or change.taken_back or not (texts := _isolated(entry, source)):
            continue
        files = [masked_file(entry.file, *texts, secrets)]
        queued.append(
            QueuedFix(
                id=queue.id_of(files),
                state="ready" if proven or change.commit else "uncommitted",
                subject=change.subject or entry.title,
                # If a written lesson found it, a model has nothing to add.
                story="" if entry.question else f"{entry.title}\n{entry.description}",
                files=files,
                commit=change.commit,
                proven=proven,
                since=entry.seen.commit,
                branch=entry.seen.branches[0],
                finding=entry.id,
                category=entry.category,
                severity=entry.severity,
            )
        )
    return queued


def _isolated(entry: Entry, source: Source) -> tuple[str, str] | None:
    """Rebuild the file before a fix by reverting only that fix, and not other edits to the file."""
    change = entry.change
    if not change or not change.after or MASK in f"{change.before}{change.after}":
        return None
    try:
        text, places, at = source.read(), [], -1
    except UnreadableError:
        return None
    while (at := text.find(change.after, at + 1)) >= 0:
        places.append(at)
    if not places:
        return None
    at = min(places, key=lambda place: abs(text.count("\n", 0, place) + 1 - entry.line))
    return text[:at] + (change.before or "") + text[at + len(change.after) :], text


def of_edits(files: Sequence[FixedFile], history: History, *, proven: bool) -> list[QueuedFix]:
    """Return uncommitted edits, whose texts are masked, as one fix unless they are too large."""
    if not files or not fits(files):
        return []
    subject = "A proven fix" if proven else "An agent's fix"
    return [
        QueuedFix(
            id=queue.id_of(files),
            state="ready" if proven else "uncommitted",
            subject=subject,
            story=subject,
            files=[*files],
            proven=proven,
            since=history.head,
            branch=history.branch,
        )
    ]


def fits(files: Sequence[FixedFile]) -> bool:
    return len(files) <= _MOST_FILES and sum(file.changed_lines for file in files) <= MOST_LINES


async def of_commit(
    request: Request, commit: FixCommit, settings: Settings, secrets: frozenset[str]
) -> MinedFix | None:
    """Read a commit's edits to the project's code, masked, unless there are none or too many."""
    changed = [file for file in commit.files if is_teachable(file.path, settings)]
    if not 0 < len(changed) <= _MOST_FILES:
        return None
    wanted, limit = {b for file in changed for b in file[1:]}, settings.review.max_file_bytes
    most = max(content.bytes_allowed(file.path, limit) for file in changed)
    blobs = await content.read_blobs(request.git, wanted, most)

    def read() -> list[FixedFile]:
        texts = {
            blob: content.text_of(file.path, data)
            for file in changed
            for blob in file[1:]
            if isinstance(data := blobs.get(blob), bytes)
        }
        raw = [
            FixedFile(shown_path(file.path), "", before, after)
            for file in changed
            if (before := texts.get(file.old_blob)) and (after := texts.get(file.blob))
            if not skipping.looks_generated(file.path, after)
        ]
        return [masked_file(f.path, f.before, f.after, secrets) for f in raw] if fits(raw) else []

    files = await anyio.to_thread.run_sync(read)
    return (
        MinedFix(commit.sha, one_line(mask(commit.subject, secrets), 200), files) if files else None
    )


async def with_story(
    request: Request, fix: MinedFix, settings: Settings, secrets: frozenset[str]
) -> MinedFix:
    """Add a commit's whole message, and what it changed in tests."""
    git, sha = request.git, fix.commit or ""
    show = "show", "--no-show-signature", "--no-color", "--diff-merges=first-parent"
    message = await git.run(*show, "--no-patch", "--format=%B", sha, "--")
    names = await git.fields(*show, "--name-only", "--no-renames", "--format=", "-z", sha, "--")
    tests = [path for path in names if is_test_to_show(path, settings)]
    parts = [clipped(mask(os.fsdecode(message[:20_000]), secrets), _MESSAGE_BYTES)]
    if tests:
        options = "--format=", "--no-ext-diff", "--no-textconv", "--unified=2"
        diff = await git.run(*show, *options, sha, "--", *tests[:3])
        parts.append(clipped(mask(diff[:50_000].decode(errors="replace"), secrets), _TEST_BYTES))
    return fix._replace(story="\nIts test:\n".join(parts))


def survives(fix: MinedFix, tree: Mapping[str, Source]) -> bool:
    """Tell whether any code that a fix wrote is still there, though its file may have moved."""
    for file in fix.files:
        name, old = file.path.rpartition("/")[2], set(map(str.strip, file.before.split("\n")))
        homes = (
            [tree[file.path]]
            if file.path in tree
            else [s for p, s in tree.items() if p.endswith(f"/{name}") or p == name]
        )
        added = set(map(str.strip, file.after.split("\n"))) - old
        telling = [line for line in added if len(line) >= _TELLING_LINE and MASK not in line]
        for home in homes:
            try:
                if not telling or any(line in home.read() for line in telling):
                    return True
            except UnreadableError:
                continue
    return False
