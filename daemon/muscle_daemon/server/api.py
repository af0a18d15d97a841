"""Operations on the daemon itself. Their commands are in the client, so as not to start one."""

import os
import time

from muscle_client.wire.version import VERSION, build_time
from muscle_daemon.domain.record import Record
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request

# Read at import time, because an upgrade replaces the files while the daemon runs the old code.
_BUILD = build_time()


class DaemonStatus(Record):
    running: bool = True
    pid: int
    socket: str
    version: str
    build: int
    uptime_seconds: float
    active_jobs: int


@operation("daemon.status", effect="read", command=False)
async def status(request: Request, params: Params) -> DaemonStatus:
    """Say who is answering. Asking does not keep an idle daemon alive."""
    services = request.services
    return DaemonStatus(
        pid=os.getpid(),
        socket=services.address.socket,
        version=VERSION,
        build=_BUILD,
        uptime_seconds=round(time.time() - services.started_at, 1),
        active_jobs=len(services.runner.active()),
    )


class StopParams(Params):
    if_idle: bool = option(False, "Stay if any work is under way.")


class Stopped(Record):
    stopped: bool
    interrupted_jobs: list[str]


@operation("daemon.stop", effect="record", command=False)
async def stop(request: Request, params: StopParams) -> Stopped:
    """Stop the daemon. Running jobs become `interrupted`; queued ones stay queued."""
    interrupted = await request.services.stop(params.if_idle)
    return Stopped(stopped=interrupted is not None, interrupted_jobs=interrupted or [])
