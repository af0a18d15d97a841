"""What the editors of configuration files share. Each raises ValueError, with the reason."""

import codecs
from collections.abc import Callable
from typing import NamedTuple


class Format(NamedTuple):
    """How our part of a file is found, put in and taken out. A key says which part is ours."""

    read: Callable[[bytes, str], bytes | None]
    """From the file and the key. The same part gives the same bytes, however it is laid out."""
    put: Callable[[bytes, str, bytes], bytes]
    """From the file, the key and the part."""
    drop: Callable[[bytes, str, bytes], bytes]
    """From the file, the key, and the file as it was before the part went in."""
    exclusive: bool = True
    """Whether a part that we did not write is in the way of ours."""


def textual(
    read: Callable[[str, str], str | None],
    put: Callable[[str, str, str], str],
    drop: Callable[[str, str, str], str],
    *,
    exclusive: bool = True,
) -> Format:
    """A byte order mark, and bytes that are not UTF-8, come through unchanged."""

    def reading(data: bytes, key: str) -> bytes | None:
        part = read(_decoded(data), key)
        return None if part is None else part.encode()

    def editing(edit: Callable[[str, str, str], str]) -> Callable[[bytes, str, bytes], bytes]:
        def edited(data: bytes, key: str, other: bytes) -> bytes:
            text = edit(_decoded(data), key, _decoded(other))
            mark = codecs.BOM_UTF8 * data.startswith(codecs.BOM_UTF8)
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
