"""Classify a provider's error responses, trusting the body over the often misleading status."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from muscle_daemon.domain.text import one_line

Kind = Literal[
    "passing",
    "timed_out",
    "too_long",
    "cut_off",
    "refused",
    "unreadable",
    "parameter",
    "fatal",
    "unaffordable",
]


class ModelError(Exception):
    """A failed request, whose kind says what to do next.

    Retry if it is `passing`, shrink the request if it is `timed_out`, `too_long` or `cut_off`, and
    stop if it is `fatal`. `busy` marks a rate limit or an overload, which all requests wait out.
    """

    def __init__(
        self, kind: Kind, reason: str, wait: float | None = None, *, busy: bool = False
    ) -> None:
        super().__init__(reason)
        self.kind = kind
        self.reason = reason
        self.wait = wait
        self.busy = busy


BAD_KEY = "the key was refused"
_SPENT = "the quota or balance is spent"
_RATE_LIMITED = "rate limited"
_MINIMAX: dict[int, tuple[Kind, str]] = {
    **dict.fromkeys([1000, 1001, 1013, 1024, 1033], ("passing", "the provider failed")),
    **dict.fromkeys([1002, 1041, 2045], ("passing", _RATE_LIMITED)),
    **dict.fromkeys([1008, 1028, 1030, 2056], ("fatal", _SPENT)),
    **dict.fromkeys([1026, 1027, 1042], ("refused", "the provider refused the content")),
    **dict.fromkeys(
        [1004, 2049],
        ("fatal", f"{BAD_KEY}; a MiniMax key works only in its own region and kind of plan"),
    ),
    1039: ("too_long", "a token limit was hit"),
    2061: ("fatal", "the model is not in the plan"),
}
_TOO_LONG = re.compile(
    r"context.{0,20}(length|window|size|limit)|prompt is too long|maximum context|request.too.large"
)
_QUOTA = re.compile(
    r"insufficient.(quota|balance|credit)|credit balance|exceeded your current quota"
    r"|quota exceeded|usage.limit.(reached|exceeded)|(hit|reached) your (\w+ )?limit"
)
_AUTH = re.compile(r"invalid.(x-)?api.key|authentication_error|incorrect api key")
_PARAMETER = re.compile(
    r"max_(completion_)?tokens|response_format|json_schema|output_config|grammar|structured output"
    r"|\bstream(ing|_options)?\b|\bthinking\b"
)
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d{1,6}(?:\.\d+)?)s")


def failure_in(status: int, headers: Mapping[str, str], body: Any, text: str) -> ModelError | None:
    """Return the failure that a response reports, if any, even when its status is 200."""
    error = _error_object(body)
    if error is None and 200 <= status < 300:
        return None
    error = error or {"message": text}
    message = one_line(str(error.get("message") or error.get("type") or "no reason given"), 300)
    code = error.get("code")
    if trailing := re.search(r"\((\d{4})\)\W*$", str(error.get("message"))):
        code = int(trailing[1])
    # A gateway that has already answered 200 puts the real status in the body.
    effective = code if status < 300 and isinstance(code, int) and 400 <= code < 600 else status
    words = f"{error.get('type')} {error.get('code')} {error.get('message')}".lower()
    kind, meaning = _classify(effective, code, words)
    # Gemini words a limit for the minute like a spent balance, but says when it is over.
    delay = _RETRY_DELAY.search(text) if "PerDay" not in text else None
    if delay and effective == 429:
        kind, meaning = "passing", _RATE_LIMITED
    if kind == "passing" and headers.get("x-should-retry") == "false":
        kind = "refused"
    label = f"HTTP {status}"
    if isinstance(code, int) and code != status:
        label += f", code {code}"
    reason = f"{meaning} ({label}: {message})"
    if kind != "passing":
        return ModelError(kind, reason, 1 if code == 1039 else None)
    busy = meaning == _RATE_LIMITED or effective == 529 or "overloaded" in words
    return ModelError(kind, reason, float(delay[1]) if delay else retry_after(headers), busy=busy)


def retry_after(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * scale
    try:
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError, TypeError):
        return None


def _error_object(body: Any) -> dict[str, Any] | None:
    if isinstance(body, list) and body:  # Gemini sends its errors in a list.
        body = body[0]
    if not isinstance(body, dict):
        return None
    base = body.get("base_resp")
    if isinstance(base, dict) and base.get("status_code"):
        return {"code": base["status_code"], "message": base.get("status_msg")}
    choices = body.get("choices")
    first = choices[0] if isinstance(choices, list) and choices else None
    error = body.get("error") or (first.get("error") if isinstance(first, dict) else None)
    if not error:
        return None
    return error if isinstance(error, dict) else {"message": error}


def _classify(status: int, code: Any, words: str) -> tuple[Kind, str]:
    if isinstance(code, int) and code in _MINIMAX:
        return _MINIMAX[code]
    if _QUOTA.search(words) or status == 402:
        return "fatal", _SPENT
    if _TOO_LONG.search(words) or status == 413:
        return "too_long", "the request does not fit the model's context"
    if "moderation" in words or "content_filter" in words or "flagged" in words:
        return "refused", "the provider refused the content"
    if _AUTH.search(words) or status in (401, 403):
        return "fatal", BAD_KEY
    if status in (400, 422) and _PARAMETER.search(words):
        return "parameter", "the request was rejected"
    if status == 429 or "rate_limit" in words:
        return "passing", _RATE_LIMITED
    if status == 404 or 300 <= status < 400:
        return "fatal", "the address or the model's name is wrong"
    if code != 2013 and (status in (408, 409) or status >= 500 or status < 300):
        return "passing", "the provider failed"
    return "fatal", "the request was rejected"
