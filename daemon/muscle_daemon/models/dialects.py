"""Write requests and read replies in the formats of OpenAI, Anthropic and Ollama."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from muscle_daemon.domain.tokens import estimate
from muscle_daemon.models import schemas
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.models.failures import ModelError


class Prompt(NamedTuple):
    system: str
    user: str
    schema: dict[str, Any]

    @property
    def tokens(self) -> int:
        """Estimate the tokens on the high side. Numbered code has 2 to 4 characters a token."""
        return estimate(self.system + self.user)


class Usage(NamedTuple):
    """A request's token counts, each None if not reported. `input` includes `cached`."""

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
    window: int | None = None
    """The context size in tokens, for a server where the request sets it."""


def first_options(endpoint: Endpoint, limit: int | None, window: int = 32_768) -> Options:
    if endpoint.dialect == "ollama":
        return Options(min(limit or window // 4, window // 2), "num_predict", True, window)
    minimax = endpoint.provider == "minimax"
    # Ollama reads only the old name, and OpenAI's reasoning models refuse it.
    renamed = endpoint.dialect == "openai" and (minimax or endpoint.vendor == "openai")
    return Options(
        limit=limit or (65536 if minimax else 16000),
        limit_field="max_completion_tokens" if renamed else "max_tokens",
        send_schema=not minimax,
    )


def adapted(endpoint: Endpoint, options: Options, complaint: str) -> Options | None:
    """Adjust the options to avoid what the server rejected, or return None if nothing helps."""
    if "max_tokens" not in complaint and "max_completion_tokens" not in complaint:
        return replace(options, send_schema=False) if options.send_schema else None
    if "support" in complaint and endpoint.dialect == "openai":
        old = options.limit_field == "max_tokens"
        return replace(options, limit_field="max_completion_tokens" if old else "max_tokens")
    return replace(options, limit=4096) if options.limit > 4096 else None


def request(
    endpoint: Endpoint, options: Options, prompt: Prompt
) -> tuple[str, dict[str, str], dict[str, Any]]:
    """Build a request's URL, headers and body. It has no temperature, which some models reject."""
    user = {"role": "user", "content": prompt.user}
    body: dict[str, Any] = {"model": endpoint.model}
    limit = {options.limit_field: options.limit}
    if endpoint.dialect == "anthropic":
        # Anthropic caches only what is marked. Servers that imitate it may not know the mark.
        marked = [{"type": "text", "text": prompt.system, "cache_control": {"type": "ephemeral"}}]
        system = marked if endpoint.vendor == "anthropic" else prompt.system
        body |= limit | {"system": system, "messages": [user]}
        if options.send_schema:
            schema = schemas.unbounded(prompt.schema)
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        headers = {"anthropic-version": "2023-06-01"}
        if endpoint.key:
            headers["x-api-key"] = endpoint.key
        return endpoint.base_url + "/v1/messages", headers, body
    body["messages"] = [{"role": "system", "content": prompt.system}, user]
    headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    if endpoint.dialect == "ollama":
        # Only Ollama's own API can set the context, and refuse a prompt instead of cutting it.
        body |= {"stream": False, "truncate": False, "shift": False}
        body["options"] = limit | {"num_ctx": options.window}
        if options.send_schema:
            body["format"] = prompt.schema
        return endpoint.base_url + "/api/chat", headers, body
    body |= limit
    if options.send_schema:
        named = {"name": "answer", "schema": prompt.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": named}
    return endpoint.base_url + "/chat/completions", headers, body


def reply_in(endpoint: Endpoint, body: Any) -> Reply:
    try:
        if endpoint.dialect == "anthropic":
            content, stop, message = body["content"], body.get("stop_reason"), {}
            reasoning = _joined(content, "thinking")
        elif endpoint.dialect == "ollama":
            message, stop = body["message"], body.get("done_reason") if body["done"] else "length"
            content, reasoning = message.get("content"), message.get("thinking") or ""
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


def count_at(body: Any, *path: str) -> int | None:
    for key in path:
        body = body.get(key) if isinstance(body, dict) else None
    return body if isinstance(body, int) and 0 <= body < 2**40 else None


def usage_in(endpoint: Endpoint, body: Any) -> Usage:
    def count(*path: str) -> int | None:
        return count_at(body, "usage", *path)

    if endpoint.dialect == "ollama":
        return Usage(count_at(body, "prompt_eval_count"), None, count_at(body, "eval_count"))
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
