"""Keep a file that tells hooks whether a Lane is open, for the times when no daemon runs.

A hook that finds it waits for the daemon to start, so that a new session hears of the Lane at once.
"""

import contextlib
import os

from muscle_client.wire.files import remove_if_present, write_atomically
from muscle_client.wire.project import CACHE_NAME
from muscle_daemon.lanes import records
from muscle_daemon.runtime.services import Services


async def refresh(services: Services) -> None:
    path = os.path.join(services.project.state, CACHE_NAME, "open-lanes")
    is_open = await services.database.read(records.is_any_open)
    with contextlib.suppress(OSError):
        if not is_open:
            remove_if_present(path)
        elif not os.path.exists(path):
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            write_atomically(path, b"")
