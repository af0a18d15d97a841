"""Find the JSON answer in a reply that may hold reasoning, prose and code fences too."""

import json
import re
from collections.abc import Iterator
from typing import Any

from muscle_daemon.models.dialects import Reply

MOST_ITEMS = 500
"""No stage reads more of an answer's list than this."""

_DECODER = json.JSONDecoder(strict=False)  # Models leave raw newlines inside strings.
_THINK_START = re.compile(r"\s*<(?:\w+:)?think(?:ing)?>")
_THINK_END = re.compile(r"</(?:\w+:)?think(?:ing)?>")
_MAX_TRIES = 200


def list_under(key: str, reply: Reply) -> list[Any] | None:
    """Return the list in the reply's `{key: [...]}`, or None if it holds no finished answer.

    A draft inside the reasoning is never taken for the answer, unless it ends the reasoning.
    """
    text = reply.text
    if not text.strip():
        return _final_answer(key, reply.reasoning)
    closes = list(_THINK_END.finditer(text))[:_MAX_TRIES]
    if not _THINK_START.match(text):
        spans = [(start, end) for start, end, _ in _answers(key, text)]
        # A tag inside an answer is quoted code.
        if all(any(start < close.start() < end for start, end in spans) for close in closes):
            return _in_prose(key, text)
    for close in closes:
        before, after = text[: close.start()], text[close.end() :].lstrip("\n")
        # The answer may have begun before the tag.
        for start in [len(before), *reversed(_starts(key, before)[-2:])]:
            if (answer := _final_answer(key, before[start:] + after, alone=True)) is not None:
                return answer
    return _in_prose(key, text[closes[0].end() :]) if closes else None


def whole_items(key: str, reply: Reply) -> list[Any]:
    """Return the items that were complete before a reply broke off."""
    text = reply.text
    if _THINK_START.match(text):
        text = [*_THINK_END.split(text, maxsplit=1), ""][1]
    opening = re.search(rf'"{key}"\s*:\s*\[', text)
    items, position = [], opening.end() if opening else len(text)
    while gap := re.compile(r"[\s,]*(?=\{)").match(text, position):
        try:
            item, position = _DECODER.raw_decode(text, gap.end())
        except (ValueError, RecursionError):
            break
        items.append(item)
    return items


def _final_answer(key: str, text: str, *, alone: bool = False) -> list[Any] | None:
    """Return the answer that ends `text`. With `alone`, the answer must be the whole text."""
    text = re.sub(r"^```\w*", "", text.strip()).removesuffix("```").strip()
    for start, end, answer in _answers(key, text):
        if end == len(text) and (start == 0 or not alone):
            return answer
    return None


def _in_prose(key: str, text: str) -> list[Any] | None:
    answers = list(_answers(key, text))
    # A broken answer after a sound one means that the sound one was a draft or an example.
    if not answers or re.search(rf'"{key}"\s*:', text[answers[-1][1] :]):
        return None
    # Prose may close by citing the empty form, which must not cancel real findings.
    return next((answer for _, _, answer in reversed(answers) if answer), [])


def _answers(key: str, text: str) -> Iterator[tuple[int, int, list[Any]]]:
    end = 0
    for start in _starts(key, text)[:_MAX_TRIES]:
        if start < end:
            continue
        try:
            value, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError):
            continue
        if isinstance(value.get(key), list):
            yield start, end, value[key]


def _starts(key: str, text: str) -> list[int]:
    """List where an answer may begin: at the first brace, or at a brace followed by `key`."""
    starts = {match.start() for match in re.finditer(rf'\{{\s*(?:"{key}"|"?\w*"?\s*$)', text)}
    return sorted(starts | {text.find("{")} - {-1})
