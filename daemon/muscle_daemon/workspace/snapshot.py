"""Everything in a scope, sorted into what will be reviewed and what will not, with the reason."""

import functools
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import anyio

from muscle_client.wire.project import Project
from muscle_daemon.domain import globs
from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.domain.text import shown_path
from muscle_daemon.system.settings import ReviewSettings
from muscle_daemon.workspace import content, hunks, listing, skipping
from muscle_daemon.workspace.content import Content, FileCache
from muscle_daemon.workspace.git import Git
from muscle_daemon.workspace.listing import ListedPath
from muscle_daemon.workspace.scope import Scope


@dataclass
class Snapshot:
    sources: list[Source] = field(default_factory=list)
    skipped: list[Gap] = field(default_factory=list)
    failed: list[Gap] = field(default_factory=list)
    renamed: list[Source] = field(default_factory=list)
    """Skipped, as only their names changed. Their findings go with them."""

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
    entries = await anyio.to_thread.run_sync(_by_name, entries, scope, settings, marks, snapshot)
    wanted = {blob for entry in entries for blob in (entry.blob, entry.old_blob) if blob}
    blobs = await content.read_blobs(git, wanted, settings.max_file_bytes)

    @functools.cache
    def is_plain(folder: str) -> bool:
        above = folder.rpartition("/")[0]
        return not folder or (
            is_plain(above) and not os.path.islink(f"{project.checkout}/{folder}")
        )

    def read_all() -> None:
        for entry in entries:
            anyio.from_thread.check_cancelled()
            try:
                found = _open(project.checkout, entry, blobs, memory, settings, is_plain)
                if isinstance(found, str):
                    snapshot.skip(entry.path, found)
                elif found.facts.generated and scope.kind != "file" and entry.path not in marks:
                    snapshot.skip(entry.path, "generated")
                elif language and found.facts.language.name != language:
                    snapshot.skip(entry.path, f"not {language}")
                elif skipping.is_only_our_block(source := _with_past(entry, found, blobs)):
                    snapshot.skip(entry.path, skipping.OURS)
                else:
                    snapshot.sources.append(source)
            except (FileNotFoundError, NotADirectoryError):
                snapshot.skip(entry.path, "deleted")
            except OSError as error:
                snapshot.fail(entry.path, f"cannot be read: {error.strerror}")
            except UnreadableError as error:
                snapshot.fail(entry.path, str(error))

    await anyio.to_thread.run_sync(read_all)
    await _add_hunks(snapshot, git, scratch)
    snapshot.skipped = skipping.collapsed(snapshot.skipped)
    return snapshot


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


def _by_name(
    entries: list[ListedPath],
    scope: Scope,
    settings: ReviewSettings,
    marks: Mapping[str, str],
    snapshot: Snapshot,
) -> list[ListedPath]:
    if scope.kind == "file":  # The user named it.
        return entries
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


def _open(
    root: str,
    entry: ListedPath,
    blobs: Mapping[str, bytes | int],
    memory: FileCache,
    settings: ReviewSettings,
    is_plain: Callable[[str], bool],
) -> Content | str:
    if entry.blob is None:
        # A tracked folder may since have become a link to somewhere outside the checkout.
        if not is_plain(entry.path.rpartition("/")[0]):
            return "symbolic link"
        return memory.open(root, entry.path, settings.max_file_bytes)
    data = blobs.get(entry.blob)
    if data is None:
        raise UnreadableError("its content is missing from the repository")
    if isinstance(data, int):
        return content.oversized(data)
    return content.from_bytes(entry.path, data) or "binary"


def _with_past(entry: ListedPath, now: Content, blobs: Mapping[str, bytes | int]) -> Source:
    source, data = now.source(entry.path), blobs.get(entry.old_blob or "")
    if (
        entry.old_path
        and isinstance(data, bytes)
        and (then := content.from_bytes(entry.old_path, data))
    ):
        source.read()
        return replace(source, before=then.source(entry.old_path))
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
            snapshot.renamed += [source] * (source.before.path != source.path)
        else:
            snapshot.sources.append(replace(source, hunks=tuple(changes.get(source, ()))))
