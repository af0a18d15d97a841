"""Kill the daemon's subprocesses if the daemon is killed and cannot do so itself.

A small shell reads the running process groups from a pipe. When the pipe closes, as it does even
on SIGKILL, the shell kills the groups in the last list that it read.
"""

import contextlib
import logging
import os

_SCRIPT = (
    "while read -r now; do groups=$now; done; for group in $groups; do kill -9 -$group; done 2>&-"
)

_LOG = logging.getLogger(__name__)
_groups: set[int] = set()
_pipe: int | None = None


def start_watchdog() -> None:
    """Start the watchdog shell, once for each daemon. Until then, no process group is watched."""
    global _pipe
    read_end, write_end = os.pipe()
    try:
        actions = [(os.POSIX_SPAWN_DUP2, read_end, 0)]
        command = ["muscle-undertaker", "-c", _SCRIPT]
        os.posix_spawn("/bin/sh", command, {}, file_actions=actions, setpgroup=0)
        os.set_blocking(write_end, False)
        _pipe = write_end
    except OSError as error:
        os.close(write_end)
        _LOG.warning("Programs may outlive this daemon if it is killed: %s", error)
    finally:
        os.close(read_end)


def watch(group: int) -> None:
    _groups.add(group)
    _send_groups()


def forget(group: int) -> None:
    _groups.discard(group)
    _send_groups()


def _send_groups() -> None:
    if _pipe is not None:
        # Each line lists every group, so it makes up for an earlier one that a full pipe cut short.
        line = f"\n{' '.join(map(str, _groups))}\n".encode()
        with contextlib.suppress(BlockingIOError, BrokenPipeError):
            os.write(_pipe, line)
