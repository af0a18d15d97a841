"""Work out the rule files for some learned triggers. A file that is there is never weakened."""

from collections import defaultdict
from collections.abc import Sequence

from muscle_daemon.domain.memory import Rule
from muscle_daemon.domain.text import digest
from muscle_daemon.lessons import committed, rule_files
from muscle_daemon.runtime.request import Request


async def plan(
    request: Request, rules: Sequence[Rule], *, by_content: bool
) -> dict[str, str | None]:
    """Map the files to write to their texts, and those to delete to None.

    Naming files `by_content` keeps two clones from writing different texts under one name.
    """
    texts, homes = (await committed.texts(request)).texts, await files_by_trigger(request)
    gating = {trigger.id for trigger in (await committed.load(request))[0] if trigger.gating}
    files: dict[str, str | None] = {}
    for rule in rules:
        if not (present := homes.get(rule.kind or "")):
            text = rule_files.dump(rule)
            files[_name(rule, text, by_content=by_content)] = text
        elif rule.gating and rule.kind not in gating:
            old = present[0]
            text = rule_files.made_gating(texts[old], rule.kind or "")
            is_its_own = old.rpartition("/")[2].startswith(rule.kind or "")
            files[old] = None
            files[_name(rule, text, by_content=True) if by_content and is_its_own else old] = text
    return files


async def files_by_trigger(request: Request) -> dict[str, list[str]]:
    homes = defaultdict(list)
    for name, triggers in (await committed.by_file(request)).items():
        for trigger_id in {trigger.id for trigger in triggers}:
            homes[trigger_id].append(name)
    return homes


def _name(rule: Rule, text: str, *, by_content: bool) -> str:
    suffix = f"-{digest(text)[:6]}" if by_content else ""
    return f"{rule_files.FOLDER}/{rule.kind}{suffix}.yml"
