"""Write files atomically, and read or remove files that may not exist."""

import contextlib
import os
import stat


def write_atomically(path: "str | os.PathLike[str]", data: bytes, mode: int | None = None) -> None:
    """Replace `path`, keeping its mode unless one is given. A symlink is replaced, not followed."""
    if mode is None:
        with contextlib.suppress(FileNotFoundError):
            mode = stat.S_IMODE(os.stat(path).st_mode)
    temporary = os.path.join(os.path.dirname(path), f".muscle-{os.urandom(6).hex()}.tmp")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    descriptor = os.open(temporary, flags, 0o666 if mode is None else 0o600)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if mode is not None:
                os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise


def read_or_empty(path: "str | os.PathLike[str]") -> str:
    """Return the text of a small file, or an empty string if it cannot be read."""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def remove_if_present(path: "str | os.PathLike[str]") -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
