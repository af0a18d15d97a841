"""Build the JSON schemas that a model's replies are asked to follow."""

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
    """Build the schema of `{key: [item, ...]}`. A reply with `most` items counts as cut off."""
    return record({key: {"type": "array", "maxItems": most, "items": item}})


def unbounded(schema: Any) -> Any:
    """Strip the size limits, which Anthropic rejects but llama.cpp needs in order to stop."""
    if not isinstance(schema, dict):
        return schema
    limits = ("minItems", "maxItems", "maxLength")
    return {k: unbounded(v) for k, v in schema.items() if k not in limits}


def strict(schema: Any) -> Any:
    """Convert a schema for OpenAI's strict mode, where optional properties must be nullable."""
    if isinstance(schema, list):
        return list(map(strict, schema))
    if not isinstance(schema, dict):
        return schema
    if schema.get("type") != "object":
        return {key: strict(value) for key, value in schema.items()}
    properties = {
        name: strict(part if name in schema["required"] else {"anyOf": [part, {"type": "null"}]})
        for name, part in schema["properties"].items()
    }
    return record(properties)
