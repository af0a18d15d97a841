"""Read a folder of small committed files under `.muscle/`, again only where it has changed."""

import contextlib
import itertools
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import anyio

from muscle_client.wire.decoding import decode
from muscle_client.wire.project import Project
from muscle_daemon.domain.text import digest, one_line
from muscle_daemon.workspace import content, sparse
from muscle_daemon.workspace.git import Git

LARGEST = 256 * 1024
MOST_FILES = 20_000
MOST_BYTES = 64 * 2**20

# A file can change twice within one tick of the file system's clock.
_SETTLED_SECONDS = 2
_MOST_NAMED = 20
_TOO_LARGE = "it is a link, or larger than 256 KiB"


class _Stamp(NamedTuple):
    inode: int
    size: int
    changed: int | None
    """This is None while the file is too fresh for its stamp to tell a change."""


class MalformedError(Exception):
    pass


class Folder(NamedTuple):
    texts: dict[str, str]
    """This maps each file's path in the checkout to its text."""
    problems: dict[str, str]
    version: str
    """This digest of all the files is empty if there are none."""


@dataclass
class FolderCache:
    known: dict[str, tuple[dict[str, _Stamp], Folder]] = field(default_factory=dict)


EMPTY = Folder({}, {}, "")


async def load(
    project: Project,
    git: Git,
    cache: FolderCache,
    folder: str,
    suffixes: tuple[str, ...],
    *,
    again: bool = True,
) -> Folder:
    """Read the files in a folder of the checkout. Those outside a sparse checkout come from git.

    Without `again`, a folder that has been read before is taken to be as it was then.
    """
    root, found = project.checkout, EMPTY
    if os.path.isdir(f"{root}/{folder}"):
        known = None if again else cache.known.get(f"{root}/{folder}")
        found = (
            known[1]
            if known
            else await anyio.to_thread.run_sync(_from_disk, cache, root, folder, suffixes)
        )
    if not project.git_dir or not os.path.exists(f"{project.git_dir}/info/sparse-checkout"):
        return found
    ids = await sparse.left_out(git, folder)
    blobs = await content.read_blobs(git, set(ids.values()), LARGEST)
    texts, problems = dict(found.texts), dict(found.problems)
    for name in (name for name in ids if name.lower().endswith(suffixes)):
        if isinstance(data := blobs.get(ids[name]), bytes) and (text := decode(data)) is not None:
            texts[name] = text
        else:
            problems[name] = "git does not have it as text of at most 256 KiB"
    return _folder(texts, problems)


def read(checkout: str, name: str) -> str:
    path = os.path.join(checkout, name)
    try:
        is_plain_file = os.path.realpath(path) == path and os.path.isfile(path)
        if not is_plain_file or os.path.getsize(path) > LARGEST:
            raise MalformedError(_TOO_LARGE)
        with open(path, "rb") as file:
            text = decode(file.read())
    except OSError as error:
        raise MalformedError(str(error.strerror)) from error
    if text is None:
        raise MalformedError("it is not text")
    return text


def first_of(warnings: Sequence[str]) -> list[str]:
    """Keep the first few warnings about files that cannot be used, and count the rest."""
    rest = len(warnings) - _MOST_NAMED
    more = []
    if rest > 0:
        more.append(f"{rest:,} more files cannot be used. Mend those above to see them.")
    return [one_line(warning, 1000) for warning in warnings[:_MOST_NAMED]] + more


def _from_disk(cache: FolderCache, root: str, folder: str, suffixes: tuple[str, ...]) -> Folder:
    listed = _stamps(root, folder, suffixes, time.time_ns() - _SETTLED_SECONDS * 10**9)
    stamps, key = dict(itertools.islice(listed, MOST_FILES + 1)), f"{root}/{folder}"
    size = sum(stamp.size for stamp in stamps.values() if stamp.size <= LARGEST)
    if len(stamps) > MOST_FILES or size > MOST_BYTES:
        limit = f"{MOST_BYTES >> 20} MiB" if size > MOST_BYTES else f"{MOST_FILES:,} files"
        found = _folder({}, {folder: f"it holds more than {limit}: delete what is out of date"})
        cache.known[key] = stamps, found
        return found
    earlier, last = cache.known.get(key, ({}, EMPTY))
    if stamps == earlier and all(stamp.changed for stamp in stamps.values()):
        return last
    texts, problems = {}, {}
    for name, stamp in stamps.items():
        try:
            is_same = stamp.changed and stamp == earlier.get(name) and name in last.texts
            texts[name] = last.texts[name] if is_same else read(root, name)
        except MalformedError as error:
            problems[name] = str(error)
    cache.known[key] = stamps, (found := _folder(texts, problems))
    return found


def _stamps(
    root: str, folder: str, suffixes: tuple[str, ...], settled: int
) -> Iterator[tuple[str, _Stamp]]:
    with contextlib.suppress(OSError), os.scandir(f"{root}/{folder}") as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _stamps(root, f"{folder}/{entry.name}", suffixes, settled)
            elif entry.name.lower().endswith(suffixes):
                with contextlib.suppress(FileNotFoundError):
                    status = entry.stat(follow_symlinks=False)
                    changed = status.st_ctime_ns if status.st_ctime_ns < settled else None
                    yield f"{folder}/{entry.name}", _Stamp(status.st_ino, status.st_size, changed)


def _folder(texts: dict[str, str], problems: dict[str, str]) -> Folder:
    texts = dict(sorted(texts.items()))
    version = digest(texts, sorted(problems.items())) if texts or problems else ""
    return Folder(texts, problems, version)
