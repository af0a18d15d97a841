"""The operations that this release offers, as `scripts/generate` wrote them down."""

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
    """An operation's entry, which is empty for one that only a newer daemon knows."""
    entry: dict[str, Any] = load()["operations"].get(name, {})
    return entry
