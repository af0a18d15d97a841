"""The hook's slow paths: shorten a large payload, or queue an event for a stopped daemon."""

import contextlib
import json
import os
import signal
from collections.abc import Callable
from typing import Any

_KEPT_KEYS = (
    "hook_event_name",
    "session_id",
    "agent_id",
    "cwd",
    "source",
    "reason",
    "tool_name",
    "turn_id",
    "host",
    "transcript_path",
)
_VARIABLES = ("HOME", "MUSCLE_HOME", "PATH", "PLUGIN_ROOT", "CLAUDE_PID")
_MAX_QUEUED = 2000


def shortened(payload: dict[str, Any], limit: int) -> str:
    for version in (payload, payload | {"tool_response": None}):
        if len(text := json.dumps(version)) <= limit:
            return text
    return json.dumps(_outline(payload))


def leave(event_id: str, payload: dict[str, Any], checkout: str, state: str) -> str:
    """Queue the event and start the daemon in the background, and return the hook's output."""
    brief = _cached_brief(state, checkout) if payload["hook_event_name"] == "SessionStart" else ""
    env = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    record = {
        "id": event_id,
        "payload": _outline(payload),
        "checkout": checkout,
        "env": env,
        "said": brief,
    }
    _in_background(lambda: _queue_event(record, checkout, state))
    context = {"hookEventName": "SessionStart", "additionalContext": brief}
    return json.dumps({"hookSpecificOutput": context}) if brief else ""


def wake(checkout: str, state: str) -> None:
    """Start the daemon in the background."""
    _in_background(lambda: _queue_event(None, checkout, state))


def _in_background(work: Callable[[], None]) -> None:
    # Hosts wait for whatever holds their pipes, and kill a hook's children when it is late.
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        for descriptor in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        if not os.fork():
            signal.alarm(60)
            work()
    finally:
        os._exit(0)


def _outline(payload: dict[str, Any]) -> dict[str, Any]:
    """Strip prompts and code from a payload before it goes to disk, as they may hold secrets."""
    outline = {key: payload[key] for key in _KEPT_KEYS if isinstance(payload.get(key), str)}
    tool_input = payload.get("tool_input") if isinstance(payload.get("tool_input"), dict) else {}
    lines = str(tool_input.get("command", "")).split("\n") if tool_input else []
    headings = "\n".join(line for line in lines if line.startswith("*** "))
    path = tool_input and tool_input.get("file_path")
    return outline | {"tool_input": {"file_path": path, "command": headings}}


def _cached_brief(state: str, checkout: str) -> str:
    """Read the brief that the last daemon saved, without its findings if they may not hold here.

    The file must start with the database's inode number, which a cloned file could not know.
    """
    text = ""
    path, errors = f"{state}/cache/brief", (OSError, ValueError, KeyError)
    with contextlib.suppress(*errors), open(path, encoding="utf-8") as file:
        if file.readline().strip() == str(os.stat(f"{state}/project_memory.db").st_ino):
            saved = json.load(file)
            text = saved["lessons"]
            times = {name: os.stat(f"{checkout}/{name}").st_ctime_ns for name in saved["times"]}
            if (checkout, times) == (saved["checkout"], saved["times"]):
                text = saved["whole"]
    return text


def _queue_event(record: dict[str, Any] | None, checkout: str, state: str) -> None:
    from muscle_client.wire.files import write_atomically
    from muscle_client.wire.launch import start_shared
    from muscle_client.wire.project import EVENTS_NAME, locate, tracked_state

    project, folder = locate(checkout), os.path.join(state, EVENTS_NAME)
    if project.state != state or tracked_state(project, os.environ):
        return
    with contextlib.suppress(OSError):
        os.makedirs(folder, 0o700, exist_ok=True)
        if record and len(os.listdir(folder)) < _MAX_QUEUED:
            write_atomically(f"{folder}/{record['id']}.json", json.dumps(record).encode(), 0o600)
    start_shared(project)
