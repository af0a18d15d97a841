"""A Lane's checkpoint, and its Markdown form. Parsing and then rendering gives the same bytes.

The exceptions are line endings, spaces after `---` and the case of headings, which are normalised.
"""

import contextlib
import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.encoding import parse_untrusted_json
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, squeeze

LIMIT = 256 * 1024
HEADINGS = {
    "objective": "Objective",
    "completed": "Completed",
    "decisions": "Decisions",
    "open_issues": "Open Issues",
    "next_action": "Next Action",
    "required_reads": "Required Reads",
    "artifacts": "Artifact Manifest",
    "verification": "Verification",
}
REPLACED = ("next_action", "required_reads")
NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}"

_KEYS = (
    *("schema_version", "role_home", "role"),
    *("lane", "subject_projects", "platform", "session_id", "handoff_id", "updated_at"),
    *("workspace", "branch", "head"),
)
_PLACEHOLDER = "None recorded."
"""The placeholder for an empty section, since the format requires text in each."""


class Section(Record):
    text: str = ""
    above: str = "\n"
    """The newlines between the heading and the text. `below` holds those after the text."""
    below: str = "\n\n"


class Checkpoint(Record):
    header: dict[str, str]
    """Maps each front matter key to the raw text that follows its colon."""
    preamble: str = "\n"
    sections: dict[str, Section]

    def value(self, key: str) -> Any:
        text = self.header[key].strip()
        with contextlib.suppress(ValueError):
            return parse_untrusted_json(text) if key != "role" else text.strip("\"'")
        return text

    def stamp(self, **values: str | None) -> None:
        for key, value in values.items():
            self.header[key] = f" {json.dumps(value, ensure_ascii=False)}"

    def items(self, key: str) -> list[str]:
        """Split a section into its list items. Text that is not a list counts as one item."""
        parts = re.split(r"(?m)^[-*] ", self.sections[key].text)
        if parts[0].strip() == _PLACEHOLDER:  # Another program has added to an empty section.
            del parts[0]
        return [part.replace("\n  ", "\n").strip() for part in parts if part.strip()]

    def change(self, additions: Mapping[str, Sequence[str]]) -> None:
        for key, items in additions.items():
            if items:
                section = self.sections[key]
                kept = [] if key in REPLACED or not section.text else [section.text]
                section.text = "\n".join([*kept, *map(bullet, items)])


def blank(project: str, role: str, lane: str) -> Checkpoint:
    home = re.sub(r"[^\w.-]+", "-", project) or "project"
    header = dict.fromkeys(_KEYS, " null") | {"schema_version": " 1", "role_home": f" {home}"}
    header.update(role=f" {role}", lane=f" {json.dumps(lane)}", subject_projects=" []")
    sections = {key: Section(above="\n\n") for key in HEADINGS}
    sections["verification"].below = "\n"
    return Checkpoint(header=header, sections=sections)


def for_export(checkpoint: Checkpoint) -> Checkpoint:
    """Return a copy whose front matter MUSE accepts."""
    copy = checkpoint.model_copy(deep=True)
    # The first release listed the Lane's own project, but the list is for the other ones.
    if copy.header["subject_projects"] == f"\n  -{copy.header['role_home']}":
        copy.header["subject_projects"] = " []"
    # The format knows only its two hosts, and no writer at a terminal.
    if copy.value("platform") is None:
        copy.stamp(platform="claude")
    return copy


def bullet(text: str) -> str:
    """Format text as a list item, indenting later lines so none can pass for a heading or item."""
    return "- " + text.strip().replace("\n", "\n  ")


def comparable(item: str) -> str:
    """Reduce an item to what stays the same however an editor saves its spaces and accents."""
    return unicodedata.normalize("NFC", squeeze(item))


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def render(checkpoint: Checkpoint) -> str:
    front = "".join(f"{key}:{value}\n" for key, value in checkpoint.header.items())
    sections = ((HEADINGS[key], checkpoint.sections[key]) for key in HEADINGS)
    body = "".join(f"## {name}{s.above}{s.text or _PLACEHOLDER}{s.below}" for name, s in sections)
    return f"---\n{front}---\n{checkpoint.preamble}{body}"


def parse(text: str) -> Checkpoint:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")
    fences = [number for number, line in enumerate(lines) if line.rstrip() == "---"]
    if fences[:1] != [0]:
        raise _invalid(1, "it should start with `---`" if text.strip() else "it is empty")
    if len(fences) < 2:
        raise _invalid(len(lines), "the front matter has no closing `---`")
    end = fences[1]
    checkpoint = Checkpoint(header=_front_matter(lines[1:end]), sections={})
    _check_values(checkpoint, lines[:end])
    body = "\n".join(lines[end + 1 :])
    starts = list(re.finditer(r"(?m)^## ((?:.*[^ \t\n])?)", body))

    def line_of(offset: int) -> int:
        return end + 2 + body.count("\n", 0, offset)

    for index, (key, heading) in enumerate(HEADINGS.items()):
        if index >= len(starts):
            raise _invalid(line_of(len(body.rstrip())), f"the section `## {heading}` is missing")
        start = starts[index]
        stop = starts[index + 1].start() if index + 1 < len(starts) else len(body)
        if start[1].lower() != heading.lower():
            raise _invalid(line_of(start.start()), f"`## {heading}` should come here")
        whole = body[start.end() : stop]
        if not whole.strip():
            raise _invalid(line_of(start.start()), f"the section `## {heading}` is empty")
        above = whole[: whole.rfind("\n", 0, len(whole) - len(whole.lstrip())) + 1]
        content = whole[len(above) :].rstrip("\n")
        content = _PLACEHOLDER if content.rstrip() == _PLACEHOLDER else content
        below = whole[len(above) + len(content) :]
        content = "" if content == _PLACEHOLDER else content
        checkpoint.sections[key] = Section(text=content, above=above, below=below)
    if len(starts) > len(HEADINGS):
        extra = starts[len(HEADINGS)]
        raise _invalid(line_of(extra.start()), "nothing may follow `## Verification`")
    checkpoint.preamble = body[: starts[0].start()]
    return checkpoint


def _front_matter(lines: Sequence[str]) -> dict[str, str]:
    header: dict[str, list[str]] = {}
    latest: list[str] = []
    for number, line in enumerate(lines, 2):
        key, colon, value = line.partition(":")
        if header and (line[:1] in (" ", "-", "#", "")):
            latest.append(line)
        elif not colon or not re.fullmatch(r"\w+", key):
            raise _invalid(number, "it should read `key: value`")
        elif key in header:
            raise _invalid(number, f"`{key}` is there twice")
        else:
            header[key] = latest = [value]
    if absent := [key for key in _KEYS if key not in header]:
        raise _invalid(len(lines) + 2, f"the front matter lacks `{absent[0]}`")
    return {key: "\n".join(parts) for key, parts in header.items()}


def _check_values(checkpoint: Checkpoint, lines: Sequence[str]) -> None:
    def refuse(key: str, cause: str) -> MuscleError:
        number = next(n for n, line in enumerate(lines, 1) if line.startswith(f"{key}:"))
        return _invalid(number, f"`{key}` {cause}")

    if str(checkpoint.value("schema_version")) != "1":
        raise refuse("schema_version", "should be 1")
    for key, default in (("role", ""), ("lane", "default")):
        if not re.fullmatch(NAME, str(checkpoint.value(key) or default)):
            raise refuse(key, "should be up to 32 letters, digits, `_` and `-`")
    for key in _KEYS[_KEYS.index("platform") :]:
        text = checkpoint.header[key].strip()
        if text.startswith('"') and checkpoint.value(key) == text:
            raise refuse(key, "should be a JSON string, or null")


def _invalid(line: int, cause: str) -> MuscleError:
    message = f"Line {line} of the checkpoint: {one_line(cause, 200)}."
    hint = "Mend it and import it again. Nothing was stored."
    return MuscleError("BAD_CHECKPOINT", message, hint)
