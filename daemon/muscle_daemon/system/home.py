"""Read and write the user's muscle folder, which holds what must never be in a repository."""

import fcntl
import json
import os
from collections.abc import Callable
from typing import Any

from muscle_client.wire.errors import MuscleError, write_error
from muscle_client.wire.files import write_atomically
from muscle_client.wire.project import STATE_NAME, is_within, locate, resolve
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.encoding import parse_untrusted_json

KEYS_NAME = "keys.json"
TRUST_NAME = "trust.json"
SETTINGS_NAME = "settings.yaml"


def home_of(caller: Caller) -> str | None:
    if chosen := caller.env.get("MUSCLE_HOME"):
        return resolve(caller.cwd, chosen)
    return resolve(caller.env["HOME"], STATE_NAME) if caller.env.get("HOME") else None


def writable_home(caller: Caller) -> str:
    home = home_of(caller)
    if home is None:
        message = "The caller's environment names no home folder."
        raise MuscleError("NO_HOME", message, "Set HOME or MUSCLE_HOME.")
    # If $HOME is itself the repository, as with dotfiles, there is no place outside it.
    user = os.path.realpath(caller.env.get("HOME") or "/nonexistent")
    in_repository = is_within(home, caller.checkout) and locate(caller.checkout).git_dir
    if in_repository and caller.checkout != user:
        message = f"{home} is inside the repository, where keys and trust must not be stored."
        hint = "Point MUSCLE_HOME at a folder outside it."
        raise MuscleError("HOME_IN_REPOSITORY", message, hint)
    try:
        os.makedirs(home, 0o700, exist_ok=True)
    except OSError as error:
        raise write_error(error, home) from error
    return home


def read_table(caller: Caller, name: str) -> dict[str, Any]:
    home = home_of(caller)
    if home is None:
        return {}
    path = os.path.join(home, name)
    try:
        with open(path, "rb") as file:
            table = parse_untrusted_json(file.read())
        if isinstance(table, dict):
            return table
        cause = "it is not a JSON object"
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        cause = str(error.strerror)
    except ValueError:
        cause = "it is not valid JSON"
    raise MuscleError("INVALID_SETTINGS", f"Cannot read {path}: {cause}.", "Repair or delete it.")


def update_table(caller: Caller, name: str, change: Callable[[dict[str, Any]], object]) -> str:
    """Change a private JSON file under a lock, since every project's daemon shares it."""
    home = writable_home(caller)
    path = os.path.join(home, name)
    try:
        with open(os.path.join(home, ".lock"), "w") as lock:
            os.fchmod(lock.fileno(), 0o600)
            fcntl.flock(lock, fcntl.LOCK_EX)
            table = read_table(caller, name)
            change(table)
            write_atomically(path, json.dumps(table, indent=2).encode() + b"\n", 0o600)
    except OSError as error:
        raise write_error(error, path) from error
    return path
