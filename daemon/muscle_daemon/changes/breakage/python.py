"""Find what a change breaks in Python, by comparing a type checker's errors before and after."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from muscle_daemon.changes import text
from muscle_daemon.changes.breakage import causes, python_context, python_crashes, type_checker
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
        if certainty := "certain" if cause else python_crashes.certainty(change, error):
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
    """Leave out the errors that the base has too, in any changed file, as code may have moved."""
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
    if error.rule == "import-not-found":
        return _lost_module(edits, error.named[0])
    if error.rule in type_checker.NAMES:
        return _lost_name(change, edits, error)
    path, line = error.declared_at or ("", 0)
    edit = change.by_path.get(path)
    if edit and (function := edit.new.function_at(line)):
        old = causes.members(edit.old.facts.definitions).get((function.owner, function.name))
        has_changed = old and _header(edit.old, old) != _header(edit.new, function)
        return causes.new_signature(edit, function) if has_changed else None
    # The constructor is made from the fields of a class, as a dataclass's is.
    called = python_context.names_called(change, error)
    for edit in (edit for edit in edits if path in ("", edit.path)):
        for each in (
            d for d in edit.new.facts.definitions if d.kind == "type" and d.name in called
        ):
            is_edited = any(each.first <= hunk.new.start <= each.last + 1 for hunk in edit.hunks)
            if is_edited and each.name in edit.old.facts.by_name:
                return causes.new_signature(edit, each)
    return None


def _lost_module(edits: Sequence[Edit], module: str) -> Cause | None:
    for edit in (edit for edit in edits if edit.is_deleted or edit.old.path != edit.path):
        if _is_module(edit.old.path, module):
            return causes.removal_of_file(edit)
    return None


def _lost_name(change: Change, edits: Sequence[Edit], error: Error) -> Cause | None:
    holder, name = error.named[0], error.named[-1]
    removed = [(e, gone) for e in edits for gone in causes.removed_by(e) if gone.name == name]
    if not error.message.startswith("Module"):
        owners = _with_bases(
            change, text.words(f"{holder} {python_context.own_class(change, error)}")
        )
        return next(
            (causes.removal_of(e, gone) for e, gone in removed if gone.owner in owners), None
        )
    for edit in (edit for edit in edits if _is_module(edit.path, holder)):
        if gone := next((d for home, d in removed if home is edit and not d.owner), None):
            return causes.removal_of(edit, gone)
        if any(each.alias == name for each in edit.old.facts.imports):
            lines = (n for hunk in edit.hunks for n in hunk.old)
            if line := next((n for n in lines if text.has_word(edit.old.code[n - 1], name)), None):
                return causes.removal(edit, name, line, line)
    return _lost_module(edits, f"{holder}.{name}")


def _with_bases(change: Change, names: set[str]) -> set[str]:
    for _ in range(_ROUNDS):
        names |= {base for each in python_context.classes(change, names) for base in each.bases}
    return names


def _is_module(path: str, module: str) -> bool:
    name = module.lstrip(".")
    return bool(name) and f".{_module_of(path)}".endswith(f".{name}")


def _module_of(path: str) -> str:
    return posixpath.splitext(path)[0].removesuffix("/__init__").replace("/", ".")
