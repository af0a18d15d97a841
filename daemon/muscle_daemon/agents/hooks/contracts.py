"""Find the contracts that concern an edit: those of the functions that it changes or calls."""

import contextlib
import itertools
import re

from muscle_daemon.agents.hooks.state import HookCall
from muscle_daemon.domain.memory import Contract, Rule
from muscle_daemon.domain.source import UnreadableError
from muscle_daemon.hosts.payloads import FileEdit
from muscle_daemon.languages import family_of
from muscle_daemon.memory import rules
from muscle_daemon.review import quick_scan
from muscle_daemon.stages import context
from muscle_daemon.store import tables
from muscle_daemon.store.cache import Cache
from muscle_daemon.symbols import loading
from muscle_daemon.system.process import ProcessError


async def before_edit(call: HookCall) -> list[Rule]:
    database = call.request.database
    stamp = database.stamp(tables.rules)
    known = await database.remember("contracts", stamp, lambda: database.read(rules.with_contracts))
    found = {}
    for rule, edit in itertools.product(known, call.event.edits):
        if rule.contract and rule.status == "active" and await _concerns(call, edit, rule.contract):
            found[rule.id] = rule
    return list(found.values())


async def _concerns(call: HookCall, edit: FileEdit, contract: Contract) -> bool:
    path = quick_scan.path_in_scope(call.request, call.settings, edit.path)
    if not path or family_of(path) != family_of(contract.file):
        return False
    called = re.compile(rf"(?<![\w$]){re.escape(contract.function)}\s*\(")
    if any(called.search(new) for _, new, _ in edit.steps):
        return True
    if path != contract.file or not (
        source := context.open_source(call.request, path, call.settings)
    ):
        return False
    if not edit.steps:  # The whole file is being replaced.
        return True
    with contextlib.suppress(ProcessError, UnreadableError):
        loaded = await loading.load([source], Cache(call.request.database, writable=True))
        text, own = source.read(), loaded.facts(source).by_name.get(contract.function, [])
        for old in (old for old, _, _ in edit.steps if old and old in text):
            first = text.count("\n", 0, text.index(old)) + 1
            last = first + old.rstrip("\n").count("\n")
            if any(each.first <= last and first <= each.last for each in own):
                return True
    return False
