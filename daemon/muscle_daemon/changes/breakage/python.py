"""Find what a change breaks in Python, by comparing a type checker's errors before and after."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from muscle_daemon.changes import text
from muscle_daemon.changes.breakage import causes, python_crashes, type_checker
from muscle_daemon.changes.breakage.causes import Break, Cause
from muscle_daemon.changes.breakage.type_checker import Error
from muscle_daemon.changes.versions import Change, Edit, File
from muscle_daemon.symbols.facts import Definition

_ROUNDS = 3


def breaks(change: Change) -> Iterator[Break]:
    edits = [edit for edit in change.of_family("python") if _changes_code(edit)]
    # A file that does not parse has lost names that it will have again.
    if not edits or not all(edit.is_comparable for edit in edits if edit.new.syntax):
        return
    errors = type_checker.check(change.task, change.after, "after", _affected(change, edits))
    for error in _new_among(change, edits, errors):
        cause = _cause_of(change, edits, error)
        if certainty := python_crashes.certainty(change, error, has_cause=cause is not None):
            rule = "broken-call" if error.rule in type_checker.CALLS else "missing-name"
            problem = python_crashes.problem(change, error)
            yield Break(rule, error.path, error.line, problem, cause, certainty == "likely")


def _changes_code(edit: Edit) -> bool:
    moved = edit.old.path != edit.path or edit.is_deleted
    return moved or bool(edit.added_code.strip() or edit.removed_code.strip())


def _affected(change: Change, edits: Sequence[Edit]) -> list[str]:
    """List the changed files, and those that name anything whose definition may have changed."""
    names = {name for edit in edits for name in _names_changed(edit)}
    paths = {edit.path for edit in edits if not edit.is_deleted}
    files = [file for file in change.after.of_family("python") if change.is_own(file.path)]
    for _ in range(_ROUNDS):
        if not names:
            break
        pattern = rf"\b(?:{'|'.join(map(re.escape, names))})\b"
        mentions = re.compile(pattern).search
        found = [f for f in files if any(name in f.text for name in names) and mentions(f.text)]
        paths.update(file.path for file in found)
        # A subclass or an alias passes the change on under another name.
        heirs = re.compile(rf"class (\w+)\([^)]*{pattern}|{pattern} as (\w+)")
        names = {"".join(pair) for file in found for pair in heirs.findall(file.text)} - names
    return sorted(paths)


def _names_changed(edit: Edit) -> Iterator[str]:
    if edit.is_new:
        return
    if edit.is_deleted or edit.old.path != edit.path:
        yield _module_of(edit.old.path).rpartition(".")[2]
    old, new = (causes.members(file.facts.definitions) for file in (edit.old, edit.new))
    for key in old.keys() | new.keys():
        owner, name = key
        before, after = _header(edit.old, old.get(key)), _header(edit.new, new.get(key))
        if before != after:
            if before and not name.startswith("__"):
                yield name
            if owner and (name.startswith("__") or "def " not in after or "abstract" in after):
                yield owner
    kept = {each.alias for each in edit.new.facts.imports}
    for each in edit.old.facts.imports:
        if each.alias not in kept:
            yield _module_of(edit.path).rpartition(".")[2]


def _header(file: File, definition: Definition | None) -> str:
    """Return the code that says how a definition is used, with its decorators."""
    if definition is None:
        return ""
    first = last = definition.first
    while first > 1 and file.code[first - 2].startswith("@"):
        first -= 1
    while last < definition.last and not re.search(r":(?: \.\.\.)?$", file.code[last - 1]):
        last += 1
    return "".join(file.code[first - 1 : last])


def _new_among(change: Change, edits: Sequence[Edit], errors: Sequence[Error]) -> Iterator[Error]:
    """Leave out the errors that the base has too, since code may have moved, in any changed file."""
    errors = [error for error in errors if python_crashes.may_crash(change, error)]
    paths = {error.path for error in errors}
    if paths & change.by_path.keys():
        paths |= {edit.old.path for edit in edits}
    present = sorted(path for path in paths if path in change.before.paths)
    old = type_checker.check(change.task, change.before, "before", present)
    known = Counter(map(_identity, old))
    for error in errors:
        # The same words about the old code mean that it was broken already, or that ty is wrong.
        if not known[_identity(error)]:
            yield error


def _identity(error: Error) -> tuple[str, str]:
    return error.rule, re.sub(r"@\w+|\[[^`]*\]", "", error.message)


def _cause_of(change: Change, edits: Sequence[Edit], error: Error) -> Cause | None:
    named = re.findall(r"`([^`]*)`", error.message)
    if error.rule == "import-not-found":
        return _lost_module(edits, error, named[0])
    if error.rule in type_checker.NAMES:
        return _lost_name(change, edits, error, named[0], named[-1])
    code = change.after.file(error.path).lines[error.line - 1]
    declared, mentioned = error.declared_at, text.words(f"{' '.join(named)} {code}")
    for edit in edits:
        old, new = (causes.members(file.facts.definitions) for file in (edit.old, edit.new))
        for key, each in new.items():
            if key not in old:
                continue
            if each.kind == "function" and declared and declared[0] == edit.path:
                is_declared = each.first <= declared[1] <= each.last
                if is_declared and _header(edit.old, old[key]) != _header(edit.new, each):
                    return causes.new_signature(edit, each)
            elif each.kind == "type" and each.name in mentioned | _called_at(change, error):
                members = [{k for k in side if k[0] == each.name} for side in (old, new)]
                touched = any(line in edit.added for line in range(each.first, each.last + 1))
                is_made_here = not declared or declared[0] == edit.path
                if (
                    is_made_here
                    and (touched or members[0] != members[1])
                    and not _is_method(edit, declared)
                ):
                    return causes.new_signature(edit, each)
    return None


def _is_method(edit: Edit, declared: tuple[str, int] | None) -> bool:
    return bool(declared and edit.new.function_at(declared[1]))


def _called_at(change: Change, error: Error) -> set[str]:
    """Name what is called around an error, whose line may hold only one argument of a long call."""
    calls = python_crashes.nodes_around(change, error, "call")
    return text.words(calls[0].text().partition("(")[0]) if calls else set()


def _lost_module(edits: Sequence[Edit], error: Error, module: str) -> Cause | None:
    name = module.lstrip(".")
    for edit in (edit for edit in edits if edit.is_deleted or edit.old.path != edit.path):
        if name and f".{_module_of(edit.old.path)}".endswith(f".{name}"):
            return causes.removal_of_file(edit)
    return None


def _lost_name(
    change: Change, edits: Sequence[Edit], error: Error, holder: str, name: str
) -> Cause | None:
    is_module = error.message.startswith("Module")
    if is_module and (cause := _lost_module(edits, error, f"{holder}.{name}")):
        return cause
    for edit in edits:
        if is_module and not f".{_module_of(edit.path)}".endswith(f".{holder.lstrip('.')}"):
            continue
        for gone in causes.removed_by(edit):
            if gone.name == name and (is_module or gone.owner):
                if not is_module and not _may_be_a(change, error, holder, gone.owner):
                    continue
                return causes.removal_of(edit, gone)
        if is_module and any(each.alias == name for each in edit.old.facts.imports):
            lines = (
                n for h in edit.hunks for n in h.old if text.has_word(edit.old.code[n - 1], name)
            )
            if line := next(lines, None):
                return causes.removal(edit, name, line, line)
    return None


def _may_be_a(change: Change, error: Error, holder: str, owner: str) -> bool:
    """Tell whether the type that lacks an attribute is a class, or one of its subclasses."""
    names = text.words(holder) | python_crashes.class_around(change, error)
    for _ in range(_ROUNDS):
        names |= {base for each in python_crashes.classes(change, names) for base in each.bases}
    return owner in names


def _module_of(path: str) -> str:
    return posixpath.splitext(path)[0].removesuffix("/__init__").replace("/", ".")
