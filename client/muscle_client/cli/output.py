"""Print a command's result in the chosen format, and save it to a file if requested."""

import json
import os
import sys
from typing import Any, NamedTuple

import click

from muscle_client.render import exports, terminal
from muscle_client.render.tasks import is_waiting
from muscle_client.render.views import render
from muscle_client.wire.errors import MuscleError, write_error
from muscle_client.wire.files import write_atomically


def options(
    *, to_file: tuple[str, ...] = (), short: bool = True, for_ci: bool = False
) -> list[click.Parameter]:
    formats = click.Choice(["text", "json", *exports.FORMATS] if for_ci else ["text", "json"])
    flags = ["--format", "-f"] if short else ["--format"]
    params: list[click.Parameter] = [
        click.Option(flags, type=formats, help="How to print.  [default: text]"),
        click.Option(["--json"], is_flag=True, help="The same as --format json."),
    ]
    if to_file:
        text = "Also write the result to this file, in the same format."
        path = click.Path(readable=False)
        params.append(click.Option([*to_file, "saved_as"], type=path, metavar="FILE", help=text))
    return params


class Output(NamedTuple):
    as_json: bool
    file: str | None
    export: str | None = None
    """This names a format that only reviews support, such as `sarif`, if one was chosen."""

    @classmethod
    def take_from(cls, values: dict[str, Any]) -> "Output":
        form, flag, file = values.pop("format"), values.pop("json"), values.pop("saved_as", None)
        if flag and form not in (None, "json"):
            raise click.UsageError(f"--json and --format {form} cannot be used together.")
        if file is not None and values.get("shadow"):
            raise click.UsageError("With --shadow, pass --output to `muscle jobs show` later.")
        export = form if form in exports.FORMATS else None
        if export and values.get("shadow"):
            raise click.UsageError(f"With --shadow, pass --format {form} to `muscle jobs show`.")
        # An estimate would read as a clean review, and a refuted finding as a real one.
        for name in ("estimate", "show_refuted"):
            if export and values.get(name):
                flag_name = name.replace("_", "-")
                raise click.UsageError(f"--{flag_name} has no --format {form}. Use text or json.")
        if file not in (None, "-"):
            _check_writable(file)  # Before the work, which may cost money.
        return cls(flag or form == "json", None if file == "-" else file, export)

    def show(self, name: str, result: dict[str, Any]) -> None:
        if is_waiting(result) and (self.file or self.export):
            notify("There is no result to write yet. Give those options to `muscle jobs show`.")
            Output(self.as_json or bool(self.export), None).show(name, result)
            return
        for warning in result.get("warnings", []):
            notify(warning)
        # Indenting takes Python's slow encoder, and only a person has a use for it.
        indent = 2 if self.file or (sys.stdout and sys.stdout.isatty()) else None
        text = json.dumps(result, indent=indent) if self.as_json else self._text(name, result)
        text += "\n"
        # A document goes to a file or a pipe byte for byte. Only a terminal gets it escaped.
        exact = None if self.as_json else result.get("markdown")
        problem = self._save(terminal.unstyled(text) if exact is None else exact)
        if exact is not None and sys.stdout and not sys.stdout.isatty():
            _print(exact.encode(errors="backslashreplace"))
        elif problem is None or not self.as_json:
            _print(text)
        if problem:
            raise problem

    def _text(self, name: str, result: dict[str, Any]) -> str:
        if not self.export:
            return render(name, result)
        if not {"issues", "coverage"} <= result.keys():
            message = f"--format {self.export} needs the result of a review, and this job has none."
            raise MuscleError("NOT_A_REVIEW", message, "Leave --format out to see what it has.")
        return exports.export(self.export, result)

    def _save(self, text: str) -> MuscleError | None:
        if self.file is None:
            return None
        data = text.encode(errors="backslashreplace")
        try:
            if os.path.exists(self.file) and not os.path.isfile(self.file):
                with open(self.file, "wb") as stream:  # A pipe or a device is not replaced.
                    stream.write(data)
            else:
                write_atomically(os.path.realpath(self.file), data)
        except OSError as error:
            return write_error(error, self.file)
        return None


def notify(message: str) -> None:
    click.echo(f"muscle: {terminal.one_line(message)}", err=True)


def aside(text: str) -> None:
    """Print interim text to standard error, so that standard output holds only the result."""
    click.echo(text, err=True, color=terminal.wants_colour(sys.stderr))


def _print(text: str | bytes) -> None:
    try:
        click.echo(text, nl=False, color=terminal.wants_colour(sys.stdout))
    except OSError as error:
        # Python flushes again at exit, and would complain there.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise write_error(error, "standard output") from error


def _check_writable(file: str) -> None:
    folder = os.path.dirname(os.path.realpath(file))
    if os.path.isdir(file) or not file:
        cause = "it is a folder"
    elif os.path.exists(file) and not os.path.isfile(file):
        return
    elif not os.path.isdir(folder):
        cause = f"there is no folder {folder}"
    elif not os.access(folder, os.W_OK) or (os.path.exists(file) and not os.access(file, os.W_OK)):
        cause = "it is read-only"
    else:
        return
    raise MuscleError("WRITE_FAILED", f"Cannot write {file}: {cause}.", "Choose another file.")
