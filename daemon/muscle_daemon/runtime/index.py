"""Find an operation by name. Its module is loaded on first use: most daemons need few of them."""

import functools
import importlib
import json
import os

from muscle_daemon.runtime.operation import OPERATIONS, Operation

_ready: dict[str, Operation] = {}


@functools.cache
def modules() -> dict[str, str]:
    """The module that declares each operation. `scripts/generate` writes the file."""
    with open(os.path.join(os.path.dirname(__file__), "index.json"), "rb") as file:
        found: dict[str, str] = json.load(file)
    return found


def declared(name: str) -> Operation:
    """If another thread is loading its module, this waits for that."""
    if name not in _ready:
        importlib.import_module(modules()[name])
        _ready[name] = OPERATIONS[name]
    return _ready[name]


def ready(name: str) -> Operation | None:
    """Being in `OPERATIONS` is not enough: the rest of its module may be yet to run."""
    return _ready.get(name)
