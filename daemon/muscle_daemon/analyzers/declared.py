"""Read what a project has told ruff, flake8 or pylint: its builtins, and what to leave out."""

import contextlib
import fnmatch
import functools
import os
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from muscle_client.wire.decoding import read_text
from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain import globs

_TOML_FILES = (".ruff.toml", "ruff.toml", "pyproject.toml")
_INI_FILES = (".flake8", "setup.cfg", "tox.ini", ".pylintrc", "pylintrc")
_STUB = "__builtins__.pyi"
_MOST_EXTENDS = 5


class _Choice(NamedTuple):
    """Holds one entry of `select` or `ignore`. Of those that name a rule, the greatest decides."""

    precision: int
    depth: int
    is_ignored: bool
    selector: str


class Declared(NamedTuple):
    builtins: frozenset[str] = frozenset()
    ignores: tuple[tuple[str, str, list[str]], ...] = ()
    """Each row has a settings file's folder, a glob, and the rules ignored where that matches."""
    choices: tuple[_Choice, ...] = ()
    excludes: tuple[tuple[str, str], ...] = ()
    """Each row has a settings file's folder and a glob."""

    def is_ignored(self, path: str, rule: str) -> bool:
        choice = max((each for each in self.choices if _selects(each.selector, rule)), default=None)
        if choice and choice.is_ignored:
            return True
        if any(_excludes(glob, path[len(folder) :].lstrip("/")) for folder, glob in self.excludes):
            return True
        return any(
            _selects(selector, rule) and _matches(glob, path[len(folder) :].lstrip("/"))
            for folder, glob, selectors in self.ignores
            for selector in selectors
        )


def reader(root: str) -> Callable[[str], Declared]:
    """Return a function that says what is declared for a path. It reads each folder once."""

    @functools.cache
    def declared(folder: str) -> Declared:
        above = declared(folder.rpartition("/")[0]) if folder else Declared()
        builtins, ignores = set(above.builtins), list(above.ignores)
        choices, excludes = list(above.choices), list(above.excludes)
        present = _present(os.path.join(root, folder))
        for file in filter(present.__contains__, (*_TOML_FILES, *_INI_FILES)):
            # A file that the linter itself would refuse declares nothing.
            with contextlib.suppress(ValueError, TypeError, AttributeError):
                for table in _tables(os.path.join(root, folder, file)):
                    for key, value in table.items():
                        name = key.replace("_", "-").removeprefix("extend-")
                        if name in ("builtins", "additional-builtins"):
                            builtins.update(_words(value))
                        elif name == "per-file-ignores":
                            ignores += [(folder, glob, rules) for glob, rules in _rows(value)]
                        elif name in ("select", "ignore"):
                            choices += _choices(value, folder, is_ignored=name == "ignore")
                        elif name == "exclude":
                            listed = _words(value) if isinstance(value, str) else map(str, value)
                            excludes += [(folder, glob) for glob in listed]
        stub = _text(os.path.join(root, folder, _STUB)) if _STUB in present else ""
        builtins.update(re.findall(r"(?m)^(?:def |class )?(\w+)", stub))
        return Declared(frozenset(builtins), tuple(ignores), tuple(choices), tuple(excludes))

    return lambda path: declared(path.rpartition("/")[0])


def _present(folder: str) -> set[str]:
    with contextlib.suppress(OSError):
        return set(os.listdir(folder))
    return set()


def _tables(path: str, extends: int = _MOST_EXTENDS) -> Iterator[dict[str, Any]]:
    """Yield each table of linter settings in a file, and in those that it extends."""
    if not (text := _text(path)):
        return
    import configparser  # Most reviews read no such file.

    from muscle_daemon.system import toml_text

    if os.path.basename(path) in _INI_FILES:
        parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
        with contextlib.suppress(configparser.Error):
            parser.read_string(text)
        sections = (s for s in parser.sections() if s.lower().endswith(("flake8", "variables")))
        yield from (dict(parser[section]) for section in sections)
        return
    ruff = toml_text.loads(text)
    if path.endswith("pyproject.toml"):
        tools = ruff.get("tool", {})
        ruff = tools.get("ruff", {})
        yield from (tools.get("flake8", {}), tools.get("pylint", {}).get("variables", {}))
    yield from (ruff, ruff.get("lint", {}))
    if extends and "extend" in ruff:
        yield from _tables(os.path.join(os.path.dirname(path), ruff["extend"]), extends - 1)


def _text(path: str) -> str:
    with contextlib.suppress(MuscleError):
        return read_text(path, regular=True)
    return ""


def _words(value: Any) -> list[str]:
    return re.findall(r"[^\s,]+", value if isinstance(value, str) else " ".join(value))


def _choices(value: Any, folder: str, *, is_ignored: bool) -> list[_Choice]:
    return [
        _Choice(0 if selector == "ALL" else len(selector), len(folder), is_ignored, selector)
        for selector in _words(value)
    ]


def _rows(value: Any) -> Iterator[tuple[str, list[str]]]:
    """Read ruff's table, or flake8's text of the form `a.py, b/*.py: F821, E722`."""
    if isinstance(value, dict):
        yield from ((glob, _words(rules)) for glob, rules in value.items())
        return
    form = r"([^:]+):((?: ?[A-Z]+\d*(?!\S))*)"
    for files, rules in re.findall(form, " ".join(_words(value))[:100_000] + " :"):
        yield from ((glob, rules.split()) for glob in files.split())


def _selects(selector: str, rule: str) -> bool:
    """Tell whether a code or its start names a rule: `S` names S307, but not SIM222."""
    is_whole = len(selector) >= len(rule.rstrip("0123456789")) or selector == "PL"
    return selector == "ALL" or (rule.startswith(selector) and is_whole)


def _matches(glob: str, path: str) -> bool:
    """Match as both linters do: by the file's name, or by its path from the settings file."""
    forms = globs.alternatives(glob.removeprefix("!").removeprefix("./"))
    forms += [form.replace("**/", "") for form in forms]
    names = path, os.path.basename(path)
    found = any(fnmatch.fnmatchcase(name, form) for form in forms for name in names)
    return found != glob.startswith("!")


def _excludes(glob: str, path: str) -> bool:
    """Match a file or a folder above it: by its name, or by its path if the glob has a `/`."""
    forms = globs.alternatives(glob.removeprefix("./").rstrip("/"))
    forms += [form.replace("**/", "") for form in forms]
    parts = path.split("/")
    names = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
    if "/" not in glob:
        names += parts
    return any(fnmatch.fnmatchcase(name, form) for form in forms for name in names)
