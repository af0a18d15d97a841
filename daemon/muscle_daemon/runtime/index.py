"""Find an operation by name, importing its module on first use since a daemon needs only a few."""

import functools
import importlib
import json
import os

from muscle_daemon.runtime.operation import OPERATIONS, Operation

_ready: dict[str, Operation] = {}


@functools.cache
def modules() -> dict[str, str]:
    """Map each operation's name to its module, from a file that `scripts/generate` writes."""
    with open(os.path.join(os.path.dirname(__file__), "index.json"), "rb") as file:
        found: dict[str, str] = json.load(file)
    return found


def declared(name: str) -> Operation:
    """Return an operation, importing its module or waiting for a thread that is doing so."""
    if name not in _ready:
        importlib.import_module(modules()[name])
        _ready[name] = OPERATIONS[name]
    return _ready[name]


def ready(name: str) -> Operation | None:
    """Return an operation only if its module has finished loading, unlike `OPERATIONS`."""
    return _ready.get(name)
