"""Decide whether a model's reply holds a whole answer, part of an answer, or none."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from muscle_daemon.domain.text import squeeze
from muscle_daemon.models import answers
from muscle_daemon.models.dialects import Prompt, Reply, Usage
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.models.failures import ModelError

# Numbered code has 2 to 4 characters a token. Many more mean that part of the prompt was not read.
_SUSPECT_CHARACTERS_PER_TOKEN = 5
_SMALLEST_CUT = 1000


class Answer(NamedTuple):
    items: list[Any]
    failure: ModelError | None = None
    """The failure, if any. `items` then holds what was salvaged, and may be incomplete."""
    diverted: bool = False
    """Whether `items` came under the alternative key rather than the key that was asked for."""
    by: Endpoint | None = None
    tokens: int = 0


def answer_in(reply: Reply, prompt: Prompt, key: str, other: str | None) -> Answer:
    items = None if reply.cut_off else answers.list_under(key, reply)
    if other and not (items or reply.cut_off) and (rest := answers.list_under(other, reply)):
        return Answer(rest, diverted=True)
    list_schema = prompt.schema["properties"][key]
    if items is None and not reply.cut_off and list_schema.get("maxItems") == 2:
        # Where one item is asked for, models tend to leave the list out.
        bare = reply.text.strip().removeprefix("```json").strip("`\n ")
        items = answers.list_under(key, Reply(f'{{"{key}": [{bare}]}}', "", False)) or None
    if items and not any(_resembles(item, list_schema) for item in items):
        items = None
    if items is None:
        failure = ModelError("unreadable", "the reply is not the JSON that was asked for")
        if reply.cut_off:
            reason = "the reply was cut off at the output limit (model.max_output_tokens)"
            failure = ModelError("cut_off", reason)
        return Answer(answers.whole_items(key, reply), failure)
    if len(items) == list_schema.get("maxItems"):
        return Answer(items, ModelError("cut_off", "the reply holds as many items as it may"))
    return Answer(items)


def silent_cut(endpoint: Endpoint, prompt: Prompt, usage: Usage) -> ModelError | None:
    """Detect a prompt cut to fit under status 200, as Ollama does if older or called at `/v1`."""
    tokens = usage.input or 0
    fills_a_window = any(abs(tokens - 2**power) <= 8 for power in range(10, 19))
    possible = tokens >= _SMALLEST_CUT if endpoint.dialect == "ollama" else fills_a_window
    if endpoint.vendor or not endpoint.base_url or not possible:
        return None
    if len(squeeze(prompt.system + prompt.user)) <= tokens * _SUSPECT_CHARACTERS_PER_TOKEN:
        return None
    reason = f"the server read only {tokens} tokens of the prompt; raise its context"
    return ModelError("too_long", reason)


def _resembles(item: Any, list_schema: Mapping[str, Any]) -> bool:
    """Tell whether an item is an attempt, however faulty, at the requested form."""
    return isinstance(item, dict) and list_schema["items"]["required"][0] in item
