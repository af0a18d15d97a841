"""Read and write export files of remedies and outcomes, treating their content as untrusted."""

import json
import os
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from muscle_client.wire.decoding import read_text
from muscle_client.wire.errors import MuscleError, write_error
from muscle_client.wire.files import write_atomically
from muscle_daemon.domain.encoding import TooDeepError, parse_untrusted_json
from muscle_daemon.domain.record import Record, without_blanks
from muscle_daemon.domain.text import one_line, plain, shown_path
from muscle_daemon.generation import outcomes
from muscle_daemon.generation.outcomes import RunOutcome
from muscle_daemon.generation.remedies import LONGEST_PATTERN, LONGEST_SOLUTION, Remedy, Signature
from muscle_daemon.languages import NAMES

M = TypeVar("M", bound=BaseModel)
Mask = Callable[[str], str]

_COMMANDS = {"remedies": "kb", "outcomes": "improve"}


class RemedyEntry(Record):
    """This is a remedy as read from a file, whose id, date and origin are ignored."""

    model_config = ConfigDict(extra="ignore")

    pattern: str = Field(pattern=r"\S", max_length=LONGEST_PATTERN)
    solution: str = Field(pattern=r"\S", max_length=LONGEST_SOLUTION)
    root_cause: str | None = Field(default=None, max_length=LONGEST_SOLUTION)
    language: str | None = None
    tool: str | None = None
    rule: str | None = None
    uses: int = Field(default=0, ge=0, le=10**9)
    successes: int = Field(default=0, ge=0)

    _blanks = model_validator(mode="before")(without_blanks)

    @model_validator(mode="after")
    def _plausible(self) -> "RemedyEntry":
        if self.successes > self.uses:
            raise ValueError("it has more successes than uses")
        self.language = self.language and self.language.strip()
        if self.language and self.language.lower() not in NAMES:
            raise ValueError(f"its language should be one of {', '.join(NAMES)}")
        return self

    def remedy(self, origin: Literal["user", "imported"], mask: Mask) -> Remedy:
        error = Signature(tool=self.tool, rule=self.rule, pattern=self.pattern)
        return Remedy(
            **dict(_signature(error, mask)),
            solution=plain(mask(self.solution.replace("\r\n", "\n")).strip(), LONGEST_SOLUTION),
            root_cause=_line(self.root_cause, mask, LONGEST_SOLUTION) or None,
            language=self.language.lower() if self.language else None,
            origin=origin,
            uses=self.uses,
            successes=self.successes,
        )


def sanitised(outcome: RunOutcome, mask: Mask) -> RunOutcome:
    return outcome.model_copy(
        update={
            "session_id": _line(outcome.session_id, mask, 40),
            "created_at": _line(outcome.created_at, mask, 40),
            "task": _line(outcome.task, mask, outcomes.LONGEST_TASK),
            "language": _line(outcome.language, mask, 40) or None,
            "errors": [_signature(e, mask) for e in outcome.errors[: outcomes.MOST_ERRORS]],
        }
    )


def parse(text: str | None, key: str, kind: type[M]) -> list[M]:
    """Parse and validate the entries of an export, which are under `key` or in a bare list."""

    def bad(message: str) -> MuscleError:
        hint = f"Nothing was imported. `muscle {_COMMANDS[key]} export FILE` writes such a file."
        return MuscleError("BAD_INPUT", message, hint)

    if not text or not text.strip():
        raise bad("No file was named." if text is None else "The file is empty.")
    try:
        document = parse_untrusted_json(text)
    except TooDeepError as error:
        raise bad(f"The file cannot be used: {error}.") from None
    except ValueError as error:
        raise bad(f"The file is not JSON: {one_line(str(error), 200)}.") from None
    entries = document.get(key) if isinstance(document, dict) else document
    if not isinstance(entries, list):
        raise bad(f'The file should hold {{"{key}": [...]}}.')
    found = []
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, dict):
            raise bad(f"Entry {number} should be an object.")
        try:
            found.append(kind.model_validate(entry))
        except ValidationError as error:
            first = error.errors()[0]
            field = one_line(".".join(map(str, first["loc"])), 80)
            cause = first["msg"].removeprefix("Value error, ")
            cause = "it must not be blank" if first["type"] == "string_pattern_mismatch" else cause
            where = f"Entry {number}, `{field}`" if field else f"Entry {number}"
            raise bad(f"{where}: {cause}.") from None
    return found


def would_overwrite(path: str, key: str) -> bool:
    """Tell whether `path` holds a file that is not an export, which exporting would destroy."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return False
    try:
        document = json.loads(read_text(path, regular=True))
    except (MuscleError, ValueError, RecursionError):
        return True
    return not isinstance(document, dict) or document.keys() != {key}


def write(path: str, key: str, entries: Sequence[BaseModel]) -> None:
    lines = ",\n".join(f"  {entry.model_dump_json()}" for entry in entries)
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            raise OSError(0, "it is not a regular file")
        write_atomically(path, f'{{"{key}": [\n{lines}\n]}}\n'.encode())
    except OSError as error:
        raise write_error(error, shown_path(path)) from error


def _signature(error: Signature, mask: Mask) -> Signature:
    return Signature(
        tool=_line(error.tool, mask, 80) or None,
        rule=_line(error.rule, mask, 80) or None,
        pattern=_line(error.pattern, mask, LONGEST_PATTERN),
    )


def _line(text: str | None, mask: Mask, limit: int) -> str:
    return one_line(mask(plain(" ".join((text or "").split()), 10 * limit)), limit)
