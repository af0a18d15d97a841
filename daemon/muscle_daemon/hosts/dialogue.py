"""Pick out of a host's transcript the user's requests, and the agent's answers and to-do list."""

import contextlib
import glob
import json
import os
import re
from typing import Any, Literal, NamedTuple

from muscle_client.wire.files import read_or_empty
from muscle_daemon.domain.caller import Caller
from muscle_daemon.hosts.activity import parsed
from muscle_daemon.hosts.archive import config_folder

_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
# Most rows are bookkeeping or a tool's output, and looking for a mark is quicker than parsing.
_MARK = re.compile(
    rb'"type": ?"(?:user|text|queue-operation|queued_command|UserMessage|AgentMessage'
    rb'|(tool_use|function_call|custom_tool_call))"'
)
# Claude Code files these under the user's name.
_NOT_TYPED = re.compile(
    r"\s*(<(task-notification|local-command-|bash-|system-reminder|ide_|teammate-message)"
    r"|\[Request interrupted|Stop hook feedback:)"
)
_COMMAND = re.compile(r"(?s)<command-name>(.*?)</command-name>.*?<command-args>(.*)</command-args>")
_REFUSAL = re.compile(r"(?s)The user doesn't want to proceed.{0,300}?the user said:\s*(.+)")
# Codex's model may write its plan as JavaScript, which is not JSON.
_STEP = re.compile(
    r"""step["']?\s*:\s*(["'`])((?:\\.|(?!\1).){1,1000})\1\s*,\s*["']?status["']?\s*:\s*.(\w+)"""
)
_SESSION_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}")
_MOST_TASKS = 200


class Said(NamedTuple):
    kind: Literal["request", "queued", "withdrawn", "answer", "todos"]
    """A request is `queued` while the agent is busy, and comes again when the agent gets it."""
    text: str
    """For a to-do list, this has the open items, one on each line."""
    at: str = ""


def said_in(line: bytes) -> Said | None:
    """Read one row of either host's transcript. Most rows say nothing of interest."""
    if _may_say_something(line):
        with contextlib.suppress(*_MALFORMED):
            row = parsed(line)
            said = _in_codex(row["payload"]) if "payload" in row else _in_claude(row)
            if said and (said.text.strip() or said.kind == "todos"):
                return Said(said.kind, said.text.strip(), str(row.get("timestamp", ""))[:30])
    return None


def transcript_of(session: str, caller: Caller) -> str | None:
    """Look for a session's transcript where the hosts keep theirs."""
    if not _SESSION_ID.fullmatch(session):
        return None
    claude, codex = (glob.escape(config_folder(host, caller)) for host in ("claude", "codex"))
    patterns = f"{claude}/projects/*/{session}.jsonl", f"{codex}/sessions/*/*/*/*-{session}.jsonl"
    return next((path for pattern in patterns for path in glob.iglob(pattern)), None)


def open_tasks(transcript: str) -> list[str]:
    """List the open items that Claude Code's task tools keep in files beside the transcripts."""
    config = os.path.dirname(os.path.dirname(os.path.dirname(transcript)))
    folder = os.path.join(config, "tasks", os.path.basename(transcript).removesuffix(".jsonl"))
    paths = sorted(glob.glob(f"{glob.escape(folder)}/*.json"), key=lambda path: (len(path), path))
    found = []
    for path in filter(os.path.isfile, paths[-_MOST_TASKS:]):
        with contextlib.suppress(*_MALFORMED):
            task = json.loads(read_or_empty(path))
            found.append((task["subject"], task["status"]))
    return _open_items(found).text.splitlines()


def _may_say_something(line: bytes) -> bool:
    if not (mark := _MARK.search(line)):
        return False
    if b'"tool_result"' in line:
        return b"the user said:" in line or b'"answers"' in line
    return not mark[1] or b"TodoWrite" in line or b"update_plan" in line or b'"text"' in line


def _in_claude(row: dict[str, Any]) -> Said | None:
    if any(map(row.get, ("isSidechain", "isMeta", "isCompactSummary"))) or _is_not_human(row):
        return None
    kind = row["type"]
    if kind == "queue-operation" and not (text := _typed(row["content"])).startswith("/"):
        if row["operation"] == "enqueue":
            return Said("queued", text)
        is_delivered = row["operation"] == "dequeue" or row.get("reason") == "absorbed_mid_turn"
        return None if is_delivered else Said("withdrawn", text)
    if kind == "attachment" and (attached := row["attachment"])["type"] == "queued_command":
        is_typed = attached.get("commandMode", "prompt") == "prompt" and not attached.get("isMeta")
        return Said("request", _typed(attached["prompt"])) if is_typed else None
    if kind == "user":
        return Said("request", _replies(row) or _typed(row["message"]["content"]))
    if kind == "assistant" and row["message"].get("model") != "<synthetic>":
        for block in _blocks(content := row["message"]["content"]):
            if block["type"] == "tool_use" and block["name"] == "TodoWrite":
                return _open_items([(t["content"], t["status"]) for t in block["input"]["todos"]])
        return Said("answer", "\n".join(_texts(content)))
    return None


def _is_not_human(row: dict[str, Any]) -> bool:
    origin = row.get("origin") or row.get("attachment", {}).get("origin")
    return isinstance(origin, dict) and origin.get("kind", "human") != "human"


def _typed(content: Any) -> str:
    text = "\n".join(text for text in _texts(content) if not _NOT_TYPED.match(text))
    if text.startswith("<command-"):  # Only a command's arguments are the user's own words.
        found = _COMMAND.search(text)
        return f"{found[1]} {found[2]}" if found and found[2].strip() else ""
    return text


def _replies(row: dict[str, Any]) -> str:
    """Return what the user wrote in reply to the agent's question, or in refusing a tool call."""
    result = row.get("toolUseResult")
    if isinstance(result, dict) and "questions" in result:
        answers = result["answers"].items()
        return "\n".join(f"(Asked: {question}) {answer}" for question, answer in answers)
    for block in _blocks(row["message"]["content"]):
        is_error = block["type"] == "tool_result" and block.get("is_error")
        if is_error and (found := _REFUSAL.match("\n".join(_texts(block["content"])))):
            return found[1]
    return ""


def _in_codex(payload: dict[str, Any]) -> Said | None:
    if payload["type"] == "item_completed":
        item = payload["item"]
        if item["type"] in ("UserMessage", "AgentMessage"):
            text = "\n".join(_texts(item["content"]))
            return Said("request" if item["type"] == "UserMessage" else "answer", text)
    elif payload["type"] == "function_call" and payload["name"] == "update_plan":
        plan = json.loads(payload["arguments"])["plan"]
        return _open_items([(each["step"], each["status"]) for each in plan])
    elif payload["type"] == "custom_tool_call" and payload["name"] == "exec":
        _, called, rest = payload["input"].rpartition("tools.update_plan(")
        if called:
            return _open_items([(step, status) for _, step, status in _STEP.findall(rest)])
    return None


def _open_items(items: list[tuple[str, str]]) -> Said:
    notes = {"pending": "", "in_progress": " (begun)"}
    rows = (" ".join(str(text).split()) + notes[state] for text, state in items if state in notes)
    return Said("todos", "\n".join(rows))


def _blocks(content: Any) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _texts(content: Any) -> list[str]:
    return [block["text"] for block in _blocks(content) if block["type"].lower() == "text"]
