"""Make temporary folders beside the daemon's socket, where only this user can read them."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import AsyncIterator

import anyio

from muscle_client.wire.address import secure_folder
from muscle_client.wire.errors import EXIT_DAEMON, write_error


@contextlib.asynccontextmanager
async def scratch_folder(parent: str, name: str | None = None) -> AsyncIterator[str]:
    """Yield an empty folder, and delete it afterwards. It gets `name` unless that is in use."""
    folder = None
    try:
        for level in (os.path.dirname(parent), parent):  # A /tmp cleaner may have removed them.
            secure_folder(level)
        if name and not os.path.lexists(wanted := os.path.join(parent, name)):
            os.mkdir(wanted, 0o700)
            folder = wanted
        else:
            folder = tempfile.mkdtemp(dir=parent)
        yield folder
    except OSError as error:
        raise write_error(error, parent, EXIT_DAEMON) from error
    finally:
        if folder:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(remove_tree, folder)


def remove_tree(folder: str) -> None:
    """Delete a folder as far as possible, even where a tool left parts of it read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.islink(folder):
        return
    for parent, names, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            if not os.path.islink(path):
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


def put(folder: str, name: str, text: str) -> None:
    with open(os.path.join(folder, name), "wb") as file:
        file.write(text.encode())
