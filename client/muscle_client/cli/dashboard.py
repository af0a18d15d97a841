"""Run `muscle dashboard`: fetch the project's overview from the daemon and write it as HTML."""

import json
import os

import click

from muscle_client.cli import output
from muscle_client.client import Client
from muscle_client.dashboard import page
from muscle_client.render.terminal import one_line
from muscle_client.wire.errors import EXIT_REFUSED, MuscleError, write_error
from muscle_client.wire.files import read_or_empty, write_atomically
from muscle_client.wire.project import REPORTS_NAME


def write(chosen: str | None, *, as_json: bool) -> None:
    with Client(notify=output.notify) as client:
        text = page.document(client.call("overview"))
        default = os.path.join(client.project.state, REPORTS_NAME, "dashboard.html")
    path = default if chosen is None else os.path.abspath(chosen)
    is_dashboard = os.path.isfile(path) and read_or_empty(path).startswith(page.MARK)
    if os.path.exists(path) and not is_dashboard:
        message = f"{path} is not a dashboard, so it is left as it is."
        raise MuscleError("WRITE_FAILED", message, "Name another file with --output.", EXIT_REFUSED)
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        write_atomically(path, text.encode(errors="backslashreplace"))
    except OSError as error:
        raise write_error(error, path) from error
    click.echo(json.dumps({"file": path}) if as_json else f"Wrote {one_line(path)}.")
