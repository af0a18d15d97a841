"""Decide whether a type checker's error means that Python code will crash.

A checker does not see attributes that are set at run time, nor code that expects the error.
"""

import os
import posixpath
import re
import sys
from collections.abc import Collection
from typing import Literal, NamedTuple

from ast_grep_py import SgNode

from muscle_daemon.changes import text
from muscle_daemon.changes.breakage import type_checker
from muscle_daemon.changes.breakage.type_checker import Error
from muscle_daemon.changes.versions import Change, File
from muscle_daemon.languages.syntax_trees import first_line, last_line, of_kind, parts_of, text_of

Certainty = Literal["certain", "likely"]

_EXPECTS = re.compile(r"\b(?:Import|ModuleNotFound|Attribute|Type|Validation)Error\b")
_CONDITIONS = re.compile(
    r"hasattr|getattr|TYPE_CHECKING|(?i:version|platform|\bpy_?\d|\bhas_|_available)|os\.name"
)
_CLOSED_TYPES = re.compile(
    r"(?:Literal|LiteralString|str|bytes|int|float|bool|list|dict|set|frozenset|tuple|deque|Counter|defaultdict"
    r"|date|datetime|timedelta|Path|Decimal|UUID|Pattern|Match|CoroutineType|Logger|CompletedProcess)(?:\[.*\])?"
)
_DYNAMIC = re.compile(
    r"globals\(\)|sys\.modules\[|setattr\(|__dict__\.update|vars\(self\)|^from \S+ import \*", re.M
)
_FRAMEWORKS = re.compile(
    r"(?m)^(?:from|import) (?:django|peewee|mongoengine|odoo|tortoise)\b|metaclass="
)


class Class(NamedTuple):
    file: File
    name: str
    bases: set[str]


def may_crash(change: Change, error: Error) -> bool:
    """Rule out the errors that never mean a crash, or that the code around them expects."""
    if error.message.startswith("Unresolved attribute") or error.path.endswith(".pyi"):
        return False
    if error.path not in change.after.paths:
        return False
    if error.rule == "import-not-found" and not _is_in_a_known_package(change, error):
        return False
    if error.rule == "no-matching-overload" and not _unknown_keyword(change, error):
        return False
    return not is_guarded(
        change.after.file(error.path),
        error.line,
        is_import=error.rule != "missing-attribute" and error.rule in type_checker.NAMES,
    )


def certainty(change: Change, error: Error, *, has_cause: bool) -> Certainty | None:
    if has_cause:
        return "certain"
    named = re.findall(r"`([^`]*)`", error.message)
    if error.rule in type_checker.CALLS:
        return _of_call(change, error)
    if error.rule == "import-not-found":
        return "certain"
    holder, name = named[0], named[-1]
    if error.message.startswith("Module"):
        return _of_module_member(change, holder, name)
    if (
        "|" in holder
        or "&" in holder
        or holder in ("None", "object", "Never")
        or name.startswith("__")
    ):
        return None
    if _CLOSED_TYPES.fullmatch(holder) or (
        error.message.startswith("Class")
        and _CLOSED_TYPES.fullmatch(holder.removeprefix("type[").rstrip("]"))
    ):
        is_private, is_faked = (
            name.startswith("_"),
            _is_defined(change, name) and not holder.startswith(("Literal", "Coroutine")),
        )
        return (
            None
            if is_private
            else "likely"
            if is_faked and not _is_made_here(change, error)
            else "certain"
        )
    return _of_attribute(change, error, holder, name)


def problem(change: Change, error: Error) -> str:
    if error.rule == "no-matching-overload":
        function = re.findall(r"`([^`]*)`", error.message)[0]
        return f"`{function}` takes no argument `{_unknown_keyword(change, error)}`"
    owner = next(iter(class_around(change, error)), "Self")
    return re.sub(r"Self@\w+", owner, error.message)


def is_guarded(file: File, line: int, *, is_import: bool) -> bool:
    """Tell whether the code around a line catches its failure, or runs it only where it works."""
    for node in _holding(
        file, line, "try_statement with_statement if_statement conditional_expression"
    ):
        kind = node.kind()
        if kind == "try_statement":
            clauses = [
                c.text().partition(":")[0] for c in node.children() if c.kind() == "except_clause"
            ]
            catches_all = is_import and any(
                re.fullmatch(r"except(?: \w*Exception.*)?", c) for c in clauses
            )
            if catches_all or any(map(_EXPECTS.search, clauses)):
                return True
        elif kind == "with_statement":
            if re.search(r"[rR]aises|suppress|\bpatch", parts_of(node)[0].text()) and not is_import:
                return bool(re.search(r"[rR]aises|suppress|create=True", parts_of(node)[0].text()))
        elif _CONDITIONS.search(text_of(node.field("condition") or node)):
            return True
    return "hasattr(" in file.code[line - 1]


def nodes_around(change: Change, error: Error, kinds: str) -> list[SgNode]:
    """List the nodes of these kinds that hold an error, from the innermost outwards."""
    at = error.line - 1, error.column - 1
    nodes = _holding(change.after.file(error.path), error.line, kinds)
    spans = ((node, node.range().start, node.range().end) for node in nodes)
    return [
        n for n, start, end in spans if (start.line, start.column) <= at < (end.line, end.column)
    ]


def class_around(change: Change, error: Error) -> set[str]:
    if "Self@" not in error.message:
        return set()
    return {text_of(n.field("name")) for n in nodes_around(change, error, "class_definition")[:1]}


def classes(change: Change, names: Collection[str]) -> list[Class]:
    return [
        Class(file, name, text.words(found[1] or ""))
        for name in names
        for file in change.after.of_family("python")
        if f"class {name}" in file.text
        for found in re.finditer(rf"class {name}\b(?:\[.*?\])?(\([^)]*\))?", file.text)
    ]


def _holding(file: File, line: int, kinds: str) -> list[SgNode]:
    return [n for n in of_kind(file.root, kinds) if first_line(n) <= line <= last_line(n)][::-1]


def _of_call(change: Change, error: Error) -> Certainty | None:
    if "of union" in error.details or "Union variant" in error.details:
        return None
    if error.rule == "abstract-class-instantiation" or not (declared := error.declared_at):
        # A constructor that a framework makes can take aliases and defaults that ty does not see.
        called = (
            text.words(nodes_around(change, error, "call")[0].text().partition("(")[0])
            if nodes_around(change, error, "call")
            else set()
        )
        plain = (c for c in classes(change, called) if c.bases <= {"NamedTuple", "ABC"})
        return "certain" if any(plain) else "likely"
    if declared[0] in change.after.paths:
        file = change.after.file(declared[0])
        function = file.function_at(declared[1])
        above = file.code[function.first - 2] if function and function.first > 1 else ""
        is_wrapped = above.startswith("@") and not re.search(
            r"method|override|cache|contextmanager", above
        )
        return "likely" if is_wrapped or above.endswith(")") or not function else "certain"
    return "certain"


def _of_module_member(change: Change, module: str, name: str) -> Certainty | None:
    tail = module.lstrip(".").replace(".", "/")
    project = change.after.project
    own = project.ending(f"{tail}.py") + project.ending(f"{tail}/__init__.py")
    folders = project.folders_ending(tail)
    if own or folders:
        is_dynamic = any(_DYNAMIC.search(change.after.file(path).text) for path in own)
        is_built = any(_is_built(change, folder, name) for folder in folders)
        return None if is_dynamic or is_built or _is_assigned(change, name) else "certain"
    # The standard library's stubs leave out private names, and a library can add names as it loads.
    if name.startswith("_") or _is_assigned(change, name):
        return None
    top = module.partition(".")[0]
    return (
        "certain"
        if top in sys.stdlib_module_names or not _library_has(change, module, name)
        else None
    )


def _of_attribute(change: Change, error: Error, holder: str, name: str) -> Certainty | None:
    own = classes(
        change,
        class_around(change, error) or text.words(holder.removeprefix("type[").partition("[")[0]),
    )
    code = change.after.file(error.path).code[error.line - 1]
    is_called = bool(re.search(rf"\.{name}\(", code))
    is_used = any(f".{name}" in file.text for file in change.before.mentioning(name, "python"))
    if _is_assigned(change, name) or any(
        _FRAMEWORKS.search(c.file.text) or _DYNAMIC.search(c.file.text) for c in own
    ):
        return None
    if not own:  # The object may be of a subclass that only the library knows.
        return (
            None if is_used or _is_defined(change, name) else "certain" if is_called else "likely"
        )
    if not _is_defined(change, name):
        return "certain"
    heirs = re.compile(rf"class \w+(?:\[.*?\])?\([^)]*\b{own[0].name}\b")
    is_final = not any(heirs.search(f.text) for f in change.after.mentioning(own[0].name, "python"))
    return (
        "certain"
        if is_final and "Protocol" not in own[0].bases and "Mixin" not in own[0].name
        else None
    )


def _is_made_here(change: Change, error: Error) -> bool:
    """Tell whether a value's type is the library's own word, and not a mere annotation."""
    file = change.after.file(error.path)
    receiver = re.match(r"\w+", file.lines[error.line - 1][error.column - 1 :])
    return not receiver or any(each.alias == receiver[0] for each in file.facts.imports)


def _is_defined(change: Change, name: str) -> bool:
    """Tell whether any class of the project has a member of this name."""
    defines = re.compile(rf"(?m)^[ \t]+(?:(?:async )?def {name}\b|(?:self\.)?{name}\s*[:=](?!=))")
    return any(defines.search(file.text) for file in change.after.mentioning(name, "python"))


def _is_assigned(change: Change, name: str) -> bool:
    """Tell whether any code sets this attribute on an object from outside."""
    sets = re.compile(
        rf"""(?<!self)\.{name}\s*=(?!=)|setattr\(.*["']{name}["']|backref.*["']{name}"""
    )
    return any(sets.search(file.text) for file in change.after.mentioning(name, "python"))


def _library_has(change: Change, module: str, name: str) -> bool:
    """Tell whether an installed module could have a name that ty does not see."""
    for folder in type_checker.site_packages(type_checker.environment(change.task)):
        stem = os.path.join(folder, *module.split("."))
        for path in filter(os.path.isfile, (f"{stem}.py", f"{stem}/__init__.py")):
            with open(path, errors="replace") as file:
                source = file.read()
            beside = os.listdir(stem) if os.path.isdir(stem) else []
            is_submodule = any(each.partition(".")[0] == name for each in beside)
            return (
                is_submodule
                or text.has_word(source, name)
                or "globals()" in source
                or "sys.modules[" in source
            )
    return True


def _is_built(change: Change, folder: str, stem: str) -> bool:
    """Tell whether a module is compiled or generated, so that no Python file of it is tracked."""
    sources = (
        posixpath.basename(p).partition(".")[0] for p in change.after.project.inside(folder, "")
    )
    is_usual = re.search(r"_pb2(?:_grpc)?$|^_", stem)
    path = posixpath.join(folder, stem)
    return (
        bool(is_usual)
        or stem in sources
        or change.has_unlisted(folder, f"{stem}.")
        or change.is_ignored(f"{path}.py", f"{path}/__init__.py")
    )


def _is_in_a_known_package(change: Change, error: Error) -> bool:
    """Tell whether a missing module would be in the project, or inside an installed package."""
    module = re.findall(r"`([^`]*)`", error.message)[0]
    *above, stem = module.lstrip(".").split(".")
    if dots := len(module) - len(module.lstrip(".")):
        start = "/".join(error.path.split("/")[:-dots])
        return bool(stem) and not _is_built_below(change, start, [*above, stem])
    top = (above or [stem])[0]
    for version in (change.after, change.before):
        for root in [*type_checker.roots(version), posixpath.dirname(error.path)]:
            home = posixpath.join(root, top)
            if version.project.first(f"{home}.py", f"{home}/__init__.py"):
                is_here = root != posixpath.dirname(error.path) or version is change.before
                return (is_here or bool(above)) and not _is_built_below(
                    change, root, [*above, stem]
                )
    if not above or stem.startswith("_"):
        return False
    if top in sys.stdlib_module_names:
        return len(above) == 1 and top not in ("distutils", "lib2to3", "test", "idlelib")
    for folder in type_checker.site_packages(type_checker.environment(change.task)):
        package = os.path.join(folder, *above)
        if os.path.isfile(f"{package}/__init__.py"):
            return not _library_has(change, ".".join(above), stem)
    return False


def _is_built_below(change: Change, folder: str, parts: list[str]) -> bool:
    for part in parts:
        path = posixpath.join(folder, part)
        if not any(each.startswith(f"{path}/") for each in change.after.paths):
            was_there = change.before.project.first(f"{path}.py", f"{path}/__init__.py")
            return not was_there and _is_built(change, folder, part)
        folder = path
    return True


def _unknown_keyword(change: Change, error: Error) -> str | None:
    """Return a keyword argument that no overload of the function takes."""
    signatures = "\n".join(re.findall(r"(?m)^info:   (.*)", error.details))
    if not signatures or "**" in signatures or "omitted" in error.details:
        return None
    starting = [
        call
        for call in nodes_around(change, error, "call")
        if (first_line(call), call.range().start.column) == (error.line, error.column - 1)
    ]
    function = re.findall(r"`([^`]*)`", error.message)[0].rpartition(".")[2]
    for call in (
        c
        for c in starting
        if function == "__new__"
        or function == "__init__"
        or text_of(c.field("function")).endswith(function)
    ):
        keywords = (a for a in parts_of(call.field("arguments")) if a.kind() == "keyword_argument")
        names = (text_of(each.field("name")) for each in keywords)
        return next((name for name in names if not text.has_word(signatures, name)), None)
    return None
