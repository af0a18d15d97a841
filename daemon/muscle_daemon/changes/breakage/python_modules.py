"""Tell whether a Python module, or a name in one, is really missing when ty cannot find it."""

import os
import posixpath
import re
import sys
from collections.abc import Sequence

from muscle_daemon.changes import text
from muscle_daemon.changes.breakage import type_checker
from muscle_daemon.changes.versions import Change

MAKES_NAMES = re.compile(
    r"(?m)globals\(\)|sys\.modules\[|setattr\(|__dict__\.update|vars\(self\)|^from \S+ import \*"
)
"""This matches code that can define names which no checker sees."""

_WITHOUT_STUBS = ("distutils", "lib2to3", "test", "idlelib")


def is_missing(change: Change, importer: str, module: str) -> bool:
    """Tell whether a module should be in the project, or inside an installed package, and is not.

    A whole package that is not installed is no mistake in the code.
    """
    parts = module.lstrip(".").split(".")
    if dots := len(module) - len(module.lstrip(".")):
        start = "/".join(importer.split("/")[:-dots])
        return bool(parts[0]) and not _is_built_below(change, start, parts)
    # Only a script imports its neighbours by their bare names.
    folder = posixpath.dirname(importer)
    beside = [] if posixpath.join(folder, "__init__.py") in change.after.paths else [folder]
    for version in (change.after, change.before):
        for root in [*type_checker.roots(version), *beside]:
            home = posixpath.join(root, parts[0])
            if version.project.first(f"{home}.py", f"{home}/__init__.py"):
                is_known = len(parts) > 1 or version is change.before
                return is_known and not _is_built_below(change, root, parts)
    *above, stem = parts
    if not above or stem.startswith("_"):
        return False
    if above[0] in sys.stdlib_module_names:
        return len(above) == 1 and above[0] not in _WITHOUT_STUBS
    is_package = any(os.path.isfile(f"{path}/__init__.py") for path in _installed(change, above))
    return is_package and _library_lacks(change, above, stem)


def lacks(change: Change, module: str, name: str) -> bool:
    parts, project = module.lstrip(".").split("."), change.after.project
    tail = "/".join(parts)
    own = project.ending(f"{tail}.py") + project.ending(f"{tail}/__init__.py")
    folders = project.folders_ending(tail)
    # A folder with no `__init__.py` gives way to a library of its name, which may not be installed.
    if folders and not own and "." not in module:
        return bool(change.before.project.ending(f"{tail}/{name}.py"))
    if folders or own:
        is_dynamic = any(MAKES_NAMES.search(file.text) for file in change.after.files(own))
        return not is_dynamic and not any(_is_built(change, folder, name) for folder in folders)
    if name.startswith("_"):  # Stubs leave out private names.
        return False
    return parts[0] in sys.stdlib_module_names or _library_lacks(change, parts, name)


def _installed(change: Change, parts: Sequence[str]) -> list[str]:
    folders = type_checker.site_packages(type_checker.environment(change.task))
    return [os.path.join(folder, *parts) for folder in folders]


def _library_lacks(change: Change, parts: Sequence[str], name: str) -> bool:
    for stem in _installed(change, parts):
        for path in filter(os.path.isfile, (f"{stem}.py", f"{stem}/__init__.py")):
            with open(path, errors="replace") as file:
                source = file.read()
            beside = os.listdir(stem) if os.path.isdir(stem) else []
            is_a_module = any(each.partition(".")[0] == name for each in beside)
            is_dynamic = "globals()" in source or "sys.modules[" in source
            return not (is_a_module or is_dynamic or text.has_word(source, name))
    return False


def _is_built_below(change: Change, folder: str, parts: Sequence[str]) -> bool:
    """Find the first part of a module's name that is no folder, and tell whether it is built."""
    for part in parts:
        path = posixpath.join(folder, part)
        if not any(each.startswith(f"{path}/") for each in change.after.paths):
            was_there = change.before.project.first(f"{path}.py", f"{path}/__init__.py")
            return not was_there and _is_built(change, folder, part)
        folder = path
    return True


def _is_built(change: Change, folder: str, stem: str) -> bool:
    """Tell whether a module is compiled or generated, so that no Python file of it is tracked."""
    path = posixpath.join(folder, stem)
    has_source = any(
        each.startswith(f"{path}.") for each in change.after.project.inside(folder, "")
    )
    if has_source or re.search(r"_pb2(?:_grpc)?$|^_", stem):
        return True
    return change.has_unlisted(folder, f"{stem}.") or change.is_ignored(f"{path}.py", f"{path}/")
