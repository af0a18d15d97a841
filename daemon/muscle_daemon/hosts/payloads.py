"""What Claude Code and Codex send to a hook, in one form. Any field may be missing or odd."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from muscle_daemon.domain.text import one_line

Moment = Literal["start", "prompt", "before_edit", "after_edit", "stop"]

_MOMENTS: dict[str, Moment] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_edit",
    "PostToolUse": "after_edit",
    "Stop": "stop",
}
_EDITORS = ("Edit", "MultiEdit", "Write", "apply_patch")
_HEADING = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (.+)")
_MOST_FILES = 200


@dataclass
class FileEdit:
    path: str
    """Absolute, as it is after the edit."""
    moved_from: str | None = None
    deleted: bool = False
    original: str | None = None
    """The whole file before the edit, if the host sent it."""
    steps: list[tuple[str, str, bool]] = field(default_factory=list)
    """Old text, new text, and whether every occurrence was replaced."""

    def before(self, after: str) -> str | None:
        """The text before the edit, if the payload is enough to tell."""
        if self.original is not None:
            return self.original.replace("\r\n", "\n").removeprefix("\ufeff")
        for old, new, everywhere in reversed(self.steps):
            if not new or after.count(new) < 1 or (after.count(new) > 1 and not everywhere):
                return None
            after = after.replace(new, old)
        return after if self.steps else None


@dataclass(frozen=True)
class HostEvent:
    moment: Moment
    name: str
    host: str
    session: str
    agent: str
    """Empty, unless it comes from a subagent, which has a context of its own."""
    source: str
    words: str = field(repr=False)
    """The user's prompt, or the agent's last message."""
    continuing: bool
    """Whether a Stop hook is the reason that the agent went on."""
    edits: list[FileEdit]


def read(payload: Any, env: Mapping[str, str], checkout: str) -> HostEvent | None:
    """None for anything that we have no business with."""
    name = _text(payload, "hook_event_name")
    if (moment := _MOMENTS.get(name)) is None:
        return None
    edits = list(_edits(payload, _text(payload, "cwd") or checkout))[:_MOST_FILES]
    if moment in ("before_edit", "after_edit") and not edits:
        return None
    codex = "turn_id" in payload or "PLUGIN_ROOT" in env or _text(payload, "host") == "codex"
    return HostEvent(
        moment,
        name,
        "codex" if codex else "claude",
        one_line(_text(payload, "session_id"), 100) or "unknown",
        one_line(_text(payload, "agent_id"), 100),
        one_line(_text(payload, "source"), 20),
        _text(payload, "prompt") or _text(payload, "last_assistant_message"),
        bool(payload.get("stop_hook_active")),
        edits,
    )


def _edits(payload: Any, cwd: str) -> Iterator[FileEdit]:
    given, response = payload.get("tool_input"), payload.get("tool_response")
    if _text(payload, "tool_name") not in _EDITORS or payload.get("tool_target_is_remote"):
        return
    if not (path := _text(given, "file_path")):
        yield from _patched(_text(given, "command"), cwd)
        return
    edit, listed = FileEdit(os.path.join(cwd, path)), given.get("edits")
    if isinstance(response, dict) and isinstance(response.get("originalFile"), str):
        edit.original = response["originalFile"]
    elif _text(response, "type") == "create":
        edit.original = ""
    for step in listed if isinstance(listed, list) else [given]:
        if old := _text(step, "old_string"):
            sides = (side.replace("\r\n", "\n") for side in (old, _text(step, "new_string")))
            edit.steps.append((next(sides), next(sides), bool(step.get("replace_all"))))
    yield edit


def _patched(text: str, cwd: str) -> list[FileEdit]:
    """Codex's own patch format: headings, then hunks with no line numbers."""
    edits: list[FileEdit] = []
    old: list[str] = []
    new: list[str] = []
    adding = False
    for line in [*text.replace("\r\n", "\n").split("\n"), "*** End Patch"]:
        if not line.startswith(("*** ", "@@")):
            old += [line[1:]] if line[:1] in ("", " ", "-") else []
            new += [line[1:]] if line[:1] in ("", " ", "+") else []
            continue
        if edits and old != new and not adding:
            edits[-1].steps.append(
                ("".join(f"{row}\n" for row in old), "".join(f"{row}\n" for row in new), False)
            )
        old, new = [], []
        if heading := _HEADING.fullmatch(line.strip()):
            path, adding = os.path.join(cwd, heading[2].strip()), heading[1] == "Add File"
            if heading[1] != "Move to":
                edits.append(FileEdit(path, deleted=heading[1] == "Delete File"))
            elif edits:
                edits[-1].path, edits[-1].moved_from = path, edits[-1].path
    return edits


def _text(holder: Any, key: str) -> str:
    value = holder.get(key) if isinstance(holder, dict) else None
    if not isinstance(value, str):
        return ""
    return value.replace("\0", "").encode(errors="replace").decode()
