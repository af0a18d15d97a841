"""Provide the small text operations that every layer needs."""

import hashlib
import json
import os
import re
import time
from datetime import datetime, timezone

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_WORDS_ONLY = bytes(c if c < 128 and (chr(c).isalnum() or c == 95) else 32 for c in range(256))


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def plain(text: str, limit: int) -> str:
    """Truncate untrusted text, and escape its control characters except for tabs and newlines."""
    text = _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text[: limit + 1])
    return text if len(text) <= limit else text[: limit - 1] + "…"


def one_line(text: str, limit: int) -> str:
    return plain(squeeze(text), limit)


def without_colours(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text) if "\x1b" in text else text


def squeeze(text: str) -> str:
    return " ".join(text.split())


def vocabulary(text: str) -> str:
    """Reduce a text to its distinct ASCII words, which makes name searches ten times quicker."""
    return b" ".join(set(text.encode().translate(_WORDS_ONLY).split())).decode()


def shown_path(path: str) -> str:
    """Return a path as valid Unicode, escaping any bytes that are not UTF-8."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def split_lines(text: str) -> list[str]:
    """Split text into lines as editors do. Unlike `splitlines`, this ignores form feeds."""
    return text.removesuffix("\n").split("\n") if text else []


def now() -> str:
    return timestamp(time.time())


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
