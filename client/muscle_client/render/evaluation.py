"""Benchmarks, release gates and mutation tests."""

from collections.abc import Callable
from typing import Any

RENDERERS: dict[str, Callable[[dict[str, Any]], list[str]]] = {}
