"""Read the options of `muscle _host-hook`, which supply the fields that a payload leaves out."""

import itertools
import os

_EVENTS = {
    "session_start": "SessionStart",
    "user_prompt_submit": "UserPromptSubmit",
    "post_write": "PostToolUse",
    "stop": "Stop",
}
_KEYS = {
    "--event": "hook_event_name",
    "--platform": "host",
    "--project-path": "cwd",
    "--tool-name": "tool_name",
}


def defaults(arguments: list[str]) -> dict[str, str]:
    words = []
    for argument in arguments:
        words += argument.split("=", 1) if argument.startswith("--") else [argument]
    found = {_KEYS[flag]: value for flag, value in itertools.pairwise(words) if flag in _KEYS}
    if name := found.get("hook_event_name"):
        found["hook_event_name"] = _EVENTS.get(name, name)
    return found | ({"cwd": os.path.abspath(found["cwd"])} if "cwd" in found else {})
