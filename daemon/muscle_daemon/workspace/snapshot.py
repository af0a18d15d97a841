"""Read the files in a scope, and record which ones are left out of the review and why."""

import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import anyio

from muscle_client.wire.project import Project
from muscle_daemon.domain import globs
from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.language import TOKENS_ONLY
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.system.settings import ReviewSettings
from muscle_daemon.workspace import content, encryption, hunks, listing, skipping, sparse
from muscle_daemon.workspace.content import Content, FileCache
from muscle_daemon.workspace.git import Git
from muscle_daemon.workspace.listing import ListedPath
from muscle_daemon.workspace.scope import Scope

LARGEST_SCANNED = 25_000_000
"""A larger file is not even scanned for tokens."""


@dataclass
class Snapshot:
    sources: list[Source] = field(default_factory=list)
    skipped: list[Gap] = field(default_factory=list)
    failed: list[Gap] = field(default_factory=list)
    renamed: list[Source] = field(default_factory=list)
    """These files were skipped because they were only renamed. Their findings move with them."""
    deleted: list[Source] = field(default_factory=list)
    """In a diff, these are the deleted files, as they were."""
    touched: list[str] = field(default_factory=list)
    """In a diff, these are all the changed paths, including the skipped ones."""
    unreviewed: list[Source] = field(default_factory=list)
    """These files were skipped as generated or oversized, and are only scanned for tokens."""

    def skip(self, path: str, reason: str) -> None:
        self.skipped.append(Gap(file=shown_path(path), reason=reason))

    def fail(self, path: str, reason: str) -> None:
        self.failed.append(Gap(file=shown_path(path), reason=reason))


async def take(
    project: Project,
    git: Git,
    scope: Scope,
    settings: ReviewSettings,
    memory: FileCache,
    scratch: str,
    language: str | None = None,
) -> Snapshot:
    snapshot = Snapshot()
    entries = await listing.list_entries(project, git, scope, scratch)
    marks = await _marks(project, git, scope, entries)
    entries = await _without_encrypted(project, git, entries)
    snapshot.touched = [entry.path for entry in entries] if scope.is_diff else []
    deleted = [entry._replace(skip=None) for entry in entries if entry.skip and entry.old_blob]
    deleted = _filter(deleted, scope, settings, marks, Snapshot())
    listed = {shown_path(entry.path): entry for entry in entries}
    entries = await anyio.to_thread.run_sync(_filter, entries, scope, settings, marks, snapshot)
    if scope.is_diff:
        entries = await _with_left_out(git, entries)
    blobs = await _blobs(git, entries + deleted, settings.max_file_bytes)

    @functools.cache
    def has_no_link(folder: str) -> bool:
        above, full = folder.rpartition("/")[0], f"{project.checkout}/{folder}"
        return not folder or (has_no_link(above) and not os.path.islink(full))

    def open_entry(entry: ListedPath, limit: int = settings.max_file_bytes) -> Content | str:
        if entry.blob is not None:
            return content.from_blob(entry.path, blobs.get(entry.blob))
        # A tracked folder may since have become a link to somewhere outside the checkout.
        if not has_no_link(entry.path.rpartition("/")[0]):
            return "symbolic link"
        return memory.open(project.checkout, entry.path, limit)

    def read_all() -> None:
        for entry in deleted:
            data = blobs.get(entry.old_blob or "")
            old = content.from_bytes(entry.path, data) if isinstance(data, bytes) else None
            if old and not old.facts.generated:
                snapshot.deleted.append(old.source(entry.path))
        for entry in entries:
            anyio.from_thread.check_cancelled()
            try:
                found = open_entry(entry)
                if isinstance(found, str):
                    snapshot.skip(entry.path, found)
                elif found.facts.generated and scope.kind != "file" and entry.path not in marks:
                    snapshot.skip(entry.path, "generated")
                elif language and language not in (
                    found.facts.language.name,
                    found.facts.language.inner,
                ):
                    snapshot.skip(entry.path, f"not {language}")
                elif skipping.is_only_our_block(source := _with_before(entry, found, blobs)):
                    snapshot.skip(entry.path, skipping.OURS)
                else:
                    snapshot.sources.append(source)
            except (FileNotFoundError, NotADirectoryError):
                snapshot.skip(entry.path, "deleted")
            except OSError as error:
                snapshot.fail(entry.path, f"cannot be read: {error.strerror}")
            except UnreadableError as error:
                snapshot.fail(entry.path, str(error))

    def open_unreviewed(large: list[ListedPath]) -> None:
        for entry in large:
            anyio.from_thread.check_cancelled()
            with contextlib.suppress(OSError, UnreadableError):
                if not isinstance(found := open_entry(entry, LARGEST_SCANNED), str):
                    snapshot.unreviewed.append(_for_tokens(project.checkout, entry, found, blobs))

    await anyio.to_thread.run_sync(read_all)
    gaps = (gap for gap in snapshot.skipped if gap.reason.startswith(("generated", "oversized")))
    # What git holds of an encrypted file is in the clear if the filter was not set up.
    stored = [e for e in listed.values() if e.blob and e.skip == encryption.REASON]
    if not language and (large := [listed[gap.file] for gap in gaps] + stored):
        blobs = await _blobs(git, large, LARGEST_SCANNED)
        await anyio.to_thread.run_sync(open_unreviewed, large)
    missing = [gap for gap in snapshot.skipped if gap.reason == "deleted"]
    if missing and project.git_dir and not scope.is_diff:
        left_out = await sparse.left_out(git)
        for gap in (gap for gap in missing if gap.file in left_out):
            gap.reason = sparse.REASON
    await _add_hunks(snapshot, git, scratch)
    snapshot.skipped = skipping.collapsed(snapshot.skipped)
    return snapshot


def guessed_encodings(files: Snapshot) -> list[str]:
    """Return a warning that names the files which are not Unicode, if there are any."""
    guessed = [f"{s.path} ({s.encoding})" for s in files.sources if s.encoding[:3] != "utf"]
    rest = f", and {len(guessed) - 5:,} more" if len(guessed) > 5 else ""
    names = one_line(", ".join(guessed[:5]), 600)
    return [f"Not UTF-8, so the encoding is a guess: {names}{rest}."] if guessed else []


async def _blobs(git: Git, entries: list[ListedPath], limit: int) -> dict[str, bytes | int]:
    wanted, found = defaultdict[int, set[str]](set), dict[str, bytes | int]()
    for entry in entries:
        own = filter(None, (entry.blob, entry.old_blob))
        wanted[content.bytes_allowed(entry.path, limit)].update(own)
    for most, blobs in sorted(wanted.items()):
        found |= await content.read_blobs(git, blobs, most)
    return found


async def _without_encrypted(
    project: Project, git: Git, entries: list[ListedPath]
) -> list[ListedPath]:
    paths = {path for entry in entries for path in (entry.path, entry.old_path) if path}
    secret = await encryption.encrypted(git, paths, project.common_dir)
    return [
        ListedPath(entry.path, entry.blob, skip=encryption.REASON)
        if entry.path in secret
        else entry
        for entry in entries
    ]


def _for_tokens(
    root: str, entry: ListedPath, found: Content, blobs: Mapping[str, bytes | int]
) -> Source:
    source = replace(_with_before(entry, found, blobs), language=TOKENS_ONLY)
    if source.before:
        return replace(source, before=replace(source.before, language=TOKENS_ONLY))
    if entry.blob:
        return source
    # Together such files may not fit in memory.
    return replace(
        source, read=functools.partial(content.read_again, root, entry.path, source.digest)
    )


async def _with_left_out(git: Git, entries: list[ListedPath]) -> list[ListedPath]:
    """Have the changed files that a sparse checkout leaves out read from git."""
    if not any(not entry.blob and sparse.is_missing(git.root, entry.path) for entry in entries):
        return entries
    blobs = await sparse.left_out(git)
    return [entry._replace(blob=entry.blob or blobs.get(entry.path)) for entry in entries]


async def _marks(
    project: Project, git: Git, scope: Scope, entries: list[ListedPath]
) -> dict[str, str]:
    if project.git_dir is None or scope.kind == "file":
        return {}
    paths = [entry.path for entry in entries if not entry.skip and not entry.problem]
    whole = not scope.target and not scope.is_diff
    if whole and not any(path.endswith(".gitattributes") for path in paths):
        return {}
    return await listing.marked_paths(git, paths)


def _filter(
    entries: list[ListedPath],
    scope: Scope,
    settings: ReviewSettings,
    marks: Mapping[str, str],
    snapshot: Snapshot,
) -> list[ListedPath]:
    """Return the entries that are worth reading, and record the others in the snapshot."""
    if scope.kind == "file":  # A file that the user named is not skipped for its name.
        for entry in (entry for entry in entries if entry.skip == encryption.REASON):
            snapshot.skip(entry.path, encryption.REASON)
        return [entry for entry in entries if entry.skip != encryption.REASON]
    excluded, kept = globs.compiled(*settings.exclude), []
    for entry in entries:
        if excluded.match(entry.path):
            snapshot.skip(entry.path, "excluded by settings")
        elif reason := entry.skip or skipping.by_name(
            entry.path, scope.target, marks.get(entry.path)
        ):
            snapshot.skip(entry.path, reason)
        elif entry.problem:
            snapshot.fail(entry.path, entry.problem)
        else:
            kept.append(entry)
    return kept


def _with_before(entry: ListedPath, now: Content, blobs: Mapping[str, bytes | int]) -> Source:
    source, data = now.source(entry.path), blobs.get(entry.old_blob or "", entry.old_text)
    old_path = entry.old_path
    if old_path and isinstance(data, bytes) and (old := content.from_bytes(old_path, data)):
        source.read()
        return replace(source, before=old.source(old_path))
    return source


async def _add_hunks(snapshot: Snapshot, git: Git, scratch: str) -> None:
    edited = [(source, source.before) for source in snapshot.sources if source.before]
    if not edited:
        return
    found = await hunks.compare(git, [(old.read(), new.read()) for new, old in edited], scratch)
    changes = {source: lines for (source, _), lines in zip(edited, found, strict=True)}
    sources, snapshot.sources = snapshot.sources, []
    for source in sources:
        if source.before and not changes[source]:
            snapshot.skip(source.path, "no line changed")
            if source.before.path != source.path:
                snapshot.renamed.append(source)
        else:
            snapshot.sources.append(replace(source, hunks=tuple(changes.get(source, ()))))
