"""Parse and validate a delta, which is what one save adds to a Lane's checkpoint."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import Field

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.encoding import json_fault, parse_untrusted_json
from muscle_daemon.domain.record import Record, nearest
from muscle_daemon.domain.text import one_line, plain, squeeze
from muscle_daemon.lanes import checkpoint
from muscle_daemon.lanes.checkpoint import LIMIT, Checkpoint

RESOLVED = "Resolved: "

_MOST_ITEMS = 10_000
_SECTIONS = {
    "objective": "objective",
    "completed": "completed",
    "decision": "decisions",
    "open_issue": "open_issues",
    "next": "next_action",
    "read": "required_reads",
    "artifact": "artifacts",
    "verification": "verification",
}
KEYS = (*_SECTIONS, "resolved", "source", "covers")
_SPELLINGS = {section: key for key, section in _SECTIONS.items()}
_SPELLINGS |= {"reads": "read", "sources": "source"}


class Delta(Record):
    items: dict[str, list[str]] = Field(description="By option, without those that are empty.")
    input_bytes: int = 0
    cited: list[str] = Field(default=[], description="The requests that its source notes cite.")
    only_cites: bool = Field(default=False, description="Whether every source note is a citation.")

    @property
    def sources(self) -> list[str]:
        return self.items.get("source", [])

    def additions(self, present: Checkpoint) -> dict[str, list[str]]:
        found = {_SECTIONS[k]: list(items) for k, items in self.items.items() if k in _SECTIONS}
        for words in self.items.get("resolved", []):
            found.setdefault("open_issues", []).append(RESOLVED + _issue_named(words, present))
        return found

    def excess(self) -> str | None:
        def rendered(keys: Any) -> int:
            items = (item for key in keys for item in self.items.get(key, []))
            return sum(checkpoint.size(checkpoint.bullet(item)) + 1 for item in items)

        sizes = {"The source notes are": rendered(["source"])}
        sizes["The input is"] = max(self.input_bytes, rendered(set(KEYS) - {"source"}))
        return next((f"{what} {n:,} bytes" for what, n in sizes.items() if n > LIMIT), None)


def build(options: Mapping[str, Any], document: str | None, masked: Callable[[str], str]) -> Delta:
    """Merge a command's options and a JSON object with the same keys into one delta."""
    items: dict[str, list[str]] = {}
    for name, value in [*options.items(), *_parse_object(document).items()]:
        key = name.strip().lower().replace("-", "_").replace(" ", "_")
        if (key := _SPELLINGS.get(key, key)) not in KEYS:
            closest = nearest(key, KEYS)
            raise _invalid(f"the key `{one_line(name, 60)}` is unknown; the nearest is `{closest}`")
        if value is None:
            continue
        if isinstance(value, list) and len(value) > _MOST_ITEMS:
            message = f"`{key}` has {len(value):,} items, and the limit is {_MOST_ITEMS:,}."
            hint = "Nothing was saved. Put them in a file, and name it."
            raise MuscleError("TOO_LARGE", message, hint)
        for each in value if isinstance(value, list) else [value]:
            if not isinstance(each, str) and not (key == "covers" and type(each) is int):
                raise _invalid(f"`{name}` should be text, or a list of texts")
            if text := str(each).replace("\r\n", "\n").replace("\r", "\n").strip():
                items.setdefault(key, []).append(masked(plain(text, 10 * len(text))))
    return Delta(items=items, input_bytes=checkpoint.size(document or ""))


def open_issues(present: Checkpoint) -> list[str]:
    issues: list[str] = []
    for item in present.items("open_issues"):
        if item.startswith(RESOLVED):
            issues = [issue for issue in issues if RESOLVED + one_line(issue, 200) != item]
        else:
            issues.append(item)
    return issues


def _issue_named(words: str, present: Checkpoint) -> str:
    issues = list(dict.fromkeys(open_issues(present)))
    found = [issue for issue in issues if issue == words]
    found = found or [issue for issue in issues if squeeze(words).lower() in squeeze(issue).lower()]
    if len(found) != 1:
        quoted = one_line(words, 100)
        message = f"`{quoted}` is in {len(found)} of the open issues, so nothing was saved."
        raise MuscleError("INVALID_PARAMS", message, "Give --resolved words that are in just one.")
    return one_line(found[0], 200)


def _parse_object(document: str | None) -> dict[str, Any]:
    def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise _invalid("a key is in it twice, and one of the two would be lost")
        return found

    try:
        value = (
            {}
            if document is None
            else parse_untrusted_json(document, object_pairs_hook=unique_keys)
        )
    except ValueError as error:
        raise _invalid(json_fault(error)) from None
    if not isinstance(value, dict):
        raise _invalid("it is not a JSON object")
    return value


def _invalid(cause: str) -> MuscleError:
    hint = 'Pass one like {"completed": ["..."], "next": "..."}.'
    return MuscleError("BAD_INPUT", f"The delta cannot be used: {cause}.", hint)
