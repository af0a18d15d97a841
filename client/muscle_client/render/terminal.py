"""Escape, colour and lay out text for a terminal.

Results are escaped as a whole before any renderer sees them, so the only control sequences in
the output are the styles added here.
"""

import contextlib
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TextIO

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_STYLE = re.compile(r"\x1b\[[\d;]*m")
_WRAPS = ContextVar("wraps", default=True)
_CODES = {
    "bold": "1",
    "dim": "2",
    "red": "31",
    "green": "32",
    "yellow": "33",
    "blue": "34",
    "cyan": "36",
}


def escaped(value: Any) -> Any:
    if isinstance(value, str):
        return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], value)
    if isinstance(value, dict):
        return {escaped(key): escaped(item) for key, item in value.items()}
    return [escaped(item) for item in value] if isinstance(value, list) else value


def one_line(text: str) -> str:
    """Escape text and its newlines, so that a name cannot forge a line of output."""
    return str(escaped(text)).replace("\n", "\\n")


def styled(text: str, styles: str) -> str:
    return f"\x1b[{';'.join(_CODES[name] for name in styles.split())}m{text}\x1b[0m"


def unstyled(text: str) -> str:
    return _STYLE.sub("", text)


def wants_colour(stream: TextIO | None) -> bool:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return bool(stream and stream.isatty() and not plain)


@contextlib.contextmanager
def unwrapped() -> Iterator[None]:
    """Stop `paragraph` from wrapping, for a narrower pane that wraps the text itself."""
    token = _WRAPS.set(False)
    try:
        yield
    finally:
        _WRAPS.reset(token)


def paragraph(text: str, indent: str) -> list[str]:
    """Indent text, and wrap it only on a terminal so that piped output can be searched."""
    lines = text.split("\n")
    if _WRAPS.get() and sys.stdout and sys.stdout.isatty():
        width = max(40, min(shutil.get_terminal_size().columns, 100) - len(indent))
        lines = [
            row for line in lines for row in textwrap.wrap(line, width, break_long_words=False)
        ]
    return [indent + line for line in lines]


def table(rows: Iterable[Sequence[str]]) -> list[str]:
    cells = [[cell.replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(len(unstyled(cell)) for cell in column) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            c + " " * (w - len(unstyled(c))) for c, w in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]


def listing(header: Sequence[str], rows: Iterable[Sequence[str]], empty: str = "") -> list[str]:
    """Lay out rows under a header. With no rows, return the `empty` message if there is one."""
    rows = list(rows)
    if empty and not rows:
        return [empty]
    return table([[styled(name, "dim") if name else "" for name in header], *rows])


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def section(title: str, lines: list[str]) -> list[str]:
    """Put a blank line and a bold title above `lines`, unless there are none."""
    return ["", styled(title, "bold"), *lines] if lines else []


def footnote(text: str, indent: str = "") -> list[str]:
    return [styled(line, "dim") for line in paragraph(text, indent)]


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
