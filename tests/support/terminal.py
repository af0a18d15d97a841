"""Run the command on a pseudo-terminal."""

import contextlib
import os
import pty


def on_a_terminal(project, *arguments, typed="", env=None, on_output=lambda text: None):
    """Returns the exit status, and everything that was shown."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    shown = b""
    with project.spawn(*arguments, env={"TERM": "xterm"} | (env or {}), **streams) as process:
        os.close(theirs)
        os.write(ours, typed.encode())
        with contextlib.suppress(OSError):  # Linux ends a terminal with an error.
            while chunk := os.read(ours, 65536):
                shown += chunk
                on_output(shown.decode(errors="replace"))
    os.close(ours)
    return process.returncode, shown.decode()
