"""Make a throwaway copy of a checkout, in which a project's code can be changed and run.

The copy is a separate repository that shares the user's objects. Unlike `git worktree add`, this
writes nothing into their `.git` and runs none of their hooks, and a crash leaves nothing to prune.
"""

import contextlib
import os
import re
import shutil
import time
from collections.abc import AsyncIterator, Iterable

import anyio

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.files import read_or_empty
from muscle_client.wire.project import STATE_NAME, Project, is_within
from muscle_daemon.domain.text import digest, one_line
from muscle_daemon.system.scratch import put, scratch_folder
from muscle_daemon.workspace import listing, raw_diff
from muscle_daemon.workspace.git import Git
from muscle_daemon.workspace.scope import Scope, shallow_ends

_NOT_COPIED = frozenset(
    f"{STATE_NAME} .git __pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox "
    ".cache .vite .vite-temp .vitest .turbo .next .gradle .idea htmlcov coverage".split()
)
_LASTING = "copy-"
_BUILT = frozenset(["dist", "build", "target", "out"])
_MANIFESTS = ("go.mod", "go.work", "Cargo.toml", "package.json", "tsconfig.json", "pyproject.toml")
_MOST_IGNORED_BYTES = 300_000_000


@contextlib.asynccontextmanager
async def of_present(
    project: Project, git: Git, scratch: str, role: str | None = None
) -> AsyncIterator[Git]:
    """Yield a Git whose `root` is a copy of the checkout, with its uncommitted work.

    A copy with a `role` gets the same path each time if that is free, so tools' caches still apply.
    """
    entries = await listing.list_entries(project, git, Scope("folder", ""), scratch)
    name = role and f"{_LASTING}{digest(project.checkout)[:8]}-{role}"
    async with _prepared(project, git, scratch, name) as copy:
        paths = [entry.path.rstrip("/") for entry in entries]
        if project.git_dir and ".gitmodules" in paths:
            paths += await git.fields("ls-files", "-z", "--recurse-submodules")
        await anyio.to_thread.run_sync(_copy_all, project.checkout, copy.root, paths)
        if project.git_dir and await copy.line("rev-parse", "--quiet", "--verify", "HEAD"):
            await copy.run("read-tree", "HEAD")
        yield copy


@contextlib.asynccontextmanager
async def of_commit(project: Project, git: Git, scratch: str, commit: str) -> AsyncIterator[Git]:
    async with _prepared(project, git, scratch) as copy:
        checkout = ("checkout", "--quiet", "--force", "--detach", commit)
        done = await copy.attempt(*checkout)
        # Some versions of git report a file that they could not write, and yet succeed.
        if done.status or b"error:" in done.stderr:
            await _fetch_files(git, commit)
            await copy.run(*checkout)
        yield copy


async def _fetch_files(git: Git, commit: str) -> None:
    """Have a partial clone fetch a commit's files, which it does in one go to diff them."""
    done = await git.attempt("diff-tree", "--shortstat", await raw_diff.empty_tree(git), commit)
    if done.status:
        cause = one_line(done.complaint, 200)
        message = f"This clone lacks the files of {commit[:12]}, and cannot fetch them: {cause}"
        hint = "Check that `git fetch` works, or make a full clone."
        raise MuscleError("GIT_FAILED", message, hint)


def has_lasting_path(root: str) -> bool:
    return os.path.basename(os.path.dirname(root)).startswith(_LASTING)


@contextlib.asynccontextmanager
async def _prepared(
    project: Project, git: Git, scratch: str, name: str | None = None
) -> AsyncIterator[Git]:
    """Yield a copy that has the history and ignored files, such as dependencies, but no sources."""
    async with scratch_folder(scratch, name) as parent:
        # Some builds and imports depend on the folder's name.
        root = os.path.join(os.path.realpath(parent), os.path.basename(project.checkout) or "root")
        os.mkdir(root)
        _link_neighbours(project.checkout, root)
        copy = Git(root, {k: v for k, v in git.env.items() if k != "GIT_INDEX_FILE"})
        if project.common_dir:
            await _share_history(project.common_dir, git, copy)
        ignored = await listing.ignored_paths(project, git, scratch)
        await anyio.to_thread.run_sync(_copy_ignored, project.checkout, root, ignored)
        yield copy


def _link_neighbours(checkout: str, root: str) -> None:
    """Link the folders beside the checkout that its manifests name by a path with `..`."""
    manifests = "".join(read_or_empty(f"{checkout}/{name}") for name in _MANIFESTS)
    for name in set(re.findall(r"(?<![\w./])\.\./(\w[\w.-]*)", manifests)):
        source, target = (os.path.join(os.path.dirname(each), name) for each in (checkout, root))
        if os.path.isdir(source) and not os.path.lexists(target):
            os.symlink(source, target)


async def _share_history(common_dir: str, git: Git, copy: Git) -> None:
    hashing = await git.line("rev-parse", "--show-object-format")
    # The project's tools may use a git library that reads no other format of refs.
    plain = copy.using(GIT_DEFAULT_REF_FORMAT="files")
    await plain.run("init", "--quiet", "--template=", f"--object-format={hashing}")
    await copy.run("config", "core.hooksPath", os.devnull)
    # Short of copying all objects, git has no command that writes these two files.
    own = os.path.join(copy.root, ".git")
    with open(os.path.join(own, "objects/info/alternates"), "wb") as file:
        file.write(os.fsencode(os.path.join(common_dir, "objects")) + b"\n")
    if ends := await shallow_ends(git, "--all"):
        put(own, "shallow", "".join(f"{commit}\n" for commit in ends))
    # Builds read their version from tags.
    if tags := await git.run(
        "for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags"
    ):
        await copy.run("update-ref", "--stdin", stdin=tags)
    if head := await git.line("rev-parse", "--quiet", "--verify", "HEAD"):
        await copy.run("update-ref", "--no-deref", "HEAD", head)


def _copy_all(checkout: str, root: str, paths: Iterable[str]) -> None:
    for path in paths:
        anyio.from_thread.check_cancelled()
        # A tracked folder may since have become a link, and writes must not follow our copy of it.
        if os.path.realpath(folder := os.path.dirname(f"{checkout}/{path}")) == folder:
            _copy(checkout, root, path)


def _copy(checkout: str, root: str, path: str) -> None:
    """Copy a file, link or folder without its timestamps, so that builds treat it as new."""
    source, target = f"{checkout}/{path}", f"{root}/{path}"
    if os.path.lexists(target) and not os.path.isdir(target):
        return
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if os.path.islink(source):
            if not os.path.lexists(target):
                os.symlink(_redirected(checkout, root, source), target)
        elif os.path.isdir(source):
            os.makedirs(target, exist_ok=True)
            for name in set(os.listdir(source)) - _NOT_COPIED:
                _copy_or_link(checkout, root, f"{path}/{name}")
        elif os.path.isfile(source):
            shutil.copy(source, target)


def _copy_or_link(checkout: str, root: str, path: str) -> None:
    source, target = f"{checkout}/{path}", f"{root}/{path}"
    if os.path.basename(path) == "node_modules" and os.path.isdir(source):
        _link_packages(checkout, root, path)
    elif _is_virtualenv(source) and not os.path.lexists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.symlink(source, target)
    else:
        _copy(checkout, root, path)


def _copy_ignored(checkout: str, root: str, paths: Iterable[str]) -> None:
    """Copy or link the ignored files, as tests may need generated sources or built extensions."""
    room = _MOST_IGNORED_BYTES
    for path in paths:
        anyio.from_thread.check_cancelled()
        source = f"{checkout}/{path}"
        if _NOT_COPIED.intersection(path.split("/")):
            continue
        if os.path.basename(path) == "node_modules" or _is_virtualenv(source):
            _copy_or_link(checkout, root, path)
        # Cargo and other tools put this tag in folders that they can rebuild.
        elif os.path.exists(f"{source}/CACHEDIR.TAG"):
            continue
        elif (size := _size(source, room)) <= room:
            room -= size
            _copy_or_link(checkout, root, path)
            _backdate(f"{root}/{path}")
        # A build in the copy must not write through a link.
        elif _BUILT.isdisjoint(path.split("/")):
            os.makedirs(os.path.dirname(f"{root}/{path}"), exist_ok=True)
            os.symlink(source, f"{root}/{path}")


def _backdate(path: str) -> None:
    """Make ignored files older than the sources, or a build would take them to be up to date."""
    inside = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    then = time.time() - 3600
    for each in [] if os.path.islink(path) else [path, *inside]:
        with contextlib.suppress(OSError):
            os.utime(each, (then, then), follow_symlinks=False)


def _link_packages(checkout: str, root: str, path: str) -> None:
    """Link each package in a `node_modules`, so that workspace packages can point into the copy."""
    os.makedirs(f"{root}/{path}", exist_ok=True)
    for name in set(os.listdir(f"{checkout}/{path}")) - _NOT_COPIED:
        source, target = f"{checkout}/{path}/{name}", f"{root}/{path}/{name}"
        if (name == ".bin" or name.startswith("@")) and os.path.isdir(source):
            _link_packages(checkout, root, f"{path}/{name}")
        elif not os.path.lexists(target):
            os.symlink(_redirected(checkout, root, source), target)


def _redirected(checkout: str, root: str, source: str) -> str:
    real = os.path.realpath(source)
    own = is_within(real, checkout) and "/node_modules/" not in real[len(checkout) :] + "/"
    return root + real[len(checkout) :] if own else real


def _is_virtualenv(path: str) -> bool:
    return os.path.isfile(f"{path}/pyvenv.cfg") or os.path.isdir(f"{path}/conda-meta")


def _size(path: str, enough: int) -> int:
    total = 0
    with contextlib.suppress(OSError):
        if os.path.islink(path) or not os.path.isdir(path):
            return os.lstat(path).st_size
        for name in set(os.listdir(path)) - _NOT_COPIED - {"node_modules"}:
            if not _is_virtualenv(f"{path}/{name}"):
                # Each file counts as a block at least, so that a million empty ones are too many.
                total += 4096 + _size(f"{path}/{name}", enough)
            if total > enough:
                break
    return total
