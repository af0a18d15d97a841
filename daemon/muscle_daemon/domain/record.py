"""The base of everything that crosses the socket or is read from a file."""

import difflib
from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Validators are built on first use, so that a daemon's start pays for none of them.
    model_config = ConfigDict(defer_build=True, extra="forbid")


def nearest(word: str, known: Iterable[str], cutoff: float = 0.0) -> str | None:
    """The known name that a mistyped one most likely meant."""
    matches = difflib.get_close_matches(word[:100], list(known), n=1, cutoff=cutoff)
    return matches[0] if matches else None
