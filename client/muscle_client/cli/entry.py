"""Start the `muscle` command. Where a review needs a private daemon, start that first.

The daemon then loads its code while the command line loads its own.
"""

import contextlib
import gc
import os
import sys

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import locate


def main() -> None:
    with contextlib.ExitStack() as stack:
        stack.callback(gc.freeze)  # Else Python would search all objects for cycles as it exits.
        if sys.argv[1:2] == ["review"]:
            # The command meets any such failure again, and reports it in the requested format.
            with contextlib.suppress(MuscleError, OSError):
                stack.enter_context(_head_start())
        from muscle_client.cli import main as command

        command.main()


def _head_start() -> contextlib.AbstractContextManager[None]:
    project = locate(os.path.realpath("."))
    if project.has_database():
        return contextlib.nullcontext()
    from muscle_client.wire.launch import started_ahead

    return started_ahead(project)
