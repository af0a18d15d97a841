"""Turn a file's bytes into text whose line numbers are those that an editor shows."""

import os
import re
import sys

from muscle_client.wire.errors import MuscleError

# The fewer the candidates, the better the guess at a source file, which is mostly ASCII.
_ENCODINGS = ("utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252", "latin_1")
_OTHER_SCRIPTS = ("cp1251", "gb18030", "big5", "cp932", "cp949")
_CONTROL = re.compile("[\x01-\x07\x0e-\x1a\x1c-\x1f]")
_SAMPLE = 8000
_LARGEST_INPUT = 1024 * 1024


def decode(data: bytes) -> str | None:
    """Decode a file's bytes and normalise its line endings, or return None for a binary file."""
    return decode_as(data, encoding_of(data))


def decode_as(data: bytes, encoding: str | None) -> str | None:
    """Do what `decode` does, given what `encoding_of` returned."""
    text = data.decode(encoding).removeprefix("\ufeff") if encoding else "\0"
    sample = text[:_SAMPLE]
    # Some encoding fits any bytes, so a short binary file shows only by its control characters.
    if "\0" in sample or (encoding != "utf-8" and len(_CONTROL.findall(sample)) > len(sample) / 50):
        return None
    if encoding in ("utf_16_le", "utf_16_be") and " " not in sample and "\n" not in sample:
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def encoding_of(data: bytes) -> str | None:
    """Return a file's encoding, which is a guess unless it is UTF-8, or None if nothing fits."""
    # The library would take about 3 in 100 UTF-8 files with accents or symbols for something else.
    if b"\0" not in data[:_SAMPLE] and data.decode(errors="ignore").encode() == data:
        return "utf-8"
    from charset_normalizer import from_bytes, utils

    # Accents stand alone. From those, the library cannot tell Western text from Cyrillic.
    others = _OTHER_SCRIPTS if re.search(rb"[\x80-\xff]{3}", data) else ()
    candidates = [*_ENCODINGS, *others, utils.any_specified_encoding(data) or ""]
    match = from_bytes(data, steps=40, threshold=100, cp_isolation=candidates).best()
    return match.encoding if match else None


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
