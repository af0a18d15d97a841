"""Describe all operations to clients, as an OpenRPC document and as the command line's catalog."""

import importlib
from pathlib import Path
from typing import Any

from pydantic import RootModel
from pydantic.json_schema import (
    CoreModeRef,
    CoreRef,
    DefsRef,
    GenerateJsonSchema,
    models_json_schema,
)

from muscle_client.wire.version import VERSION
from muscle_daemon._moved import SCHEMA_NAMES
from muscle_daemon.runtime.operation import OPERATIONS, Operation, Params, operation
from muscle_daemon.runtime.request import Request

__all__ = ["OPERATIONS", "for_clients"]

GROUPS = {
    "agents": "Specialist agents made from recurring mistakes.",
    "audit": "The trail of changes to memory.",
    "backups": "Copies of the project's memory.",
    "cache": "Answers and results that are kept for reuse.",
    "cost": "Tokens and money.",
    "directives": "Messages to a role, or to the agent in one Lane.",
    "escalation": "Work that muscle gave up on.",
    "filters": "Shorten noisy command output, once you trust the filters.",
    "findings": "Every finding over time: list, dismiss, fix.",
    "fixes": "Fixes that reviews have tried: list, apply, undo.",
    "git-hooks": "Reviews by git, before and after each commit.",
    "improve": "What past runs say about the next one.",
    "jobs": "Reviews and other work in the background: list, show, cancel.",
    "kb": "Remedies for errors, which `run` learns and uses.",
    "lane": "Work that one agent at a time carries on: save, resume, claim.",
    "long-eval": "Measure muscle on real code.",
    "memory": "Look over all that the project remembers.",
    "model": "Which model is in use, and packs of advice for it.",
    "model.packs": "Advice for one model: install, update, share.",
    "notes": "Things worth knowing, which reviews are told.",
    "optimize": "Settings that this project's own record suggests.",
    "plugin": "Add muscle to Claude Code or Codex, or take it out.",
    "pr": "Reviews of pull requests, on GitHub and GitLab.",
    "rules": "Lessons drawn from findings, or written by you.",
    "settings": "Show and change settings and keys.",
    "skills": "Skills for coding tools: install, add, list.",
    "tasks": "Serve as muscle's model: fetch and answer its requests.",
}

_CALLER = {
    "type": "object",
    "description": "Who is asking. Required for operations whose effect is `act`.",
    "properties": {
        "cwd": {"type": "string"},
        "checkout": {"type": "string"},
        "env": {"type": "object", "additionalProperties": {"type": "string"}},
    },
    "additionalProperties": False,
}
_DETACH = {"type": "boolean", "description": "Answer with `job_id` at once; see `job.follow`."}


def _declare_all() -> None:
    """Import every `api.py` and `api/*.py`, which adds their operations to `OPERATIONS`."""
    root = Path(__file__).parent.parent
    for path in sorted([*root.rglob("api.py"), *root.rglob("api/[a-z]*.py")]):
        importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))


_declare_all()


class _PublishedNames(GenerateJsonSchema):
    """A schema generator that keeps a renamed model's released name, which programs refer to."""

    def get_defs_ref(self, core_mode_ref: CoreModeRef) -> DefsRef:
        reference, mode = core_mode_ref
        name = reference.partition(":")[0].rpartition(".")[2]
        if name in SCHEMA_NAMES:
            core_mode_ref = CoreRef(SCHEMA_NAMES[name]), mode
        return super().get_defs_ref(core_mode_ref)


class OpenRpcDocument(RootModel[dict[str, Any]], defer_build=True):
    """An OpenRPC document."""


@operation("rpc.discover", effect="read", command=False)
async def discover(request: Request, params: Params) -> OpenRpcDocument:
    """Describe every operation, in OpenRPC."""
    operations = [OPERATIONS[name] for name in sorted(OPERATIONS)]
    kinds = dict.fromkeys(kind for each in operations for kind in (each.params, each.result))
    template = "#/components/schemas/{model}"
    links, whole = models_json_schema(
        [(kind, "validation") for kind in kinds],
        ref_template=template,
        schema_generator=_PublishedNames,
    )
    schemas = whole["$defs"]
    for name, schema in schemas.items():
        schema["title"] = name.rpartition("__")[2]
    own = {kind: schemas[link["$ref"].rpartition("/")[2]] for (kind, _), link in links.items()}
    methods = [_method(each, own[each.params], own[each.result]) for each in operations]
    info = {"title": "muscle", "version": VERSION}
    return OpenRpcDocument(
        {"openrpc": "1.3.2", "info": info, "methods": methods, "components": {"schemas": schemas}}
    )


def for_clients() -> dict[str, Any]:
    """Build the catalog that `scripts/generate` writes and the client builds its commands from."""
    return {
        "groups": GROUPS,
        "operations": {name: _entry(OPERATIONS[name]) for name in sorted(OPERATIONS)},
    }


def _entry(declared: Operation) -> dict[str, Any]:
    schema = declared.params.model_json_schema()
    required = schema.get("required", [])
    options = [_option(key, field, key in required) for key, field in schema["properties"].items()]
    traits = ("help", "effect", "job", "place", "command", "retired")
    return {name: getattr(declared, name) for name in traits} | {"options": options}


def _option(name: str, field: dict[str, Any], required: bool) -> dict[str, Any]:
    kind = next(choice for choice in field.get("anyOf", [field]) if choice.get("type") != "null")
    entry = {"name": name, "type": kind["type"], "help": field["description"]}
    choices = kind.get("enum") or ([kind["const"]] if "const" in kind else None)
    extras = {"choices": choices, "default": field.get("default"), "required": required}
    entry |= {key: value for key, value in extras.items() if value}
    return entry | dict(field.get("x-cli", {}))


def _method(declared: Operation, params: dict[str, Any], result: dict[str, Any]) -> dict[str, Any]:
    fields = params["properties"] | {"caller": _CALLER}
    if declared.job:
        fields["detach"] = _DETACH
    required = params.get("required", [])
    return {
        "name": declared.name,
        "summary": declared.help.partition("\n")[0],
        "description": declared.help,
        "paramStructure": "by-name",
        "params": [
            {"name": name, "required": name in required, "schema": fields[name]}
            for name in sorted(fields, key=lambda name: name not in required)
        ],
        "result": {"name": "result", "schema": result},
        "x-effect": declared.effect,
        "x-job": declared.job,
    }
