"""Turn a file's bytes into text whose line numbers are those that an editor shows."""

import codecs
import contextlib
import os
import re
import sys

from muscle_client.wire.errors import MuscleError

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_COOKIE = re.compile(rb"(?:[^\n]*\n)?[ \t]*#[^\n]*?coding[:=][ \t]*([-\w.]+)")
_CONTROL_BYTES = bytes([*range(1, 8), *range(14, 27), *range(28, 32)])
_SAMPLE = 8000
_LARGEST_INPUT = 1024 * 1024


def decode(data: bytes) -> str | None:
    """Decode a file's bytes and normalise its line endings, or return None for a binary file."""
    text = _decode(data)
    if text is None or "\0" in text[:_SAMPLE]:
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(path: str, *, regular: bool = False) -> str:
    """Read a text file of up to 1 MiB, or standard input for `-`.

    A daemon passes `regular`, which refuses anything but a regular file.
    """
    try:
        if regular and not os.path.isfile(path):
            raise FileNotFoundError(0, "it is not a file")
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(_LARGEST_INPUT + 1)
        if len(data) <= _LARGEST_INPUT and (text := decode(data)) is not None:
            return text
        cause = "it is larger than 1 MiB" if len(data) > _LARGEST_INPUT else "it is not text"
    except OSError as error:
        cause = str(error.strerror)
    name = "standard input" if path == "-" else path
    hint = "Name a text file of up to 1 MiB."
    raise MuscleError("BAD_INPUT", f"Cannot read {name}: {cause}.", hint)


def encoding_of(data: bytes) -> str | None:
    """Guess a file's encoding, or return None for a binary file."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    sample = data[:_SAMPLE]
    if b"\0" in sample:
        return _unmarked_utf16(data)
    if _decodes_as(data, "utf-8"):
        return "utf-8"
    if len(sample.translate(None, _CONTROL_BYTES)) < 0.98 * len(sample):
        return None
    if (cookie := _COOKIE.match(sample)) and _decodes_as(data, cookie[1].decode()):
        return cookie[1].decode()
    return "cp1252" if _decodes_as(data, "cp1252") else "latin-1"


def _decode(data: bytes) -> str | None:
    if data.isascii() and b"\0" not in data[:_SAMPLE]:
        return data.decode()
    encoding = encoding_of(data)
    # Some codecs that a cookie can name give text that is not valid Unicode.
    return encoding and data.decode(encoding, "replace").encode(errors="replace").decode()


def _decodes_as(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except (LookupError, ValueError):
        return False
    return True


def _unmarked_utf16(data: bytes) -> str | None:
    """Detect UTF-16 with no byte order mark: code is mostly ASCII, so every other byte is zero."""
    for encoding, high in (("utf-16-le", data[1:_SAMPLE:2]), ("utf-16-be", data[:_SAMPLE:2])):
        if high.count(0) > 0.7 * len(high):
            with contextlib.suppress(UnicodeDecodeError):
                text = data.decode(encoding)
                if "".join(text[:_SAMPLE].split()).isprintable():
                    return encoding
    return None
