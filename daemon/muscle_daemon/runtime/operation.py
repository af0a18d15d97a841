"""Declare an operation once. Dispatch, discovery, the command line and the docs follow from it."""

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
from muscle_daemon.languages import NAMES
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import trust
from muscle_daemon.system.settings import Settings

Effect = Literal["read", "record", "act"]
"""`record` writes only our own state; `act` edits files, runs project code or calls a model."""

Place = Literal["project", "private", "either"]
"""Which daemon a client asks. `either` is the project's, or a private one if that cannot start."""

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
    """Whether it is also a command."""
    retired: Mapping[str, str] = field(default_factory=dict)
    """Options that people may know from elsewhere, each with what to use instead.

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
    """Types come from the handler's signature, and help from its docstring.

    A job's handler checks the request and returns a `Plan`; `job` is the type of its result.
    """

    def declare(handler: H) -> H:
        *_, params, result = typing.get_type_hints(handler).values()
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
    """A parameter. `flags` are further spellings, and `ask` a question to put on a terminal.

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
    extra: dict[str, Any] = {"x-cli": {name: value for name, value in traits.items() if value}}
    return Field(
        default, description=help, json_schema_extra=extra if extra["x-cli"] else None, **limits
    )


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
        raise MuscleError("INVALID_PARAMS", message, f"Choose from {', '.join(NAMES)}.")
    return known


def moment_of(text: str, flag: str) -> float:
    """Of an age such as `30d` or `12h`, or a date. `--since` also takes days, and `all`."""
    tidy = text.strip().lower()
    # Where the answer decides what is deleted, a number needs its unit.
    if (age := re.fullmatch(r"(\d{1,6}) ?([smhdw]?)", tidy)) and (age[2] or flag == "--since"):
        return max(0, time.time() - int(age[1]) * _SECONDS[age[2] or "d"])
    with contextlib.suppress(ValueError):
        return max(0, calendar.timegm(time.strptime(tidy, "%Y-%m-%d")))
    if tidy == "all" and flag == "--since":
        return 0
    message = f"{flag} `{one_line(text, 40)}` is neither an age nor a date."
    raise MuscleError("INVALID_PARAMS", message, "Write it as 30d, 12h, 2w or 2026-01-31.")


def text_of(request: Request, file: str | None, text: str | None) -> str | None:
    """For a param with `read_into`. A program on the socket may name the file itself."""
    if file is None:
        return text
    if text is not None:
        raise MuscleError("INVALID_PARAMS", "Both a file and its text were given.", "Choose one.")
    return read_text(os.path.join(request.caller.cwd, file), regular=True)


class Confirmable(Params):
    force: bool = option(False, "Do not ask for confirmation.", flags="--yes -y")

    def confirm(self, consequence: str) -> None:
        """On a terminal, the command line turns this error into a question."""
        if not self.force:
            raise MuscleError("CONFIRMATION_REQUIRED", consequence, "Add --force to go ahead.")


class RunsProjectCode(Params):
    trust_project: bool = option(
        False, "Run the commands in the project's settings without approval, as in CI."
    )

    def settings(self, request: Request) -> Settings:
        return trusted_settings(request, self.trust_project)

    def pinned(self) -> dict[str, Any]:
        """What a job is planned from again. Trust lapses, as the file may have changed."""
        return self.model_dump(exclude_defaults=True, exclude={"trust_project"})


def trusted_settings(request: Request, trust_project: bool) -> Settings:
    """Running other checks than the project asks for would prove nothing, so that is refused."""
    configuration = request.configuration(trust_project=trust_project)
    if commands := [key for key in configuration.untrusted if key in trust.COMMANDS]:
        raise MuscleError(
            "UNTRUSTED_SETTINGS",
            f"This project's settings {', '.join(commands)} name commands not yet approved.",
            "Read .muscle/config.yaml, then run `muscle trust`. In CI, pass --trust-project.",
            EXIT_REFUSED,
        )
    return configuration.settings
