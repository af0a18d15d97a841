"""Transcripts, and the chances that they show were missed."""

from collections.abc import Callable
from typing import Any

RENDERERS: dict[str, Callable[[dict[str, Any]], list[str]]] = {}
