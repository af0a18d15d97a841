"""Follow a project's change feed, across restarts of its daemon and without ever starting one."""

import asyncio
import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from muscle_client.wire import control
from muscle_client.wire.address import address_of
from muscle_client.wire.connection import ConnectionLostError
from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import Project

_WAIT_SECONDS = 5
_TIMEOUT_SECONDS = 15
_RETRY_SECONDS = 0.5


def follow(project: Project, topics: Sequence[str] = ()) -> Iterator[list[str] | None]:
    """Yield lists of changed topics for ever, with every topic at first and after a restart.

    An empty list comes every few seconds while nothing changes, and None while no daemon answers.
    """
    homes = {name: os.environ[name] for name in ("HOME", "MUSCLE_HOME") if name in os.environ}
    params = {"timeout": _WAIT_SECONDS, "caller": {"cwd": project.checkout, "env": homes}}
    if topics:
        params["topics"] = list(topics)
    while True:
        with contextlib.suppress(ConnectionLostError, MuscleError, OSError):
            if project.has_database() and (daemon := control.connect(address_of(project.state))):
                with contextlib.closing(daemon):
                    answer = {"cursor": ""}
                    while True:
                        request = params | {"cursor": answer["cursor"]}
                        answer = daemon.call("changes.follow", request, _TIMEOUT_SECONDS)
                        yield list(answer["changed"])
        yield None
        time.sleep(_RETRY_SECONDS)


def relay(
    project: Project, on_change: Callable[[list[str] | None], None], topics: Sequence[str] = ()
) -> None:
    """Call `on_change` in the running event loop with each value from `follow`, until it closes."""
    loop = asyncio.get_running_loop()

    def forward() -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            for changed in follow(project, topics):
                loop.call_soon_threadsafe(on_change, changed)

    threading.Thread(target=forward, daemon=True).start()
