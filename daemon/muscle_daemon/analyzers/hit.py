"""The type for an analyzer's match in a text, before the match is tied to a file's path."""

import os
from typing import NamedTuple

from muscle_daemon.domain.finding import Severity


class Hit(NamedTuple):
    text: int
    """This is the index of the analyzed text that holds the match."""
    line: int
    end_line: int
    source: str
    rule: str
    severity: Severity
    category: str
    title: str
    description: str
    suggestion: str
    aliases: tuple[str, ...] = ()
    """Lists other linters' names for the rule, so that comments naming those silence it too."""
    rewrite: tuple[str, str] | None = None
    is_silenced: bool = False
    """This is true if the analyzer itself would have left the match out, for a comment."""


def index_of(mirrored: str) -> int:
    """Return a text's index from the name of its copy, such as `7.py` or `7/__init__.py`.

    Analyzers are given numbered copies, so that no unusual file name can confuse them.
    """
    folder, name = os.path.split(mirrored)
    return int(os.path.basename(folder) if name == "__init__.py" else name.partition(".")[0])
