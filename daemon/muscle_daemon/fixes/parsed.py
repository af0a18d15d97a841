"""The types in which the worker reports what it found by parsing a changed file."""

from collections.abc import Sequence
from typing import NamedTuple

Span = int | tuple[int, int, int]
"""A span is a changed line, alone or with the range of its columns that changed."""


class CodeSite(NamedTuple):
    """Locates a statement or, if `end` is set, an expression that is a function's whole body."""

    line: int
    start: int
    end: int | None
    function: int | None
    """This is the offset of the enclosing function, or None at the top level."""
    is_markable: bool = True
    insertions: tuple[tuple[int, str], ...] = ()
    """If the code is no statement of a block, these offsets and texts put MARK before it."""


class Function(NamedTuple):
    """Locates a function that lies in no other. Its name includes those of its classes."""

    name: str
    first: int
    last: int
    start: int
    body: tuple[int, int]
    """These offsets span its body, without the docstring."""


class Parsed(NamedTuple):
    errors: int
    shape: str
    """This hash of the syntax tree is equal for texts that differ only in comments or layout."""
    sites: list[list[CodeSite]]
    entries: list[CodeSite]
    """Lists the first statement of every function in the file."""
    functions: Sequence[Function] = ()
