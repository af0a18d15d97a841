"""Read and edit one YAML file of settings, keeping the user's comments."""

import functools
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from muscle_client.wire.decoding import decode
from muscle_client.wire.errors import MuscleError, write_error
from muscle_daemon.domain import globs
from muscle_daemon.domain.record import nearest
from muscle_daemon.domain.text import one_line
from muscle_daemon.system import settings, user_files, yaml_text
from muscle_daemon.system.yaml_text import InvalidYamlError

HEADER = "# Settings for muscle. `muscle settings show` lists them all. Keys never go here.\n"

ORIGINAL_NAMES = {"project.review_execution": "review.execution"}
"""This maps the original MUSCLE's names for settings to the names that are used now."""

_MAX_BYTES = 256 * 1024
_BARE_GLOB = re.compile(r"(?m)(?:^\s*- |[\[,] ?)[*!{]")
_NEEDS_QUOTES = ". A glob that starts with `*`, `!` or `{` needs quotes"
_ORIGINAL_KEY = "project.automation_level"


def read(path: str) -> dict[str, Any]:
    """Return a settings file's validated values by dotted key. A missing file has no values."""
    return values_in(_read_text(path), path)


def values_in(text: str, name: str) -> dict[str, Any]:
    """Return the validated values in the text of a settings file. Errors call the file `name`."""
    if isinstance(outcome := _values_or_error(name, text), dict):
        return dict(outcome)
    raise MuscleError(*outcome)


def keys_of_the_original(path: str) -> list[str]:
    """Return a settings file's keys if the original MUSCLE wrote the file, or else no keys."""
    keys = [key for key, _ in _flatten(_parse(path, _read_text(path)))]
    return keys if _ORIGINAL_KEY in keys else []


def checked(key: str, value: Any, path: str | None = None) -> Any:
    """Convert a value to its setting's type, or raise an error that says how to correct it."""
    place = f"{path}: " if path else ""
    require_known(key, path)
    if isinstance(value, str) and key == "checks.sarif":  # A command may hold commas.
        value = [value] if value.strip() else []
    elif isinstance(value, bool) and key in ("checks.compile", "checks.lint", "checks.test"):
        value = str(value).lower()  # YAML reads the programs `true` and `false` as truth values.
    elif isinstance(value, str) and settings.is_list(key):
        bracketed = re.fullmatch(r"\s*\[([^\[\]]*)\]\s*", value)
        parts = globs.split(bracketed[1] if bracketed else value)
        value = [part.strip("'\"") if bracketed else part for part in parts if part]
    elif isinstance(value, str) and settings.is_table(key):
        value = _table(key, value)
    elif isinstance(value, str) and settings.is_choice(key):
        value = value.strip().lower()
    try:
        return settings.value_of(settings.build({key: value}), key)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
        inner = [str(part) for part in first["loc"][2:] if part != "[key]"]
        if settings.is_table(key) and inner:
            cause += f" (at {one_line(' > '.join(inner), 80)})"
        cause += _NEEDS_QUOTES if key == "review.exclude" and inner else ""
        message = f"{place}`{key}` is not valid: {cause}."
        hint = f"Use `muscle settings set {key} VALUE`, or `settings reset {key}`."
        raise MuscleError("INVALID_SETTINGS", message, hint) from None


def _table(key: str, text: str) -> dict[str, Any]:
    try:
        return _parse(key, text.strip())
    except MuscleError:
        message = f"`{key}` is not valid: it should be a table."
        raise MuscleError("INVALID_SETTINGS", message, "Write it as '{\"NAME\": VALUE}'.") from None


def require_known(key: str, path: str | None = None) -> None:
    if key not in settings.FIELDS:
        opening = f"{path}: unknown" if path else "Unknown"
        message = f"{opening} setting `{one_line(key, 80)}`."
        raise MuscleError("INVALID_SETTINGS", message, _advice(key))


def edit(path: str, changes: Mapping[str, Any]) -> list[str]:
    """Set keys in a settings file, removing those set to None, and return the keys that changed."""
    text = _read_text(path)
    document = _parse(path, text)
    present = dict(_flatten(document))
    changed = [
        key
        for key, value in changes.items()
        if (key in present if value is None else present.get(key) != value)
    ]
    if not changed:
        return []
    # A file of comments alone parses to nothing, and would lose them.
    preamble = "" if document else _comments(text) or HEADER
    for key in changed:
        _assign(document, key, changes[key])
    if document:
        write(path, preamble + yaml_text.dump([document], keep_layout=True))
    else:
        write(path, _comments(text))
    return changed


def write(path: str, text: str) -> None:
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                text = text.replace("\n", "\r\n") if b"\r\n" in file.read(4096) else text
        user_files.write(path, text.encode())
    except OSError as error:
        raise write_error(error, path) from error


@functools.lru_cache(maxsize=16)
def _values_or_error(path: str, text: str) -> dict[str, Any] | tuple[str, str, str]:
    """Validate a settings file, returning its values or an error's code, message and hint.

    Errors are cached too, as every request and hook asks, and a dense file takes seconds to parse.
    """
    try:
        return _checked_file(path, text)
    except MuscleError as error:
        return error.code, error.message, error.hint


def _checked_file(path: str, text: str) -> dict[str, Any]:
    values = dict(_flatten(_parse(path, text)))
    if _ORIGINAL_KEY in values:  # Until `init` converts the file, the settings in common apply.
        values = {ORIGINAL_NAMES.get(key, key): value for key, value in values.items()}
        values = {key: value for key, value in values.items() if key in settings.FIELDS}
    return {
        key: checked(key, value, path)
        for key, value in values.items()
        # An empty value or section means the default.
        if value is not None or key not in (*settings.FIELDS, *settings.Settings.model_fields)
    }


def _read_text(path: str) -> str:
    if not os.path.exists(path):
        return ""
    if not os.path.isfile(path):
        raise _invalid(path, "it is not a regular file")
    try:
        with open(path, "rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise _invalid(path, str(error.strerror)) from error
    text = decode(data)
    if text is None or len(data) > _MAX_BYTES:
        raise _invalid(path, "it is not a text file of at most 256 KiB")
    return text


def _parse(path: str, text: str) -> dict[str, Any]:
    if not text:
        return {}
    try:
        document = yaml_text.load(text, keep_layout=True)
    except InvalidYamlError as error:
        advice = _NEEDS_QUOTES if _BARE_GLOB.search(text) else ""
        raise _invalid(path, f"{str(error).rstrip('.')}{advice}") from None
    if document is not None and not isinstance(document, dict):
        raise _invalid(path, "it should hold `section:` lines with `key: value` lines under them")
    return document or {}


def _flatten(document: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for section, body in document.items():
        if isinstance(body, dict):
            yield from ((f"{section}.{name}", value) for name, value in body.items())
        else:
            yield str(section), body


def _assign(document: dict[str, Any], key: str, value: Any) -> None:
    section, _, name = key.partition(".")
    if key in document:  # The key is on one line, as in `review.severity: high`.
        holder, name = document, key
    else:
        if not isinstance(document.get(section), dict):
            document[section] = {}
        holder = document[section]
    if value is not None:
        holder[name] = value
        return
    holder.pop(name, None)
    if not holder:
        document.pop(section, None)


def _comments(text: str) -> str:
    return "".join(f"{line}\n" for line in text.split("\n") if line.lstrip().startswith("#"))


def _advice(key: str) -> str:
    if key in settings.Settings.model_fields:
        return "That is a section: put `key: value` lines under it."
    if (table := ".".join(key.split(".")[:2])) in settings.FIELDS and settings.is_table(table):
        return f"`{table}` is set whole, as '{{\"NAME\": VALUE}}'."
    name = key.rpartition(".")[2]
    if name.replace("-", "_") in ("api_key", "key", "token"):
        return "Keys never go in settings. Store one with `muscle settings api-key --key -`."
    by_name = {known.partition(".")[2]: known for known in settings.FIELDS}
    match = nearest(key, settings.FIELDS, 0.85) or by_name.get(nearest(name, by_name, 0.75) or "")
    return f"The nearest valid one is `{match or nearest(key, settings.FIELDS)}`."


def _invalid(path: str, cause: str) -> MuscleError:
    hint = "Correct it, or start over with `muscle settings reset`, which keeps a copy."
    return MuscleError("INVALID_SETTINGS", f"Cannot read {path}: {one_line(cause, 200)}.", hint)
