"""The parts of the JSON schemas that replies are asked to follow."""

from typing import Any


def text(longest: int) -> dict[str, Any]:
    return {"type": "string", "maxLength": longest}


def record(properties: dict[str, Any], *optional: str) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": [name for name in properties if name not in optional],
        "additionalProperties": False,
    }


def list_under(key: str, item: dict[str, Any], most: int) -> dict[str, Any]:
    """A reply that holds `most` items is taken to have been cut short."""
    return record({key: {"type": "array", "maxItems": most, "items": item}})
