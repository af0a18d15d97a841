"""What a reply amounts to: an answer, part of one, or none."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from muscle_daemon.domain.text import squeeze
from muscle_daemon.models import answers
from muscle_daemon.models.dialects import Prompt, Reply, Usage
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.models.failures import ModelError

# Numbered code takes 2 to 4 characters a token. Many more mean that part of it was not read.
_SUSPECT_CHARACTERS_PER_TOKEN = 5
_SMALLEST_CUT = 1000


class Answer(NamedTuple):
    items: list[Any]
    failure: ModelError | None = None
    """With a failure, `items` are those that could be saved, and others may be missing."""
    diverted: bool = False
    """Whether `items` came under the other key."""
    by: Endpoint | None = None
    tokens: int = 0


def answer_in(reply: Reply, prompt: Prompt, key: str, other: str | None) -> Answer:
    items = None if reply.cut_off else answers.list_under(key, reply)
    if other and not (items or reply.cut_off) and (rest := answers.list_under(other, reply)):
        return Answer(rest, diverted=True)
    if (
        items is None
        and not reply.cut_off
        and prompt.schema["properties"][key].get("maxItems") == 2
    ):
        # Where one item is asked for, models tend to leave the list out.
        bare = reply.text.strip().removeprefix("```json").strip("`\n ")
        items = answers.list_under(key, Reply(f'{{"{key}": [{bare}]}}', "", False)) or None
    if items and not any(_resembles(item, prompt.schema["properties"][key]) for item in items):
        items = None
    if items is None:
        failure = ModelError("unreadable", "the reply is not the JSON that was asked for")
        if reply.cut_off:
            reason = "the reply was cut off at the output limit (model.max_output_tokens)"
            failure = ModelError("cut_off", reason)
        return Answer(answers.whole_items(key, reply), failure)
    if len(items) == prompt.schema["properties"][key].get("maxItems"):
        return Answer(items, ModelError("cut_off", "the reply holds as many items as it may"))
    return Answer(items)


def silent_cut(endpoint: Endpoint, prompt: Prompt, usage: Usage) -> ModelError | None:
    """An older Ollama, or one reached through `/v1`, cuts a prompt to fit and answers 200."""
    tokens = usage.input or 0
    fills_a_window = any(abs(tokens - 2**power) <= 8 for power in range(10, 19))
    possible = tokens >= _SMALLEST_CUT if endpoint.dialect == "ollama" else fills_a_window
    if endpoint.vendor or endpoint.dialect == "program" or not possible:
        return None
    if len(squeeze(prompt.system + prompt.user)) <= tokens * _SUSPECT_CHARACTERS_PER_TOKEN:
        return None
    reason = f"the server read only {tokens} tokens of the prompt; raise its context"
    return ModelError("too_long", reason)


def _resembles(item: Any, list_schema: Mapping[str, Any]) -> bool:
    """Whether an item is an attempt at the form that was asked for, however faulty."""
    return isinstance(item, dict) and list_schema["items"]["required"][0] in item
