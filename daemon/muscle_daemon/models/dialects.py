"""Write requests and read replies in the formats of OpenAI, Anthropic and Ollama."""

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from muscle_daemon.domain.text import one_line
from muscle_daemon.domain.tokens import estimate
from muscle_daemon.models import schemas
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.models.failures import ModelError

_FINISHED = ("stop", "end_turn", "stop_sequence", "eos", "eos_token")
_CUT_OFF = ("length", "max_tokens", "model_length", "model_context_window_exceeded", "pause_turn")
_WINDOW = re.compile(
    r"(?:context|model) (?:length|window|size)(?: is| of)?(?: only)?\W{1,3}(\d[\d,]{3,9})"
    r"|\d+ \+ \d+ > (\d{4,9})"
)


class Prompt(NamedTuple):
    system: str
    user: str
    schema: dict[str, Any]
    pass_number: int = 1
    """Counts the requests that read the same code. An agent should answer only one of them."""
    places: tuple[dict[str, Any], ...] = ()
    """These are the places that a judge is asked about, for an agent that reads them itself."""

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
    stream: bool = True
    ask_for_usage: bool = True
    think: bool = False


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
        # MiniMax reasons by default on its OpenAI API, but only if asked to on its Anthropic one.
        think=endpoint.dialect == "anthropic" and "minimax" in (endpoint.provider, endpoint.vendor),
    )


def adapted(endpoint: Endpoint, options: Options, complaint: str) -> Options | None:
    """Adjust the options to avoid what the server rejected, or return None if nothing helps."""
    if "stream_options" in complaint and options.ask_for_usage:
        return replace(options, ask_for_usage=False)
    if re.search(r"\bstream(ing)?\b", complaint) and options.stream:
        return replace(options, stream=False)
    if "thinking" in complaint and options.think:
        return replace(options, think=False)
    if "max_tokens" not in complaint and "max_completion_tokens" not in complaint:
        return replace(options, send_schema=False) if options.send_schema else None
    if "support" in complaint and endpoint.dialect == "openai":
        old = options.limit_field == "max_tokens"
        return replace(options, limit_field="max_completion_tokens" if old else "max_tokens")
    return replace(options, limit=4096) if options.limit > 4096 else None


def with_shorter_reply(options: Options, complaint: str) -> Options | None:
    """Lower the output limit for a server that counts it against a small window, as vLLM does."""
    found = _WINDOW.search(complaint)
    share = int((found[1] or found[2]).replace(",", "")) // 4 if found else 0
    return replace(options, limit=share) if 0 < share < options.limit else None


def request(
    endpoint: Endpoint, options: Options, prompt: Prompt
) -> tuple[str, dict[str, str], dict[str, Any]]:
    """Build a request's URL, headers and body. It has no temperature, which some models reject."""
    user = {"role": "user", "content": prompt.user}
    body: dict[str, Any] = {"model": endpoint.model, "stream": options.stream}
    limit = {options.limit_field: options.limit}
    if endpoint.dialect == "anthropic":
        # Anthropic caches only what is marked. Servers that imitate it may not know the mark.
        marked = [{"type": "text", "text": prompt.system, "cache_control": {"type": "ephemeral"}}]
        system = marked if endpoint.vendor == "anthropic" else prompt.system
        body |= limit | {"system": system, "messages": [user]}
        if options.send_schema:
            schema = schemas.unbounded(prompt.schema)
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        if options.think:
            body["thinking"] = {"type": "adaptive"}
        headers = {"anthropic-version": "2023-06-01"}
        if endpoint.key:
            headers["x-api-key"] = endpoint.key
        return _address(endpoint, "/v1/messages"), headers, body
    body["messages"] = [{"role": "system", "content": prompt.system}, user]
    headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    if endpoint.dialect == "ollama":
        # Only Ollama's own API can set the context, and refuse a prompt instead of cutting it.
        body |= {"truncate": False, "shift": False}
        body["options"] = limit | {"num_ctx": options.window}
        if options.send_schema:
            body["format"] = prompt.schema
        return _address(endpoint, "/api/chat"), headers, body
    body |= limit
    if options.stream and options.ask_for_usage:
        body["stream_options"] = {"include_usage": True}
    if endpoint.key and "api-version=" in endpoint.base_url:
        headers = {"api-key": endpoint.key} | headers  # Azure's dated API reads this one.
    if options.send_schema:
        named = {"name": "answer", "schema": prompt.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": named}
    return _address(endpoint, "/chat/completions"), headers, body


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
        if stop and stop.lower() not in _FINISHED + _CUT_OFF:
            raise ModelError("unreadable", f"the model stopped with `{one_line(stop, 60)}`")
        return Reply(_joined(content, "text"), reasoning, (stop or "").lower() in _CUT_OFF)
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


def _address(endpoint: Endpoint, path: str) -> str:
    base, mark, query = endpoint.base_url.partition("?")
    return base + path + mark + query


def _joined(content: Any, field: str) -> str:
    if isinstance(content, str):
        return content if field == "text" else ""
    return "".join(block.get(field) or "" for block in content or [])
