"""JSON for large results, several times quicker than the standard library's."""

import json
from typing import Any

import pydantic_core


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
