"""Parse a SKILL.md, and mend the faults of form that leave no doubt about what its author meant."""

import json
import re
from typing import Any, NamedTuple

from muscle_client.wire.decoding import decode
from muscle_daemon.system import yaml_text
from muscle_daemon.system.yaml_text import LIMIT_PROBLEMS, InvalidYamlError

PAGE = "SKILL.md"
MOST_KIB = 256

_FRONT_MATTER = re.compile(r"(?s)---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|\Z)(.*)")
_PREAMBLE = re.compile(r"(?s)\s*(?:<!--(?:(?!-->).)*-->\s*)*(?=---)")
_KEY_START = re.compile(r"(?m)^(?=[\w-]+:(?:\s|$))")
_TEXT_ENTRY = re.compile(r"(?s)([\w-]+):[ \t]+([^\s|>&#].*)")
# Text that is pasted from a web page has no-break spaces where YAML needs plain ones.
_PASTED_SPACE = re.compile(r"(?m)^ *(?:[\w-]+:|-)?\xa0")
_LONGEST_DESCRIPTION, _LONGEST_COMPATIBILITY = 1024, 500
_ADD_DESCRIPTION = "Add `description:` to its front matter, saying when an agent should use it."


class InvalidSkillError(ValueError):
    """A skill cannot be installed. The message is the cause, and `hint` is the way out."""

    def __init__(self, cause: str, hint: str) -> None:
        super().__init__(cause)
        self.hint = hint


class Page(NamedTuple):
    data: bytes
    head: dict[str, Any]
    mends: tuple[str, ...] = ()


def parts_of(page: bytes) -> tuple[dict[str, Any], str]:
    """Split a SKILL.md into its parsed front matter and its instructions."""
    front, body = _split(_text_of(page))
    return _parsed(front), body


def mended(data: bytes) -> Page:
    """Return a page that is valid but for its name. One that needs no mending keeps its bytes."""
    if len(data) > MOST_KIB * 1024:
        cause = f"{PAGE} is larger than {MOST_KIB} KiB"
        raise InvalidSkillError(cause, "Move some of it to files beside it.")
    text, mends = _text_of(data), []
    if text.encode() != data.replace(b"\r\n", b"\n"):
        mends.append("saved as plain UTF-8")
    preamble = match[0] if (match := _PREAMBLE.match(text)) else ""
    front, body = _split(text.removeprefix(preamble))
    if not body.strip():
        cause = f"{PAGE} has no instructions after its front matter"
        raise InvalidSkillError(cause, "Write some there.")
    if preamble:
        mends.append("front matter moved to the first line")
        body = f"{preamble.strip()}\n{body}" if preamble.strip() else body
    if _PASTED_SPACE.search(front):
        front = front.replace("\xa0", " ")
        mends.append("no-break spaces in the front matter made plain")
    try:
        head = _parsed(front)
    except InvalidSkillError:
        front = "".join(map(_quoted, _KEY_START.split(front)))
        head = _parsed(front)
        mends.append("text in the front matter quoted, as it was not valid YAML")
    page = Page(_joined(front, body) if mends else data, head, tuple(mends))
    return _with_compatibility(_with_description(page))


def with_values(page: Page, values: dict[str, str], mend: str) -> Page:
    """Set keys of the front matter, keeping its other keys and its comments."""
    front, body = _split(_text_of(page.data))
    head = yaml_text.load(front, keep_layout=True)
    if "name" in values and "name" not in head:
        head.insert(0, "name", "")
    head.update(values)
    data = _joined(yaml_text.dump([head], keep_layout=True), body)
    return Page(data, page.head | values, (*page.mends, mend))


def _with_description(page: Page) -> Page:
    description = page.head.get("description")
    if isinstance(description, str) and len(description.strip()) > _LONGEST_DESCRIPTION:
        # Claude Code lists `when_to_use` right after the description, so it still sees the rest.
        start, rest = _cut(description.strip(), _LONGEST_DESCRIPTION)
        rest = f"{rest} {page.head.get('when_to_use') or ''}".strip()
        mend = f"description over {_LONGEST_DESCRIPTION:,} characters continued in `when_to_use`"
        return with_values(page, {"description": start, "when_to_use": rest}, mend)
    # A description decides when an agent uses the skill, so muscle does not make one up.
    if description is None or not str(description).strip():
        raise InvalidSkillError("it has no `description`", _ADD_DESCRIPTION)
    if not isinstance(description, str):
        raise InvalidSkillError("its `description` is not text", "Write it as one quoted string.")
    return page


def _with_compatibility(page: Page) -> Page:
    value = page.head.get("compatibility")
    if value is None or (isinstance(value, str) and len(value.strip()) <= _LONGEST_COMPATIBILITY):
        return page
    if isinstance(value, dict):
        value = [f"{key}: {item}" for key, item in value.items()]
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    mend = f"`compatibility` written as text of at most {_LONGEST_COMPATIBILITY} characters"
    return with_values(page, {"compatibility": _cut(text, _LONGEST_COMPATIBILITY)[0]}, mend)


def _cut(text: str, limit: int) -> tuple[str, str]:
    """Split text so that its start fits, after a sentence if possible, or else after a word."""
    if len(text) <= limit:
        return text, ""
    for boundary in (r"(?<=[.!?])\s|\n|(?<=。)", r"\s"):
        ends = [m.start() for m in re.finditer(boundary, text[:limit]) if m.start() > limit // 2]
        if ends:
            return text[: ends[-1]].rstrip(), text[ends[-1] :].lstrip()
    return text[:limit], text[limit:]


def _quoted(entry: str) -> str:
    """Quote a value that was meant as text but breaks YAML, such as `Use when: asked`."""
    match = _TEXT_ENTRY.fullmatch(entry)
    # An alias is valid only beside its anchor, so it cannot be tried alone.
    if match is None or re.fullmatch(r"\*[\w-]+\s*", match[2]) or _is_yaml(entry):
        return entry
    first, *others = match[2].split("\n")
    value = " ".join([first, *(line for line in others if not line.startswith("#"))]).strip()
    is_unclosed = (
        (value[0] in "\"'" and value.count(value[0]) == 1)
        or (value[0] == "[" and value.count("[") != value.count("]"))
        or (value[0] == "{" and value.count("{") != value.count("}"))
    )
    # An indented key may be a setting that has slipped, which must not turn into mere text.
    if is_unclosed or any(re.fullmatch(r"\s+[a-z_-]+:(?: .*)?", line) for line in others):
        return entry
    if value[0] in "\"'" and value[-1] == value[0]:
        value = value[1:-1]
    quoted = json.dumps(" ".join(value.split()), ensure_ascii=False)
    # The number of lines stays, so that a later error names the line in the author's file.
    return f"{match[1]}: {quoted}" + "\n" * entry.count("\n")


def _is_yaml(entry: str) -> bool:
    try:
        yaml_text.compose(entry)
    except InvalidYamlError as error:
        return error.problem in LIMIT_PROBLEMS
    return True


def _text_of(data: bytes) -> str:
    if (text := decode(data)) is None:
        raise InvalidSkillError(f"{PAGE} is not text", "Save it as UTF-8.")
    return text


def _split(text: str) -> tuple[str, str]:
    if match := _FRONT_MATTER.fullmatch(text):
        return match[1] or "", match[2]
    cause = f"{PAGE} does not start with front matter between two lines of ---"
    raise InvalidSkillError(cause, "Add that, with a `description` of when to use the skill.")


def _joined(front: str, body: str) -> bytes:
    return f"---\n{front}---\n{body}".encode()


def _parsed(front: str) -> dict[str, Any]:
    try:
        head = yaml_text.load(front)
    except InvalidYamlError as error:
        where = f" at line {error.line + 1}" if error.line else ""
        limit = f" ({error.problem})" if error.problem in LIMIT_PROBLEMS else ""
        cause = f"its front matter is not valid YAML{where}{limit}"
        raise InvalidSkillError(cause, "Correct it there.") from error
    if not isinstance(head, dict):
        cause = "its front matter has no `name` and `description`"
        raise InvalidSkillError(cause, _ADD_DESCRIPTION)
    return head
