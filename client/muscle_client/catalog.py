"""Read `catalog.json`, the list of this release's operations that `scripts/generate` writes."""

import functools
import json
from typing import Any

from muscle_client.wire.version import CATALOG_PATH


@functools.cache
def load() -> dict[str, Any]:
    with open(CATALOG_PATH, encoding="utf-8") as file:
        catalog: dict[str, Any] = json.load(file)
    return catalog


def operation(name: str) -> dict[str, Any]:
    """Return an operation's catalog entry, which is empty if only a newer daemon knows it."""
    entry: dict[str, Any] = load()["operations"].get(name, {})
    return entry
