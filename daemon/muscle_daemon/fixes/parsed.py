"""What the worker finds out by parsing a changed file."""

from typing import NamedTuple


class CodeSite(NamedTuple):
    """A statement, or with an `end` the expression that is a function's whole body."""

    line: int
    start: int
    end: int | None
    function: int | None
    """Tells one function of the file from another."""


class Parsed(NamedTuple):
    errors: int
    shape: str
    """The same for texts that differ only in comments and layout."""
    sites: list[list[CodeSite]]
    entries: list[CodeSite]
    """The first statement of every function."""
