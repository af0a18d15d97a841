"""Define the language of a file, which `muscle_daemon.languages` detects."""

from typing import Literal, NamedTuple


class Language(NamedTuple):
    name: str
    kind: Literal["code", "config", "prose", "data"]
    suffix: str = ""
    """The bundled analyzers can parse the file if it is given this suffix."""
