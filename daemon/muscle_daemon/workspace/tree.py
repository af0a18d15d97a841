"""Give a model masked access to the files of a checkout.

A path is allowed only if git lists it as tracked or untracked. Each file is masked as a whole
before any part of it is given out.
"""

import contextlib
import os
import posixpath
from collections.abc import AsyncIterator, Iterable

import anyio

from muscle_client.wire.project import STATE_NAME, Project, is_within
from muscle_daemon.domain.record import nearest
from muscle_daemon.domain.source import UnreadableError
from muscle_daemon.domain.text import one_line, plain, split_lines, without_colours
from muscle_daemon.domain.tool import RefusedError
from muscle_daemon.languages import language_of
from muscle_daemon.system.masking import Masked, mask, mask_source
from muscle_daemon.system.secrets import is_secret_file
from muscle_daemon.workspace import listing
from muscle_daemon.workspace.content import FileCache
from muscle_daemon.workspace.git import Git, git_failed
from muscle_daemon.workspace.scope import Scope

_LINE_WIDTH = 400
_GIT_SECONDS = 20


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
        self._files = files
        self._credentials = credentials
        self._secrets = set(credentials)
        self._loaded: dict[str, tuple[list[str], frozenset[int]]] = {}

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
        code = language_of(path, text[:200].partition("\n")[0]).kind == "code"
        masked = mask_source(text, self._credentials.union(also), code=code)
        self._secrets |= masked.values
        return masked

    def text_of(self, path: str) -> str:
        """Return a file's text without masking it. Call this in a thread."""
        if path not in self.paths:
            name = path.rpartition("/")[2]
            alike = [known for known in self.paths if known.rpartition("/")[2] == name]
            guess = f" Did you mean {nearest(path, alike[:200])}?" if alike else ""
            cause = "is a folder" if self.under(path) else "does not exist, or git ignores it"
            raise RefusedError(f"{one_line(path or '.', 100)} {cause}.{guess}")
        full = os.path.join(self.git.root, path)
        if os.path.realpath(full) != full:
            raise RefusedError(f"{path} is behind a symbolic link, and links are not followed.")
        try:
            content = self._files.open(self.git.root, path, self.most_bytes)
            if isinstance(content, str):
                raise RefusedError(f"{path} is not read: {content}.")
            return content.read()
        except (OSError, UnreadableError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            raise RefusedError(f"{path} cannot be read: {cause}.") from None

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
