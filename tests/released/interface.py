"""All that a program can rely on, as words under subjects, so that two releases can be compared."""

import asyncio
import inspect

import click

import muscle_client
from muscle_client import feed
from muscle_client.cli.tree import build_root
from muscle_client.mcp import access
from muscle_daemon.server import catalog
from muscle_daemon.system.settings import FIELDS

REQUIRED = "requires "


def described():
    document = asyncio.run(catalog.discover(None, None)).root
    subjects = dict(_commands(build_root(), "muscle"))
    for name, schema in (schemas := document["components"]["schemas"]).items():
        schemas[name] = schema.get("properties", {})
    for method in document["methods"]:
        words = [word for param in method["params"] for word in _param(param)]
        subjects[f"params of {method['name']}"] = words
        keys = _keys(method["result"]["schema"].get("properties", {}), schemas)
        subjects[f"result of {method['name']}"] = list(keys)
    subjects["settings"] = list(FIELDS)
    subjects["MCP"] = [*access.TOOLS, *access.COMMANDS]
    subjects["muscle_client"] = list(muscle_client.__all__)
    client = muscle_client.Client
    for function in (client.__init__, client.call, client.close, feed.follow):
        subjects[function.__qualname__] = list(inspect.signature(function).parameters)
    return {subject: sorted(set(words)) for subject, words in subjects.items()}


def schemas():
    """The title and the keys of each named schema in `rpc.discover`."""
    named = asyncio.run(catalog.discover(None, None)).root["components"]["schemas"]
    return {
        name: sorted([f"titled {schema['title']}", *schema.get("properties", {})])
        for name, schema in sorted(named.items())
    }


def broken(released, now):
    """What a program written against the first would miss in the second."""
    problems = [f"{subject} is gone" for subject in released if subject not in now]
    for subject in released.keys() & now.keys():
        old, new = set(released[subject]), set(now[subject])
        lost = (word for word in old - new if not word.startswith(REQUIRED))
        problems += [f"{subject} has lost {word}" for word in lost]
        problems += [f"{subject} now {word}" for word in new - old if word.startswith(REQUIRED)]
    return sorted(problems)


def _commands(command, path):
    words = []
    for param in command.params:
        if isinstance(param, click.Argument):
            words.append(f"argument {sum(word.startswith('argument') for word in words) + 1}")
        # A retired option is only there to be refused.
        elif param.expose_value or param.is_eager:
            words += [*param.opts, *param.secondary_opts]
            words += [f"{param.opts[0]}={choice}" for choice in getattr(param.type, "choices", ())]
    yield path, words
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from _commands(command.get_command(context, name), f"{path} {name}")


def _param(param):
    name = param["name"]
    yield from [name, REQUIRED + name] if param["required"] else [name]
    for kind in param["schema"].get("anyOf", [param["schema"]]):
        yield f"{name}: {kind.get('type', 'any')}"
        yield from (f"{name}={value}" for value in kind.get("items", kind).get("enum", ()))


def _keys(properties, schemas, above=""):
    for name, schema in properties.items():
        yield above + name
        for model in _models(schema) if above.count(".") < 2 else ():
            yield from _keys(schemas[model], schemas, f"{above}{name}.")


def _models(schema):
    if "$ref" in schema:
        yield schema["$ref"].rpartition("/")[2]
    for inner in (
        *schema.get("anyOf", ()),
        schema.get("items"),
        schema.get("additionalProperties"),
    ):
        if isinstance(inner, dict):
            yield from _models(inner)
