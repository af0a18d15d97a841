"""Hash a checkout's uncommitted files into a manifest, and compare two manifests.

git hashes the files in batches, so memory use does not depend on their size.
"""

import hashlib
import os
import stat
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import anyio

from muscle_client.wire.decoding import decode
from muscle_client.wire.errors import MuscleError
from muscle_client.wire.files import read_or_empty
from muscle_client.wire.project import STATE_NAME, Project
from muscle_daemon.domain.host_files import HOST_FILES
from muscle_daemon.domain.text import digest
from muscle_daemon.system.tasks import gather
from muscle_daemon.workspace import listing, skipping
from muscle_daemon.workspace.git import Git, git_failed

ABSENT = "-"

_BATCH = 2000
_PARALLEL_BATCHES = 2
_MAX_NESTING = 3
_STATUS = ("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind")
_EVERY_CHANGE = ("--untracked-files=all", "--no-renames", "--ignore-submodules=none")


@dataclass
class Manifest:
    head: str | None = None
    branch: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    """Each uncommitted path maps to its content's hash and, after a space, any staged hash."""
    unread: dict[str, str] = field(default_factory=dict)

    def fingerprint(self, counts: Callable[[str], bool] | None = None) -> str:
        return hashlib.sha256(f"{self.head}\0".encode() + self._serialised(counts)).hexdigest()[:32]

    def packed(self) -> bytes:
        return zlib.compress(self._serialised(None), 1)

    @classmethod
    def unpacked(cls, head: str | None, data: bytes | None) -> "Manifest":
        fields = os.fsdecode(zlib.decompress(data)).split("\0") if data else []
        return cls(head, files=dict(zip(fields[:-1:2], fields[1::2], strict=True)))

    def _serialised(self, counts: Callable[[str], bool] | None) -> bytes:
        paths = sorted(filter(counts, self.files))
        return os.fsencode("".join([f"{path}\0{self.files[path]}\0" for path in paths]))


async def take(project: Project, git: Git, scratch: str) -> Manifest:
    async with listing.as_repository(project, git, scratch) as repository:
        found = await _take(repository, 0)
    for name in (name for name in HOST_FILES if name in found.files):
        await _rehash_without_block(git, found, name)
    return found if project.git_dir else replace(found, branch=None)


async def changes(git: Git, then: Manifest, now: Manifest) -> list[str] | None:
    """List the paths whose content differs, committed or not. None means a commit is gone."""
    if then.head == now.head:
        if then.files == now.files:
            return []
        paths = then.files.keys() | now.files.keys()
        return sorted(path for path in paths if then.files.get(path) != now.files.get(path))
    empty = await git.line("hash-object", "-t", "tree", os.devnull) or ""
    options = ("diff-tree", "-r", "--raw", "-z", "--no-abbrev", "--no-renames")
    if (done := await git.attempt(*options, then.head or empty, now.head or empty, "--")).status:
        return None
    fields, committed = iter(os.fsdecode(done.stdout).split("\0")[:-1]), {}
    for header in fields:
        old_mode, mode, old, new, _ = header.lstrip(":").split()
        committed[next(fields)] = _content(old_mode, old), _content(mode, new)

    def content(side: int, path: str) -> str | None:
        if dirty := (then, now)[side].files.get(path):
            return dirty.partition(" ")[0]
        return committed[path][side] if path in committed else None

    paths = then.files.keys() | now.files.keys() | {p for p in committed if not _is_ours(p)}
    return sorted(path for path in paths if content(0, path) != content(1, path))


async def contents(git: Git, paths: Sequence[str]) -> dict[str, str]:
    """Return the content hash of each of these files, even of files that git ignores."""
    found = Manifest(files=dict.fromkeys(paths, ""))
    await _hash(git, list(found.files), found, _MAX_NESTING)
    return found.files


async def _take(git: Git, depth: int) -> Manifest:
    done, found = await git.attempt(*_STATUS, *_EVERY_CHANGE), Manifest()
    if done.status:
        raise git_failed(done.complaint)
    await anyio.to_thread.run_sync(_read_status, done.stdout, found)
    for line in os.fsdecode(done.stderr).splitlines():
        if line.startswith("warning: could not open directory '"):
            path, _, cause = line.partition("'")[2].rpartition("': ")
            found.unread[path] = cause
        elif line.endswith(": Permission denied"):
            found.unread[line.rpartition(": ")[0]] = "Permission denied"
    paths = list(found.files)
    batches = (paths[start : start + _BATCH] for start in range(0, len(paths), _BATCH))

    async def worker() -> None:
        for batch in batches:
            await _hash(git, batch, found, depth)

    await gather([worker] * _PARALLEL_BATCHES)
    return found


def _read_status(output: bytes, found: Manifest) -> None:
    for row in os.fsdecode(output).split("\0")[:-1]:
        if row[0] == "?":
            path, staged = row[2:].rstrip("/"), ""
        elif row[0] == "#":
            _, name, value = row.split(" ", 2)
            if name in ("branch.oid", "branch.head") and not value.startswith("("):
                setattr(found, "head" if name == "branch.oid" else "branch", value)
            continue
        else:
            *fields, path = row.split(" ", 10 if row[0] == "u" else 8)
            staged = "" if row[2] == "." else " " + ",".join(fields[7:])
        if not _is_ours(path):
            found.files[path] = found.files.get(path, "") + staged


def _is_ours(path: str) -> bool:
    if path[0] == "." and skipping.by_name(path, "", None) == skipping.OURS:
        return True
    return STATE_NAME in path and STATE_NAME in path.split("/")


async def _hash(git: Git, paths: Sequence[str], found: Manifest, depth: int) -> None:
    regular, folders = await anyio.to_thread.run_sync(_classify, git.root, paths, found)
    pending = list(regular)
    while pending:
        lines = os.fsencode("".join(f"{_quoted(path)}\n" for path in pending))
        done = await git.attempt("hash-object", "--no-filters", "--stdin-paths", stdin=lines)
        hashes = done.stdout.decode().split()
        for path, blob in zip(pending, hashes, strict=False):
            found.files[path] = blob + regular[path] + found.files[path]
        # git stops at the first file that it cannot read.
        for path in pending[len(hashes) : len(hashes) + 1]:
            _mark_unread(found, path, done.complaint.rpartition(": ")[2])
        pending = pending[len(hashes) + 1 :]
    for path in folders:
        if depth >= _MAX_NESTING:
            _mark_unread(found, path, "it is a folder, or a repository nested too deep")
        elif os.path.exists(os.path.join(git.root, path, ".git")):
            try:
                inner = await _take(git.inside(path), depth + 1)
            except MuscleError as error:
                _mark_unread(found, path, error.message)
                continue
            state = inner.fingerprint() if inner.files else inner.head or ABSENT
            found.files[path] = state + found.files[path]
            found.unread |= {f"{path}/{name}": why for name, why in inner.unread.items()}
        else:
            found.files[path] = ABSENT + found.files[path]  # A folder now has a file's name.


def _classify(root: str, paths: Sequence[str], found: Manifest) -> tuple[dict[str, str], list[str]]:
    """Record the paths that git need not hash, and return the regular files and the folders.

    Each regular file maps to "x" if it is executable, and otherwise to "".
    """
    regular, folders, is_root = {}, [], os.geteuid() == 0
    for path in paths:
        try:
            mode = os.lstat(full := f"{root}/{path}").st_mode
            if stat.S_ISREG(mode) and (is_root or mode & stat.S_IRUSR):
                regular[path] = "x" if mode & stat.S_IXUSR else ""
            elif stat.S_ISLNK(mode):
                target = os.fsencode(os.readlink(full))
                blob = hashlib.sha1(b"blob %d\0%s" % (len(target), target), usedforsecurity=False)
                found.files[path] = blob.hexdigest() + found.files[path]
            elif stat.S_ISDIR(mode):
                folders.append(path)
            else:
                why = "Permission denied" if stat.S_ISREG(mode) else "it is not a regular file"
                _mark_unread(found, path, why)
        except (FileNotFoundError, NotADirectoryError):
            found.files[path] = ABSENT + found.files[path]
        except OSError as error:
            _mark_unread(found, path, str(error.strerror))
    return regular, folders


def _mark_unread(found: Manifest, path: str, why: str) -> None:
    found.files[path], found.unread[path] = "?" + found.files[path], why


def _quoted(path: str) -> str:
    if path[0] != '"' and "\n" not in path and "\r" not in path:
        return path
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"}
    return '"' + "".join(escapes.get(char, char) for char in path) + '"'


def _content(mode: str, blob: str) -> str:
    if not int(mode):
        return ABSENT
    return blob + "x" if mode == "100755" else blob


async def _rehash_without_block(git: Git, found: Manifest, name: str) -> None:
    """Hash `CLAUDE.md` or `AGENTS.md` without muscle's block, which is not the user's work."""
    path = os.path.join(git.root, name)
    if name in found.unread or os.path.islink(path) or not os.path.isfile(path):
        return
    text = decode(os.fsencode(read_or_empty(path))) or ""
    committed = b""
    if found.head:
        committed = (await git.attempt("cat-file", "blob", f"{found.head}:{name}")).stdout
    staged = "".join(found.files[name].partition(" ")[1:])
    if skipping.changed_only_by_us(name, decode(committed), text) and not staged:
        del found.files[name]
    else:
        found.files[name] = digest(skipping.without_our_block(text)) + staged
