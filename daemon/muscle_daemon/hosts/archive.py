"""Find this project's transcripts among a host's files, and read their new lines."""

import contextlib
import functools
import glob
import hashlib
import os
import re
from collections.abc import Callable, Iterator
from typing import BinaryIO

from muscle_client.wire.files import read_or_empty
from muscle_client.wire.project import Project, is_within, locate, resolve
from muscle_daemon.domain.caller import Caller
from muscle_daemon.hosts.activity import parsed

LONGEST_LINE = 16 * 1024 * 1024

_OPENING_LINES = 200
_SAMPLE = 4096


def config_folder(host: str, caller: Caller) -> str:
    """Return the folder in which a host keeps its settings and transcripts."""
    variable = "CLAUDE_CONFIG_DIR" if host == "claude" else "CODEX_HOME"
    home = caller.env.get("HOME") or "/nonexistent"
    return os.path.join(caller.cwd, caller.env.get(variable) or os.path.join(home, f".{host}"))


def checkouts(project: Project) -> list[str]:
    """List the project's checkouts, including deleted worktrees that git still records."""
    found = {project.home, project.checkout}
    if common := project.common_dir:
        for link in glob.glob(os.path.join(glob.escape(common), "worktrees/*/gitdir")):
            if target := read_or_empty(link).strip():
                found.add(os.path.dirname(resolve(os.path.dirname(link), target)))
    return sorted(found, key=len, reverse=True)


def root_finder(project: Project) -> Callable[[str], str | None]:
    roots = checkouts(project)

    @functools.lru_cache(maxsize=4096)
    def root_of(folder: str) -> str | None:
        if not os.path.isabs(folder):
            return None
        folder = os.path.realpath(folder)
        root = next((root for root in roots if is_within(folder, root)), None)
        if root is None or not os.path.isdir(root):
            return root
        while not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        # A repository inside this one, such as a submodule, is a project of its own.
        return root if locate(folder).home == project.home else None

    return root_of


def files_under(folder: str, since: float) -> list[tuple[str, os.stat_result]]:
    """List recent transcripts, oldest first so that history a fork copied counts as the fork's."""
    found = []
    for parent, _, names in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names if name.endswith(".jsonl")):
            with contextlib.suppress(OSError):  # The host may have just deleted the file.
                if os.path.isfile(path):
                    found.append((path, os.stat(path)))
    recent = (entry for entry in found if entry[1].st_mtime >= since)
    return sorted(recent, key=lambda entry: (entry[1].st_mtime_ns, entry[0]))


def claude_folders(project: Project) -> set[str]:
    """Return the names of the folders where Claude Code keeps this project's transcripts.

    The names lose punctuation, so other projects may share them. Each row has its real folder.
    """
    return {re.sub(r"[^A-Za-z0-9]", "-", root) for root in checkouts(project)}


def began_in(file: BinaryIO) -> str:
    """Return the first working folder that a transcript names, or an empty string."""
    for _ in range(_OPENING_LINES):
        if not (line := file.readline(LONGEST_LINE)):
            break
        if b'"cwd"' in line:
            try:
                row = parsed(line.removeprefix(b"\xef\xbb\xbf"))
                folder = row.get("cwd") or row["payload"]["cwd"]
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                continue
            if isinstance(folder, str) and "\0" not in folder:
                return folder
    return ""


def fingerprint(file: BinaryIO, offset: int) -> str:
    """Hash a file's inode and both ends of its first `offset` bytes. Appending changes neither."""
    descriptor, size = file.fileno(), min(offset, _SAMPLE)
    ends = os.pread(descriptor, size, 0) + os.pread(descriptor, size, offset - size)
    return f"{os.fstat(descriptor).st_ino}-{hashlib.sha256(ends).hexdigest()[:24]}"


def whole_lines(file: BinaryIO) -> Iterator[bytes | None]:
    """Yield each line, or None for an over-long one. A half-written last line is left unread."""
    if file.tell() == 0 and file.read(3) != b"\xef\xbb\xbf":
        file.seek(0)
    for line in iter(functools.partial(file.readline, LONGEST_LINE), b""):
        if line.endswith(b"\n") or (len(line) < LONGEST_LINE and _is_whole(line)):
            yield line
            continue
        start = file.tell() - len(line)
        while len(line) == LONGEST_LINE and not line.endswith(b"\n"):
            line = file.readline(LONGEST_LINE)
        if not line.endswith(b"\n"):
            file.seek(start)
            return
        yield None


def _is_whole(line: bytes) -> bool:
    try:
        return isinstance(parsed(line), dict)
    except (ValueError, RecursionError):
        return False
