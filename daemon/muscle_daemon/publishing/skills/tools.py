"""Say where each coding tool reads a project's skills, rules and MCP servers."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.record import nearest
from muscle_daemon.domain.text import one_line

SERVER = "muscle"
AIDER_SETTINGS, AIDER_INDEX = ".aider.conf.yml", ".agents/muscle-skills.md"

# One copy serves every tool that documents this folder. Some warn of a skill found twice.
_SHARED = ".agents/skills"
_ALWAYS_ON = "---\ntrigger: always_on\n---\n"
# The command has no path, since these files are committed.
_COMMAND = {"command": "muscle", "args": ["mcp"]}
_STDIO = {"type": "stdio", **_COMMAND}
_LOCAL = {"type": "local", "command": ["muscle", "mcp"]}


class McpConfig(NamedTuple):
    files: tuple[str, ...]
    """The first of these files that exists is used, or else the first is created."""
    table: str
    entry: Mapping[str, Any]
    kind: Literal["json", "toml"] = "json"


class CodingTool(NamedTuple):
    name: str
    title: str
    skills: str
    rules: tuple[str, ...]
    """The first of these files that exists is used, as a new one would hide it; else the first."""
    servers: tuple[McpConfig, ...] = ()
    header: str = ""
    """A new rules file must start with this text."""
    aliases: tuple[str, ...] = ()
    next_step: str = ""
    """This is advice to the user, where {openclaw} or {windsurf} stands for a global MCP entry."""


_CLAUDE_SERVER = McpConfig((".mcp.json",), "mcpServers", _STDIO)
_TABLE = (
    CodingTool(
        "claude",
        "Claude Code",
        ".claude/skills",
        ("CLAUDE.md",),
        (_CLAUDE_SERVER,),
        next_step="Approve the muscle server when it asks.",
    ),
    CodingTool(
        "codex",
        "Codex",
        _SHARED,
        ("AGENTS.md",),
        (McpConfig((".codex/config.toml",), "mcp_servers", _COMMAND, "toml"),),
        aliases=("codexcli", "openaicodex"),
        next_step="It starts the MCP server once you trust this project.",
    ),
    CodingTool(
        "openclaw",
        "OpenClaw",
        _SHARED,
        ("AGENTS.md",),
        next_step="Make this folder an agent's workspace. For the MCP tools, run: "
        "openclaw mcp set muscle {openclaw}",
    ),
    CodingTool(
        "opencode",
        "OpenCode",
        _SHARED,
        ("AGENTS.md", "CLAUDE.md"),
        (McpConfig(("opencode.json", "opencode.jsonc"), "mcp", _LOCAL),),
    ),
    CodingTool(
        "cursor",
        "Cursor",
        _SHARED,
        (".cursor/rules/muscle.mdc",),
        (McpConfig((".cursor/mcp.json",), "mcpServers", _STDIO),),
        header="---\ndescription: Lessons from this project's past\nalwaysApply: true\n---\n",
    ),
    CodingTool(
        "windsurf",
        "Windsurf",
        _SHARED,
        (".windsurf/rules/muscle.md",),
        header=_ALWAYS_ON,
        next_step="For the MCP tools, add this to mcpServers in "
        '~/.codeium/windsurf/mcp_config.json: "muscle": {windsurf}',
    ),
    CodingTool(
        "gemini",
        "Gemini CLI",
        _SHARED,
        ("GEMINI.md",),
        (McpConfig((".gemini/settings.json",), "mcpServers", _COMMAND),),
        next_step="It loads skills and the MCP server once you trust this folder.",
    ),
    CodingTool(
        "copilot",
        "GitHub Copilot",
        _SHARED,
        (".github/copilot-instructions.md",),
        (McpConfig((".vscode/mcp.json",), "servers", _STDIO), _CLAUDE_SERVER),
        aliases=("copilotcli",),
    ),
    CodingTool(
        "aider",
        "Aider",
        _SHARED,
        ("CONVENTIONS.md",),
        next_step=f"It is told which skills there are. Load one with /read-only {_SHARED}/NAME.",
    ),
    CodingTool(
        "antigravity",
        "Antigravity",
        _SHARED,
        (".agents/rules/muscle.md",),
        (McpConfig((".agents/mcp_config.json",), "mcpServers", _COMMAND),),
        header=_ALWAYS_ON,
        aliases=("googleantigravity",),
    ),
)
TOOLS = {tool.name: tool for tool in _TABLE}


def named(spellings: Iterable[str]) -> list[str]:
    """Parse tool names, `all` or comma-separated lists, and return the names in `TOOLS` order."""
    known = {_bare(word): [t.name] for t in _TABLE for word in (t.name, t.title, *t.aliases)}
    known["all"] = list(TOOLS)
    chosen: set[str] = set()
    for word in (word for spelling in spellings for word in spelling.split(",")):
        if _bare(word) not in known:
            near = nearest(_bare(word), TOOLS, 0.6)
            message = f"`{one_line(word, 40)}` is not a tool that muscle knows."
            hint = f"Did you mean {near}?" if near else f"Choose from {', '.join(TOOLS)} or all."
            raise MuscleError("UNKNOWN_TOOL", message, hint)
        chosen.update(known[_bare(word)])
    return [name for name in TOOLS if name in chosen]


def _bare(word: str) -> str:
    return re.sub(r"[\s_-]", "", word.lower())
