"""Give a model masked access to the files of a checkout.

A path is allowed only if git lists it as tracked or untracked. Each file is masked as a whole
before any part of it is given out.
"""

import contextlib
import os
import posixpath
from collections.abc import AsyncIterator, Iterable, Sequence

import anyio

from muscle_client.wire.project import STATE_NAME, Project, is_within
from muscle_daemon.domain import globs
from muscle_daemon.domain.record import nearest
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.domain.text import one_line, plain, split_lines, without_colours
from muscle_daemon.domain.tool import RefusedError
from muscle_daemon.languages import language_in
from muscle_daemon.system.masking import Masked, mask, mask_source
from muscle_daemon.system.secrets import is_secret_file
from muscle_daemon.workspace import encryption, listing
from muscle_daemon.workspace.content import Content, FileCache, from_blob, read_blobs
from muscle_daemon.workspace.git import Git, git_failed
from muscle_daemon.workspace.scope import Scope

_LINE_WIDTH = 400
_GIT_SECONDS = 20
_LINK = "symbolic link"


class Tree:
    def __init__(
        self,
        git: Git,
        paths: Iterable[str],
        files: FileCache,
        most_bytes: int,
        credentials: frozenset[str],
    ) -> None:
        self.git = git
        self.paths = dict.fromkeys(path for path in paths if not why_withheld(path))
        """The keys are the paths that a model may read, in order."""
        self.most_bytes = most_bytes
        self.revision: str | None = None
        """This is a commit, or "" for git's index, if files are not read from the disk."""
        self._blobs: dict[str, str] = {}
        self._fetched: dict[str, bytes | int] = {}
        self._files = files
        self._credentials = credentials
        self._secrets = set(credentials)
        self._loaded: dict[str, tuple[list[str], frozenset[int]]] = {}

    async def at(self, revision: str) -> "Tree":
        """Return the files as they are in a commit, or in git's index if `revision` is empty."""
        command = ("ls-tree", "-r", "-z", revision) if revision else ("ls-files", "--stage", "-z")
        rows = (row.partition("\t") for row in await self.git.fields(*command))
        column = 2 if revision else 1
        blobs = {path: entry.split()[column] for entry, _, path in rows if entry.startswith("100")}
        tree = Tree(self.git, blobs, self._files, self.most_bytes, self._credentials)
        tree.revision, tree._blobs, tree._secrets = revision, blobs, self._secrets
        return tree

    def leave_out(self, patterns: Sequence[str]) -> None:
        excluded = globs.compiled(*patterns)
        self.paths = {path: None for path in self.paths if not excluded.match(path)}

    async def fetch(self, paths: Iterable[str]) -> None:
        """Get files ready for `text_of`, which cannot read a revision's files by itself."""
        wanted = {self._blobs[path] for path in paths if path in self._blobs}
        self._fetched |= await read_blobs(self.git, wanted - self._fetched.keys(), self.most_bytes)

    async def sources(self, paths: Sequence[str]) -> list[Source]:
        """Open these files without masking them, and leave out any that cannot be read."""

        def open_all() -> list[Source]:
            found = []
            for path in paths:
                with contextlib.suppress(RefusedError):
                    found.append(self._content(path).source(path))
            return found

        await self.fetch(paths)
        return await anyio.to_thread.run_sync(open_all) if paths else []

    def under(self, folder: str) -> list[str]:
        return [path for path in self.paths if not folder or is_within(path, folder)]

    async def lines(self, path: str) -> list[str]:
        """Return a file's masked lines, cached so that quotes are checked against that text."""
        return (await self._opened(path))[0]

    async def masked_lines(self, path: str) -> frozenset[int]:
        """Return the numbers of a file's lines in which a secret was masked."""
        return (await self._opened(path))[1]

    def mask(self, text: str) -> str:
        """Mask text that is not from a file, hiding every secret seen in a file so far too."""
        return mask(without_colours(text), self._secrets.copy())

    def mask_file(self, path: str, text: str, also: Iterable[str] = ()) -> Masked:
        code = language_in(path, text).kind == "code"
        masked = mask_source(text, self._credentials.union(also), code=code)
        self._secrets |= masked.values
        return masked

    def text_of(self, path: str) -> str:
        """Return a file's text without masking it. Call this in a thread."""
        try:
            return self._content(path).read()
        except UnreadableError as error:
            raise RefusedError(f"{path} cannot be read: {error}.") from None

    def _content(self, path: str) -> Content:
        if path not in self.paths:
            name = path.rpartition("/")[2]
            alike = [known for known in self.paths if known.rpartition("/")[2] == name]
            guess = f" Did you mean {nearest(path, alike[:200])}?" if alike else ""
            cause = "is a folder" if self.under(path) else "does not exist, or git ignores it"
            raise RefusedError(f"{one_line(path or '.', 100)} {cause}.{guess}")
        try:
            if self.revision is not None:
                content = from_blob(path, self._fetched.get(self._blobs[path]))
            elif self._is_behind_a_link(posixpath.dirname(path)):
                content = _LINK
            else:
                content = self._files.open(self.git.root, path, self.most_bytes)
        except (OSError, UnreadableError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            raise RefusedError(f"{path} cannot be read: {cause}.") from None
        if content == _LINK:
            raise RefusedError(f"{path} is behind a symbolic link, and links are not followed.")
        if isinstance(content, str):
            raise RefusedError(f"{path} is not read: {content}.")
        if content.facts.language[:2] == ("notebook", "data"):
            raise RefusedError(f"{path} is not read: it is not a valid notebook.")
        return content

    def _is_behind_a_link(self, folder: str) -> bool:
        full = os.path.normpath(os.path.join(self.git.root, folder))
        return os.path.realpath(full) != full

    async def ask_git(self, *arguments: str, stdin: bytes = b"", accept: int = 0) -> bytes:
        """Run git with a time limit, since a pattern or a search of history can take very long."""
        with anyio.move_on_after(_GIT_SECONDS):
            done = await self.git.attempt(*arguments, stdin=stdin)
            if done.status not in (0, accept):
                raise RefusedError(self.mask(git_failed(done.complaint).message))
            return done.stdout
        raise RefusedError(f"It was stopped after {_GIT_SECONDS} seconds. Ask for less.")

    async def _opened(self, path: str) -> tuple[list[str], frozenset[int]]:
        if path not in self._loaded:
            await self.fetch([path])
            self._loaded[path] = await anyio.to_thread.run_sync(self._load, path)
        return self._loaded[path]

    def _load(self, path: str) -> tuple[list[str], frozenset[int]]:
        text = self.text_of(path)
        lines = split_lines(self.mask_file(path, text).text)
        pairs = enumerate(zip(lines, split_lines(text), strict=False), 1)
        return lines, frozenset(number for number, (shown, real) in pairs if shown != real)


@contextlib.asynccontextmanager
async def opened(
    project: Project,
    git: Git,
    scratch: str,
    files: FileCache,
    most_bytes: int,
    credentials: frozenset[str],
) -> AsyncIterator[Tree]:
    entries = await listing.list_entries(project, git, Scope("folder", ""), scratch)
    paths = [entry.path for entry in entries if not entry.skip and not entry.problem]
    secret = await encryption.encrypted(git, paths, project.common_dir)
    paths = [path for path in paths if path not in secret]
    async with contextlib.AsyncExitStack() as stack:
        if git.program:
            git = await stack.enter_async_context(listing.as_repository(project, git, scratch))
        yield Tree(git, paths, files, most_bytes, credentials)


def checked_path(name: str) -> str:
    """Validate and normalise a path that a model gave. The root becomes the empty string."""
    path = posixpath.normpath(name.strip())
    if path.startswith("/") or path.partition("/")[0] == "..":
        raise RefusedError("A path starts at the project's root, and stays inside it.")
    if reason := why_withheld(path):
        raise RefusedError(f"{one_line(path, 100)} is never read: {reason}.")
    return "" if path == "." else path


def why_withheld(path: str) -> str | None:
    if {".git", STATE_NAME} & set(path.lower().split("/")):
        return "it belongs to git or to muscle"
    if is_secret_file(path):
        return "it exists to hold secrets"
    # A line break in a name could forge a line of a result.
    return None if path.isprintable() else "its name is not printable"


def shown(line: str) -> str:
    """Shorten and escape one line of a file for a prompt or a report."""
    extra = len(line) - _LINE_WIDTH
    text = plain(line[:_LINE_WIDTH], 6 * _LINE_WIDTH)
    return f"{text} [cut: {extra:,} more characters]" if extra > 0 else text


def numbered(lines: Iterable[str], first: int) -> list[str]:
    return [f"{number}|{shown(line)}" for number, line in enumerate(lines, first)]
