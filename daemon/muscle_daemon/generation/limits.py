"""Parse a session's limits on time and tokens, and estimate how many tokens it will use."""

import re
from typing import Literal

from pydantic import Field

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line
from muscle_daemon.domain.tokens import PROSE_BYTES
from muscle_daemon.domain.tokens import estimate as estimate_tokens
from muscle_daemon.models import budget
from muscle_daemon.models.dialects import Prompt

Budget = int | Literal["unlimited", "auto"]

_REPLY_TOKENS = 4000
_FEEDBACK_TOKENS = 2000
_AUTO_ITERATIONS = 5
_SECONDS = {"h": 3600, "m": 60, "s": 1, "": 1}
_NUMBER = r"\d{1,12}(?:\.\d{1,6})?"


class RunEstimate(Record):
    estimate: Literal[True] = Field(default=True, description="No request was made.")
    first_prompt_tokens: int
    one_iteration_tokens: int
    max_iterations: int
    all_iterations_tokens: int
    auto_budget: int
    method: str
    warnings: list[str] = Field(default_factory=list)


def seconds_in(text: str) -> float:
    cleaned = text.lower().replace(" ", "")
    if re.fullmatch(rf"{_NUMBER}|(?:{_NUMBER}[hms])+", cleaned):
        parts = re.findall(rf"({_NUMBER})([hms]?)", cleaned)
        if seconds := sum(float(number) * _SECONDS[unit] for number, unit in parts):
            return seconds
    message = f"--timeout `{one_line(text, 40)}` is not a length of time."
    raise MuscleError("INVALID_PARAMS", message, "Write it as 90s, 60m, 2h or 1h30m.")


def budget_in(text: str) -> Budget:
    cleaned = text.strip().lower()
    if cleaned in ("unlimited", "auto"):
        return "auto" if cleaned == "auto" else "unlimited"
    if tokens := budget.parse_token_count(cleaned):
        return tokens
    message = f"--budget `{one_line(text, 40)}` is not a number of tokens."
    raise MuscleError("INVALID_PARAMS", message, "Use unlimited, auto, or a count such as 200k.")


def tokens_in(text: str) -> int:
    return estimate_tokens(text, PROSE_BYTES)


def size_of(prompt: Prompt) -> int:
    return tokens_in(prompt.system + prompt.user)


def estimate(first: Prompt, max_iterations: int) -> RunEstimate:
    size = size_of(first)

    def cost(iterations: int) -> int:
        added_to_prompts = (iterations - 1) * (_REPLY_TOKENS + _FEEDBACK_TOKENS)
        return iterations * (size + _REPLY_TOKENS) + added_to_prompts

    return RunEstimate(
        first_prompt_tokens=size,
        one_iteration_tokens=cost(1),
        max_iterations=max_iterations,
        all_iterations_tokens=cost(max_iterations),
        auto_budget=cost(min(max_iterations, _AUTO_ITERATIONS)),
        method=f"The first prompt's length, at {PROSE_BYTES} bytes a token. Each reply is assumed "
        f"to take {_REPLY_TOKENS:,} tokens, and each later prompt to add one reply's files and "
        f"{_FEEDBACK_TOKENS:,} tokens of problems. A model that reasons may use many more.",
    )
