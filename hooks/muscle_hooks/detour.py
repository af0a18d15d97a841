"""What the hook does when it cannot simply forward. Speed matters less here."""

import contextlib
import json
import os
import signal
from typing import Any

_KEPT = (
    "hook_event_name",
    "session_id",
    "agent_id",
    "cwd",
    "source",
    "tool_name",
    "turn_id",
    "host",
)
_VARIABLES = ("HOME", "MUSCLE_HOME", "PATH", "PLUGIN_ROOT")
_MOST_WAITING = 2000


def shortened(payload: dict[str, Any], limit: int) -> str:
    for version in (payload, payload | {"tool_response": None}):
        if len(text := json.dumps(version)) <= limit:
            return text
    return json.dumps(_outline(payload))


def leave(event_id: str, payload: dict[str, Any], checkout: str, state: str) -> str:
    """Have the event kept for the daemon, and the daemon started. Returns what can be said now."""
    said = _parting_brief(state) if payload["hook_event_name"] == "SessionStart" else ""
    env = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    record = {
        "id": event_id,
        "payload": _outline(payload),
        "checkout": checkout,
        "env": env,
        "said": said,
    }
    # Hosts wait for whatever holds their pipes, and kill a hook's children when it is late.
    if child := os.fork():
        os.waitpid(child, 0)
    else:
        try:
            os.setsid()
            for descriptor in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            if not os.fork():
                signal.alarm(60)
                _deposit(record, checkout, state)
        finally:
            os._exit(0)
    context = {"hookEventName": "SessionStart", "additionalContext": said}
    return json.dumps({"hookSpecificOutput": context}) if said else ""


def _outline(payload: dict[str, Any]) -> dict[str, Any]:
    """Without prompts and code, which may hold secrets: this form is written to the disk."""
    outline = {key: payload[key] for key in _KEPT if isinstance(payload.get(key), str)}
    given = payload.get("tool_input") if isinstance(payload.get("tool_input"), dict) else {}
    lines = str(given.get("command", "")).split("\n") if given else []
    headings = "\n".join(line for line in lines if line.startswith("*** "))
    return outline | {
        "tool_input": {"file_path": given and given.get("file_path"), "command": headings}
    }


def _parting_brief(state: str) -> str:
    """The last daemon left it, with a mark that a file from a clone could not have."""
    with contextlib.suppress(OSError), open(f"{state}/cache/brief", encoding="utf-8") as file:
        if file.readline().strip() == str(os.stat(f"{state}/project_memory.db").st_ino):
            return file.read(8000)
    return ""


def _deposit(record: dict[str, Any], checkout: str, state: str) -> None:
    from muscle_client.wire.files import write_atomically
    from muscle_client.wire.launch import start_shared
    from muscle_client.wire.project import EVENTS_NAME, locate, tracked_state

    project, folder = locate(checkout), os.path.join(state, EVENTS_NAME)
    if project.state != state or tracked_state(project, os.environ):
        return
    with contextlib.suppress(OSError):
        os.makedirs(folder, 0o700, exist_ok=True)
        if len(os.listdir(folder)) < _MOST_WAITING:
            write_atomically(f"{folder}/{record['id']}.json", json.dumps(record).encode(), 0o600)
    start_shared(project)
