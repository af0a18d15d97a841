"""This module runs when the project's own interpreter starts, which may be Python 3.8.

It follows the settings from `python_path.py`: imports that lead into the user's checkout go to the
copy under test instead, and watched statements create a marker file when they run.
"""

from __future__ import annotations

import ast
import builtins
import importlib.util
import json
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ORDERS = json.loads(os.environ.get("MUSCLE_PYTHON_SHIM") or '{"homes": [], "marks": {}}')
_PREFIXES = tuple(os.path.realpath(prefix) + "/" for prefix in (sys.prefix, sys.base_prefix))
_plain_code = SourceFileLoader.get_code
_marked: set[tuple[str, str]] = set()


def _moved(path: str) -> str:
    real = os.path.realpath(path) + "/"
    if os.path.isabs(path) and not real.startswith((*_PREFIXES, _ORDERS["root"] + "/")):
        for home in _ORDERS["homes"]:
            if real.startswith(home + "/"):
                return str(_ORDERS["root"] + real[len(home) : -1])
    return path


class _Redirect:
    """Redirects imports made through an editable install's finder or a path added later."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec: ModuleSpec | None = getattr(finder, "find_spec", lambda *_: None)(
                name, path, target
            )
            if spec is None:
                continue
            if spec.has_location and spec.origin and _moved(spec.origin) != spec.origin:
                if os.path.exists(_moved(spec.origin)):
                    return importlib.util.spec_from_file_location(name, _moved(spec.origin))
                if spec.origin.endswith(".py"):
                    raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            return spec
        return None


# The functions are bound now, before any test can replace them with mocks.
def _mark(
    path: str,
    create: Any = os.open,
    write: Any = os.write,
    close: Any = os.close,
    variable: Any = os.environ.get,
) -> None:
    test = variable("PYTEST_CURRENT_TEST", "")
    if (path, test) not in _marked:
        _marked.add((path, test))
        try:
            file = create(path, os.O_CREAT | os.O_WRONLY | os.O_APPEND)
            write(file, test.encode(errors="replace") + b"\n")
            close(file)
        except OSError:
            pass


def _code(self: SourceFileLoader, fullname: str) -> Any:
    lines = _ORDERS["marks"].get(os.path.realpath(self.path))
    if lines is None:
        return _plain_code(self, fullname)
    tree = ast.parse(self.get_data(self.path), self.path)
    for node in list(ast.walk(tree)):
        for field in ("body", "orelse", "finalbody"):
            if isinstance(body := getattr(node, field, None), list):
                body[:] = [each for statement in body for each in _with_mark(statement, lines)]
    _mark(lines["0"])
    return compile(tree, self.path, "exec", dont_inherit=True)


def _with_mark(statement: ast.stmt, lines: dict[str, str]) -> list[ast.stmt]:
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
    if str(first) not in lines or getattr(statement, "module", None) == "__future__":
        return [statement]
    call = ast.parse(f"__muscle_mark__({lines[str(first)]!r})").body[0]
    for node in ast.walk(call):
        ast.copy_location(node, statement)
    return [call, statement]


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [
        _moved(entry) if _ORDERS["homes"] else entry for entry in sys.path if entry != here
    ]
    if _ORDERS["homes"]:
        sys.meta_path.insert(0, _Redirect)
    if _ORDERS["marks"]:
        vars(builtins)["__muscle_mark__"] = _mark
        SourceFileLoader.get_code = _code  # type: ignore[method-assign, assignment]
    # This module hides one that the environment may have of its own.
    hidden = PathFinder.find_spec("sitecustomize")
    if hidden and hidden.loader:
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))


_start()
