"""Read the Python code around a type checker's error: its call, its class and its guards."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ast_grep_py import SgNode

from muscle_daemon.changes import text
from muscle_daemon.changes.breakage.type_checker import Error
from muscle_daemon.changes.versions import Change, File
from muscle_daemon.languages.syntax_trees import first_line, last_line, of_kind, parts_of, text_of

_GUARDS = "try_statement with_statement if_statement conditional_expression"
_EXPECTS = re.compile(r"\b(?:Import|ModuleNotFound|Attribute|Type|Validation)Error\b")
_CATCHES_ALL = re.compile(r"except(?: \w*Exception.*)?$")
_CONDITIONS = re.compile(
    r"hasattr|getattr|TYPE_CHECKING|(?i:version|platform|\bpy_?\d|\bhas_|_available)|os\.name"
)


class Class(NamedTuple):
    file: File
    name: str
    bases: set[str]


def is_guarded(file: File, line: int, *, is_import: bool) -> bool:
    """Tell whether the code around a line catches its failure, or runs it only where it works."""
    guards = (_guards(node, is_import=is_import) for node in _holding(file, line, _GUARDS))
    return any(guards) or "hasattr(" in file.code[line - 1]


def calls_around(change: Change, error: Error) -> list[SgNode]:
    """List the calls that hold an error, from the innermost outwards."""
    at = error.line - 1, error.column - 1

    def holds(node: SgNode) -> bool:
        start, end = node.range().start, node.range().end
        return (start.line, start.column) <= at < (end.line, end.column)

    return list(filter(holds, _holding(change.after.file(error.path), error.line, "call")))


def names_called(change: Change, error: Error) -> set[str]:
    """Name what is called around an error, whose line may hold only one argument of the call."""
    calls = calls_around(change, error)[:2]
    return {name for call in calls for name in text.words(text_of(call.field("function")))}


def own_class(change: Change, error: Error) -> str | None:
    """Name the class that `self` stands for, if the error is about `self`."""
    around = _holding(change.after.file(error.path), error.line, "class_definition")
    return text_of(around[0].field("name")) if around and "Self@" in error.message else None


def classes(change: Change, names: Collection[str]) -> list[Class]:
    """Find the project's classes that have these names."""
    return [
        Class(file, name, text.words(found[1] or ""))
        for name in names
        for file in change.after.of_family("python")
        if f"class {name}" in file.text
        for found in re.finditer(rf"class {name}\b(?:\[.*?\])?(\([^)]*\))?", file.text)
    ]


def _guards(node: SgNode, *, is_import: bool) -> bool:
    if node.kind() == "with_statement":
        return bool(re.search(r"[rR]aises|suppress|create=True", parts_of(node)[0].text()))
    if node.kind() != "try_statement":
        return bool(_CONDITIONS.search(text_of(node.field("condition") or node)))
    clauses = (each for each in node.children() if each.kind() == "except_clause")
    heads = [clause.text().partition(":")[0] for clause in clauses]
    # Catching everything is how an import is made optional. Around other code, it hides a bug.
    return any(_EXPECTS.search(head) or (is_import and _CATCHES_ALL.match(head)) for head in heads)


def _holding(file: File, line: int, kinds: str) -> list[SgNode]:
    return [n for n in of_kind(file.root, kinds) if first_line(n) <= line <= last_line(n)][::-1]
