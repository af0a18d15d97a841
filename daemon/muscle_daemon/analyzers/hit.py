"""What an analyzer says about a text, before it is tied to a path."""

import os
from typing import NamedTuple

from muscle_daemon.domain.finding import Severity


class Hit(NamedTuple):
    text: int
    """Which of the analyzed texts it is in."""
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
    """Other linters' names for the rule. A comment that silences one of them silences this."""
    rewrite: tuple[str, str] | None = None


def index_of(mirrored: str) -> int:
    """Analyzers see copies named `7.py` or `7/__init__.py`, so that no real name can trip them."""
    folder, name = os.path.split(mirrored)
    return int(os.path.basename(folder) if name == "__init__.py" else name.partition(".")[0])
