"""Describe the public Python names of a release, and find those that no longer work."""

import ast
import importlib
import inspect
from inspect import Parameter
from pathlib import Path

from pydantic import BaseModel

PACKAGES = ("muscle_client", "muscle_daemon", "muscle_hooks", "muscle_migrations")

_PREFIXES = {
    Parameter.VAR_POSITIONAL: "*",
    Parameter.VAR_KEYWORD: "**",
    Parameter.KEYWORD_ONLY: ":",
}


def described():
    """Map each module to its public names, and each name to its arguments.

    Members of a class appear as `Class.member`. A name that cannot be called maps to None.
    """
    modules = {}
    for name, path in _modules():
        module, names = importlib.import_module(name), {}
        for public in sorted({*_defined_in(path), *vars(module).get("__all__", ())}):
            value = getattr(module, public)
            names[public] = _arguments(value)
            for member in sorted(_members(value)):
                names[f"{public}.{member}"] = _arguments(getattr(value, member, None))
        modules[name] = names
    return modules


def broken(released):
    """List what a program written against the described release would trip over today."""
    problems = []
    for name, names in released.items():
        try:
            module = importlib.import_module(name)
        except ImportError:
            problems.append(f"{name} is gone")
            continue
        for public, arguments in names.items():
            if problem := _problem(module, public, arguments):
                problems.append(f"{name}:{public} {problem}")
    return problems


def _problem(module, public, arguments):
    name, _, member = public.partition(".")
    if not hasattr(module, name):
        return "is gone"
    value = getattr(module, name)
    if member:
        if not hasattr(value, member) and member not in _members(value):
            return "is gone"
        value = getattr(value, member, None)
    if arguments is None or _accepts(now := _arguments(value), arguments):
        return None
    return f"took ({arguments}) and now takes ({now})"


def _accepts(now, then):
    """Tell whether every call that fitted the old arguments also fits the new ones."""
    if now is None:
        return False
    old, new = then.split(), now.split()
    old_names, new_names = ([word.strip(":=") for word in words] for words in (old, new))
    positional = [word.rstrip("=") for word in old if not word.startswith((":", "**"))]
    required = {word.lstrip(":") for word in new if not word.endswith("=") and word[0] != "*"}
    return (
        [word.rstrip("=") for word in new[: len(positional)]] == positional
        and set(old_names) <= set(new_names)
        and required <= {word.lstrip(":") for word in old}
    )


def _modules():
    for package in PACKAGES:
        root = Path(importlib.import_module(package).__file__).parent
        for path in sorted(root.rglob("*.py")):
            parts = path.relative_to(root.parent).with_suffix("").parts
            parts = parts[:-1] if parts[-1] == "__init__" else parts
            # Alembic's script and the start-up shim run when imported, so no program imports them.
            is_script = parts[-1] == "env" or "shim" in parts[:-1]
            if not is_script and not any(part.startswith("_") for part in parts):
                yield ".".join(parts), path


def _defined_in(path):
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names = [node.name]
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            parts = (part for target in targets for part in ast.walk(target))
            names = [p.id for p in parts if isinstance(p, ast.Name) and type(p.ctx) is ast.Store]
        else:
            names = []
        yield from (name for name in names if not name.startswith("_"))


def _members(value):
    ours = [kind for kind in getattr(value, "__mro__", ()) if kind.__module__.startswith(PACKAGES)]
    names = {name for kind in ours for name in (*vars(kind), *inspect.get_annotations(kind))}
    return {name for name in names if not name.startswith("_") and name != "model_config"}


def _arguments(value):
    """Spell a signature as words: `:name` goes by keyword only, and `name=` has a default."""
    if not callable(value) or not getattr(value, "__module__", "").startswith(PACKAGES):
        return None
    if inspect.isclass(value) and issubclass(value, BaseModel):
        fields = value.model_fields.items()
        return " ".join(f":{name}" if f.is_required() else f":{name}=" for name, f in fields)
    if not inspect.isclass(value) and not inspect.isroutine(inspect.unwrap(value)):
        return None
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:  # An exception or a typed dict that defines no constructor.
        return None
    return " ".join(
        _PREFIXES.get(each.kind, "") + each.name + ("" if each.default is each.empty else "=")
        for each in parameters
    )
