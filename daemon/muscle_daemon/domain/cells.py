"""Define the script that stands for a Jupyter notebook, and places in it.

Every stage reads a notebook as this script, which has no outputs, and counts lines in it. So
running a notebook again changes nothing. A finding gets its line in the file as it is handed out.
"""

from collections.abc import Sequence

from pydantic import Field

from muscle_daemon.domain.record import Record

HEADER = "# Jupyter notebook: "
"""The script's first line is this, followed by the name of the kernel's language."""
CODE = "# %% [code cell]"
TEXT = "# %% [text cell]"
"""The lines of such a cell follow as comments."""
OUTPUT = "# %% [secrets in the outputs or metadata]"
MARKERS = (CODE, TEXT, OUTPUT)


class Cell(Record):
    """A cell says where in a notebook a finding is."""

    number: int = Field(description="Counts all cells, from 1.")
    line: int | None = Field(description="The line in the cell, or null for its output.")

    def __str__(self) -> str:
        return f"cell {self.number}, {f'line {self.line}' if self.line else 'output'}"


def cell_at(lines: Sequence[str], line: int) -> Cell | None:
    """Return the place of a line, or None if these are not the lines of a notebook's script."""
    if not lines or not lines[0].startswith(HEADER):
        return None
    starts = [number for number, text in enumerate(lines[:line], 1) if text in MARKERS]
    number = max(1, sum(lines[start - 1] != OUTPUT for start in starts))
    if starts and lines[starts[-1] - 1] == OUTPUT:
        return Cell(number=number, line=None)
    return Cell(number=number, line=max(1, line - starts[-1]) if starts else 1)
