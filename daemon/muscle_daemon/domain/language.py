"""Define the language of a file, which `muscle_daemon.languages` detects."""

from typing import Literal, NamedTuple


class Language(NamedTuple):
    name: str
    kind: Literal["code", "config", "prose", "data"]
    suffix: str = ""
    """The bundled analyzers can parse the file if it is given this suffix."""
    inner: str = ""
    """Names the language of the code inside a file of another kind, such as a notebook."""


TOKENS_ONLY = Language("unreviewed", "data")
"""A generated or oversized file is given this language, so that it is only scanned for tokens."""
