"""Fit a result into an agent's context, and say what was left out."""

import json
from typing import Any

LIMIT = 24_000
"""A result is cut to this many characters of JSON, as hosts cut longer ones mid-value."""

# These limits on a list's items and a string's characters are tried in turn until the result fits.
_STEPS = ((200, 8000), (100, 4000), (50, 2000), (30, 2000), (20, 1000), (10, 600), (3, 300))
_LAST_RESORT = (0, 100)
_MAX_FIELDS = (
    60  # An object with more keys is a table rather than a record, and is cut like a list.
)
_ADVICE = "Too long to show whole. Narrow the request, or page through it, to see the rest."


def encoded(result: dict[str, Any]) -> str:
    text = json.dumps(result, ensure_ascii=False, separators=(",", ":"))
    # A lone surrogate, as from a file name that is not UTF-8, cannot be sent.
    return text.encode(errors="replace").decode()


def bounded(result: dict[str, Any]) -> str:
    """Encode a result as JSON, cut to fit `LIMIT`, with a `truncated` key that lists any cuts."""
    text = encoded(result)
    if result.get("task"):  # Part of a prompt would be answered as if it were all of it.
        return text
    for items, characters in (*_STEPS, _LAST_RESORT):
        if len(text) <= LIMIT:
            break
        cuts: dict[str, dict[str, int]] = {}
        kept = _cut(result, "", items, characters, cuts)
        text = encoded({"truncated": {"note": _ADVICE, "values": cuts}} | kept)
    return text


def _cut(
    value: Any, path: str, items: int, characters: int, cuts: dict[str, dict[str, int]]
) -> Any:
    def note(shown: int) -> None:
        counts = cuts.setdefault(path, {"shown": 0, "total": 0})
        counts["shown"] += shown
        counts["total"] += len(value)

    if isinstance(value, str) and len(value) > characters:
        note(characters)
        return f"{value[:characters]}… [{len(value) - characters} characters cut]"
    if isinstance(value, list):
        if len(value) > items:
            note(items)
        return [_cut(item, f"{path}[]", items, characters, cuts) for item in value[:items]]
    if isinstance(value, dict):
        pairs = list(value.items())
        if path and len(pairs) > max(items, _MAX_FIELDS):
            note(items)
            pairs = pairs[:items]
        return {
            key: _cut(item, f"{path}.{key}".lstrip("."), items, characters, cuts)
            for key, item in pairs
        }
    return value
