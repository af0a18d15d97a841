"""Put off loading code until it is used, since loading takes most of a private daemon's life.

After `postpone`, the statement `from package import module` loads nothing until an attribute of
the module is read. `from package.module import name` still loads the module at once. So a module
on the path of a plain review names its heavier neighbours in the first way, and imports types that
it needs only for annotations under `TYPE_CHECKING`.
"""

import builtins
import importlib
import importlib.util
import sys
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any


class _Postponed(ModuleType):
    # The standard library's LazyLoader is not safe with threads before Python 3.12.3.
    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module(self.__name__), name)


def postpone(top_package: str) -> None:
    """Make the modules below a package load on first use, for the rest of this process."""
    import_now = builtins.__import__

    def import_later(
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        if level or not fromlist or name.partition(".")[0] != top_package:
            return import_now(name, globals, locals, fromlist, level)
        parent = importlib.import_module(name)
        for child in fromlist:
            if hasattr(parent, "__path__") and not hasattr(parent, child):
                setattr(parent, child, _Postponed(f"{name}.{child}"))
        return parent

    builtins.__import__ = import_later


def skip_init(package: str) -> None:
    """Let a package's modules be imported without running its `__init__.py`."""
    if package not in sys.modules and (spec := importlib.util.find_spec(package)):
        sys.modules[package] = importlib.util.module_from_spec(spec)
