"""Edit the user's files atomically, in their own encoding, and only inside a given root."""

import codecs
import difflib
import os
import re
import stat

from muscle_client.wire.decoding import decode, encoding_of
from muscle_client.wire.project import STATE_NAME
from muscle_daemon.domain import cells
from muscle_daemon.system import user_files
from muscle_daemon.workspace import notebooks

_ROW = re.compile(r"([^\r\n]*)(\r\n|\r|\n)|([^\r\n]+)")
_BOM_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


class EditError(Exception):
    """An edit was refused. The message gives the reason, as in "a.py is read-only"."""


def checked_path(root: str, path: str) -> str:
    """Return a file's full path, or refuse if writing there is unsafe. `root` must be resolved."""
    parts = path.split("/")
    if {"", ".", ".."} & set(parts) or not path.isprintable():
        raise EditError(f"{path!r} is not a plain path inside the project")
    # Some file systems ignore case.
    if {".git", STATE_NAME} & {part.lower() for part in parts}:
        raise EditError(f"{path} belongs to git or to muscle")
    full = os.path.join(root, path)
    if os.path.realpath(full) != full:
        raise EditError(f"{path} is a symbolic link, or lies behind one")
    if os.path.lexists(full) and not os.path.isfile(full):
        raise EditError(f"{path} is not a regular file")
    return full


def read(root: str, path: str) -> bytes | None:
    """Return the bytes of a file inside the root, or None if there is no such file."""
    try:
        with open(checked_path(root, path), "rb") as file:
            return file.read()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise EditError(f"{path} cannot be read: {error.strerror}") from error


def write(root: str, path: str, data: bytes | None) -> None:
    """Write a file inside the root, or delete it if `data` is None. May raise OSError."""
    full = checked_path(root, path)
    if os.path.exists(full) and not os.stat(full).st_mode & stat.S_IWUSR:
        raise EditError(f"{path} is read-only")
    user_files.write(full, data)


def saved_as(path: str, original: bytes, text: str) -> bytes:
    """Return the bytes of a file whose text, as `content.text_of` gives it, is to be `text`."""
    if notebooks.is_notebook(path) and text.startswith(cells.HEADER):
        try:
            text = notebooks.with_script(decode(original) or "", text)
        except ValueError as error:
            raise EditError(str(error)) from None
    return encoded_like(original, text)


def encoded_like(original: bytes, text: str) -> bytes:
    """Encode `text`, whose lines end in `\\n`, with the original's encoding, BOM and line ends."""
    mark = next((mark for mark in _BOM_ENCODINGS if original.startswith(mark)), b"")
    encoding = _BOM_ENCODINGS[mark] if mark else encoding_of(original) or "ascii"
    try:
        raw = original[len(mark) :].decode(encoding)
        if mark + raw.encode(encoding) != original:
            raise UnicodeError
        data = mark + (_with_line_ends(raw, text) if "\r" in raw else text).encode(encoding)
        if decode(data) == text:
            return data
    except UnicodeError:
        pass
    raise EditError(f"the change cannot be written in the file's encoding, {encoding}")


def _with_line_ends(raw: str, text: str) -> str:
    """Give `text` the line ends of `raw`. A new line takes the end of the line it replaces."""
    old = [(row[1] or row[3] or "", row[2] or "") for row in _ROW.finditer(raw)]
    new = text.split("\n")
    ends, usual = [""] * len(new), old[0][1] or "\n"
    matcher = difflib.SequenceMatcher(None, [line for line, _ in old], new)
    for _, first, last, start, end in matcher.get_opcodes():
        for index in range(start, end):
            old_index = min(first + index - start, max(first, last - 1), len(old) - 1)
            ends[index] = old[old_index][1] or usual
    ends[-1] = ""
    return "".join(line + end for line, end in zip(new, ends, strict=True))
