"""Load the rule files in `.muscle/rules/`, and set aside those that ast-grep would refuse."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import anyio

from muscle_daemon.analyzers import learned
from muscle_daemon.analyzers.learned import RunnableTrigger
from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.lessons import rule_files
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.masking import mask

_MOST_REMEMBERED = 5000

_ParsedFile = list[RunnableTrigger] | str
"""A parsed rule file is either its triggers, or the reason why it cannot be used."""


@dataclass
class _Validated:
    by_text: dict[str, _ParsedFile] = field(default_factory=dict)


async def load(request: Request) -> tuple[list[RunnableTrigger], list[Gap]]:
    """Return the triggers of the checkout's rule files, and a gap for each malformed file."""
    checkout, texts, problems = request.project.checkout, {}, {}
    for name in rule_files.names_in(checkout):
        try:
            texts[name] = rule_files.read(checkout, name)
        except rule_files.MalformedError as error:
            problems[name] = str(error)
    cache = request.services.state(_Validated)
    results = {text: cache.by_text[text] for text in texts.values() if text in cache.by_text}
    if new := set(texts.values()) - results.keys():
        results |= await anyio.to_thread.run_sync(lambda: {text: _parse(text) for text in new})
        parsed = {text: found for text in new if isinstance(found := results[text], list)}
        results |= await refusals(parsed, request.services.address.scratch)
        # Other worktrees have other files, so older results are kept until there are too many.
        cache.by_text = results | (cache.by_text if len(cache.by_text) < _MOST_REMEMBERED else {})
    triggers = []
    for name, text in texts.items():
        if isinstance(result := results[text], str):
            problems[name] = result
        else:
            triggers += result
    return triggers, [_gap(name, problem) for name, problem in sorted(problems.items())]


def _parse(text: str) -> _ParsedFile:
    try:
        return rule_files.parse(text)
    except rule_files.MalformedError as error:
        return str(error)


async def refusals(files: Mapping[str, list[RunnableTrigger]], scratch: str) -> dict[str, str]:
    """Return ast-grep's error for each file that it rejects, trying all at once, then halves."""
    triggers = [trigger for each in files.values() for trigger in each]
    if not triggers or not (complaint := await learned.rule_error(triggers, scratch)):
        return {}
    if len(files) == 1:
        return dict.fromkeys(files, complaint)
    items, middle = list(files.items()), len(files) // 2
    first = await refusals(dict(items[:middle]), scratch)
    return first | await refusals(dict(items[middle:]), scratch)


def _gap(name: str, problem: str) -> Gap:
    reason = f"malformed rule file ({one_line(mask(problem), 200).rstrip('.')})"
    return Gap(file=shown_path(name), reason=reason, stage="static")
