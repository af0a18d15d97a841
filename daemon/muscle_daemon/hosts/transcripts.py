"""Read facts for hooks from the end of a host's transcript, whose format may change any time."""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any

_TAIL_BYTES = 1024 * 1024


def context_tokens(path: str) -> tuple[int, int | None] | None:
    """Return the tokens in the latest request, and the model's context window if it is given."""
    for row in _latest_rows(path, (b'"usage"', b'"token_count"', b'"compact')):
        with contextlib.suppress(LookupError, TypeError, AttributeError, ValueError):
            if row.get("type") == "compacted" or row.get("subtype") == "compact_boundary":
                return None
            if row["type"] == "assistant" and row["message"]["model"] != "<synthetic>":
                usage = row["message"]["usage"]
                parts = ("cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
                others = sum(usage.get(part) or 0 for part in parts)
                return int(usage["input_tokens"] + others), None
            if row["payload"]["type"] == "token_count":
                info = row["payload"]["info"]
                tokens = int(info["last_token_usage"]["total_tokens"])
                return tokens, int(info.get("model_context_window") or 0) or None
    return None


def exit_code(path: str, call_id: str) -> int | None:
    """Look up the exit code of a command that Codex ran, which Codex does not send to hooks."""
    if not call_id:
        return None
    for row in _latest_rows(path, (call_id.encode(),)):
        with contextlib.suppress(LookupError, TypeError, ValueError):
            if (item := row["payload"]["item"])["id"] == call_id:
                return int(item["exit_code"])
    return None


def _latest_rows(path: str, marks: tuple[bytes, ...]) -> Iterator[Any]:
    lines: list[bytes] = []
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                file.seek(max(0, os.path.getsize(path) - _TAIL_BYTES))
                lines = file.read(_TAIL_BYTES).split(b"\n")
    for line in (line for line in reversed(lines) if any(mark in line for mark in marks)):
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            continue
        yield row
