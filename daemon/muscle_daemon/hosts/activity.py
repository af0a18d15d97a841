"""Extract token usage, commands and edits from a transcript's rows, skipping all other rows."""

import functools
import hashlib
import json
import os
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import unquote

import pydantic_core

from muscle_daemon.hosts import HUGE_BYTES, commands
from muscle_daemon.hosts.commands import Purpose

LONGEST_TEXT = 2000

_EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_MUSCLE_TOOL = re.compile(r"mcp__\w*muscle__(check|verify|review)")
_EXIT = re.compile(r"(?:Error: )?Exit code (\d{1,3})")
_CODEX_ROW = re.compile(
    rb'"type": ?"(?:token_usage_record|session_meta|turn_context'
    rb'|CommandExecution|FileChange|McpToolCall)"'
)
_MOST_PENDING = 100
_LATEST = 10**11
_MOST_TOKENS = 10**9


@dataclass
class Reader:
    """Parses one transcript line by line. `context` holds the state needed to resume later."""

    provider: str
    source: int
    since: float
    root_of: Callable[[str], str | None]
    """Returns the project's checkout that contains a folder, or None if none does."""
    own_checks: Mapping[str, Purpose]
    context: dict[str, Any] = field(default_factory=dict)
    responses: dict[int, list[Any]] = field(default_factory=dict)
    """The rows for the `host_responses` table, by key. A repeat replaces the earlier row."""
    actions: list[list[Any]] = field(default_factory=list)
    """The rows for the `host_actions` table, with their text not yet masked."""
    unreadable: int = 0

    def __post_init__(self) -> None:
        self._parse = self._parse_claude if self.provider == "claude" else self._parse_codex
        self.pending: dict[str, list[str]] = self.context.setdefault("pending", {})

    def feed(self, line: bytes) -> None:
        try:
            self._parse(line)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            self.unreadable += 1

    def _parse_claude(self, line: bytes) -> None:
        # Most rows are bookkeeping, and looking for a word is far quicker than parsing.
        if b'"usage"' not in line and b'"tool_use' not in line:
            return
        row = parsed(line)
        if row.get("type") not in ("assistant", "user") or not self.root_of(row["cwd"]):
            return
        message, at = row["message"], _seconds(row["timestamp"])
        if (usage := message.get("usage")) and message["model"] != "<synthetic>":
            counts = (
                usage.get("input_tokens"),
                usage.get("cache_read_input_tokens"),
                usage.get("cache_creation_input_tokens"),
                usage.get("output_tokens"),
            )
            self._add_response(message["id"], at, message["model"], *map(_count, counts))
        if not isinstance(content := message.get("content"), list):
            return
        for block in content:
            if (kind := block.get("type")) == "tool_use":
                self._note_tool_use(block)
            elif kind == "tool_result" and (call := self.pending.pop(block["tool_use_id"], None)):
                self.context["session"] = _text(row["sessionId"], 200)
                self._note_tool_result(call, block, row, at)

    def _note_tool_use(self, block: dict[str, Any]) -> None:
        name, given = block["name"], block["input"]
        if name == "Bash":
            kind = "background" if given.get("run_in_background") else "shell"
            call = [kind, commands.without_heredocs(given["command"])]
        elif name in _EDIT_TOOLS:
            call = ["edit", given.get("file_path") or given["notebook_path"]]
        elif tool := _MUSCLE_TOOL.fullmatch(name):
            call = ["background", f"muscle {tool[1]}"]
        else:
            return
        self.pending[_text(block["id"], 200)] = [call[0], _text(call[1], LONGEST_TEXT)]
        if len(self.pending) > _MOST_PENDING:
            del self.pending[next(iter(self.pending))]

    def _note_tool_result(
        self, call: list[str], block: dict[str, Any], row: dict[str, Any], at: float
    ) -> None:
        (kind, text), name, output = call, block["tool_use_id"], block.get("content") or ""
        if not isinstance(output, str):
            output = "\n".join(part.get("text", "") for part in output)
        if kind == "edit":
            if not block.get("is_error"):
                self._add_edit(name, at, os.path.join(row["cwd"], text))
        elif not block.get("is_error"):
            self._add_run(name, at, text, 0 if kind == "shell" else None, output)
        elif status := _EXIT.match(output):  # Any other error means that the command never ran.
            self._add_run(name, at, text, int(status[1]), output)

    def _parse_codex(self, line: bytes) -> None:
        if not _CODEX_ROW.search(line):
            return
        row, context = parsed(line), self.context
        kind, payload = row.get("type"), row.get("payload")
        if kind in ("session_meta", "turn_context"):
            context["ours"] = False  # Stays False if the next line raises on a malformed row.
            context["ours"] = bool(self.root_of(payload["cwd"]))
            context["model"] = _text(payload.get("model") or context.get("model", "unknown"), 200)
            if kind == "session_meta":  # A fork repeats its parent's `session_meta` after its own.
                session = payload.get("session_id") or payload["id"]
                context.setdefault("session", _text(session, 200))
        elif not context.get("ours"):
            return
        elif kind == "token_usage_record":
            usage, model = payload["usage"], payload.get("model") or context["model"]
            read = _count(usage.get("cached_input_tokens"))
            written = _count(usage.get("cache_write_input_tokens"))
            fresh = max(0, _count(usage.get("input_tokens")) - read - written)
            name = payload.get("response_id") or f"{row['timestamp']} {payload['turn_id']}"
            counts = fresh, read, written, _count(usage.get("output_tokens"))
            self._add_response(name, _seconds(row["timestamp"]), model, *counts)
        elif kind == "event_msg" and payload["type"] == "item_completed":
            self._note_codex_item(payload["item"], _seconds(row["timestamp"]))

    def _note_codex_item(self, item: dict[str, Any], at: float) -> None:
        kind = item["type"]
        if kind == "FileChange" and item.get("status") == "completed":
            for n, path in enumerate(item["changes"]):
                self._add_edit(f"{item['id']} {n}", at, path)
        elif kind == "CommandExecution" and isinstance(status := item.get("exit_code"), int):
            if not item.get("cwd") or self.root_of(unquote(item["cwd"].removeprefix("file://"))):
                words = item["command"]
                line = words[2] if words[1:2] in (["-lc"], ["-c"]) else shlex.join(words)
                line = commands.without_heredocs(line)
                self._add_run(item["id"], at, line, status, item.get("aggregated_output") or "")
        elif kind == "McpToolCall" and (
            tool := _MUSCLE_TOOL.fullmatch(f"mcp__{item.get('server')}__{item.get('tool')}")
        ):
            self._add_run(item["id"], at, f"muscle {tool[1]}", None, "")

    def _add_response(self, name: str, at: float, model: str, *counts: int) -> None:
        if self._is_recent(at):
            key = key_of(self.provider, name)
            model = _text(model, 200)
            self.responses[key] = [key, self.provider, model, at, self.source, *counts]

    def _add_edit(self, name: str, at: float, path: str) -> None:
        if root := self.root_of(os.path.dirname(path)):
            self._add_action(name, at, "edit", _relative(path, root), "", "", 0)

    def _add_run(self, name: str, at: float, line: str, status: int | None, output: str) -> None:
        size = len(output) if output.isascii() else len(output.encode(errors="replace"))
        line = _text(line, LONGEST_TEXT)
        if check := commands.check_in(line, self.own_checks):
            outcome = commands.outcome(check, status, output)
            self._add_action(name, at, check.purpose, line, check.tool, outcome, size)
        elif size >= HUGE_BYTES:
            self._add_action(name, at, "other", line, "", "", size)

    def _add_action(self, name: str, at: float, *columns: object) -> None:
        if self._is_recent(at):
            session = self.context["session"]
            # Rows may share a time, and then their order in the file decides.
            position = self.context["actions"] = self.context.get("actions", 0) + 1
            key = key_of(self.provider, name)
            self.actions.append([key, self.provider, session, at, *columns, position])

    def _is_recent(self, at: float) -> bool:
        if at < self.since:  # An import that looks further back must read this file again.
            self.context["passed_over"] = max(at, self.context.get("passed_over", at))
        return at >= self.since


@functools.lru_cache(maxsize=8)  # The rows of one response come together.
def key_of(provider: str, name: str) -> int:
    """Hash a provider and a name into a 64-bit integer that SQLite can use as a row id."""
    data = (provider + " " + name).encode(errors="backslashreplace")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "big", signed=True)


def parsed(line: bytes) -> Any:
    try:
        return pydantic_core.from_json(line, cache_strings="keys")
    except ValueError:  # A host may cut a command's output in the middle of a character.
        return json.loads(line.decode(errors="replace"))


@functools.lru_cache(maxsize=4096)
def _relative(path: str, root: str) -> str:
    folder, name = os.path.split(path)
    return os.path.relpath(os.path.join(os.path.realpath(folder), name), root)[:LONGEST_TEXT]


def _seconds(stamp: str) -> float:
    seconds = datetime.fromisoformat(stamp.replace("Z", "+00:00")).timestamp()
    if not 0 <= seconds < _LATEST:
        raise ValueError("not a time of any session")
    return seconds


def _count(value: Any) -> int:
    if type(value) is int and 0 <= value <= _MOST_TOKENS:
        return value
    if value is not None:
        raise ValueError("not a number of tokens")
    return 0


def _text(value: Any, limit: int) -> str:
    if not isinstance(value, str):
        raise TypeError("not text")
    return value[:limit]
