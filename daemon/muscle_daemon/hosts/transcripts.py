"""What hooks need from the end of a host's transcript, whose format may change at any time."""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any

_TAIL_BYTES = 1024 * 1024


def context_tokens(path: str) -> tuple[int, int | None] | None:
    """How many tokens the latest request held, and the model's window if the transcript says."""
    for row in _latest_rows(path, (b'"usage"', b'"token_count"', b'"compact')):
        with contextlib.suppress(LookupError, TypeError, AttributeError, ValueError):
            if row.get("type") == "compacted" or row.get("subtype") == "compact_boundary":
                return None
            if row["type"] == "assistant" and row["message"]["model"] != "<synthetic>":
                usage = row["message"]["usage"]
                parts = ("cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
                return int(
                    usage["input_tokens"] + sum(usage.get(part) or 0 for part in parts)
                ), None
            if row["payload"]["type"] == "token_count":
                info = row["payload"]["info"]
                return int(info["last_token_usage"]["total_tokens"]), int(
                    info.get("model_context_window") or 0
                ) or None
    return None


def exit_code(path: str, call_id: str) -> int | None:
    """Of a command that Codex ran. Its hook is not told."""
    for row in _latest_rows(path, (call_id.encode(),)) if call_id else ():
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
