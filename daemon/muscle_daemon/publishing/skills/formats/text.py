"""Define what all editors of configuration files share. Each raises ValueError with a reason."""

import codecs
from collections.abc import Callable
from typing import NamedTuple


class Format(NamedTuple):
    """The functions that read, write and remove muscle's part of a file, which a key identifies."""

    read: Callable[[bytes, str], bytes | None]
    """Given a file and a key, this returns the part, as the same bytes whatever its layout."""
    put: Callable[[bytes, str, bytes], bytes]
    """Given a file, a key and a part, this returns the file with the part in it."""
    drop: Callable[[bytes, str, bytes], bytes]
    """Given a file, a key and the file as it was before installing, this removes the part."""
    exclusive: bool = True
    """If this is true, a part that muscle did not write conflicts with muscle's own."""


def textual(
    read: Callable[[str, str], str | None],
    put: Callable[[str, str, str], str],
    drop: Callable[[str, str, str], str],
    *,
    exclusive: bool = True,
) -> Format:
    """Build a format from functions on text, preserving a byte order mark and non-UTF-8 bytes."""

    def reading(data: bytes, key: str) -> bytes | None:
        part = read(_decoded(data), key)
        return None if part is None else part.encode()

    def editing(edit: Callable[[str, str, str], str]) -> Callable[[bytes, str, bytes], bytes]:
        def edited(data: bytes, key: str, other: bytes) -> bytes:
            text = edit(_decoded(data), key, _decoded(other))
            mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
            return mark + text.encode(errors="surrogateescape")

        return edited

    return Format(reading, editing(put), editing(drop), exclusive)


def newline_of(text: str) -> str:
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def ended(text: str) -> str:
    return text if not text or text.endswith("\n") else text + newline_of(text)


def _decoded(data: bytes) -> str:
    if b"\0" in data:
        raise ValueError("it is not UTF-8 text")
    return data.decode("utf-8-sig", errors="surrogateescape")
