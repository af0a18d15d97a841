"""Keep the names of earlier releases working. No feature imports this package.

`table.json` has four parts, in which modules are written without `muscle_daemon.`:

- `modules` maps an old module to the one that replaced it, and both import as the same object.
  `null` stands for an empty module, which holds only what `names` gives it.
- `names` lists, for each module, the names that have left it and where they are now. A name with
  no successor points into one of the adapter modules beside this file.
- `members` lists the renamed methods and attributes of each class.
- `schemas` gives the name under which `rpc.discover` published a model that has been renamed.
"""

import functools
import importlib
import json
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_PREFIX = "muscle_daemon."

with open(os.path.join(os.path.dirname(__file__), "table.json"), "rb") as _file:
    _TABLE = json.load(_file)

_MODULES: dict[str, str | None] = _TABLE["modules"]
_NAMES: dict[str, dict[str, str]] = _TABLE["names"]
_MEMBERS: dict[str, dict[str, dict[str, str]]] = _TABLE["members"]
MOVED = {old: new for old, new in _MODULES.items() if new}
SCHEMA_NAMES: dict[str, str] = _TABLE["schemas"]


class Forwarder:
    """An import finder, for the front of `sys.meta_path`, that serves the modules in the table."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if not name.startswith(_PREFIX):
            return None
        short = name.removeprefix(_PREFIX)
        if short in _MODULES:
            # An old package gets an empty path. With its successor's path, each child would be
            # loaded a second time under the old name.
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        if short not in _NAMES and short not in _MEMBERS:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _LoaderWithOldNames(name, spec.origin)
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        short = module.__name__.removeprefix(_PREFIX)
        if short in MOVED:
            sys.modules[module.__name__] = importlib.import_module(_PREFIX + MOVED[short])
        else:
            vars(module)["__all__"] = list(_NAMES.get(short, ()))
            _add_old_names(module)


class _LoaderWithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _add_old_names(module)


def _add_old_names(module: ModuleType) -> None:
    short = module.__name__.removeprefix(_PREFIX)
    vars(module)["__getattr__"] = functools.partial(_successor, short)
    for class_name, renamed in _MEMBERS.get(short, {}).items():
        owner = getattr(module, class_name)
        for old, new in renamed.items():
            member = getattr(owner, new, None)
            setattr(owner, old, member if callable(member) else _alias_of(new))


def _successor(module: str, name: str) -> Any:
    if name not in _NAMES.get(module, ()):
        raise AttributeError(f"module {_PREFIX + module!r} has no attribute {name!r}")
    home, _, new_name = _NAMES[module][name].partition(":")
    return getattr(importlib.import_module(_PREFIX + home), new_name)


def _alias_of(name: str) -> property:
    return property(lambda self: getattr(self, name), lambda self, to: setattr(self, name, to))
