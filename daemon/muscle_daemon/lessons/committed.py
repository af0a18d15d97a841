"""Load the rule files in `.muscle/rules/`, and set aside those that ast-grep would refuse."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import anyio

from muscle_daemon.analyzers import learned
from muscle_daemon.analyzers.learned import RunnableTrigger
from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.lessons import rule_files
from muscle_daemon.system.masking import mask
from muscle_daemon.workspace import record_files
from muscle_daemon.workspace.record_files import Folder, FolderCache

if TYPE_CHECKING:
    from muscle_daemon.runtime.request import Request

_VALID_IN_TSX: dict[str, bool] = {}
_MOST_REMEMBERED = 5000
_MOST_REFUSED = 20
_UNTRIED = f"ast-grep refuses {_MOST_REFUSED} files, so others were not tried: mend those first"

_ParsedFile = list[RunnableTrigger] | str
"""A parsed rule file is either its triggers, or the reason why it cannot be used."""


class _Loaded(NamedTuple):
    by_file: dict[str, list[RunnableTrigger]]
    triggers: list[RunnableTrigger]
    gaps: list[Gap]


@dataclass
class _Validated:
    by_text: dict[str, _ParsedFile] = field(default_factory=dict)
    version: str = ""
    latest: _Loaded = field(default_factory=lambda: _Loaded({}, [], []))


async def texts(request: Request) -> Folder:
    cache, where = request.services.state(FolderCache), (rule_files.FOLDER, rule_files.SUFFIXES)
    return await record_files.load(request.project, request.git, cache, *where)


async def load(request: Request) -> tuple[list[RunnableTrigger], list[Gap]]:
    """Return the triggers of the checkout's rule files, and a gap for each malformed file."""
    loaded = await _load(request)
    return [*loaded.triggers], [gap.model_copy() for gap in loaded.gaps]


async def by_file(request: Request) -> dict[str, list[RunnableTrigger]]:
    return (await _load(request)).by_file


async def _load(request: Request) -> _Loaded:
    folder, cache = await texts(request), request.services.state(_Validated)
    if folder.version == cache.version:
        return cache.latest
    known = cache.by_text
    results = {text: known[text] for text in folder.texts.values() if text in known}
    if new := set(folder.texts.values()) - results.keys():
        results |= await anyio.to_thread.run_sync(lambda: {text: _parse(text) for text in new})
        parsed = {text: found for text in new if isinstance(found := results[text], list)}
        results |= await refusals(parsed, request.services.address.scratch, _MOST_REFUSED)
        tried = {text: result for text, result in results.items() if result != _UNTRIED}
        # Other worktrees have other files, so older results are kept until there are too many.
        cache.by_text = tried | (known if len(known) < _MOST_REMEMBERED else {})
    sound, problems = {}, dict(folder.problems)
    for name, text in folder.texts.items():
        if isinstance(result := results[text], str):
            problems[rule_files.FOLDER if result == _UNTRIED else name] = result
        else:
            sound[name] = result
    gaps = [_gap(name, problem) for name, problem in sorted(problems.items())]
    cache.version, cache.latest = folder.version, _Loaded(sound, _distinct(sound.values()), gaps)
    return cache.latest


def _distinct(files: Iterable[list[RunnableTrigger]]) -> list[RunnableTrigger]:
    """Join the copies of a trigger that several clones have learned. It gates if any copy does."""
    found: dict[object, RunnableTrigger] = {}
    for number, trigger in enumerate(each for triggers in files for each in triggers):
        is_learned = trigger.id.startswith(rule_files.PREFIX)
        key = (trigger.id, trigger.language, repr(trigger.body)) if is_learned else number
        if other := found.get(key):
            origins = (*other.origins, *(o for o in trigger.origins if o not in other.origins))
            files_of_both = other.files and trigger.files and other.files + trigger.files
            stronger = trigger if trigger.gating and not other.gating else other
            trigger = stronger._replace(origins=origins, files=files_of_both)
        found[key] = trigger
    return list(found.values())


def _parse(text: str) -> _ParsedFile:
    try:
        return rule_files.parse(text)
    except rule_files.MalformedError as error:
        return str(error)


async def refusals(
    files: Mapping[str, list[RunnableTrigger]], scratch: str, most: float = math.inf
) -> dict[str, str]:
    """Return ast-grep's error for each file that it rejects, trying all at once, then halves.

    Each such file costs a few runs, so after `most` of them a part that fails is set aside whole.
    """
    triggers = [trigger for each in files.values() for trigger in each]
    if not triggers or not (complaint := await learned.rule_error(triggers, scratch)):
        return {}
    if most <= 0:
        return dict.fromkeys(files, _UNTRIED)
    if len(files) == 1:
        return dict.fromkeys(files, complaint)
    items, middle = list(files.items()), len(files) // 2
    first = await refusals(dict(items[:middle]), scratch, most)
    return first | await refusals(dict(items[middle:]), scratch, most - len(first))


async def for_tsx(triggers: Sequence[RunnableTrigger], scratch: str) -> list[RunnableTrigger]:
    """Copy the TypeScript triggers for TSX, which to ast-grep is another language."""
    have = {trigger.id for trigger in triggers if trigger.language == "tsx"}
    copies = {
        repr((trigger.id, trigger.body)): trigger._replace(language="tsx")
        for trigger in triggers
        if trigger.language == "typescript" and trigger.id not in have
    }
    # A trigger about syntax that TSX lacks, such as `<T>value`, is not valid there.
    if new := {key: [copy] for key, copy in copies.items() if key not in _VALID_IN_TSX}:
        refused = await refusals(new, scratch)
        _VALID_IN_TSX.update({key: key not in refused for key in new})
    return [copy for key, copy in copies.items() if _VALID_IN_TSX[key]]


def _gap(name: str, problem: str) -> Gap:
    reason = f"malformed rule file ({one_line(mask(problem), 200).rstrip('.')})"
    return Gap(file=shown_path(name), reason=reason, stage="static")
