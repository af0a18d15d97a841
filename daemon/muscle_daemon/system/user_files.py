"""Write a file that belongs to the user in one step, keeping its mode."""

import contextlib
import os
import stat
import time

from muscle_client.wire.files import remove_if_present, write_atomically


def write(
    path: str, data: bytes | None, *, mode: int | None = None, executable: bool = False
) -> None:
    """Replace a file, keeping its mode, owner and group, or delete it if `data` is None.

    Missing folders are made. May raise OSError.
    """
    old = os.stat(path) if os.path.exists(path) else None
    if data is None:
        remove_if_present(path)
        return
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if old and not _may_give_to(old) and os.access(path, os.W_OK):
        # A replacement would belong to us. Keeping the owner matters more than an atomic write.
        with open(path, "r+b") as file:
            file.write(data)
            file.truncate()
    else:
        write_atomically(path, data, mode)
    new = os.stat(path)
    if old and (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        with contextlib.suppress(PermissionError):
            os.chown(path, old.st_uid, old.st_gid)
            os.chmod(path, stat.S_IMODE(new.st_mode))  # A change of owner clears set-id bits.
    if executable:
        os.chmod(path, stat.S_IMODE(new.st_mode) | (new.st_mode & 0o444) >> 2)
    # Python's and mypy's caches assume that a file with the same size and mtime is unchanged.
    same_size = old and path.endswith((".py", ".pyi")) and old.st_size == new.st_size
    if old and same_size and 0 <= int(old.st_mtime) - int(new.st_mtime) < 60:
        os.utime(path, (time.time(), int(old.st_mtime) + 1))


def _may_give_to(old: os.stat_result) -> bool:
    """Tell whether this process may give a new file the owner and the group of an old one."""
    groups = {os.getegid(), *os.getgroups()}
    return os.geteuid() == 0 or (old.st_uid == os.geteuid() and old.st_gid in groups)
