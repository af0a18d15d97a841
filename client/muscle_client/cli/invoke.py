"""Run one catalog command: gather its params, ask the daemon, show the answer."""

import math
import os
import sys
from typing import Any

import click

from muscle_client import catalog
from muscle_client.cli import output, refusals
from muscle_client.client import Client
from muscle_client.render.progress import ProgressBar
from muscle_client.render.views import render
from muscle_client.wire.decoding import read_text
from muscle_client.wire.errors import MuscleError

OTHERWISE = "_otherwise"
"""This suffix names the second form of a param that can be given as a flag or as an argument."""


def run(name: str, /, **values: Any) -> int:
    destination = output.Output.take_from(values)
    options = catalog.operation(name)["options"]
    params = _params(options, values)
    target = params.get("target", ".")
    if destination.file and os.path.realpath(destination.file) == os.path.realpath(target):
        raise click.UsageError("--output names the file under review, and would overwrite it.")
    may_ask = _on_a_terminal() and not destination.as_json and not params.get("non_interactive")
    with Client(target=params.get("target"), notify=output.notify) as client:
        try:
            result = _call(client, name, params)
        except MuscleError as error:
            if error.code == "CONFIRMATION_REQUIRED" and may_ask:
                click.confirm(f"{error.message} Go ahead?", abort=True, err=True)
                result = _call(client, name, params | {"force": True})
            elif name == "doctor":
                result = _startup_diagnosis(client, error)
            else:
                raise refusals.as_typed(error, options) from None
        steps = result.pop("steps") if may_ask and name == "init" else []
        destination.show(name, result)
    for step in steps:
        _offer(step)
    return int(result.get("exit_code", 0))


def _offer(step: dict[str, Any]) -> None:
    """Ask about one step of setting up, and take it if the user agrees."""
    method, question = step["method"], f"\n{step['offer']} {step['cost']}"
    is_wanted = click.confirm(question, default=step["suggested"], err=True)
    if not is_wanted:
        output.aside(f"Later: {step['command']}")
        return
    try:
        with Client(notify=output.notify) as client:
            result = _call(client, method, step["params"])
    except MuscleError as error:  # The other steps may still work.
        output.notify(f"{error.message} {error.hint} Then run `{step['command']}`.")
        return
    if method == "init":
        output.aside("Done.")
    else:
        output.Output(False, None).show(method, result)


def _call(client: Client, name: str, params: dict[str, Any]) -> dict[str, Any]:
    with ProgressBar() as bar:
        on_progress = _show_news if name == "watch" else bar.update
        return client.call(name, on_progress=on_progress, **params)


def _show_news(event: dict[str, Any]) -> None:
    if news := event.get("news"):
        output.aside(render("watch.news", news))


def _params(options: list[dict[str, Any]], values: dict[str, Any]) -> dict[str, Any]:
    """Collect the params that the user gave, leaving the daemon to apply the defaults."""
    params = {}
    for option in options:
        name = option["name"]
        forms = [form for form in (values[name], values.get(name + OTHERWISE)) if form is not None]
        if len(forms) > 1:
            raise click.UsageError(f"{refusals.spelling(option)} was given twice.")
        value = forms[0] if forms else None
        if isinstance(value, tuple):
            value = list(value) or None
        if isinstance(value, float) and not math.isfinite(value):
            raise click.UsageError(f"{refusals.spelling(option)} must be a number.")
        if value is None and option.get("required"):
            raise click.UsageError(f"Missing {refusals.spelling(option)}.")
        if value == "-" and option.get("secret"):
            if _on_a_terminal():
                value = click.prompt(name.title(), hide_input=True, err=True)
            else:
                value = sys.stdin.read()
        if value is not None and (into := option.get("read_into")):
            if values[into] is not None:
                raise click.UsageError(f"--{name} and --{into} cannot be used together.")
            name, value = into, read_text(str(value))
        if value is not None and (value is not False or option.get("negatable")):
            params[name] = value
    return params


def _on_a_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


def _startup_diagnosis(client: Client, error: MuscleError) -> dict[str, Any]:
    """Build the result of `muscle doctor` for when not even a private daemon starts."""
    check = {"key": "daemon", "status": "fail", "label": "Daemon", "detail": error.message}
    checks = [check | {"hint": error.hint}]
    return {"project_path": client.project.home, "checks": checks, "exit_code": 1}
