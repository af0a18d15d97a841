"""Install the plugin into a host, and uninstall it."""

import contextlib
import os
import shutil
from pathlib import Path

from muscle_client.wire.errors import MuscleError, write_error
from muscle_daemon.agents.plugin import hosts
from muscle_daemon.agents.plugin.hosts import Host
from muscle_daemon.domain.caller import Caller
from muscle_daemon.hosts import plugin_bundle
from muscle_daemon.system import home

_FOLDER = "plugin"


async def install(host: Host, caller: Caller) -> tuple[Path, bool, str | None]:
    """Install the plugin. Return its folder, whether it changed, and any source it replaced."""
    hosts.program(host, caller)
    # Each host has its own folder, so that uninstalling from one leaves the other working.
    folder = Path(home.writable_home(caller), _FOLDER, host)
    was_installed = hosts.installed(host, caller) is not None
    changed = plugin_bundle.write_marketplace(folder)
    known = await hosts.marketplace_folder(host, caller)
    replaced = known if known and os.path.realpath(known) != os.path.realpath(folder) else None
    if replaced and host == "codex":  # Claude Code switches to the new source by itself.
        await hosts.plugin_command(host, caller, "marketplace", "remove", plugin_bundle.MARKETPLACE)
    await hosts.plugin_command(host, caller, "marketplace", "add", str(folder))
    verb = "install" if host == "claude" else "add"
    await hosts.plugin_command(host, caller, verb, plugin_bundle.ID)
    if host == "claude" and was_installed:
        await hosts.plugin_command(host, caller, "update", plugin_bundle.ID)
    return folder, changed or not was_installed or bool(replaced), replaced


async def uninstall(host: Host, caller: Caller) -> bool:
    """Remove the plugin from a host, and return whether there was anything to remove."""
    hosts.program(host, caller)
    folder = Path(home.home_of(caller) or "/nonexistent", _FOLDER, host)
    found = hosts.installed(host, caller) is not None
    if found:
        verb = "uninstall" if host == "claude" else "remove"
        await hosts.plugin_command(host, caller, verb, plugin_bundle.ID)
    try:
        known = await hosts.marketplace_folder(host, caller) is not None
    except MuscleError:
        known = True  # Codex cannot list marketplaces while the folder of one is missing.
    if known:
        await hosts.plugin_command(host, caller, "marketplace", "remove", plugin_bundle.MARKETPLACE)
    if left := folder.exists():
        try:
            shutil.rmtree(folder)
        except OSError as error:
            raise write_error(error, folder) from error
        with contextlib.suppress(OSError):  # The other host's folder may still be there.
            folder.parent.rmdir()
    return found or known or left
