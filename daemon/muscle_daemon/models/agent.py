"""Turn a request into a task for the agent that called muscle, which needs no key."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from muscle_daemon.domain.text import shown_path
from muscle_daemon.domain.tokens import estimate
from muscle_daemon.models.dialects import Prompt, Reply, Usage
from muscle_daemon.models.endpoint import Endpoint, NoModel
from muscle_daemon.models.headless import Exchange

_OPENING = """\
This is a task from muscle about the checkout at {checkout}. Change no file. Wherever the text \
below leaves a question open, read and search that checkout with your own tools, but open no file \
that exists to hold secrets. The JSON object that the text asks for is your answer to the task."""
ENDING = "### END OF TASK"


class NewTask(NamedTuple):
    stage: str
    prompt: str
    key: str
    """The key under which the answer's items go, as in `{key: [item, ...]}`."""
    schema: dict[str, Any]
    lease_seconds: float
    pass_number: int
    places: tuple[dict[str, Any], ...]


Park = Callable[[NewTask], Awaitable[str]]
"""Offers a task to agents and returns their answer, or raises `ModelError` if none comes."""


def is_agent(model: Endpoint | NoModel | None) -> bool:
    return isinstance(model, Endpoint) and model.dialect == "agent"


async def ask(
    park: Park, checkout: str, stage: str, prompt: Prompt, key: str, lease_seconds: float
) -> Exchange:
    """Wait for an agent's answer. An agent reports no tokens, so they are estimated."""
    opening = _OPENING.format(checkout=shown_path(checkout))
    text = "\n\n".join([opening, prompt.system.rstrip(), prompt.user, ENDING])
    answer = await park(
        NewTask(stage, text, key, prompt.schema, lease_seconds, prompt.pass_number, prompt.places)
    )
    return Exchange(Usage(estimate(text), None, estimate(answer)), Reply(answer, "", False))
