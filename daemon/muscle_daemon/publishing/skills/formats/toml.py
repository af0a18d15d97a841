"""Edit muscle's MCP server table in a TOML file, checking each edit by parsing its result."""

import json
import re
from typing import Any

from muscle_daemon.publishing.skills.formats.jsonc import canonical
from muscle_daemon.publishing.skills.formats.text import ended, newline_of, textual
from muscle_daemon.publishing.skills.tools import SERVER
from muscle_daemon.system import toml_text


def _read(text: str, table: str) -> str | None:
    entry, _ = _split(text, table)
    return None if entry is None else canonical(entry)


def _put(text: str, table: str, part: str) -> str:
    newline = newline_of(text)
    # JSON's strings, numbers and arrays are TOML's too.
    rows = [f"{name} = {json.dumps(value)}" for name, value in json.loads(part).items()]
    section = newline.join([f"[{table}.{SERVER}]", *rows, ""])
    if span := _span(text, table):
        new = text[: span[0]] + section + text[span[1] :]
    else:
        new = ended(text) + newline + section if text else section
    return _checked(text, new, table, json.loads(part))


def _drop(text: str, table: str, before: str) -> str:
    start, end = _span(text, table) or (0, 0)
    head = re.sub(r"(?<=\n)\r?\n\Z", "", text[:start])
    return _checked(text, head + text[end:], table, None)


def _span(text: str, table: str) -> tuple[int, int] | None:
    """Find muscle's table, from its header to its last value. Later comments are not part of it."""
    header = rf"""(?m)^[ \t]*\[\s*{table}\s*\.\s*["']?{SERVER}["']?\s*\].*\n?"""
    values = r"(?:(?:[ \t]*(?:#.*)?\r?\n)*[ \t]*[^\s#\[].*\n?)*"
    match = re.search(header + values, text)
    return match.span() if match else None


def _checked(old: str, new: str, table: str, entry: object) -> str:
    rest = _split(old, table)[1]
    try:
        sound = _split(new, table) == (entry, rest)
    except ValueError:
        sound = False
    if not sound:
        raise ValueError(f"its `{table}` is not written as [{table}.NAME] tables")
    return new


def _split(text: str, table: str) -> tuple[Any, dict[str, Any]]:
    """Parse TOML into muscle's entry and the rest of the document."""
    try:
        document = toml_text.loads(text)
    except toml_text.TOMLDecodeError as error:
        raise ValueError(f"it is not valid TOML: {error}") from error
    if not isinstance(document.setdefault(table, {}), dict):
        raise ValueError(f"its `{table}` is not a table")
    return document[table].pop(SERVER, None), document


FORMAT = textual(_read, _put, _drop)
