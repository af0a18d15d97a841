"""Check an agent's answer against its task's schema, and say exactly what is wrong with it."""

import itertools
from collections.abc import Callable
from typing import Any

import jsonschema

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.encoding import TooDeepError, parse_untrusted_json, within_depth
from muscle_daemon.domain.text import one_line
from muscle_daemon.models import agent, answers, schemas
from muscle_daemon.models.dialects import Reply

_FAULTS_SHOWN = 5
_FAULTS_COUNTED = 100
_ANY_WORD_WILL_DO = ("category",)
"""An unknown word in these fields is replaced by a default later, as for any other model."""


class _TooLongError(ValueError):
    pass


def checked(text: str, key: str, schema: dict[str, Any]) -> dict[str, Any]:
    """Return the answer in `text`, less its unknown keys and nulls, or raise BAD_ANSWER."""
    try:
        answer = _tidied(_parsed(text, key), schema)
    except (TooDeepError, _TooLongError) as error:
        raise _bad(f"{str(error).capitalize()}.", key) from None
    listed = schema["properties"][key]
    validator = jsonschema.Draft202012Validator(_lenient(schema))
    faults = [*map(_described, itertools.islice(validator.iter_errors(answer), _FAULTS_COUNTED))]
    # A list that reaches its limit counts as cut off, so these limits leave only one length.
    wanted = listed.get("minItems", 1)
    if not faults and listed.get("maxItems") == wanted + 1 and len(answer[key]) != wanted:
        items_wanted = "one item" if wanted == 1 else f"{wanted} items"
        faults = [f"`{key}` should hold {items_wanted}, not {len(answer[key])}."]
    if faults:
        count = f"at least {len(faults)}" if len(faults) == _FAULTS_COUNTED else len(faults)
        more = f" There are {count} faults in all." if faults[_FAULTS_SHOWN:] else ""
        raise _bad(" ".join(faults[:_FAULTS_SHOWN]) + more, key)
    return dict(answer)


def with_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Return a JSON value with `change` applied to each string in it."""
    if isinstance(value, dict):
        return {name: with_strings(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [with_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _parsed(text: str, key: str) -> Any:
    try:
        return parse_untrusted_json(text, strict=False)
    except TooDeepError:
        raise
    except ValueError as error:
        if text.rstrip().endswith(agent.ENDING):  # The example in it could pass for an answer.
            raise _bad("It is the task's own prompt.", key) from None
        if (items := answers.list_under(key, Reply(text, "", False))) is None:
            raise _bad(f"It is not JSON: {one_line(str(error), 200)}.", key) from None
        return within_depth({key: items})


def _tidied(value: Any, schema: dict[str, Any]) -> Any:
    if isinstance(value, dict) and (known := schema.get("properties")):
        given = ((name, item) for name, item in value.items() if item is not None)
        return {name: _tidied(item, known[name]) for name, item in given if name in known}
    if isinstance(value, list) and "items" in schema:
        if len(value) > answers.MOST_ITEMS:
            limit = f"the limit is {answers.MOST_ITEMS}: keep those that matter most"
            raise _TooLongError(f"a list in it has {len(value):,} items, and {limit}")
        return [_tidied(item, schema["items"]) for item in value]
    if isinstance(value, str) and value.strip().lower() in schema.get("enum", ()):
        return value.strip().lower()
    return value


def _lenient(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {
        name: {"type": "string"} if name in _ANY_WORD_WILL_DO else _lenient(part)
        for name, part in schemas.unbounded(schema).items()
    }


def _described(fault: jsonschema.ValidationError) -> str:
    place = fault.json_path.removeprefix("$").removeprefix(".")
    subject = f"`{place}`" if place else "The answer"
    if fault.validator == "type":
        return f"{subject} should be of type {fault.validator_value}."
    return f"{subject}: {one_line(fault.message, 200)}."


def _bad(fault: str, key: str) -> MuscleError:
    hint = f'The task is still open. Send {{"{key}": [...]}} again, in the form that it shows.'
    return MuscleError("BAD_ANSWER", f"The answer was not taken. {fault}", hint)
