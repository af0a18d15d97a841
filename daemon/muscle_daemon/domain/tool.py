"""Something that a model may ask to have looked up."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from muscle_daemon.domain.record import Record


class RefusedError(Exception):
    """A lookup that cannot be made. The message says why, in a sentence fit for a model."""


class LookupTool(NamedTuple):
    name: str
    description: str
    arguments: type[Record]
    """Its fields are strings, whole numbers and truth values."""
    run: Callable[[Any], Awaitable[str]]
    """Takes the checked `arguments`, and gives masked text. May raise `RefusedError`."""


def clipped(text: str, most_bytes: int, advice: str = "") -> str:
    """The whole lines that fit, and a mark if any did not. The mark counts towards the size."""
    data = text.encode(errors="replace")
    if len(data) <= most_bytes:
        return text
    mark = "[cut: {:,} more lines" + (f"; {advice}]" if advice else "]")
    kept = data[: max(0, most_bytes - len(mark) - 8)].rpartition(b"\n")[0].decode()
    missing = text.count("\n") - kept.count("\n") + (not kept)
    return f"{kept}\n{mark.format(missing)}".lstrip("\n")
