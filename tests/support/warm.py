"""Start daemons from a process that has already imported them, which saves each a second or two.

The client still takes the lock, binds the socket and builds the command. Only the interpreter that
it names is swapped: for `relay.py`, which hands its arguments and descriptors to the server here.
That forks, and runs the daemon's own `main`. A test marked `cold` goes without, as do all of them
under `--cold`.
"""

import gc
import importlib
import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import traceback
from contextlib import contextmanager
from pathlib import Path

RELAY = Path(__file__).with_name("relay.py")
_MAIN = """#!{python}
import sys
from muscle_client.cli.main import main
sys.executable = {relay!r}
main()
"""
_LOADED_LATER = "httpx httpcore ruamel.yaml watchfiles alembic.command anyio._backends._asyncio"


@contextmanager
def warm_command():
    """Gives the path of a `muscle` whose daemons start warm."""
    from muscle_client.wire.launch import python_command

    with tempfile.TemporaryDirectory(dir="/tmp") as name, socket.socket(socket.AF_UNIX) as door:
        folder = Path(name)
        door.bind(address := str(folder / "door"))
        door.listen(64)
        relay, muscle = folder / "python", folder / "muscle"
        relay.write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "{RELAY}" "{address}" "$@"\n')
        muscle.write_text(_MAIN.format(python=sys.executable, relay=str(relay)))
        for program in (relay, muscle):
            program.chmod(0o755)
        command, env = python_command("")
        command = [*command[:-2], __file__, str(door.fileno())]
        options = {"pass_fds": [door.fileno()], "stdin": subprocess.PIPE}
        with subprocess.Popen(command, cwd="/", env=env, **options):
            yield str(muscle)


def serve(door):
    gc.disable()
    _load()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while door in select.select([door, sys.stdin], [], [])[0]:
        with door.accept()[0] as relay:
            if not os.fork():
                door.close()
                try:
                    _become_daemon(relay)
                except BaseException:
                    traceback.print_exc()
                os._exit(1)


def _load():
    from muscle_daemon.domain.record import Record

    for name in (
        "muscle_daemon.server.catalog",
        "muscle_daemon.server.daemon",
        *_LOADED_LATER.split(),
    ):
        importlib.import_module(name)
    kinds = [Record]
    for kind in kinds:
        kinds += kind.__subclasses__()
        kind.model_rebuild(raise_errors=False)


def _become_daemon(relay):
    from muscle_daemon.__main__ import main

    data, received, _, _ = socket.recv_fds(relay, 1 << 16, 8)
    arguments = marshal.loads(data)
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for target, descriptor in zip((0, 1, 2), received, strict=False):
        os.dup2(descriptor, target)
        os.close(descriptor)
    if len(handed := received[3:]) == 2:
        relay.close()  # The project's daemon forks at once. A private one is waited for.
    sys.argv = ["muscle_daemon", *arguments[:2], *map(str, handed)]
    main()


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
