"""Describe muscle's MCP tools, and map a call to a tool onto an operation."""

import json
import re
from collections.abc import Mapping
from typing import Any

from muscle_client import catalog
from muscle_client.mcp import access
from muscle_client.wire.errors import MuscleError

_OPERATIONS = {access.tool_name(operation): operation for operation in access.TOOLS}
_COMMAND = """Run any other muscle command, by name. `init` sets a project up to remember; \
`doctor` finds what is wrong with muscle; `abort` stops a job; `fixes.apply` applies verified fixes.

Trust, keys, settings, restoring a backup and uninstalling are for the user's own terminal."""

_WHOLE_RESULT = {"anthropic/maxResultSizeChars": 500_000}
"""Without this, Claude Code puts a long result into a file, and shows only its beginning."""

_RARE_TOOLS = ("foresight", "pack", "route")
_RARE_PARAMS = {
    "review": "language max_fixes execution linters pack fetch_sources source_package show_refuted "
    "estimate budget failsafe workflow new_only require_model no_db",
    "findings.list": "offset count",
    "learn": "estimate budget",
    "lane.create": "writer",
    "lane.resume": "writer",
    "lane.claim": "writer",
    "lane.save": "writer",
}


def listed(*, few: bool = False) -> list[dict[str, Any]]:
    """Describe the tools. `few` leaves out what an agent seldom needs, which `command` reaches."""
    if not few:
        return [*map(_tool, access.TOOLS), _command_tool()]
    names = ", ".join(filter(access.is_offered, sorted([*access.COMMANDS, *_RARE_TOOLS])))
    command = _command_tool()
    command["inputSchema"]["properties"]["name"]["description"] = (
        f"One of {names}; or a tool's command, to pass it more params. "
        'Give the params {"help": true}, and the error lists the real ones.'
    )
    return [*(_usual(each) for each in access.TOOLS if each not in _RARE_TOOLS), command]


def _usual(operation: str) -> dict[str, Any]:
    tool = _tool(operation)
    for name in _RARE_PARAMS.get(operation, "").split():
        del tool["inputSchema"]["properties"][name]
    return tool


def request(tool: str, arguments: Mapping[str, Any], checkout: str) -> tuple[str, dict[str, Any]]:
    """Return the operation and params for a tool call, or raise if the call is not allowed."""
    if tool != "command" and tool not in _OPERATIONS:
        hint = f"Choose from {', '.join(_OPERATIONS)} and command."
        raise MuscleError("UNKNOWN_COMMAND", f"There is no tool `{tool}`.", hint)
    given = _without_nulls(arguments)
    if tool == "command":
        _require_known(given, _command_tool())
        operation, params = _named_command(given)
    else:
        operation, params = _OPERATIONS[tool], given
        if operation == "findings.add":
            _require_known(given, _tool(operation))
            params = {"content": json.dumps({"findings": _findings(given)})}
    if operation == "tasks.answer":
        params = {"next": True} | params
        if not isinstance(params.get("answer", ""), str):
            params["answer"] = json.dumps(params["answer"])
    access.check(operation, params, checkout)
    if tool != "command":
        _require_known(given, _tool(operation))
    return operation, params


def _tool(operation: str) -> dict[str, Any]:
    entry = catalog.operation(operation)
    # Tools take text, not files to read it from, because some of them run without approval.
    options = {k: o for k, o in access.options(operation).items() if not o.get("read_into")}
    properties = {name: _property(option) for name, option in options.items()}
    required = [name for name, option in options.items() if option.get("required")]
    text = entry["help"]
    if operation == "findings.add":
        properties, required = {"findings": _findings_schema()}, ["findings"]
    if operation == "tasks.answer":
        answer = {"type": "object", "description": "The object that the task's prompt asks for."}
        properties |= {"answer": answer, "next": properties["next"] | {"default": True}}
        required.append("answer")
    return {
        "name": access.tool_name(operation),
        "description": f"{_reworded(text)}\n\n{access.TOOLS[operation]}",
        "inputSchema": _object(properties, required),
        "annotations": _annotations(entry["effect"]),
    } | ({"_meta": _WHOLE_RESULT} if operation.startswith("tasks.") else {})


def _command_tool() -> dict[str, Any]:
    offered = [name for name in access.COMMANDS if access.is_offered(name)]
    signatures = "; ".join(f"{name}({', '.join(_param_names(name))})" for name in offered)
    properties = {
        "name": {"type": "string", "description": f"One of these (* is required): {signatures}."},
        "params": {"type": "object", "description": "The command's params, by name."},
    }
    return {
        "name": "command",
        "description": _COMMAND,
        "inputSchema": _object(properties, ["name"]),
        "annotations": _annotations("act"),
    }


def _param_names(operation: str) -> list[str]:
    options = access.options(operation)
    return [f"{name}*" if option.get("required") else name for name, option in options.items()]


def _annotations(effect: str) -> dict[str, bool]:
    # Codex asks the user first unless a tool is read-only, or neither destructive nor open-world.
    acts = effect not in ("read", "record")
    return {"readOnlyHint": effect == "read", "destructiveHint": acts, "openWorldHint": acts}


def _object(properties: dict[str, Any], required: list[str]) -> dict[str, Any]:
    closed = {"type": "object", "properties": properties, "additionalProperties": False}
    return closed | ({"required": required} if required else {})


def _property(option: Mapping[str, Any]) -> dict[str, Any]:
    schema = {"type": option["type"], "description": _reworded(option["help"])}
    extras = {"enum": option.get("choices"), "default": option.get("default")}
    extras["items"] = {"type": "string"} if option["type"] == "array" else None
    return schema | {key: value for key, value in extras.items() if value is not None}


def _reworded(text: str) -> str:
    """Rewrite each `--option` in command-line help as the name of the matching param."""
    return re.sub(r"(?<= )--([a-z-]+)", lambda match: f"`{match[1].replace('-', '_')}`", text)


def _findings_schema() -> dict[str, Any]:
    def text(description: str) -> dict[str, str]:
        return {"type": "string", "description": description}

    kinds = access.options("rules.add")
    fields = {
        "file": text("The path, from the checkout's root."),
        "line": {"type": "integer", "description": "Where the quote starts."},
        "quote": text("The faulty code, copied exactly from the file."),
        "severity": {"type": "string", "enum": kinds["severity"]["choices"]},
        "category": {"type": "string", "enum": kinds["category"]["choices"]},
        "title": text("The mistake, in a few words."),
        "description": text("The input or state that triggers it, and what then goes wrong."),
    }
    fix = _object({"old": text("Exact code."), "new": text("What replaces it.")}, ["old", "new"])
    items = _object(fields | {"fix": fix}, list(fields))
    return {"type": "array", "description": "One item for each bug.", "items": items}


def _findings(arguments: Mapping[str, Any]) -> list[Any]:
    if isinstance(findings := arguments.get("findings"), list):
        return findings
    message = "`findings` should be an array."
    raise MuscleError("INVALID_PARAMS", message, "Pass one object for each bug.")


def _named_command(arguments: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    name, params = arguments.get("name"), arguments.get("params", {})
    if not isinstance(name, str) or not isinstance(params, dict):
        raise MuscleError(
            "INVALID_PARAMS",
            "`name` should be a string, and `params` an object.",
            'For example: {"name": "fixes.list", "params": {"state": "waiting"}}.',
        )
    return ".".join(name.removeprefix("muscle ").split()), _without_nulls(params)


def _require_known(arguments: Mapping[str, Any], tool: Mapping[str, Any]) -> None:
    known = tool["inputSchema"]["properties"]
    for name in arguments.keys() - known.keys():
        raise access.unknown_param(name, {key: known[key]["description"] for key in known})


def _without_nulls(values: Mapping[str, Any]) -> dict[str, Any]:
    """Drop null values, which some models pass for each param that they leave out."""
    return {name: value for name, value in values.items() if value is not None}
