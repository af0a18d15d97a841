"""Declare operations, from which dispatch, discovery, the command line and the docs are built."""

import calendar
import contextlib
import inspect
import os
import re
import time
import typing
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from muscle_client.wire.decoding import read_text
from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_daemon import languages
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line
from muscle_daemon.jobs.job import Plan
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import trust
from muscle_daemon.system.model_names import Provider
from muscle_daemon.system.settings import Settings

Effect = Literal["read", "record", "act"]
"""`record` writes only muscle's state; `act` edits files, runs project code or calls a model."""

Place = Literal["project", "private", "either"]
"""Which daemon a client asks. `either` tries the project's daemon, then a private one."""

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}

Handler = Callable[[Request, Any], Awaitable[BaseModel | Plan]]
H = TypeVar("H", bound=Handler)


class Params(Record):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Operation:
    name: str
    handler: Handler
    params: type[Params]
    result: type[BaseModel]
    help: str
    effect: Effect
    job: bool
    place: Place
    command: bool
    """Whether the operation is also offered on the command line."""
    retired: Mapping[str, str] = field(default_factory=dict)
    """Maps unsupported options that users may know from elsewhere to what to use instead.

    A key such as `type=full` retires one value of an option.
    """


OPERATIONS: dict[str, Operation] = {}


def operation(
    name: str,
    *,
    effect: Effect,
    job: type[BaseModel] | None = None,
    place: Place = "project",
    command: bool = True,
    retired: Mapping[str, str] | None = None,
) -> Callable[[H], H]:
    """Register a handler, taking its types from its signature and its help from its docstring.

    A job's handler checks the request and returns a `Plan`; `job` is the type of the job's result.
    A handler that returns `Result | Plan` is called like any other, and starts a job only at times.
    """

    def declare(handler: H) -> H:
        *_, params, result = typing.get_type_hints(handler).values()
        result = next(iter(typing.get_args(result)), result)
        text = inspect.getdoc(handler) or ""
        OPERATIONS[name] = Operation(
            name,
            handler,
            params,
            job or result,
            text,
            effect,
            bool(job),
            place,
            command,
            retired or {},
        )
        return handler

    return declare


def option(
    default: Any,
    help: str,
    *,
    flags: str = "",
    metavar: str | None = None,
    positional: bool = False,
    ask: str | None = None,
    secret: bool = False,
    read_into: str | None = None,
    negatable: bool = False,
    bare: str | None = None,
    **limits: Any,
) -> Any:
    """Declare a parameter. `flags` are other spellings, and `ask` is a prompt for a terminal.

    The value `-` of a `secret` is read from standard input, to keep it out of the shell's history.
    A file with `read_into` is read by the command line, and its text is sent as that param.
    A `negatable` flag also has a `--no-` form. `bare` is the value of an option given without one.
    """
    traits = {
        "flags": flags.split(),
        "metavar": metavar,
        "positional": positional,
        "ask": ask,
        "secret": secret,
        "read_into": read_into,
        "negatable": negatable,
        "bare": bare,
    }
    cli = {name: value for name, value in traits.items() if value}
    extra: dict[str, Any] | None = {"x-cli": cli} if cli else None
    return Field(default, description=help, json_schema_extra=extra, **limits)


def checked_scope(glob: str) -> str:
    glob = one_line(glob, 300).removeprefix("./")
    if not glob or glob.startswith("/") or ".." in glob.split("/"):
        message = f"The scope `{glob}` names nothing inside the checkout."
        raise MuscleError("INVALID_PARAMS", message, "Write it from the root, as in 'src/**/*.py'.")
    return "**" if glob == "." else glob


def checked_language(name: str | None) -> str | None:
    if name is None:
        return None
    if (known := languages.named(name)) is None:
        message = f"`{one_line(name, 40)}` is not a language that muscle knows."
        raise MuscleError("INVALID_PARAMS", message, f"Choose from {', '.join(languages.NAMES)}.")
    return known


def parse_time(text: str, flag: str) -> float:
    """Parse an age (`30d`) or a date into Unix time. `--since` also takes bare days and `all`."""
    value = text.strip().lower()
    # Other flags decide what gets deleted, so for them a number must have its unit.
    if (age := re.fullmatch(r"(\d{1,6}) ?([smhdw]?)", value)) and (age[2] or flag == "--since"):
        return max(0, time.time() - int(age[1]) * _SECONDS[age[2] or "d"])
    with contextlib.suppress(ValueError):
        return max(0, calendar.timegm(time.strptime(value, "%Y-%m-%d")))
    if value == "all" and flag == "--since":
        return 0
    message = f"{flag} `{one_line(text, 40)}` is neither an age nor a date."
    raise MuscleError("INVALID_PARAMS", message, "Write it as 30d, 12h, 2w or 2026-01-31.")


def text_of(request: Request, file: str | None, text: str | None) -> str | None:
    """Return the text of a `read_into` param, reading the file if a client sent only its name."""
    if file is None:
        return text
    if text is not None:
        raise MuscleError("INVALID_PARAMS", "Both a file and its text were given.", "Choose one.")
    return read_text(os.path.join(request.caller.cwd, file), regular=True)


class Confirmable(Params):
    force: bool = option(False, "Do not ask for confirmation.", flags="--yes -y")

    def confirm(self, consequence: str) -> None:
        """Raise unless `--force` was given. On a terminal, the client asks the user instead."""
        if not self.force:
            raise MuscleError("CONFIRMATION_REQUIRED", consequence, "Add --force to go ahead.")


class UsesModel(Params):
    provider: Literal[Provider, "auto"] | None = option(
        None,
        "Who serves as the model, whatever is set up. With `agent`, the caller does, through "
        "`muscle tasks`. `auto` is the model that is set up, or else `agent`.",
    )


class RunsProjectCode(Params):
    trust_project: bool = option(
        False, "Run the commands in the project's settings without approval, as in CI."
    )

    def settings(self, request: Request) -> Settings:
        return trusted_settings(request, self.trust_project)

    def pinned(self) -> dict[str, Any]:
        """Return the params to resume a job with, minus trust, since the settings may change."""
        return self.model_dump(exclude_defaults=True, exclude={"trust_project"})


def trusted_settings(request: Request, trust_project: bool) -> Settings:
    """Load the settings, refusing if they name commands that the user has not approved.

    Falling back to other checks than the project asks for would prove nothing.
    """
    configuration = request.configuration(trust_project=trust_project)
    if commands := [key for key in configuration.untrusted if key in trust.COMMANDS]:
        message = f"You have not yet approved the project's command in {' and '.join(commands)}."
        hint = "Read .muscle/config.yaml, then run `muscle trust`. In CI, pass --trust-project."
        raise MuscleError("UNTRUSTED_SETTINGS", message, hint, EXIT_REFUSED)
    return configuration.settings
