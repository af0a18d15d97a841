"""Store API keys. Each is filed under the server it was given for, and sent nowhere else."""

import re
from urllib.parse import urlsplit

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.caller import Caller
from muscle_daemon.system.home import KEYS_NAME, read_table, update_table


def origin_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}".lower()


def checked_key(key: str, source: str) -> str:
    key = key.strip()
    if not re.fullmatch(r"[!-~]{1,4096}", key):
        message = f"The key in {source} is empty, or holds spaces or characters that no key has."
        raise MuscleError("INVALID_KEY", message, "Copy it again from your provider.")
    return key


def stored_key(caller: Caller, url: str) -> str | None:
    key = read_table(caller, KEYS_NAME).get(origin_of(url))
    return checked_key(key, KEYS_NAME) if isinstance(key, str) else None


def store_key(caller: Caller, url: str, key: str) -> str:
    return update_table(caller, KEYS_NAME, lambda table: table.update({origin_of(url): key}))


def remove_key(caller: Caller, url: str) -> bool:
    if origin_of(url) not in read_table(caller, KEYS_NAME):
        return False
    update_table(caller, KEYS_NAME, lambda table: table.pop(origin_of(url), None))
    return True
