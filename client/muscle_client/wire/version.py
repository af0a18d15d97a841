"""This installation's version, and how it compares with the version of a running daemon."""

import os
import re

VERSION = "0.2.0"

CATALOG_PATH = os.path.join(os.path.dirname(os.path.dirname(__file__)), "catalog.json")
LOCAL_COMMANDS = ("completion", "daemon", "dashboard", "exec", "lsp", "mcp", "tui")
"""The client implements these commands itself, so the catalog does not list them."""


def build_time() -> int:
    """Return when this copy was installed, which tells apart git installs of the same version."""
    try:
        return int(os.stat(CATALOG_PATH).st_mtime)
    except OSError:
        return 0


def is_newer_than(version: str, build: int) -> bool:
    return (_numbers(VERSION), build_time()) > (_numbers(version), build)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)[:3]]
