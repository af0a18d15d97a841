"""Read the plugin records of Claude Code and Codex, and change them only through their programs."""

import contextlib
import json
import os
import subprocess
from pathlib import Path
from typing import Any, Literal, NamedTuple

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError
from muscle_client.wire.version import VERSION
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.text import one_line, without_colours
from muscle_daemon.hosts import archive, plugin_bundle
from muscle_daemon.system import process

Host = Literal["claude", "codex"]
TITLES: dict[Host, str] = {"claude": "Claude Code", "codex": "Codex"}

_COMMAND_SECONDS = 15
_APPROVAL_SECONDS = 10
_LONGEST_LINE = 8 * 1024 * 1024


class InstalledPlugin(NamedTuple):
    folder: Path
    """The folder of the plugin copy that the host runs."""
    marketplace: Path | None
    """The marketplace folder that the host reads at each start, or None if it made its own copy."""


def on_path(caller: Caller) -> list[Host]:
    return [host for host in TITLES if process.find_program(host, caller.env)]


def installed(host: Host, caller: Caller) -> InstalledPlugin | None:
    config = Path(archive.config_folder(host, caller))
    if host == "codex":
        cache = config / "plugins/cache" / plugin_bundle.MARKETPLACE / plugin_bundle.NAME
        copies = [path for path in cache.glob("*") if path.is_dir()]
        return InstalledPlugin(max(copies, key=os.path.getmtime), None) if copies else None
    plugins = config / "plugins/installed_plugins.json"
    copy = _json_string(plugins, "plugins", plugin_bundle.ID, 0, "installPath")
    if copy is None:
        return None
    marketplaces = config / "plugins/known_marketplaces.json"
    source = _json_string(marketplaces, plugin_bundle.MARKETPLACE, "source", "path")
    if source is None:
        return InstalledPlugin(Path(copy), None)
    inside = _json_string(Path(source, plugin_bundle.MARKETPLACE_FILE), "plugins", 0, "source")
    return InstalledPlugin(Path(source, inside or plugin_bundle.NAME), Path(source))


def _json_string(path: Path, *keys: str | int) -> str | None:
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        value = json.loads(path.read_bytes())
        for key in keys:
            value = value[key]
        return value if isinstance(value, str) else None
    return None


def program(host: Host, caller: Caller) -> str:
    if found := process.find_program(host, caller.env):
        return found
    hint = f"Install {TITLES[host]}, or add its folder to PATH."
    raise MuscleError("HOST_NOT_FOUND", f"`{host}` is not on PATH.", hint)


async def plugin_command(host: Host, caller: Caller, *arguments: str) -> bytes:
    command = [program(host, caller), "plugin", *arguments]
    try:
        # Run outside the project, so that the project's own host settings do not apply.
        done = await process.run(command, cwd="/", env=caller.env, timeout=_COMMAND_SECONDS)
    except process.ProcessError as error:
        raise _failed(host, arguments, str(error)) from error
    if done.status:
        raise _failed(host, arguments, done._replace(stderr=done.stderr or done.stdout).complaint)
    return done.stdout


async def marketplace_folder(host: Host, caller: Caller) -> str | None:
    """Return the folder that the host has registered as muscle's marketplace, or None."""
    arguments = ("marketplace", "list", "--json")
    output = await plugin_command(host, caller, *arguments)
    try:
        listed = json.loads(output)
        entries = listed if host == "claude" else listed["marketplaces"]
        key = "installLocation" if host == "claude" else "root"
        return next((str(e[key]) for e in entries if e["name"] == plugin_bundle.MARKETPLACE), None)
    except (ValueError, LookupError, TypeError) as error:
        raise _failed(host, arguments, "its answer is not the list that was expected") from error


def _failed(host: Host, arguments: tuple[str, ...], cause: str) -> MuscleError:
    cause = one_line(without_colours(cause), 400).rstrip(".")
    message = f"`{host} plugin {' '.join(arguments)}` failed: {cause}."
    hint = f"Mend that, or update {TITLES[host]}, and run this again."
    return MuscleError("HOST_FAILED", message, hint, EXIT_INCOMPLETE)


async def codex_approvals(caller: Caller) -> list[str]:
    """Ask Codex if each enabled muscle hook is `trusted`, `untrusted` or `modified`."""
    command = [program("codex", caller), "app-server"]
    client = {"clientInfo": {"name": "muscle", "version": VERSION}}
    try:
        with anyio.fail_after(_APPROVAL_SECONDS):
            async with process.started(
                command, cwd="/", env=caller.env, stderr=subprocess.DEVNULL
            ) as server:
                assert server.stdin and server.stdout
                requests, answers = server.stdin, BufferedByteReceiveStream(server.stdout)

                async def send(**message: Any) -> None:
                    await requests.send(json.dumps(message).encode() + b"\n")

                await send(id=1, method="initialize", params=client)
                await _answer(answers, 1)
                await send(method="initialized")
                await send(id=2, method="hooks/list", params={"cwds": [caller.checkout]})
                hooks = (await _answer(answers, 2))["data"][0]["hooks"]
        ours = [hook for hook in hooks if hook.get("pluginId") == plugin_bundle.ID]
        return [str(hook["trustStatus"]) for hook in ours if hook.get("enabled", True)]
    except TimeoutError as error:
        raise process.ProcessError(f"no answer came in {_APPROVAL_SECONDS} seconds") from error
    except (anyio.IncompleteRead, anyio.BrokenResourceError, OSError) as error:
        raise process.ProcessError("`codex app-server` ended without an answer") from error
    except (anyio.DelimiterNotFound, ValueError, LookupError, TypeError, AttributeError) as error:
        raise process.ProcessError("`codex app-server` gave an unexpected answer") from error


async def _answer(lines: BufferedByteReceiveStream, request_id: int) -> Any:
    while True:
        message = json.loads(await lines.receive_until(b"\n", _LONGEST_LINE))
        if message.get("id") == request_id and "method" not in message:
            return message["result"]
