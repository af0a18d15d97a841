"""Run the `muscle` command, and turn any error into a message and an exit code."""

import contextlib
import itertools
import json
import os
import sys

import click

from muscle_client.cli.tree import build_root
from muscle_client.render.terminal import escaped, one_line
from muscle_client.wire.errors import EXIT_DAEMON, EXIT_INTERRUPTED, MuscleError


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError):  # A closed stream is None.
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    arguments = sys.argv[1:]
    if arguments[:1] == ["_host-hook"]:  # Not through click, whose usage errors would block a host.
        from muscle_hooks import hook, original

        hook.main(original.defaults(arguments[1:]))
    try:
        status = build_root().main(arguments, prog_name="muscle", standalone_mode=False)
    except (Exception, KeyboardInterrupt) as error:
        status = _report(_as_muscle_error(error), _wants_json(arguments))
    sys.exit(status or 0)


def _as_muscle_error(error: BaseException) -> MuscleError:
    if isinstance(error, MuscleError):
        return error
    if isinstance(error, click.Abort | KeyboardInterrupt):
        return MuscleError("INTERRUPTED", "Interrupted.", "", EXIT_INTERRUPTED)
    if isinstance(error, click.ClickException):
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "muscle"
        message = " ".join(error.format_message().split())
        stop = "" if message.endswith((".", "?", ".)", "?)")) else "."
        return MuscleError("USAGE", message + stop, f"See `{command} --help`.")
    if os.environ.get("MUSCLE_DEBUG"):
        raise error
    return MuscleError(
        "INTERNAL",
        f"The command failed unexpectedly: {type(error).__name__}: {error}.",
        "Run `muscle doctor`. MUSCLE_DEBUG=1 shows the traceback; `muscle daemon logs` the log.",
        EXIT_DAEMON,
    )


def _report(error: MuscleError, as_json: bool) -> int:
    with contextlib.suppress(OSError):
        if as_json:
            details = {"code": error.code, "message": error.message, "hint": error.hint}
            click.echo(json.dumps({"error": details}))
        elif error.code == "CONFIRMATION_REQUIRED":  # Its message may be a list of several lines.
            click.echo(escaped(f"muscle: {error.message} {error.hint}"), err=True)
        else:
            click.echo(one_line(f"muscle: {error.message} {error.hint}".strip()), err=True)
    return error.exit_code


def _wants_json(arguments: list[str]) -> bool:
    """Tell whether JSON was requested, from the raw arguments as parsing them may have failed."""
    arguments = list(itertools.takewhile("--".__ne__, arguments))
    spellings = {"--json", "--format=json", "-fjson"}
    pairs = set(itertools.pairwise(arguments))
    return bool(spellings & set(arguments) or pairs & {("--format", "json"), ("-f", "json")})
