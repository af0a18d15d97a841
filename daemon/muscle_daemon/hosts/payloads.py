"""Parse the hook payloads of Claude Code and Codex. Any field may be missing or malformed."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from muscle_daemon.domain.text import one_line

Moment = Literal[
    "start", "prompt", "before_edit", "after_edit", "command", "compact", "stop", "end"
]

_MOMENTS: dict[str, Moment] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_edit",
    "PostToolUse": "after_edit",
    "PostToolUseFailure": "command",
    "PreCompact": "compact",
    "Stop": "stop",
    "SessionEnd": "end",
}
_EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit", "apply_patch")
_HEADING = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (.+)")
_MOST_FILES = 200
_OUTPUT_KEPT = 4000


@dataclass
class FileEdit:
    path: str
    """The file's absolute path after the edit."""
    moved_from: str | None = None
    deleted: bool = False
    original: str | None = None
    """The whole text of the file before the edit, if the host sent it."""
    steps: list[tuple[str, str, bool]] = field(default_factory=list)
    """The edit's replacements: old text, new text, and whether all occurrences were replaced."""

    def before(self, after: str) -> str | None:
        """Reconstruct the file's text before the edit, or return None if that is ambiguous."""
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
    """The id of the subagent that sent the event, or empty. A subagent has its own context."""
    source: str
    words: str = field(repr=False)
    """The user's prompt, or the agent's last message."""
    continuing: bool
    """Whether the agent is still running only because a Stop hook blocked it."""
    edits: list[FileEdit]
    process: str
    """The host's process id, or empty if unknown. It stays the same through `/clear`."""
    transcript: str
    window: int | None
    call_id: str
    command: str = field(repr=False)
    status: int | None
    """The exit status of the shell command, or None if the payload does not give it."""
    output: str = field(default="", repr=False)
    """The end of what the shell command printed."""
    in_background: bool = False


def read(payload: Any, env: Mapping[str, str], checkout: str) -> HostEvent | None:
    """Parse a hook's payload into an event, or return None if muscle does not handle it."""
    name = _text(payload, "hook_event_name")
    if (moment := _MOMENTS.get(name)) is None:
        return None
    edits = list(_edits(payload, _text(payload, "cwd") or checkout))[:_MOST_FILES]
    given = payload.get("tool_input")
    command = _text(given, "command") if _text(payload, "tool_name") == "Bash" else ""
    moment = "command" if moment == "after_edit" and command else moment
    if moment in ("before_edit", "after_edit") and not edits:
        return None
    if moment == "command" and not command:
        return None
    codex = "turn_id" in payload or "PLUGIN_ROOT" in env or _text(payload, "host") == "codex"
    status = None
    if failure := re.match(r"Exit code (\d{1,3})", _text(payload, "error")):
        status = int(failure[1])
    elif name == "PostToolUse" and not codex and not (command and given.get("run_in_background")):
        status = 0
    limits = payload.get("context_window")
    window = limits.get("context_window_size") if isinstance(limits, dict) else None
    return HostEvent(
        moment,
        name,
        "codex" if codex else "claude",
        one_line(_text(payload, "session_id"), 100) or "unknown",
        one_line(_text(payload, "agent_id"), 100),
        one_line(_text(payload, "source") or _text(payload, "reason"), 20),
        _text(payload, "prompt") or _text(payload, "last_assistant_message"),
        bool(payload.get("stop_hook_active")),
        edits,
        "" if codex else one_line(env.get("CLAUDE_PID", ""), 20),
        _text(payload, "transcript_path"),
        window if isinstance(window, int) and window > 0 else None,
        _text(payload, "tool_use_id"),
        command,
        status,
        _output(payload)[-_OUTPUT_KEPT:] if command else "",
        bool(command and given.get("run_in_background")),
    )


def _output(payload: Any) -> str:
    response = payload.get("tool_response")
    parts = _text(payload, "tool_response"), _text(response, "stdout"), _text(response, "stderr")
    return "\n".join([*parts, _text(payload, "error")]).rstrip()


def _edits(payload: Any, cwd: str) -> Iterator[FileEdit]:
    given, response = payload.get("tool_input"), payload.get("tool_response")
    if _text(payload, "tool_name") not in _EDIT_TOOLS or payload.get("tool_target_is_remote"):
        return
    if notebook := _text(given, "notebook_path"):
        yield FileEdit(
            os.path.join(cwd, notebook), original=_text(response, "original_file") or None
        )
        return
    if not (path := _text(given, "file_path")):
        yield from _parse_patch(_text(given, "command"), cwd)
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


def _parse_patch(text: str, cwd: str) -> list[FileEdit]:
    """Parse Codex's patch format, which has file headings and hunks with no line numbers."""
    edits: list[FileEdit] = []
    hunk: list[str] = []
    adding = False
    for line in [*text.replace("\r\n", "\n").split("\n"), "*** End Patch"]:
        if not line.startswith(("*** ", "@@")):
            hunk.append(line)
            continue
        old = "".join(f"{row[1:]}\n" for row in hunk if row[:1] in ("", " ", "-"))
        new = "".join(f"{row[1:]}\n" for row in hunk if row[:1] in ("", " ", "+"))
        if edits and old != new and not adding:
            edits[-1].steps.append((old, new, False))
        hunk = []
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
