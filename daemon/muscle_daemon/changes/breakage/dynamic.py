"""Find the calls that a change breaks in Ruby and PHP, which check nothing until a line runs."""

import functools
import math
import re
from collections.abc import Iterator, Sequence
from types import ModuleType

from ast_grep_py import SgNode

from muscle_daemon.changes import text
from muscle_daemon.changes.breakage import causes, dynamic_names
from muscle_daemon.changes.breakage.causes import Break
from muscle_daemon.changes.breakage.dynamic_names import READERS, calls_in, chain_of
from muscle_daemon.changes.versions import Change, Edit, File
from muscle_daemon.languages.syntax_trees import CallSite, Signature, first_line, is_misread
from muscle_daemon.symbols.facts import Definition
from muscle_daemon.symbols.resolving import Resolver, Target

_MOST_NEW_CALLS = 400


def breaks(change: Change) -> Iterator[Break]:
    for family in READERS:
        edits = [e for e in change.of_family(family) if e.is_comparable and e.new.parses]
        if edits:
            yield from _misfits(change, family, edits)
            yield from dynamic_names.breaks(change, family, edits)


def _misfits(change: Change, family: str, edits: Sequence[Edit]) -> Iterator[Break]:
    reader, resolver = READERS[family], dynamic_names.resolver_for(change, family, {})
    changed = {key: was for edit in edits for key, was in _old_signatures(edit, reader).items()}
    names = {"new" if name == reader.CONSTRUCTOR else name for _, _, name in changed}
    words = {owner if name == reader.CONSTRUCTOR else name for _, owner, name in changed}
    users = {f.path: f for word in words for f in change.after.mentioning(word, family)}
    users |= {edit.path: edit.new for edit in edits if not edit.is_deleted}
    budget = _MOST_NEW_CALLS
    for file in (file for file in users.values() if file.parses):
        edit = change.by_path.get(file.path)
        for call in (call for call in calls_in(file) if call.positional is not None):
            is_fresh = edit is not None and dynamic_names.is_new(call, edit)
            budget -= is_fresh
            if call.name.rstrip("?!") not in names and not (is_fresh and budget > 0):
                continue
            if not (found := _function(change, resolver, file, call)) or _may_fail(call):
                continue
            if is_misread(call.node) or is_misread(found[1]):
                continue
            (path, definition), now = found[0], reader.signature(found[1])
            was = changed.get((path, definition.owner, definition.name))
            # PHP lets a call pass more than is taken, which matters only if it was taken before.
            is_lax = family == "php" and was is None
            problem, line = _misfit(reader, call, now, is_lax=is_lax), first_line(call.node)
            if was and (is_fresh or not _misfit(reader, call, was, is_lax=False)):
                if problem := problem or (None if is_fresh else _reordered(call, was, now)):
                    cause = causes.new_signature(change.by_path[path], definition)
                    yield Break("broken-call", file.path, line, problem, cause)
            elif problem and is_fresh:
                yield Break("broken-call", file.path, line, problem)


def _old_signatures(edit: Edit, reader: ModuleType) -> dict[tuple[str, str, str], Signature]:
    """Map each function whose signature an edit changed to the signature that it had."""
    old, new = (_signatures(file, reader) for file in (edit.old, edit.new))
    return {(edit.path, *key): was for key, was in old.items() if new.get(key, was) != was}


def _signatures(file: File, reader: ModuleType) -> dict[tuple[str, str], Signature]:
    members = causes.members(file.facts.definitions).items()
    nodes = ((key, _node_of(file, each)) for key, each in members)
    return {key: reader.signature(node) for key, node in nodes if node}


def _node_of(file: File, definition: Definition) -> SgNode | None:
    nodes = file.functions.get(definition.first, []) if definition.kind == "function" else []
    return nodes[0] if nodes else None


def _function(
    change: Change, resolver: Resolver, file: File, call: CallSite
) -> tuple[Target, SgNode] | None:
    """Return the one function that a call means, if that is certain."""
    reader, line = READERS[file.family], first_line(call.node)
    targets = resolver.resolve(file.path, chain_of(call), line)
    if call.name == "new" and targets and targets[0].definition.kind == "type":
        constructor = call._replace(name=reader.CONSTRUCTOR)
        targets = resolver.resolve(file.path, chain_of(constructor), line)
    nodes = [(each, _node_of(change.after.file(each.path), each.definition)) for each in targets]
    found = [(each, node) for each, node in nodes if node and reader.can_reach(call, node)]
    is_clear = len(found) == 1 and all(node for _, node in nodes)
    if not is_clear or _has_a_namesake(change, found[0][0]):
        return None
    return found[0] if dynamic_names.is_in_sight(change, file, found[0][0]) else None


@functools.cache
def _count_of_definitions(change: Change, family: str, name: str) -> int:
    defines = re.compile(rf"(?m)^\s*class (?:\w+::)*{name}\b(?!::)")
    return sum(bool(defines.search(file.text)) for file in change.after.mentioning(name, family))


def _has_a_namesake(change: Change, target: Target) -> bool:
    """Tell whether a class of Ruby is reopened, or has the name of one in another module."""
    owner = target.definition.owner
    is_ruby = change.after.file(target.path).family == "ruby"
    return is_ruby and owner.isidentifier() and _count_of_definitions(change, "ruby", owner) > 1


def _may_fail(call: CallSite) -> bool:
    """Tell whether a test makes a wrong call on purpose."""
    around = (each.text() for each in call.node.ancestors()[:5] if each.parent())
    return any(re.search(r"ArgumentError|ArgumentCountError", code) for code in around)


def _misfit(reader: ModuleType, call: CallSite, wanted: Signature, *, is_lax: bool) -> str | None:
    name = text.span(call.receiver if call.name == "new" else call.name)
    given: CallSite = reader.as_received(call, wanted)
    size, (least, most, _) = given.positional or 0, wanted.arity
    if size < least or (size > most and not is_lax):
        if least == most:
            return f"{name} takes {least} argument{'s' * (least != 1)}, and is given {size}"
        takes = f"at least {least}" if most == math.inf else f"{least} to {most} arguments"
        return f"{name} takes {takes}, and is given {size}"
    if wanted.keywords is not None and (unknown := sorted(given.keywords - wanted.keywords)):
        return f"{name} has no parameter {text.span(unknown[0])}"
    if absent := sorted(wanted.required - given.keywords):
        return f"{name} needs {text.span(absent[0])}, which is not given"
    return None


def _reordered(call: CallSite, was: Signature, now: Signature) -> str | None:
    if sorted(was.positional) == sorted(now.positional):
        for place, name in enumerate(was.positional[: call.positional], 1):
            if (new := now.positional.index(name) + 1) != place:
                return f"{text.span(name)} is now parameter {new}, and is still passed as {place}"
    return None
