"""Decide which operations and params an agent may use through MCP.

The server runs outside the host's sandbox, so everything here is an allowlist: a new operation, or
a new kind of param, is out of reach until someone adds it.
"""

import os
from collections.abc import Mapping
from typing import Any

from muscle_client import catalog
from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_client.wire.project import STATE_NAME, is_within, resolve

TOOLS = {
    "review": "After edits, pass `changed`. Only the status `complete` covers the whole scope.",
    "check": "Use it to learn whether the project builds and its tests pass.",
    "verify": "Call it before you say that something is fixed. Only `passed` is evidence.",
    "status": "It tells whether the project is initialised, which memory needs.",
    "findings.list": "Look here for known problems before you change a file.",
    "findings.add": "Report bugs that you found yourself, so that they are tracked. Needs no key.",
    "findings.dismiss": "Use it for a false alarm only, never to get past a real bug.",
    "rules.list": "These are the project's lessons. Pass `file` before you write in an area.",
    "rules.add": "Use it when the user corrects you, or says how code here must be written.",
    "rules.judge": "Use it to answer the question that a hook asked about your edit.",
    "why": "Use it when a warning or a rule surprises you.",
    "notes.add": "Keep a fact that the code does not show, for later sessions.",
    "memory.search": "Ask it whether the project has met a problem before.",
    "learn": "Call it with `commit` once a bug's fix is committed.",
    "lifeline": "Use it for a failure whose cause you cannot find.",
    "foresight": "Call it before you start a change in code that you do not know.",
    "route": "Call it before you hand a task to a cheaper model or a subagent.",
    "pack": "Use it to brief a subagent: `pack.show` gives its current text.",
    "probe": "Use it to follow a job that was started with `shadow`.",
    "diagnosis": "Use it to read what a background job found.",
    "tasks.next": "Use it when a result has the status `waiting`. If your host marks the prompt as "
    "truncated, or it does not end with END OF TASK, read its `parts` with `tasks_show`.",
    "tasks.answer": "It also returns the job's next task. Go on until `task` is null.",
    "tasks.show": "Use it only if a prompt was cut.",
    "lane.create": "Use it for work that may outlast this session. Check `lane.list` first.",
    "lane.resume": "Read all of it before you claim the Lane or edit its files. The requests in "
    "`conversation` overrule the next action.",
    "lane.claim": "Use it only when the user wants you to take the Lane over.",
    "lane.save": "Pass only what is new, and a `source` that says what the user asked for, "
    "or cites a request of the brief, such as R2.",
}
"""This maps each operation that has its own tool to advice on when an agent should use it."""

_THROUGH_COMMAND = {
    "": "abort disable discover doctor enable history init optimize-host-docs resume run savings",
    "agents.": "list show",
    "audit.": "list",
    "backups.": "create list show",
    "cache.": "stats",
    "cost.": "delegation-report prices stats",
    "directives.": "done list send",
    "escalation.": "list resolve",
    "filters.": "verify",
    "findings.": "confirm fix reopen show",
    "fixes.": "apply list show undo",
    "improve.": "clear export import prompt report",
    "jobs.": "cancel list show",
    "kb.": "clear export import knowledge-add list stats",
    "lane.": "close continue export history import list release reopen requests scope show",
    "long-eval.": "replay reports show",
    "memory.": "history linked promotion-candidates status",
    "model.": "history packs.list status",
    "optimize.": "history recommendations status",
    "notes.": "dedupe delete list show update",
    "pack.": "gc list show",
    "route.": "list record",
    "rules.": "add archive confirm consolidate export show",
    "skills.": "list show",
    "tasks.": "list",
}
COMMANDS = sorted(
    group + name for group, names in _THROUGH_COMMAND.items() for name in names.split()
)
"""These further operations are offered through the general tool, `command`."""

# A string param is allowed only if its metavar is listed here, which COMMAND, for one, is not.
_PATH_METAVARS = ("PATH", "FILE", "FILE:LINE")
_TEXT_METAVARS = (
    None,
    "AMOUNT",
    "GLOB",
    "ID",
    "JSON",
    "NAME",
    "REF",
    "ROLE",
    "REV",
    "TEXT",
    "TIME",
    "TOKENS",
    "WHEN",
    "WORDS",
)
_WITHHELD = {
    "review": ("automatic",),  # This is for hooks.
    "learn": ("pr", "merged_since"),  # These use the user's token for another service.
    "run": ("git_push",),  # What leaves this machine is for the user to send.
    "lane.create": ("worktree",),  # This writes outside the checkout.
    "pack": ("out",),  # The tool writes only muscle's own state.
    "doctor": ("image",),  # This means nothing without an interpreter to run.
    "lifeline": ("good", "bisect_timeout"),  # These mean nothing without a command to bisect.
}
_PROVIDERS = ["auto", "agent", "none"]
"""Only the user may send the project's code to a provider that is not set up."""
_ASK_THE_USER = "Ask the user to run it in their own terminal."


def tool_name(operation: str) -> str:
    return operation.replace(".", "_").replace("-", "_")


def is_offered(operation: str) -> bool:
    listed = operation in TOOLS or operation in COMMANDS
    return listed and bool(catalog.operation(operation).get("command"))


def options(operation: str) -> dict[str, dict[str, Any]]:
    """Return the catalog entries of the params that an agent may pass to an operation."""
    if operation == "init":  # Its options are settings.
        return {}
    return {
        option["name"]: _narrowed(option)
        for option in catalog.operation(operation)["options"]
        if (option["type"] != "string" or option.get("metavar") in _PATH_METAVARS + _TEXT_METAVARS)
        and not option.get("secret")
        and "trust" not in option["name"]
        and option["name"] not in _WITHHELD.get(operation, ())
    }


def check(operation: str, params: Mapping[str, Any], checkout: str) -> None:
    """Raise unless an agent may make this call. The daemon checks the types of the values."""
    if not is_offered(operation):
        if catalog.operation(operation).get("command"):
            raise _refused(f"`muscle {operation.replace('.', ' ')}` is not offered to agents.")
        message = f"There is no command `{operation}` here."
        raise MuscleError("UNKNOWN_COMMAND", message, f"Choose from {', '.join(COMMANDS)}.")
    allowed = options(operation)
    for name, value in params.items():
        if name in allowed:
            if _is_provider(allowed[name]) and value not in _PROVIDERS:
                raise _refused(f"An agent's `provider` is one of {', '.join(_PROVIDERS)}.")
            if _names_a_path(allowed[name]) and isinstance(value, str):
                _require_inside(name, value, checkout)
        elif any(option["name"] == name for option in catalog.operation(operation)["options"]):
            raise _refused(f"`{operation}` with `{name}` is not offered to agents.")
        else:
            raise unknown_param(name, {key: option["help"] for key, option in allowed.items()})


def unknown_param(name: str, known: Mapping[str, str]) -> MuscleError:
    listed = " ".join(f"`{key}`: {text}" for key, text in known.items())
    hint = f"The params are these. {listed}" if known else "It takes no params."
    return MuscleError("INVALID_PARAMS", f"Unknown param `{name}`.", hint)


def way_in(operation: str, params: Mapping[str, Any]) -> str:
    """Tell an agent what to do instead when its sandbox has blocked this operation."""
    if not is_offered(operation) or params.keys() - options(operation).keys():
        return f"No MCP tool does this. {_ASK_THE_USER}"
    if operation in TOOLS:
        return f"Call muscle's MCP tool `{tool_name(operation)}` instead."
    return f"Call muscle's MCP tool `command` with the name `{operation}` instead."


def _is_provider(option: Mapping[str, Any]) -> bool:
    return option["name"] == "provider" and "agent" in option.get("choices", ())


def _narrowed(option: dict[str, Any]) -> dict[str, Any]:
    return option | {"choices": _PROVIDERS} if _is_provider(option) else option


def _names_a_path(option: Mapping[str, Any]) -> bool:
    by_name = option["name"].rpartition("_")[2] in ("target", "file", "path", "output", "dir")
    return by_name or option.get("metavar") in _PATH_METAVARS


def _require_inside(name: str, value: str, checkout: str) -> None:
    # The second spelling is the file of a FILE:LINE.
    for spelling in (value, value.rpartition(":")[0]):
        try:
            path = resolve(checkout, spelling)
        except ValueError:
            message = f"`{name}` is not a path."
            raise MuscleError("INVALID_PARAMS", message, "Name a file in the checkout.") from None
        parts = os.path.relpath(path, checkout).lower().split("/")
        if not is_within(path, checkout) or {".git", STATE_NAME} & set(parts):
            raise MuscleError(
                "OUTSIDE_CHECKOUT",
                f"`{name}` leads outside the project's own files, to {path}.",
                f"Name a path inside {checkout}, and not in .git or {STATE_NAME}.",
                EXIT_REFUSED,
            )


def _refused(message: str) -> MuscleError:
    return MuscleError("NOT_OFFERED", message, _ASK_THE_USER, EXIT_REFUSED)
