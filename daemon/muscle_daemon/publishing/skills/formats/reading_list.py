"""Edit the `read` list in Aider's YAML settings. Keys and parts are file names, one per line."""

import re
from typing import Any

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from muscle_daemon.publishing.skills.formats.text import ended, newline_of, textual
from muscle_daemon.system import yaml_text
from muscle_daemon.system.yaml_text import InvalidYamlError

_UNUSUAL = "its `read` is written in a way that muscle cannot edit"


def _read(text: str, key: str) -> str | None:
    return "\n".join(name for name in key.split("\n") if name in _names(text)) or None


def _put(text: str, key: str, part: str) -> str:
    for name in part.split("\n"):
        if name not in (names := _names(text)):
            text = _checked(_with(text, name), [*names, name])
    return text


def _drop(text: str, key: str, before: str) -> str:
    for name in key.split("\n"):
        if name in (names := _names(text)) and name not in _names(before):
            names.remove(name)
            text = _checked(_without(text, name), names)
    if (found := _setting(text)) and not _names(text) and not _setting(before):
        start = found[0].start_mark.index
        text = text[:start] + re.sub(r"\Aread:[ \t]*(\[\])?(\r?\n|\Z)", "", text[start:])
    return text


def _with(text: str, name: str) -> str:
    newline, found = newline_of(text), _setting(text)
    if found is None:
        return f"{ended(text)}read:{newline}  - {name}{newline}"
    label, value = found
    items, start, end = _items(value), value.start_mark.index, value.end_mark.index
    if isinstance(value, SequenceNode) and not value.flow_style:
        head = ended(text[: _line_end(text, items[-1].end_mark.index)])
        indent = " " * value.start_mark.column
        return f"{head}{indent}- {name}{newline}{text[len(head) :]}"
    if isinstance(value, SequenceNode):
        at = items[-1].end_mark.index if items else start + 1
        separator = ", " if items else ""
        return f"{text[:at]}{separator}{name}{text[at:]}"
    if items:
        return f"{text[:start]}[{text[start:end]}, {name}]{text[end:]}"
    if value.value:  # The value is an explicit null, such as `~`.
        return f"{text[:start]}[{name}]{text[end:]}"
    head = ended(text[: _line_end(text, label.end_mark.index)])
    return f"{head}  - {name}{newline}{text[len(head) :]}"


def _without(text: str, name: str) -> str:
    _, value = _setting(text) or (None, None)
    item = next(item for item in _items(value) if item.value == name)
    head, tail = text[: item.start_mark.index], text[item.end_mark.index :]
    if isinstance(value, SequenceNode) and not value.flow_style:
        return head[: head.rfind("\n") + 1] + tail[_line_end(tail, 0) :]
    if head.rstrip(" ").endswith(","):
        return head.rstrip(" ")[:-1] + tail
    return head + re.sub(r"\A\s*, *", "", tail)


def _checked(text: str, names: list[str]) -> str:
    try:
        sound = _names(text) == names
    except ValueError:
        sound = False
    if not sound:
        raise ValueError(_UNUSUAL)
    return text


def _names(text: str) -> list[str]:
    found = _setting(text)
    return [item.value for item in _items(found[1])] if found else []


def _items(value: Node | None) -> list[Node]:
    items: list[Any] = value.value if isinstance(value, SequenceNode) else [value]
    if not all(isinstance(item, ScalarNode) for item in items):
        raise ValueError(_UNUSUAL)
    return [item for item in items if not str(item.tag).endswith(":null")]


def _setting(text: str) -> tuple[Node, Node] | None:
    try:
        # Each undecodable byte becomes one `?`, so that offsets stay the same.
        root = yaml_text.compose(re.sub("[\udc80-\udcff]", "?", text))
    except InvalidYamlError as error:
        where = f" at line {error.line}" if error.line else ""
        raise ValueError(f"it is not valid YAML{where}") from error
    if root is None or root.value == "":
        return None
    if not isinstance(root, MappingNode):
        raise ValueError("it is not a YAML mapping")
    return next((pair for pair in reversed(root.value) if pair[0].value == "read"), None)


def _line_end(text: str, index: int) -> int:
    return text.find("\n", index) + 1 or len(text)


FORMAT = textual(_read, _put, _drop, exclusive=False)
