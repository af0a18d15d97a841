"""Find an operation by name. Its module is loaded on first use: most daemons need few of them."""

import functools
import importlib
import json
import os

from muscle_daemon.api.operation import OPERATIONS, Operation


@functools.cache
def modules() -> dict[str, str]:
    """The module that declares each operation. `scripts/generate` writes the file."""
    with open(os.path.join(os.path.dirname(__file__), "index.json"), "rb") as file:
        found: dict[str, str] = json.load(file)
    return found


def declared(name: str) -> Operation:
    if name not in OPERATIONS:
        importlib.import_module(modules()[name])
    return OPERATIONS[name]
