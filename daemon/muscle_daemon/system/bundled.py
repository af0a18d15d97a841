"""Run the analyzers that are installed with muscle, never same-named programs on the PATH."""

import functools
import os
import sys
import sysconfig
from collections.abc import Sequence

from muscle_daemon.system import process

NAMES = ("ruff", "ast-grep", "ty")


@functools.cache
def _folders() -> list[str]:
    user = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    return [sysconfig.get_path("scripts"), os.path.dirname(sys.executable), user]


def locate(name: str) -> str | None:
    return process.find_program(name, {"PATH": ":".join(_folders())})


def fingerprint(name: str) -> object:
    """Return a value that changes when the analyzer is upgraded, without running the analyzer."""
    status = os.stat(path) if (path := locate(name)) else None
    return status and (status.st_size, status.st_mtime_ns)


async def run(name: str, arguments: Sequence[str], cwd: str, timeout: float = 600) -> bytes:
    if (program := locate(name)) is None:
        raise process.ProcessError(f"{name} is missing from this installation; reinstall muscle")
    done = await process.run([program, *arguments], cwd=cwd, env={"NO_COLOR": "1"}, timeout=timeout)
    if done.status:
        raise process.ProcessError(f"{name} failed: {done.complaint}")
    return done.stdout
