"""Remove the files that killed processes leave, and tools' caches that nobody uses any more."""

import contextlib
import os
import re
import time
from collections import defaultdict

from muscle_client.wire.address import Address
from muscle_daemon.system.scratch import remove_tree

DRAFT_SECONDS = 3600
TOOL_CACHE_DAYS = 30
RUNTIME_DAYS = 7

_DAY = 86400
_DRAFT = re.compile(r"\.muscle-[0-9a-f]{12}\.tmp|[\w-]+\.db\.[0-9a-f]{8}\.new(-journal|-wal|-shm)?")
_TOOL_CACHE = re.compile(r"[a-z]+-[0-9a-f]{8}")
_DAEMON_FILE = re.compile(r"([0-9a-f]+-[0-9a-f]+)\.(sock|pid|attempt|stderr|scratch)")
_EXEC_FOLDER = re.compile(r"exec-\w{8}")


def clear_drafts(folder: str) -> None:
    for entry in _matching(folder, _DRAFT):
        if _age(entry) > DRAFT_SECONDS:
            _remove(entry.path)


def clear_tool_caches(folder: str) -> None:
    """Delete old tool caches. Each checkout has its own, so removed worktrees leave them behind."""
    for entry in _matching(folder, _TOOL_CACHE):
        if _age(entry) > TOOL_CACHE_DAYS * _DAY:
            # The cache is renamed first, so that no tool ever sees it half deleted.
            draft = os.path.join(folder, f".muscle-{os.urandom(6).hex()}.tmp")
            with contextlib.suppress(OSError):
                os.rename(entry.path, draft)
            _remove(draft)


def clear_runtime(folder: str) -> None:
    """Delete old files of dead daemons, since a deleted project has no next daemon to do so."""
    groups = defaultdict(list)
    for entry in _matching(folder, _DAEMON_FILE) + _matching(folder, _EXEC_FOLDER):
        groups[entry.name.partition(".")[0]].append(entry)
    for stem, entries in groups.items():
        old = min(map(_age, entries)) > RUNTIME_DAYS * _DAY
        if old and not _is_running(Address(os.path.join(folder, stem)).recorded_pid()):
            for entry in entries:
                _remove(entry.path)


def _matching(folder: str, shape: re.Pattern[str]) -> list[os.DirEntry[str]]:
    if not os.path.islink(folder):  # A link could have come with a clone, and lead anywhere.
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            return [entry for entry in entries if shape.fullmatch(entry.name)]
    return []


def _age(entry: os.DirEntry[str]) -> float:
    try:
        return time.time() - entry.stat(follow_symlinks=False).st_mtime
    except OSError:
        return 0


def _is_running(pid: int | None) -> bool:
    try:
        return bool(pid and os.getpgid(pid))
    except OSError as error:
        return not isinstance(error, ProcessLookupError)


def _remove(path: str) -> None:
    try:
        os.unlink(path)
    except OSError:
        remove_tree(path)
