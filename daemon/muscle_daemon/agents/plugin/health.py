"""The health items that `muscle doctor` reports for the plugin."""

import contextlib
import itertools
import os
import re
import shlex
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, get_args

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.version import CATALOG_PATH, LOCAL_COMMANDS, VERSION
from muscle_daemon.agents.hooks import conversations
from muscle_daemon.agents.plugin import hook_probe, hosts
from muscle_daemon.agents.plugin.hosts import Host
from muscle_daemon.domain.health import Verdict
from muscle_daemon.domain.text import one_line
from muscle_daemon.hosts import plugin_bundle
from muscle_daemon.hosts.plugin_bundle import REINSTALL
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import process

_EVENTS = {"SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PreCompact", "Stop"}
_HOSTS: tuple[Host, ...] = get_args(Host)


def _hint(host: Host) -> str:
    return f"Run `muscle plugin install --host {host}`."


async def _manifest(name: str, _: Request) -> Verdict:
    folder = plugin_bundle.shipped()
    manifest = plugin_bundle.read_json(folder / name)
    found = manifest.get("name"), manifest.get("version")
    if found != (plugin_bundle.NAME, VERSION):
        return "fail", f"{name} describes {found[0]} {found[1]}, not muscle {VERSION}.", REINSTALL
    if absent := [path for path in _paths_in(manifest) if not (folder / path).exists()]:
        return "fail", f"{name} names {absent[0]}, which is missing.", REINSTALL
    return "ok", f"muscle {VERSION}", None


def _paths_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for item in value.values():
            yield from _paths_in(item)
    elif isinstance(value, str) and value.startswith("./"):
        yield value


async def _assets(_: Request) -> Verdict:
    folder = plugin_bundle.shipped()
    skills = [f"skills/{path.name}/SKILL.md" for path in folder.glob("skills/*/") if path.is_dir()]
    agents = [f"agents/{name}_agent.md" for name in ("rescue", "reviewer", "verification")]
    for name in (*skills, *agents, "assets/icon.svg", plugin_bundle.HOOKS, plugin_bundle.SERVERS):
        if not (folder / name).is_file() or not (folder / name).stat().st_size:
            return "fail", f"{folder / name} is missing or empty.", REINSTALL
    return "ok", f"{len(skills)} skills, {len(agents)} subagents and the icon", None


async def _skill_commands(request: Request) -> Verdict:
    """Check that the skills' commands exist, also in hosts' copies from another release."""
    operations = plugin_bundle.read_json(Path(CATALOG_PATH))["operations"]
    copies = [(plugin_bundle.shipped(), REINSTALL)]
    copies += [(i.folder, _hint(h)) for h in _HOSTS if (i := hosts.installed(h, request.caller))]
    lines = set()
    for folder, hint in copies:
        for page in sorted(folder.rglob("*.md")):
            text = page.read_text(encoding="utf-8", errors="replace")
            for line in re.findall(r"`muscle ([^`]+)`", text):
                lines.add(line)
                if not _is_command(line.split(), operations):
                    usage = f"{page} uses `muscle {one_line(line, 100)}`"
                    return "fail", f"{usage}, which this release does not have.", hint
    if not lines:
        return "fail", "The plugin has no skills.", REINSTALL
    return "ok", f"All {len(lines)} command lines in the skills exist.", None


def _is_command(words: list[str], operations: dict[str, Any]) -> bool:
    if words[0] in LOCAL_COMMANDS:  # The catalog does not describe their options.
        return True
    names = (".".join(words[:length]) for length in range(1, len(words) + 1))
    entry = next((operations[name] for name in names if name in operations), None)
    if entry is None or not entry["command"]:
        return False
    flags = {"--json"}
    for option in entry["options"]:
        flag = option["name"].replace("_", "-")
        flags |= {f"--{flag}", *option.get("flags", [])}
        if option.get("negatable"):
            flags.add(f"--no-{flag}")
    return all(word in flags for word in words if word.startswith("--"))


async def _marketplace(request: Request) -> Verdict:
    found = hosts.installed("claude", request.caller)
    if found is None or found.marketplace is None:
        return None
    hint = _hint("claude")
    listed = plugin_bundle.read_json(found.marketplace / plugin_bundle.MARKETPLACE_FILE, hint)
    if listed.get("name") != plugin_bundle.MARKETPLACE or not found.folder.is_dir():
        return "fail", f"{found.marketplace} no longer offers the plugin.", hint
    return "ok", str(found.marketplace), None


def _programs(host: Host, folder: Path) -> tuple[set[tuple[str, ...]], str]:
    """Return the commands that an installed plugin's hooks run, and its MCP server's program."""
    hooks = plugin_bundle.read_json(folder / plugin_bundle.HOOKS, _hint(host))
    servers = plugin_bundle.read_json(folder / plugin_bundle.SERVERS, _hint(host))
    with contextlib.suppress(LookupError, TypeError, AttributeError, ValueError):
        run = [(event, _program_words(h["command"])) for event, h in plugin_bundle.handlers(hooks)]
        if {event for event, _ in run} >= _EVENTS and all(words for _, words in run):
            server = servers["mcpServers"][plugin_bundle.NAME]["command"]
            return {words for _, words in run}, str(server)
    message = f"The plugin in {folder} lacks a hook or its MCP server."
    raise MuscleError("PLUGIN_DAMAGED", message, _hint(host))


def _program_words(command: str) -> tuple[str, ...]:
    """Split a hook's command into its interpreter, if any, and program, without redirections."""
    words = shlex.split(command)
    return tuple(itertools.takewhile(lambda word: not word.startswith(("2>", "||")), words))


async def _hooks(host: Host, request: Request) -> Verdict:
    if (found := hosts.installed(host, request.caller)) is None:
        return "info", "Not installed.", f"`muscle plugin install --host {host}` adds it."
    hooks, server = _programs(host, found.folder)
    for name in (*(word for words in sorted(hooks) for word in reversed(words)), server):
        if process.find_program(name, request.caller.env) is None:
            cause = "which is not on PATH"
            if os.path.isabs(name):
                cause = "which is gone: muscle was since moved, upgraded or removed"
            return "fail", f"The plugin runs {name}, {cause}.", _hint(host)
    return "ok", f"Its hooks and the MCP server, from {found.folder}", None


async def _digests(request: Request, *, hooks: bool = False) -> Verdict:
    """Compare the hosts' copies with this installation.

    With `hooks`, compare only the hooks file, since Codex asks for approval again when it changes.
    """
    copies = [(h, i.folder) for h in _HOSTS if (i := hosts.installed(h, request.caller))]
    if not copies:
        return None
    # A plugin that was added from a clone has the shipped files unchanged.
    current = [plugin_bundle.for_hosts(), plugin_bundle.files_in(plugin_bundle.shipped())]
    for host, folder in copies:
        present = plugin_bundle.files_in(folder).items()
        wanted = (
            {k: v for k, v in c.items() if k == plugin_bundle.HOOKS or not hooks} for c in current
        )
        if not any(files.items() <= present for files in wanted):
            detail = f"The copy in {hosts.TITLES[host]} differs from this installation's."
            return "warn", detail, _hint(host)
    return "ok", "The hosts' copies match this installation.", None


async def _runtime(request: Request) -> Verdict:
    env, scratch = request.caller.env, request.services.address.scratch
    commands: dict[tuple[str, ...], Host] = {}
    for host in _HOSTS:
        if found := hosts.installed(host, request.caller):
            # `_hooks` already reports a damaged copy or a missing program.
            with contextlib.suppress(MuscleError):
                for name, *arguments in _programs(host, found.folder)[0]:
                    if path := process.find_program(name, env):
                        commands[(path, *arguments)] = host
    for command, host in commands.items():
        if problem := await hook_probe.problem_with(command, env, scratch):
            hint = f"Reinstall muscle, then run `muscle plugin install --host {host}`."
            return "fail", f"{command[-1]} does not work: {problem}.", hint
    if commands:
        return "ok", f"{', '.join(command[-1] for command in commands)} answered.", None
    if problem := await hook_probe.problem_with(plugin_bundle.hook_command(), env, scratch):
        return "info", f"No host runs the hook, and it does not work: {problem}.", REINSTALL
    return "info", "It answers, but no host runs it.", None


async def _approval(request: Request) -> Verdict:
    if hosts.installed("codex", request.caller) is None:
        return None
    try:
        states = await hosts.codex_approvals(request.caller)
    except (process.ProcessError, MuscleError) as error:
        return "warn", f"Unknown: {str(error).rstrip('.')}.", "In Codex, /hooks shows it."
    if not states:
        return "warn", "Codex has none of the hooks switched on.", "Enable the plugin in Codex."
    if waiting := [state for state in states if state != "trusted"]:
        why = "changed since you approved them" if "modified" in waiting else "are not approved"
        detail = f"{len(waiting)} of {len(states)} hooks {why}, so Codex skips them silently."
        return "warn", detail, "Start Codex and approve them when it asks, or with /hooks."
    return "ok", f"All {len(states)} hooks are approved.", None


async def _fired(request: Request) -> Verdict:
    """Tell whether each host that has the plugin has really called a hook in this project."""
    installed = [host for host in _HOSTS if hosts.installed(host, request.caller)]
    if not installed or request.services.private:
        return None
    fired = await request.database.read(conversations.last_by_host)
    if silent := [hosts.TITLES[host] for host in installed if host not in fired]:
        detail = f"None has come from {' or '.join(silent)} in this project."
        return "info", detail, "Start a new session here, and send one prompt."
    times = (f"{hosts.TITLES[host]} at {fired[host]}" for host in installed)
    return "ok", f"The latest sessions: {', '.join(times)}.", None


CHECKS: list[tuple[str, str, Callable[[Request], Awaitable[Verdict]]]] = [
    ("claude_manifest", "Claude Code manifest", partial(_manifest, plugin_bundle.CLAUDE_MANIFEST)),
    ("codex_manifest", "Codex manifest", partial(_manifest, plugin_bundle.CODEX_MANIFEST)),
    ("plugin_assets", "Plugin files", _assets),
    ("plugin_command_docs_parity", "Plugin commands", _skill_commands),
    ("claude_marketplace_manifest", "Marketplace", _marketplace),
    ("claude_hooks", "Claude Code plugin", partial(_hooks, "claude")),
    ("codex_hooks", "Codex plugin", partial(_hooks, "codex")),
    ("plugin_manifest_digests", "Plugin version", _digests),
    ("plugin_hook_digests", "Hooks' version", partial(_digests, hooks=True)),
    ("plugin_hook_runtime", "Hook program", _runtime),
    ("codex_hook_approval", "Codex approval", _approval),
    ("hooks_fired", "Hooks fired", _fired),
]
