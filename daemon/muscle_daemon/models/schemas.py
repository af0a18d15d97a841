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


def unbounded(schema: Any) -> Any:
    """Anthropic rejects size limits in a schema, and llama.cpp rambles on without them."""
    if not isinstance(schema, dict):
        return schema
    return {k: unbounded(v) for k, v in schema.items() if k not in ("maxItems", "maxLength")}


def strict(schema: Any) -> Any:
    """For OpenAI's strict mode, where a property that may be left out is null instead."""
    if isinstance(schema, list):
        return list(map(strict, schema))
    if not isinstance(schema, dict):
        return schema
    if schema.get("type") != "object":
        return {key: strict(value) for key, value in schema.items()}
    return record(
        {
            name: strict(
                part if name in schema["required"] else {"anyOf": [part, {"type": "null"}]}
            )
            for name, part in schema["properties"].items()
        }
    )
