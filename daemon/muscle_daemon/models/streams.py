"""Put a streamed reply together into the body that the same request gets without streaming."""

import json
from collections import defaultdict
from typing import Any

from muscle_daemon.models.endpoint import Dialect

_TEXT_FIELDS = ("content", "reasoning_content", "reasoning", "thinking", "refusal")


class Stream:
    """Takes the lines of a reply: server-sent events, or Ollama's JSON lines."""

    def __init__(self, dialect: Dialect) -> None:
        self.finished = False
        self.damaged = False
        """Whether an event could not be read, so that some of the text may be missing."""
        self.error: dict[str, Any] | None = None
        self._dialect = dialect
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._stop: Any = None
        self._usage: dict[str, Any] = {}

    def add(self, line: bytes) -> bool:
        """Take one line, and tell whether it was part of the reply rather than a keep-alive."""
        data = line.removeprefix(b"data:").strip()
        if data == b"[DONE]":
            self.finished = True
        try:
            event = json.loads(data.decode(errors="replace"))
            if event.get("error") or (event.get("base_resp") or {}).get("status_code"):
                self.error = event
            elif self._dialect == "anthropic":
                self._add_anthropic(event)
            elif self._dialect == "ollama":
                self._add_ollama(event)
            else:
                self._add_openai(event)
            return bool(event.get("type") != "ping")
        except (ValueError, RecursionError, AttributeError, TypeError, LookupError):
            self.damaged = self.damaged or data.startswith(b"{")
            return False

    @property
    def text(self) -> str:
        """Return all that the model has written so far, reasoning included."""
        return "".join(part for parts in self._texts.values() for part in parts)

    def body(self) -> dict[str, Any]:
        texts = {name: "".join(parts) for name, parts in self._texts.items()}
        if self._dialect == "anthropic":
            blocks = [{"text": texts.get("text")}, {"thinking": texts.get("thinking")}]
            body = {"content": blocks, "stop_reason": self._stop, "usage": self._usage}
        elif self._dialect == "ollama":
            body = {"message": texts, "done": True, "done_reason": self._stop} | self._usage
        else:
            choice = {"message": texts, "finish_reason": self._stop}
            body = {"choices": [choice], "usage": self._usage}
        return (self.error or body) | {"usage": self._usage}

    def _add_openai(self, event: dict[str, Any]) -> None:
        self._usage |= event.get("usage") or {}
        for choice in (event.get("choices") or [])[:1]:
            delta = choice.get("delta") or {}
            self._add_texts(delta, _TEXT_FIELDS)
            if choice.get("error"):
                self.error = {"error": choice["error"]}
            if choice.get("finish_reason"):
                self._stop, self.finished = choice["finish_reason"], True

    def _add_anthropic(self, event: dict[str, Any]) -> None:
        usage = event.get("usage") or (event.get("message") or {}).get("usage") or {}
        self._usage |= {name: count for name, count in usage.items() if count is not None}
        delta = event.get("delta") or event.get("content_block") or {}
        self._add_texts(delta, ("text", "thinking"))
        self._stop = delta.get("stop_reason") or self._stop
        self.finished = self.finished or bool(self._stop) or event.get("type") == "message_stop"

    def _add_ollama(self, event: dict[str, Any]) -> None:
        self._add_texts(event.get("message") or {}, _TEXT_FIELDS)
        if event.get("done"):
            self._stop, self.finished = event.get("done_reason"), True
            self._usage = {name: event.get(name) for name in ("prompt_eval_count", "eval_count")}

    def _add_texts(self, delta: dict[str, Any], names: tuple[str, ...]) -> None:
        for name in names:
            if isinstance(piece := delta.get(name), str):
                self._texts[name].append(piece)
            elif isinstance(piece, list):  # Mistral sends blocks, with reasoning beside the text.
                self._texts[name] += [block["text"] for block in piece if block.get("text")]
