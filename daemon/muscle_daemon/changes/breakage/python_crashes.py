"""Decide whether a type checker's error means that Python code will crash.

A checker does not see attributes that are set at run time, nor code that expects the error.
"""

import re
from typing import Literal

from muscle_daemon.changes import text
from muscle_daemon.changes.breakage import python_context, python_modules, type_checker
from muscle_daemon.changes.breakage.python_context import Class
from muscle_daemon.changes.breakage.type_checker import Error
from muscle_daemon.changes.versions import Change
from muscle_daemon.languages.syntax_trees import first_line, parts_of, text_of
from muscle_daemon.symbols.facts import Definition

Certainty = Literal["certain", "likely"]

# Hardly any code subclasses these to add a method.
_CLOSED_TYPES = text.words(
    "Literal LiteralString str bytes int float bool list dict set frozenset tuple deque Counter "
    "defaultdict date datetime timedelta Path Decimal UUID Pattern Match CoroutineType Logger "
    "CompletedProcess"
)
_FRAMEWORKS = re.compile(
    r"(?m)^(?:from|import) (?:django|peewee|mongoengine|odoo|tortoise)\b|metaclass="
)
_SILENCED = re.compile(r"#\s*(?:type|pyright|ty): ?ignore")
_PLAIN_DECORATORS = re.compile(r"method|override|cache|contextmanager")


def may_crash(change: Change, error: Error) -> bool:
    """Rule out the errors that never mean a crash, or that the code around them expects."""
    is_an_assignment = error.message.startswith("Unresolved attribute")
    if is_an_assignment or error.path.endswith(".pyi") or error.path not in change.after.paths:
        return False
    if error.rule == "import-not-found":
        is_real = python_modules.is_missing(change, error.path, error.named[0])
    else:
        is_real = error.rule != "no-matching-overload" or bool(_unknown_keyword(change, error))
    file, is_import = change.after.file(error.path), error.rule in type_checker.IMPORTS
    if is_real and error.rule in type_checker.CALLS and file.syntax:
        is_real = not any(error.line in lines for lines in file.syntax_errors)
    return is_real and not python_context.is_guarded(file, error.line, is_import=is_import)


def certainty(change: Change, error: Error) -> Certainty | None:
    """Weigh an error in new code, which no removal or new signature explains."""
    # Its author has seen the error, and says that it is none. The comment is reported by itself.
    if _SILENCED.search(change.after.file(error.path).lines[error.line - 1]):
        return None
    if error.rule in type_checker.CALLS:
        return _of_call(change, error)
    if error.rule == "import-not-found":
        return "certain"
    holder, name = error.named[0].removesuffix(" | None").removeprefix("None | "), error.named[-1]
    if _is_set_from_outside(change, name):
        return None
    if error.message.startswith("Module"):
        return "certain" if python_modules.lacks(change, holder, name) else None
    if re.search(r"[|&]|^(?:None|object|Never)$", holder) or name.startswith("__"):
        return None
    if _is_rebound(change, error):
        return None
    kind = re.sub(r"^type\[|[\[\]].*", "", holder)
    if kind in _CLOSED_TYPES:
        return _of_closed_type(change, error, kind, name)
    if own := python_context.classes(change, [python_context.own_class(change, error) or kind]):
        return _of_own_class(change, own, name)
    return _of_library_class(change, error, name)


def problem(change: Change, error: Error) -> str:
    if error.rule == "no-matching-overload":
        return f"`{error.named[0]}` takes no argument `{_unknown_keyword(change, error)}`"
    return re.sub(r"Self@\w+", python_context.own_class(change, error) or "Self", error.message)


def _is_rebound(change: Change, error: Error) -> bool:
    """Tell whether an annotated variable was given another value, which ty may not believe."""
    file = change.after.file(error.path)
    receiver = re.match(r"\w+", file.lines[error.line - 1][error.column - 1 :])
    if not receiver or not (function := file.function_at(error.line)):
        return False
    code = file.code_of(function.first, error.line)
    return bool(re.search(rf"(?ms)\b{receiver[0]}: .*^\s*{receiver[0]} = ", code))


def _of_call(change: Change, error: Error) -> Certainty | None:
    if "of union" in error.details or "Union variant" in error.details:
        return None
    if error.rule == "abstract-class-instantiation" or not error.declared_at:
        # A constructor that a framework makes can take aliases and defaults that ty does not see.
        called = python_context.classes(change, python_context.names_called(change, error))
        is_plain = any(each.bases <= {"NamedTuple", "ABC"} for each in called)
        return "certain" if is_plain else "likely"
    if _calls_a_variable(change, error):
        return "likely"
    path, line = error.declared_at
    if path not in change.after.paths:
        return "certain"
    file = change.after.file(path)
    if not (function := file.function_at(line)):
        return "likely"
    if _belongs_to_a_protocol(change, function):
        return "likely"
    # A decorator can supply arguments, whatever its own types say.
    above = file.code[function.first - 2] if function.first > 1 else ""
    is_decorated = above == ")" or above.startswith("@")
    return "likely" if is_decorated and not _PLAIN_DECORATORS.search(above) else "certain"


def _calls_a_variable(change: Change, error: Error) -> bool:
    """Tell whether a class is called through a variable, which may hold any of its subclasses."""
    made = re.search(r"`(?:[\w.]+\.)?(\w+)\.__(?:init|new)__`", error.message)
    called = python_context.names_called(change, error)
    imported = {each.alias for each in change.after.file(error.path).facts.imports}
    is_named = bool(made and made[1] in called) or bool(called & {*imported, "__init__"})
    return bool(made) and not is_named and not python_context.classes(change, called)


def _belongs_to_a_protocol(change: Change, function: Definition) -> bool:
    owners = python_context.classes(change, [function.owner]) if function.owner else []
    return any("Protocol" in each.bases for each in owners)


def _of_closed_type(change: Change, error: Error, kind: str, name: str) -> Certainty | None:
    if name.startswith("_"):
        return None
    file = change.after.file(error.path)
    code = file.lines[error.line - 1][error.column - 1 :]
    # Read from its class, a field may be a column or another descriptor, whatever its annotation.
    if re.match(rf"(?:\w+\.)*[A-Z]\w*[a-z]\w*\.[a-z_]\w*\.{name}\b", code):
        return None
    receiver = re.match(r"\w+", code)
    is_imported = not receiver or any(each.alias == receiver[0] for each in file.facts.imports)
    # A variable's annotation may be wrong, and its value one of the project's own objects.
    is_exact = is_imported or kind in ("Literal", "CoroutineType")
    return "certain" if is_exact or not _is_a_member(change, name) else "likely"


def _of_own_class(change: Change, own: list[Class], name: str) -> Certainty | None:
    texts = [each.file.text for each in own]
    if any(_FRAMEWORKS.search(each) or python_modules.MAKES_NAMES.search(each) for each in texts):
        return None
    if not _is_a_member(change, name):
        return "certain"
    # Another class has that member, and may be a subclass of this one, or be mixed with it.
    heirs = re.compile(rf"class \w+(?:\[.*?\])?\([^)]*\b{own[0].name}\b")
    has_heirs = any(heirs.search(f.text) for f in change.after.mentioning(own[0].name, "python"))
    is_open = has_heirs or "Protocol" in own[0].bases or "Mixin" in own[0].name
    return None if is_open else "certain"


def _of_library_class(change: Change, error: Error, name: str) -> Certainty | None:
    """Weigh an attribute that an object may have through a subclass, which its library made."""
    was_used = any(f".{name}" in file.text for file in change.before.mentioning(name, "python"))
    if was_used or _is_a_member(change, name):
        return None
    is_called = f".{name}(" in change.after.file(error.path).code[error.line - 1]
    return "certain" if is_called else "likely"


def _is_a_member(change: Change, name: str) -> bool:
    """Tell whether any class of the project has a member of this name."""
    defines = re.compile(rf"(?m)^[ \t]+(?:(?:async )?def {name}\b|(?:self\.)?{name}\s*[:=](?!=))")
    return any(defines.search(file.text) for file in change.after.mentioning(name, "python"))


def _is_set_from_outside(change: Change, name: str) -> bool:
    sets = re.compile(rf"""(?<!self)\.{name}\s*=(?!=)|(?:setattr\(|backref).*["']{name}["']""")
    return any(sets.search(file.text) for file in change.after.mentioning(name, "python"))


def _unknown_keyword(change: Change, error: Error) -> str | None:
    """Return a keyword argument that no overload of the function takes."""
    signatures = "\n".join(re.findall(r"(?m)^info:   (.*)", error.details))
    if not signatures or not error.named or "**" in signatures or "omitted" in error.details:
        return None
    function = error.named[0].rpartition(".")[2]
    for call in python_context.calls_around(change, error):
        starts_here = (first_line(call), call.range().start.column) == (
            error.line,
            error.column - 1,
        )
        is_named = function.startswith("__") or text_of(call.field("function")).endswith(function)
        if starts_here and is_named:
            given = parts_of(call.field("arguments"))
            names = [text_of(a.field("name")) for a in given if a.kind() == "keyword_argument"]
            return next((name for name in names if not text.has_word(signatures, name)), None)
    return None
