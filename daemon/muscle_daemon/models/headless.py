"""Use Claude Code and Codex as models, with whatever login the user has given them.

They are agents, and the prompt holds untrusted code. So each runs in an empty folder, with its
hooks, plugins, MCP servers and every tool that reads or runs switched off.
"""

import json
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import anyio

from muscle_daemon.domain.text import one_line
from muscle_daemon.models import dialects, schemas
from muscle_daemon.models.dialects import Prompt, Reply, Usage
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.models.failures import ModelError, failure_in
from muscle_daemon.system import process
from muscle_daemon.system.recording import SERVICE_TOKEN
from muscle_daemon.system.scratch import put, scratch_folder

_MUSCLE_KEYS = ("MUSCLE_API_KEY", "MINIMAX_API_KEY")
_CLAUDE = ("--safe-mode", "--tools", "", "--strict-mcp-config", "--no-session-persistence")
_CODEX = ("--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only")
_CODEX_SETTINGS = (
    "project_doc_max_bytes=0",
    'approval_policy="never"',
    'web_search="disabled"',
    "notify=[]",
    "agents.enabled=false",
    "skills.include_instructions=false",
)
_CODEX_FEATURES = frozenset(
    "hooks plugins apps shell_tool view_image multi_agent image_generation browser_use "  # noqa: SIM905
    "computer_use sleep_tool goals memories unbounded_connection_retries".split()
)
_LOGGED_OUT = re.compile(r"(?i)not logged in|log ?in again|run /login|missing environment variable")


class Exchange(NamedTuple):
    usage: Usage
    reply: Reply | ModelError
    model: str | None = None
    """The model that the program chose, if it reported one."""


class Program:
    def __init__(self, endpoint: Endpoint, env: Mapping[str, str], scratch: str) -> None:
        self._endpoint = endpoint
        self._scratch = scratch
        self._env = {
            name: value
            for name, value in env.items()
            if name not in _MUSCLE_KEYS and not SERVICE_TOKEN.fullmatch(name)
        }
        self._env["MUSCLE_NO_HOOKS"] = "1"  # Hooks that an administrator set cannot be turned off.
        self._restrictions: list[str] | None = None
        self._restrictions_lock = anyio.Lock()

    async def ask(self, prompt: Prompt, timeout: float) -> Exchange:
        provider, model = self._endpoint.provider, self._endpoint.model
        chosen = [] if model == provider else [f"--model={model}"]
        schema = schemas.unbounded(prompt.schema)
        async with scratch_folder(self._scratch) as folder:
            put(folder, "system.md", prompt.system)
            system = os.path.join(folder, "system.md")
            if provider == "claude":
                options = ["-p", "--output-format", "json", *_CLAUDE, *chosen]
                options += ["--system-prompt-file", system, "--json-schema", json.dumps(schema)]
            else:
                put(folder, "schema.json", json.dumps(schemas.strict(schema)))
                options = ["exec", *_CODEX, *await self._codex_restrictions(folder), *chosen]
                options += ["-c", f"model_instructions_file={json.dumps(system)}"]
                options += ["--output-schema", os.path.join(folder, "schema.json"), "-"]
            done = await self._run(options, folder, timeout, prompt.user)
        read = self._from_claude if provider == "claude" else self._from_codex
        return read(_json_objects(done.stdout), done)

    async def _codex_restrictions(self, folder: str) -> list[str]:
        """Return the options that switch off Codex's tools, asking Codex once what it has.

        Codex rejects a feature that it does not know, and has no switch for all MCP servers.
        """
        async with self._restrictions_lock:
            if self._restrictions is None:
                features = (await self._listing(folder, "features", "list")).split()
                options = [f"--disable={name}" for name in sorted(_CODEX_FEATURES & set(features))]
                listed = await self._listing(folder, *options, "mcp", "list", "--json")
                try:
                    off = [f"mcp_servers.{row['name']}.enabled=false" for row in json.loads(listed)]
                except (ValueError, LookupError, TypeError):
                    raise ModelError("fatal", "codex did not list its MCP servers") from None
                settings = (*_CODEX_SETTINGS, *off)
                self._restrictions = options + [part for s in settings for part in ("-c", s)]
            return self._restrictions

    async def _listing(self, folder: str, *arguments: str) -> str:
        done = await self._run(list(arguments), folder, 60)
        if done.status:
            raise self._failure(done.complaint, None)
        return done.stdout.decode(errors="replace")

    async def _run(
        self, arguments: list[str], folder: str, timeout: float, text: str = ""
    ) -> process.Completed:
        name = self._endpoint.provider
        command = [process.find_program(name, self._env) or f"/nonexistent/{name}", *arguments]
        env, stdin = self._env | {"PWD": folder}, text.encode(errors="replace")
        try:
            return await process.run(command, cwd=folder, env=env, stdin=stdin, timeout=timeout)
        except process.ProcessError as error:
            raise ModelError("fatal" if error.__cause__ else "passing", str(error)) from None

    def _from_claude(self, rows: list[dict[str, Any]], done: process.Completed) -> Exchange:
        row = next((row for row in reversed(rows) if row.get("type") == "result"), None)
        if row is None:
            return Exchange(Usage(), self._failure(done.complaint, None))
        usage, used = dialects.usage_in(self._endpoint, row), row.get("modelUsage")
        model = one_line(next(iter(used)), 200) if isinstance(used, dict) and used else None
        if "structured_output" in str(row.get("subtype")):
            return Exchange(usage, ModelError("unreadable", "no reply fitted the schema"), model)
        if row.get("is_error") or done.status:
            message = str(row.get("result") or row.get("errors") or done.complaint)
            status = dialects.count_at(row, "api_error_status")
            return Exchange(usage, self._failure(message, status), model)
        answer = row.get("structured_output")
        text = json.dumps(answer) if answer else str(row.get("result") or "")
        return Exchange(usage, Reply(text, "", row.get("stop_reason") == "max_tokens"), model)

    def _from_codex(self, rows: list[dict[str, Any]], done: process.Completed) -> Exchange:
        last = {row.get("type"): row for row in rows if isinstance(row.get("type"), str)}
        if "turn.completed" not in last or done.status:
            error = last.get("turn.failed", {}).get("error")
            message = str(error.get("message")) if isinstance(error, dict) else done.complaint
            status = re.search(r"status:? (\d{3})\b", message)
            return Exchange(Usage(), self._failure(message, int(status[1]) if status else None))
        names = ("input_tokens", "cached_input_tokens", "output_tokens")
        usage = Usage(*(dialects.count_at(last["turn.completed"], "usage", n) for n in names))
        items = [row["item"] for row in rows if isinstance(row.get("item"), dict)]
        texts = [str(item.get("text")) for item in items if item.get("type") == "agent_message"]
        return Exchange(usage, Reply(texts[-1] if texts else "", "", False))

    def _failure(self, message: str, status: int | None) -> ModelError:
        name, detail = self._endpoint.provider, one_line(message, 300)
        if _LOGGED_OUT.search(message) or status in (401, 403):
            return ModelError("fatal", f"{name} is not logged in ({detail})")
        known = failure_in(status or 400, {}, None, message)
        assert known
        # The program has made its own retries, so only a smaller request is worth another try.
        kind = known.kind if known.kind in ("too_long", "refused") else "fatal"
        return ModelError(kind, f"{name} failed ({detail})")


def _json_objects(output: bytes) -> list[dict[str, Any]]:
    """Parse JSON lines into objects. In verbose mode, Claude Code prints one list of them all."""
    rows: list[Any] = []
    for line in output.split(b"\n"):
        try:
            value = json.loads(line)
        except (ValueError, RecursionError):
            continue
        rows += value if isinstance(value, list) else [value]
    return [row for row in rows if isinstance(row, dict)]
