"""Run a project's own program and capture its output in files. It cannot outlive the daemon."""

import contextlib
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import anyio

from muscle_client.wire.project import without_repository
from muscle_daemon.domain.text import plain, without_colours
from muscle_daemon.system import process
from muscle_daemon.system.masking import mask

MOST_BYTES = 64 * 1024 * 1024
EXCERPT_LENGTH = 4000
"""A result holds at most this many characters of a tool's output."""
EXEC_NAME = "exec"
"""`muscle exec` saves output in this subfolder, so that its many runs do not evict jobs' output."""

SERVICE_TOKEN = re.compile(r"(GH|GITHUB)_(ENTERPRISE_)?TOKEN|GITLAB_TOKEN")
"""These variables hold the tokens with which muscle comments on pull requests."""

_WITHHELD = re.compile(
    r"(MUSCLE|MINIMAX|ANTHROPIC|OPENAI|CLAUDE|CODEX)_(\w+_)?(KEY|TOKEN)|MUSCLE_WEBHOOK_URL"
    f"|{SERVICE_TOKEN.pattern}"
)
_NOT_PASSED_ON = ("FORCE_COLOR", "PYTEST_CURRENT_TEST")
# The daemon holds the other end of standard input. When it dies, even by SIGKILL, `read` returns.
_GUARD = 'exec 3<&0 </dev/null; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" 3<&-'
_CHUNK = 256 * 1024
_KEPT_FOLDERS = 20


class Recording(NamedTuple):
    status: int | None
    """The exit status is None if muscle stopped the program."""
    stopped: str | None
    """This says why the program was stopped, as in "did not finish within 5 seconds"."""
    stdout: str
    stderr: str
    seconds: float

    @property
    def text(self) -> str:
        between = "\n" if self.stdout[-1:] not in ("", "\n") and self.stderr else ""
        return self.stdout + between + self.stderr


def environment(env: Mapping[str, str], keep: Sequence[str] = ()) -> dict[str, str]:
    """Prepare an environment for a project's code: no keys or tokens, colours or bytecode files."""
    kept = {
        name: value
        for name, value in without_repository(env).items()
        if name in keep or not (_WITHHELD.fullmatch(name) or name in _NOT_PASSED_ON)
    }
    return {"PATH": os.defpath} | kept | {"NO_COLOR": "1", "PYTHONDONTWRITEBYTECODE": "1"}


def shell(line: str) -> list[str]:
    return ["/bin/sh", "-c", line]


async def record(
    command: Sequence[str], *, cwd: str, env: Mapping[str, str], folder: str, timeout: float
) -> Recording:
    """Run a command and return all its output, unmasked, via `folder`. May raise OSError."""
    started, stopped = time.monotonic(), None
    with (
        open(os.path.join(folder, "stdout"), "w+b") as stdout,
        open(os.path.join(folder, "stderr"), "w+b") as stderr,
    ):
        streams = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": stderr}
        guarded = [*shell(_GUARD), "sh", *command]
        async with process.started(guarded, cwd=cwd, env={**env, "PWD": cwd}, **streams) as child:
            while child.returncode is None and not stopped:
                with anyio.move_on_after(0.1):
                    await child.wait()
                if sum(os.fstat(file.fileno()).st_size for file in (stdout, stderr)) > MOST_BYTES:
                    stopped = f"printed more than {MOST_BYTES >> 20} MiB"
                elif child.returncode is None and time.monotonic() - started > timeout:
                    stopped = f"did not finish within {timeout:g} seconds"
            status = None if stopped else child.returncode

        def read() -> Iterable[str]:
            for file in (stdout, stderr):
                file.seek(0)
                text = file.read(MOST_BYTES).decode(errors="replace")
                yield without_colours(text).replace("\r\n", "\n")

        out, err = await anyio.to_thread.run_sync(lambda: list(read()))
    return Recording(status, stopped, out, err, round(time.monotonic() - started, 3))


def excerpt(text: str, limit: int, secrets: Iterable[str] = ()) -> str:
    """Return a masked excerpt of a text's start and end, marking what was cut in between."""
    cut = max(0, len(text) - 20 * limit)
    if cut:  # Masking is slow, so cut first. The wide margins keep a secret in one piece.
        text = text[: 10 * limit] + "\n" + text[-10 * limit :]
    text = mask(text, secrets).strip("\n")
    if len(text) > limit:
        head, tail = text[: limit // 4], text[-(limit - limit // 4) :]
        head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
        cut += len(text) - len(head) - len(tail)
        text = f"{head}\n[... {cut:,} characters cut ...]\n{tail}"
    return plain(text, 2 * limit)


def keep(folder: str, name: str, text: str, secrets: Iterable[str] = ()) -> str:
    """Save a program's whole output, masked, and return the file's path. Call this in a thread."""
    if not os.path.isdir(folder):
        os.makedirs(os.path.dirname(folder), 0o700, exist_ok=True)
        os.makedirs(folder, 0o700, exist_ok=True)
        prune(os.path.dirname(folder))
    path, start = os.path.join(folder, name), 0
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        while start < len(text):
            # End the chunk at a blank line if one is near, so that no private key is split.
            near = (text.find(gap, start + _CHUNK, start + 2 * _CHUNK) for gap in ("\n\n", "\n"))
            end = next((at + 1 for at in near if at > 0), start + 2 * _CHUNK)
            file.write(mask(text[start:end], secrets).encode())
            start = end
    return path


def prune(parent: str) -> None:
    """Delete all but the newest output folders under `parent`."""
    if os.path.islink(parent) or os.path.islink(os.path.dirname(parent)):
        return  # A link could have come with a clone, and could lead to anyone's folders.
    with contextlib.suppress(OSError), os.scandir(parent) as entries:
        runs = (entry for entry in entries if entry.name != EXEC_NAME)
        for entry in sorted(runs, key=lambda e: e.stat().st_mtime_ns)[:-_KEPT_FOLDERS]:
            shutil.rmtree(entry.path, ignore_errors=True)
