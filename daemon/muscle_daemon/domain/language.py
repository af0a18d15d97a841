"""What kind of file something is. `muscle_daemon.languages` works that out."""

from typing import Literal, NamedTuple


class Language(NamedTuple):
    name: str
    kind: Literal["code", "config", "prose", "data"]
    suffix: str = ""
    """The suffix under which the bundled analyzers can parse it."""
