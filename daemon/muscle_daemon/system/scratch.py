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
async def scratch_folder(parent: str) -> AsyncIterator[str]:
    folder = None
    try:
        for level in (os.path.dirname(parent), parent):  # A /tmp cleaner may have removed them.
            secure_folder(level)
        folder = tempfile.mkdtemp(dir=parent)
        yield folder
    except OSError as error:
        raise write_error(error, parent, EXIT_DAEMON) from error
    finally:
        if folder:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(shutil.rmtree, folder, True)


def put(folder: str, name: str, text: str) -> None:
    with open(os.path.join(folder, name), "wb") as file:
        file.write(text.encode())
