"""Convert JSON: quickly for muscle's own large results, and with a depth limit for other input."""

import json
from typing import Any

import pydantic_core

MAX_DEPTH = 64
TOO_DEEP = f"it is nested over {MAX_DEPTH} deep"


class TooDeepError(ValueError):
    pass


def to_json(value: Any) -> str:
    try:
        return pydantic_core.to_json(value, inf_nan_mode="null").decode()
    except ValueError:  # A path need not be valid Unicode.
        return json.dumps(value, allow_nan=False)


def from_json(text: str) -> Any:
    try:
        return pydantic_core.from_json(text)
    except ValueError:
        return json.loads(text)


def parse_untrusted_json(text: str | bytes, **options: Any) -> Any:
    """Parse untrusted JSON, raising ValueError if it is invalid or too deep to walk safely."""
    if isinstance(text, str):
        text = text.removeprefix("\ufeff")
    try:
        value = json.loads(text, **options)
    except RecursionError:
        raise TooDeepError(TOO_DEEP) from None
    return within_depth(value)


def within_depth(value: Any) -> Any:
    """Return a parsed JSON value, or raise `TooDeepError`."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if not (containers := [each for each in level if isinstance(each, dict | list)]):
            return value
        level = [v for c in containers for v in (c.values() if isinstance(c, dict) else c)]
    raise TooDeepError(TOO_DEEP)


def data_fault(value: Any) -> str | None:
    """Say why a value cannot be written as JSON in UTF-8, or return None if it can."""
    try:
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except UnicodeEncodeError as error:
        return f"it holds half of a character, the lone surrogate {error.object[error.start]!a}"
    except (TypeError, ValueError):
        return "it holds a value that JSON has no form for, such as a date: put that in quotes"
    return None


def json_fault(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError) and not error.doc.strip():
        return "it is empty"
    return str(error) if isinstance(error, TooDeepError) else f"it is not JSON ({error})"
