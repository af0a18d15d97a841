"""Build HTML in which every plain string is escaped."""

import html
import re
from collections.abc import Iterable, Sequence

from muscle_client.render.terminal import escaped


class Html(str):
    """A string of markup that needs no more escaping. Only `tag` creates one."""


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_text(value)}"'
        for key, value in attributes.items()
    )
    inside = "".join(child if isinstance(child, Html) else _text(child) for child in children)
    return Html(f"<{name}{pairs}>{inside}</{name}>")


def prose(text: str) -> Html:
    """Turn text into HTML, showing the parts between backticks as code."""
    parts = re.split(r"`([^`]+)`", text)
    return tag("span", *(tag("code", part) if n % 2 else part for n, part in enumerate(parts)))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> Html:
    """Build a table, or show `empty` if there are no rows. `#` before a heading marks numbers."""
    kinds = ["number" if name.startswith("#") else "text" for name in header]

    def row(cell: str, values: Sequence[object]) -> Html:
        shown = (f"{value:,}" if isinstance(value, int) else value for value in values)
        return tag("tr", *(tag(cell, v, class_=kind) for v, kind in zip(shown, kinds, strict=True)))

    if not (body := [row("td", values) for values in rows]):
        return tag("p", prose(empty), class_="faint")
    head = tag("thead", row("th", [name.lstrip("#") for name in header]))
    return tag("div", tag("table", head, tag("tbody", *body)), class_="scroll")


def _text(value: object) -> str:
    return html.escape(escaped(str(value)))
