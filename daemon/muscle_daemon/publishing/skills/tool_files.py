"""List the files that each owner needs: a tool, `TOOL/SKILL` for an added skill, or publishing."""

import json
import os
import shlex
from collections.abc import Sequence

from muscle_daemon.domain.text import shown_path
from muscle_daemon.hosts import plugin_bundle
from muscle_daemon.publishing import escaping, host_files
from muscle_daemon.publishing.skills import folders, tools
from muscle_daemon.publishing.skills.formats import jsonc
from muscle_daemon.publishing.skills.planning import Wanted
from muscle_daemon.publishing.skills.receipts import InstallReceipt, Skill
from muscle_daemon.publishing.skills.tools import TOOLS, CodingTool, McpConfig

Wants = dict[str, list[Wanted]]

_INDEX = """\
# Skills

Each of these files says how to do one kind of task. When the task at hand is of that kind, ask the
user to add the file with `/read-only`, and follow it.

"""


def of_tool(checkout: str, tool: CodingTool, block: str, *, has_lessons: bool) -> list[Wanted]:
    """List the files that a tool needs. Without `has_lessons`, a committed block is left alone."""
    rules = _first_present(checkout, tool.rules)
    wanted = [_server(checkout, tool, server) for server in tool.servers]
    if tool.name == "claude" and host_files.claude_reads_agents(checkout):
        rules = host_files.AGENTS
        wanted.append(Wanted(host_files.CLAUDE, "seed", host_files.IMPORT))
    block_file = Wanted(rules, "block", block.encode(), header=tool.header.encode())
    wanted.append(block_file._replace(replaces=lambda _: True, yields=not has_lessons))
    for skill in folders.library():
        # The digest in the page shows if a teammate's copy from another version is unedited.
        name = f"{tool.skills}/{skill.name}/{folders.PAGE}"
        page = host_files.sealed(name, skill.files[folders.PAGE].data.decode())
        wanted.append(Wanted(name, "file", page, replaces=host_files.is_untouched))
    return wanted


def of_skill(tool: str, skill: Skill) -> Wants:
    folder = f"{TOOLS[tool].skills}/{skill.name}"
    files = skill.files.items()
    wanted = [Wanted(f"{folder}/{n}", "file", f.data, executable=f.executable) for n, f in files]
    return {f"{tool}/{skill.name}": wanted}


def of_aider(receipt: InstallReceipt) -> Wants:
    """List the files that give Aider an index of skills, since it has no support for skills.

    Aider reads only the files that its settings list, so the index is added there.
    """
    aider, installed = TOOLS["aider"], "aider" in receipt.tools
    skills = folders.library() if installed else []
    skills += [added.skill for added in receipt.added.values() if "aider" in added.tools]
    text = _INDEX + "".join(
        f"- `{aider.skills}/{s.name}/{folders.PAGE}`: {escaping.line(s.description, 300)}\n"
        for s in skills
    )
    index, names = host_files.sealed(tools.AIDER_INDEX, text), [*aider.rules, tools.AIDER_INDEX]
    read = "\n".join(names if installed else [tools.AIDER_INDEX]).encode()
    wanted = [
        Wanted(tools.AIDER_INDEX, "file", index, replaces=host_files.is_untouched),
        Wanted(tools.AIDER_SETTINGS, "yaml", read, key="\n".join(names)),
    ]
    return {"aider/": wanted if skills else []}


def next_step(checkout: str, tool: CodingTool) -> str:
    # These entries are for all of the user's projects, so they have to name this one.
    folder = shown_path(checkout)
    script = f"cd {shlex.quote(folder)} && exec muscle mcp"
    return tool.next_step.format(
        openclaw=shlex.quote(json.dumps({"command": "muscle", "args": ["mcp"], "cwd": folder})),
        windsurf=json.dumps({"command": "sh", "args": ["-c", script]}),
    )


def _server(checkout: str, tool: CodingTool, server: McpConfig) -> Wanted:
    entry = dict(server.entry)
    if tool.name == "codex":
        # Codex passes on only the variables that are listed. The plugin has the list.
        servers = plugin_bundle.read_json(plugin_bundle.shipped() / plugin_bundle.SERVERS)
        entry = servers["mcpServers"][plugin_bundle.NAME] | entry
    name = _first_present(checkout, server.files)
    return Wanted(name, server.kind, jsonc.canonical(entry).encode(), key=server.table)


def _first_present(checkout: str, names: Sequence[str]) -> str:
    return next((n for n in names if os.path.lexists(os.path.join(checkout, n))), names[0])
