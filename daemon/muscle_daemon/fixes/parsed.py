"""The types in which the worker reports what it found by parsing a changed file."""

from typing import NamedTuple


class CodeSite(NamedTuple):
    """Locates a statement or, if `end` is set, an expression that is a function's whole body."""

    line: int
    start: int
    end: int | None
    function: int | None
    """This is the offset of the enclosing function, or None at the top level."""


class Parsed(NamedTuple):
    errors: int
    shape: str
    """This hash of the syntax tree is equal for texts that differ only in comments or layout."""
    sites: list[list[CodeSite]]
    entries: list[CodeSite]
    """Lists the first statement of every function in the file."""
