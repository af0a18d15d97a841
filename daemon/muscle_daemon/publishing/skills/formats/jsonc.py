"""Edit muscle's MCP server entry in a JSON file, which may have comments and trailing commas.

Edits are splices, as no serialiser would write the rest of the file as its owner did.
"""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from muscle_daemon.publishing.skills.formats.text import ended, newline_of, textual
from muscle_daemon.publishing.skills.tools import SERVER

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*[\s\S]*?\*/)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")
_BETWEEN = re.compile(r"[\s,:]*")


class _Member(NamedTuple):
    name: str
    value: Any
    start: int
    value_start: int
    end: int


def canonical(entry: object) -> str:
    if isinstance(entry, Mapping):
        # Reverse order puts the type and the command before the arguments.
        entry = dict(sorted(entry.items(), reverse=True))
    return json.dumps(entry, default=str)


def _read(text: str, table: str) -> str | None:
    *_, entry = _find(text, table)
    return canonical(entry.value) if entry else None


def _put(text: str, table: str, part: str) -> str:
    if not _blanked(_COMMENT, text).strip():
        text = ended(text) + "{}" + newline_of(text)
    root, servers, entry = _find(text, table)
    if servers is None:
        return _insert(text, root, table, {SERVER: json.loads(part)})
    if entry is None:
        return _insert(text, servers.value_start, SERVER, json.loads(part))
    value = _laid_out(text, json.loads(part), _indent_at(text, entry.start))
    return text[: entry.value_start] + value + text[entry.end :]


def _drop(text: str, table: str, before: str) -> str:
    _, servers, entry = _find(text, table)
    if servers is None or entry is None:
        return text
    commented = any(m[1] for m in _COMMENT.finditer(text[servers.start : servers.end]))
    table_is_ours = len(servers.value) == 1 and not commented and not _find(before, table)[1]
    return _remove(text, servers if table_is_ours else entry)


def _find(text: str, table: str) -> tuple[int, _Member | None, _Member | None]:
    """Return the offset of the outer `{`, the table of servers, and muscle's entry in it."""
    plain = _plain(text)
    if not plain.strip():
        return 0, None, None
    try:
        document = json.loads(plain)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON at line {error.lineno}") from error
    if not isinstance(document, dict):
        raise ValueError("it is not a JSON object")
    root = plain.index("{")
    servers = _member(plain, root, table)
    if servers and not isinstance(servers.value, dict):
        raise ValueError(f"its `{table}` is not an object")
    return root, servers, _member(plain, servers.value_start, SERVER) if servers else None


def _member(plain: str, opening: int, name: str) -> _Member | None:
    found = [member for member in _members(plain, opening) if member.name == name]
    if len(found) > 1:
        raise ValueError(f"it has `{name}` twice")
    return found[0] if found else None


def _members(plain: str, opening: int) -> list[_Member]:
    decode, members, end = json.JSONDecoder().raw_decode, [], opening + 1
    while plain[start := _skip(plain, end)] != "}":
        name, end = decode(plain, start)
        value, end = decode(plain, value_start := _skip(plain, end))
        members.append(_Member(name, value, start, value_start, end))
    return members


def _insert(text: str, opening: int, name: str, value: object) -> str:
    """Insert a member first in an object, so that no comma is added to one of the user's lines."""
    members, newline, at = _members(_plain(text), opening), newline_of(text), opening + 1
    if members and "\n" not in text[at : members[0].start]:
        at = members[0].start
        return f'{text[:at]}"{name}": {json.dumps(value)}, {text[at:]}'
    outer = _indent_at(text, opening)
    indent = _indent_at(text, members[0].start) if members else outer + _unit(text)
    closing = "," if members else ""
    if text[at] == "}":
        closing = newline + outer
    member = f'{newline}{indent}"{name}": {_laid_out(text, value, indent)}{closing}'
    return text[:at] + member + text[at:]


def _remove(text: str, member: _Member) -> str:
    bare, head = _blanked(_COMMENT, text), text[: member.start]
    earlier, later = len(bare[: member.start].rstrip()) - 1, bare[member.end :]
    tail = text[member.end :]
    if later.lstrip().startswith(","):
        tail = tail[: later.index(",")].lstrip() + tail[later.index(",") + 1 :]
        if re.match(r' *"', tail):  # The next member is on the same line, and takes its place.
            return head + tail.lstrip(" ")
    elif bare[earlier] == ",":
        head = head[:earlier] + head[earlier + 1 :]
    # The line break before the member stays if it may be what ends a comment.
    safe = re.match(r"[ \t]*\r?\n", tail) or not text[earlier + 1 : member.start].strip()
    return (head.rstrip() if safe else head) + tail


def _laid_out(text: str, value: object, indent: str) -> str:
    return json.dumps(value, indent=_unit(text)).replace("\n", newline_of(text) + indent)


def _unit(text: str) -> str:
    first = re.search(r'(?m)^([ \t]+)"', text)
    return first[1] if first else "  "


def _indent_at(text: str, index: int) -> str:
    line = text[text.rfind("\n", 0, index) + 1 : index]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _skip(plain: str, index: int) -> int:
    match = _BETWEEN.match(plain, index)
    return match.end() if match else index


def _plain(text: str) -> str:
    """Blank out comments and trailing commas, giving strict JSON with the same offsets."""
    return _blanked(_TRAILING_COMMA, _blanked(_COMMENT, text))


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda m: re.sub(r"[^\n]", " ", m[1]) if m[1] else m[0], text)


FORMAT = textual(_read, _put, _drop)
