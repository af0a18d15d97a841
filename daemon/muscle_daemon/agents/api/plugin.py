"""Operations that install and uninstall the plugin for Claude Code and Codex."""

from pydantic import Field

from muscle_client.wire.version import VERSION
from muscle_daemon.agents.plugin import installation
from muscle_daemon.agents.plugin.hosts import Host
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request

_NEXT: dict[Host, str] = {
    "claude": "Start a new Claude Code session, or run /reload-plugins in an open one.",
    "codex": "Start Codex and approve muscle's hooks when it asks, or with /hooks. They do not "
    "run until you do, and it asks again after each upgrade.",
}


class HostParams(Params):
    host: Host = option(..., "Claude Code or Codex.")


class PluginInstalled(Record):
    host: Host
    version: str
    path: str = Field(description="The marketplace that the host was given.")
    changed: bool = Field(description="False if this very copy was installed already.")
    next_step: str
    warnings: list[str]


@operation("plugin.install", effect="act", place="private")
async def install(request: Request, params: HostParams) -> PluginInstalled:
    """Give a host muscle's hooks, MCP tools and skills, for all your projects.

    Run it again after you upgrade or move muscle. Hooks act only where `muscle init` was run.
    """
    folder, changed, replaced = await installation.install(params.host, request.caller)
    return PluginInstalled(
        host=params.host,
        version=VERSION,
        path=shown_path(str(folder)),
        changed=changed,
        next_step=_NEXT[params.host],
        warnings=[f"This replaces the plugin from {shown_path(replaced)}."] if replaced else [],
    )


class PluginRemoved(Record):
    host: Host
    removed: bool = Field(description="False if it was not installed.")


@operation("plugin.uninstall", effect="act", place="private")
async def uninstall(request: Request, params: HostParams) -> PluginRemoved:
    """Take the plugin out of a host. Its other plugins, and your projects' memory, stay."""
    removed = await installation.uninstall(params.host, request.caller)
    return PluginRemoved(host=params.host, removed=removed)
