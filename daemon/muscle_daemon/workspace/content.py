"""Read files and git blobs, caching enough about each file to avoid opening it again."""

import functools
import hashlib
import os
import stat
import time
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from muscle_client.wire.decoding import decode, decode_as, encoding_of
from muscle_daemon.domain.language import Language
from muscle_daemon.domain.source import Source, UnreadableError
from muscle_daemon.domain.text import shown_path
from muscle_daemon.languages import language_in
from muscle_daemon.workspace import notebooks
from muscle_daemon.workspace.git import Git
from muscle_daemon.workspace.skipping import looks_generated

LARGEST_FILE = 100_000_000
"""No setting lets a review read a larger file."""

# A file can change twice within one tick of the file system's clock.
_SETTLED_SECONDS = 2
_MAX_CACHED_FILES = 200_000


class FileFacts(NamedTuple):
    language: Language
    digest: str
    size: int
    line_count: int
    generated: bool
    file_lines: tuple[int, ...] = ()
    encoding: str = "utf-8"


class Content(NamedTuple):
    facts: FileFacts
    read: Callable[[], str]

    def source(self, path: str) -> Source:
        return Source(shown_path(path), *self.facts[:4], self.read, None, (), *self.facts[5:])


class FileCache:
    def __init__(self) -> None:
        self._known: dict[str, tuple[tuple[int, ...], FileFacts | None]] = {}

    def open(self, root: str, path: str, limit: int) -> Content | str:
        """Return a file's content, or the reason to skip the file. May raise OSError."""
        full = f"{root}/{path}"
        status = os.lstat(full)
        if not stat.S_ISREG(status.st_mode):
            kinds = {stat.S_IFLNK: "symbolic link", stat.S_IFDIR: "submodule"}
            return kinds.get(stat.S_IFMT(status.st_mode), "not a regular file")
        if status.st_size > bytes_allowed(path, limit):
            return oversized(status.st_size)
        found = self._text_file(full, path, status)
        is_too_long = not isinstance(found, str) and found.facts.size > limit
        return oversized(status.st_size) if is_too_long else found

    def _text_file(self, full: str, path: str, status: os.stat_result) -> Content | str:
        signature = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        known, facts = self._known.get(full, ((), None))
        if known == signature:
            if facts is None:
                return "binary"
            return Content(facts, functools.partial(_read_once, full, path, facts.digest, []))
        settled = time.time() - status.st_ctime > _SETTLED_SECONDS
        content = from_bytes(path, _read(full))
        if settled:
            if len(self._known) >= _MAX_CACHED_FILES:
                self._known.clear()
            self._known[full] = signature, content.facts if content else None
        return content or "binary"

    def digests(self, root: str, paths: Iterable[str]) -> dict[str, str]:
        """Map text files to their digests, and missing files to "". Others are left out."""
        found = {}
        for path in paths:
            try:
                # This runs over thousands of files for every list, so it spares itself `open`.
                status = os.lstat(full := f"{root}/{path}")
                known, facts = self._known.get(full, ((), None))
                if known != (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns):
                    opened = self.open(root, path, LARGEST_FILE)
                    facts = None if isinstance(opened, str) else opened.facts
                if facts:
                    found[path] = facts.digest
            except (FileNotFoundError, NotADirectoryError):
                if "\\" not in path:  # A name that was escaped cannot be looked up.
                    found[path] = ""
            except OSError:
                continue
        return found


def bytes_allowed(path: str, limit: int) -> int:
    """Return the most bytes to read of a file. A notebook's outputs do not count as its size."""
    return min(LARGEST_FILE, 50 * limit) if notebooks.is_notebook(path) else limit


def text_of(path: str, data: bytes) -> str | None:
    """Return a file's text as every stage reads it, or None if it is binary."""
    text = decode(data)
    return text and notebooks.as_script(path, text).text


def from_bytes(path: str, data: bytes) -> Content | None:
    text = decode_as(data, encoding := encoding_of(data))
    return None if text is None else from_text(path, text, encoding or "")


def read_again(root: str, path: str, digest: str) -> str:
    """Read a file without keeping its text, if it still has this digest."""
    return _read_once(f"{root}/{path}", path, digest, [])


def from_blob(path: str, data: bytes | int | None) -> Content | str:
    """Turn what `read_blobs` gave for a file into its content, or the reason to skip the file."""
    if data is None:
        raise UnreadableError("its content is missing from the repository")
    if isinstance(data, int):
        return oversized(data)
    return from_bytes(path, data) or "binary"


def from_text(path: str, text: str, encoding: str = "utf-8") -> Content:
    text, file_lines = notebooks.as_script(path, text)
    digest = hashlib.sha256(text.encode()).hexdigest()[:32]
    lines = text.count("\n") + (text[-1:] not in ("", "\n"))
    generated = not file_lines and looks_generated(path, text)
    facts = FileFacts(
        language_in(path, text), digest, len(text), lines, generated, file_lines, encoding
    )
    return Content(facts, lambda: text)


async def read_blobs(git: Git, blobs: Collection[str], limit: int) -> dict[str, bytes | int]:
    """Return the bytes of each git blob that exists, or only its size if that is over `limit`."""
    if not blobs:
        return {}
    listing = await git.run("cat-file", "--batch-check", stdin="\n".join(blobs).encode() + b"\n")
    rows = [line.split() for line in listing.decode().splitlines()]
    found: dict[str, bytes | int] = {row[0]: int(row[2]) for row in rows if len(row) == 3}
    sizes = {blob: size for blob, size in found.items() if isinstance(size, int) and size <= limit}
    if sizes:
        data = await git.run("cat-file", "--batch", stdin="\n".join(sizes).encode() + b"\n")
        position = 0
        for blob, size in sizes.items():
            position = data.index(b"\n", position) + 1
            found[blob] = data[position : position + size]
            position += size + 1
    return found


def oversized(size: int) -> str:
    return f"oversized ({size:,} bytes; see review.max_file_bytes)"


def _read_once(full: str, path: str, digest: str, held: list[str]) -> str:
    """Return a file's text if it still has this digest. `held` keeps the text between calls."""
    if not held:
        try:
            content = from_bytes(path, _read(full))
        except OSError as error:
            raise UnreadableError(f"cannot be read: {error.strerror}") from error
        if content is None or content.facts.digest != digest:
            raise UnreadableError("changed while it was being reviewed")
        held.append(content.read())
    return held[0]


def _read(path: str) -> bytes:
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read()
