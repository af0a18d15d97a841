"""Read the plugin's files as they ship, and write the copy that a host installs."""

import importlib.util
import json
import shlex
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from muscle_client.wire.errors import MuscleError, write_error
from muscle_client.wire.files import write_atomically
from muscle_daemon.system import bundled

NAME = "muscle"
MARKETPLACE = "muscle-marketplace"
ID = f"{NAME}@{MARKETPLACE}"

CLAUDE_MANIFEST = ".claude-plugin/plugin.json"
CODEX_MANIFEST = ".codex-plugin/plugin.json"
MARKETPLACE_FILE = ".claude-plugin/marketplace.json"
HOOKS = "hooks/hooks.json"
SERVERS = ".mcp.json"

HOOK_PROGRAM = "muscle-hook"
REINSTALL = "Reinstall muscle."

_LONGEST_SHEBANG = 120


def shipped() -> Path:
    spec = importlib.util.find_spec("muscle_plugin")
    for folder in (spec and spec.submodule_search_locations) or []:
        return Path(folder)
    raise MuscleError("PLUGIN_DAMAGED", "This installation has no plugin.", REINSTALL)


def files_in(folder: Path) -> dict[str, bytes]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def read_json(path: Path, hint: str = REINSTALL) -> dict[str, Any]:
    try:
        document, cause = json.loads(path.read_bytes()), "it is not a JSON object"
    except OSError as error:
        document, cause = None, str(error.strerror)
    except ValueError:
        document, cause = None, "it is not valid JSON"
    if isinstance(document, dict):
        return document
    raise MuscleError("PLUGIN_DAMAGED", f"Cannot read {path}: {cause}.", hint)


def handlers(hooks: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each handler in a hooks file, together with the name of its event."""
    for event, groups in hooks["hooks"].items():
        yield from ((event, handler) for group in groups for handler in group["hooks"])


def hook_command() -> list[str]:
    program = _program(HOOK_PROGRAM)
    # pip puts the interpreter's path in the shebang unquoted, so a space or a long path breaks it.
    fits = len(sys.executable.split()) == 1 and len(sys.executable) < _LONGEST_SHEBANG
    return [program] if fits else [sys.executable, program]


def for_hosts() -> dict[str, bytes]:
    """Return the plugin's files with absolute program paths, as a host's PATH may lack muscle."""
    folder = shipped()
    hooks, servers = read_json(folder / HOOKS), read_json(folder / SERVERS)
    hook = shlex.join(hook_command())
    for _, handler in handlers(hooks):
        handler["command"] = hook + handler["command"].removeprefix(HOOK_PROGRAM)
    servers["mcpServers"][NAME]["command"] = _program("muscle")
    return files_in(folder) | {HOOKS: _encoded(hooks), SERVERS: _encoded(servers)}


def marketplace(source: str) -> dict[str, Any]:
    manifest = read_json(shipped() / CLAUDE_MANIFEST)
    about = {"description": manifest["description"]}
    plugins = [{"name": NAME, "source": source, **about}]
    return {"name": MARKETPLACE, "owner": manifest["author"], **about, "plugins": plugins}


def write_marketplace(folder: Path) -> bool:
    """Make `folder` a marketplace that holds just this plugin. Returns whether it changed.

    Files are replaced one by one, because a running host may be reading them.
    """
    wanted = {f"{NAME}/{name}": data for name, data in for_hosts().items()}
    wanted[MARKETPLACE_FILE] = _encoded(marketplace(f"./{NAME}"))
    try:
        present = files_in(folder)
        for name in present.keys() - wanted.keys():
            (folder / name).unlink()
        for path in sorted(folder.rglob("*"), reverse=True):
            if path.is_dir() and not path.is_symlink() and not any(path.iterdir()):
                path.rmdir()
        for name, data in wanted.items():
            if present.get(name) != data:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                write_atomically(folder / name, data)
    except OSError as error:
        raise write_error(error, folder) from error
    return present != wanted


def _program(name: str) -> str:
    if (path := bundled.locate(name)) is None:
        raise MuscleError("PLUGIN_DAMAGED", f"This installation has no `{name}`.", REINSTALL)
    if "${" in path:  # No quoting stops Claude Code from taking this for a variable.
        message = f"Hosts would misread the `${{` in {path}."
        raise MuscleError("UNUSABLE_PATH", message, "Install muscle in another folder.")
    return path


def _encoded(document: Mapping[str, Any]) -> bytes:
    return json.dumps(document, indent=2).encode() + b"\n"
