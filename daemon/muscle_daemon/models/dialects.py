"""The two wire formats: OpenAI's chat completions and Anthropic's messages."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.models.failures import ModelError

_BOUNDS = ("maxItems", "maxLength")


class Prompt(NamedTuple):
    system: str
    user: str
    schema: dict[str, Any]


class Usage(NamedTuple):
    """`input` includes `cached`. A count is None when the server did not give it."""

    input: int | None = None
    cached: int | None = None
    output: int | None = None


class Reply(NamedTuple):
    text: str
    reasoning: str
    cut_off: bool


@dataclass(frozen=True)
class Options:
    """The parts of a request on which servers disagree."""

    limit: int
    limit_field: str
    send_schema: bool


def first_options(endpoint: Endpoint, limit: int | None) -> Options:
    minimax = endpoint.provider == "minimax"
    # Ollama reads only the old name, and OpenAI's reasoning models refuse it.
    renamed = endpoint.dialect == "openai" and (minimax or endpoint.vendor == "openai")
    return Options(
        limit=limit or (65536 if minimax else 16000),
        limit_field="max_completion_tokens" if renamed else "max_tokens",
        send_schema=not minimax,
    )


def adapted(endpoint: Endpoint, options: Options, complaint: str) -> Options | None:
    """Options without what the server just rejected, if there is anything to change."""
    if "max_tokens" not in complaint and "max_completion_tokens" not in complaint:
        return replace(options, send_schema=False) if options.send_schema else None
    if "support" in complaint and endpoint.dialect == "openai":
        old = options.limit_field == "max_tokens"
        return replace(options, limit_field="max_completion_tokens" if old else "max_tokens")
    return replace(options, limit=4096) if options.limit > 4096 else None


def request(
    endpoint: Endpoint, options: Options, prompt: Prompt
) -> tuple[str, dict[str, str], dict[str, Any]]:
    """The address, headers and body. Temperature is left out: several models reject it."""
    user = {"role": "user", "content": prompt.user}
    body: dict[str, Any] = {"model": endpoint.model, options.limit_field: options.limit}
    if endpoint.dialect == "anthropic":
        body |= {"system": prompt.system, "messages": [user]}
        if options.send_schema:
            schema = _without_bounds(prompt.schema)
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        headers = {"anthropic-version": "2023-06-01"}
        headers |= {"x-api-key": endpoint.key} if endpoint.key else {}
        return endpoint.base_url + "/v1/messages", headers, body
    body["messages"] = [{"role": "system", "content": prompt.system}, user]
    if options.send_schema:
        named = {"name": "answer", "schema": prompt.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": named}
    headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    return endpoint.base_url + "/chat/completions", headers, body


def reply_in(endpoint: Endpoint, body: Any) -> Reply:
    try:
        if endpoint.dialect == "anthropic":
            content, stop, message = body["content"], body.get("stop_reason"), {}
            reasoning = _joined(content, "thinking")
        else:
            message, stop = body["choices"][0]["message"], body["choices"][0].get("finish_reason")
            content = message.get("content")
            reasoning = _joined(
                message.get("reasoning_content")
                or message.get("reasoning")
                or message.get("reasoning_details"),
                "text",
            )
        if stop in ("refusal", "content_filter") or message.get("refusal"):
            raise ModelError("refused", "the model refused to answer")
        cut_off = stop in ("length", "max_tokens", "model_context_window_exceeded", "pause_turn")
        return Reply(_joined(content, "text"), reasoning, cut_off)
    except (LookupError, TypeError, AttributeError):
        raise ModelError("passing", "the server's answer holds no reply") from None


def usage_in(endpoint: Endpoint, body: Any) -> Usage:
    def count(*path: str) -> int | None:
        value = body
        for key in ("usage", *path):
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, int) and 0 <= value < 2**40 else None

    if endpoint.dialect == "openai":
        cached = count("prompt_tokens_details", "cached_tokens")
        return Usage(count("prompt_tokens"), cached, count("completion_tokens"))
    fresh, cached = count("input_tokens"), count("cache_read_input_tokens")
    extra = (cached or 0) + (count("cache_creation_input_tokens") or 0)
    return Usage(None if fresh is None else fresh + extra, cached, count("output_tokens"))


def _joined(content: Any, field: str) -> str:
    if isinstance(content, str):
        return content if field == "text" else ""
    return "".join(block.get(field) or "" for block in content or [])


def _without_bounds(schema: Any) -> Any:
    """Anthropic rejects size limits in a schema, and llama.cpp rambles on without them."""
    if not isinstance(schema, dict):
        return schema
    return {key: _without_bounds(value) for key, value in schema.items() if key not in _BOUNDS}
