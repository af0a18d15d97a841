"""This module runs when the project's own interpreter starts, which may be Python 3.8.

It follows the settings from `python_path.py`: imports that lead into the user's checkout go to the
copy under test instead, and watched statements create a marker file when they run. It also gives
pytest the plugin beside this file, and starts the recorder there if it is asked to.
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
_HERE = os.path.dirname(__file__)
_PLUGIN = "muscle_pytest"
_STARTED_BY = os.environ.get("PYTEST_CURRENT_TEST")
_OTHER_PLUGINS = os.environ.get("PYTEST_PLUGINS")

running = "?"
"""The plugin keeps here the name of the test that runs or of the test file that loads, or ""."""
recorder: Any = None


def reported_name(node_id: str) -> str:
    """Convert pytest's `a/b.py::C::d[e]` to `a.b.C::d[e]`, the test's name in a report."""
    name, bracket, parameters = node_id.partition("[")
    file, *parts = name.split("::")
    module = (file[:-3] if file.endswith(".py") else file).replace("/", ".")
    owner, test = ".".join([module, *parts[:-1]]), "".join(parts[-1:]) + bracket + parameters
    # `test_results` gives a test that is named like its module that name only once.
    return owner if owner == test else f"{owner}::{test}"


def excuse(test: str) -> None:
    """Note a test that is expected to fail, which a report calls passed if it does not."""
    _append(os.path.join(_ORDERS["out"], "excused"), test)


def forget_plugin() -> None:
    """Keep the plugin from the programs that tests start, which may not find it."""
    os.environ.pop("PYTEST_PLUGINS", None)
    if _OTHER_PLUGINS:
        os.environ["PYTEST_PLUGINS"] = _OTHER_PLUGINS


class _PluginOffer:
    """Names the plugin to pytest once that is imported, and finds the plugin's file."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name == "_pytest.config" and _PLUGIN not in sys.modules:
            os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, [_OTHER_PLUGINS, _PLUGIN]))
        return _beside(name) if name == _PLUGIN else None


def _beside(name: str) -> ModuleSpec | None:
    return importlib.util.spec_from_file_location(name, os.path.join(_HERE, f"{name}.py"))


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
def _append(
    path: str, line: str, create: Any = os.open, write: Any = os.write, close: Any = os.close
) -> None:
    try:
        file = create(path, os.O_CREAT | os.O_WRONLY | os.O_APPEND)
        write(file, line.encode(errors="replace") + b"\n")
        close(file)
    except OSError:
        pass


def _mark(path: str) -> None:
    if (path, running) not in _marked:
        _marked.add((path, running))
        _append(path, running)


def _code(self: SourceFileLoader, fullname: str) -> Any:
    lines = _ORDERS["marks"].get(os.path.realpath(self.path))
    if lines is None:
        return _plain_code(self, fullname)
    tree = ast.parse(self.get_data(self.path), self.path)
    rows = importlib.util.decode_source(self.get_data(self.path)).split("\n")
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Lambda):
            if mark := _mark_for(node.body, rows, lines):
                either = ast.BoolOp(ast.Or(), [mark.value, node.body])
                node.body = ast.copy_location(either, node.body)
            continue
        for field in ("body", "orelse", "finalbody"):
            if isinstance(body := getattr(node, field, None), list):
                pairs = ((_mark_for(each, rows, lines), each) for each in body)
                body[:] = [each for pair in pairs for each in pair if each]
    _mark(lines["0"])
    return compile(tree, self.path, "exec", dont_inherit=True)


def _mark_for(node: Any, rows: list[str], lines: dict[str, str]) -> Any:
    """Make the statement that marks a node, if it is watched by its line or by its exact place."""
    line = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
    column = len(rows[line - 1].encode()[: node.col_offset].decode(errors="ignore"))
    if isinstance(node, ast.stmt):
        path = lines.get(f"{line}:{column}") or lines.get(str(line))
    else:
        path = lines.get(f"{line}:{column}") or _around_parentheses(line, column, rows, lines)
    if not path or getattr(node, "module", None) == "__future__":
        return None
    call = ast.parse(f"__muscle_mark__({path!r})").body[0]
    for each in ast.walk(call):
        ast.copy_location(each, node)
    return call


def _around_parentheses(line: int, column: int, rows: list[str], lines: dict[str, str]) -> Any:
    """Look for the mark of a lambda's body at a parenthesis before it, which `ast` leaves out."""
    while True:
        if column == 0 and line > 1:
            line, column = line - 1, len(rows[line - 2])
        elif column and rows[line - 1][column - 1] in "( \t":
            column -= 1
            if path := lines.get(f"{line}:{column}"):
                return path
        else:
            return None


def _record() -> Any:
    spec: Any = _beside("muscle_usage")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    started = module.Recorder(_ORDERS["root"], _ORDERS["out"])
    try:
        started.start()
    except ValueError:  # Another tool has taken its place in `sys.monitoring`.
        return None
    return started


def _start() -> None:
    global running, recorder
    sys.path[:] = [
        _moved(entry) if _ORDERS["homes"] else entry for entry in sys.path if entry != _HERE
    ]
    if _ORDERS["homes"]:
        sys.meta_path.insert(0, _Redirect)
    if _ORDERS["marks"]:
        vars(builtins)["__muscle_mark__"] = _mark
        SourceFileLoader.get_code = _code  # type: ignore[method-assign, assignment]
    if _STARTED_BY:
        running = reported_name(_STARTED_BY.rpartition(" (")[0])
        if _ORDERS.get("record"):
            _append(os.path.join(_ORDERS["out"], "unbounded"), running)
    elif _ORDERS.get("out"):
        sys.modules["muscle_shim"] = sys.modules[__name__]
        sys.meta_path.insert(0, _PluginOffer)
        # Before Python 3.12, recording slows the tests down.
        if _ORDERS["record"] == "always" or (_ORDERS["record"] and hasattr(sys, "monitoring")):
            recorder = _record()
    # This module hides one that the environment may have of its own.
    hidden = PathFinder.find_spec("sitecustomize")
    if hidden and hidden.loader:
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))


_start()
