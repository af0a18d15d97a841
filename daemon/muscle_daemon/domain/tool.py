"""Define the read-only tools that a model may call to look something up."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from muscle_daemon.domain.record import Record


class RefusedError(Exception):
    """A model's lookup was refused. The message tells the model why, in one sentence."""


class LookupTool(NamedTuple):
    name: str
    description: str
    arguments: type[Record]
    """This record validates the arguments. Its fields are strings, integers or booleans."""
    run: Callable[[Any], Awaitable[str]]
    """This takes the validated `arguments` and returns masked text. It may raise `RefusedError`."""


def clipped(text: str, most_bytes: int, advice: str = "") -> str:
    """Cut a text to whole lines, adding a note of any cut. The note counts towards `most_bytes`."""
    data = text.encode(errors="replace")
    if len(data) <= most_bytes:
        return text
    mark = "[cut: {:,} more lines" + (f"; {advice}]" if advice else "]")
    kept = data[: max(0, most_bytes - len(mark) - 8)].rpartition(b"\n")[0].decode()
    missing = text.count("\n") - kept.count("\n") + (not kept)
    return f"{kept}\n{mark.format(missing)}".lstrip("\n")
