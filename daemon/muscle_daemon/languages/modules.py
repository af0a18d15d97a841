"""The types with which each language says what an import names, and which files hold that."""

import functools
import importlib
import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

STAR = "*"
"""This alias means that an import brings in all of a module's names."""
OWN_FOLDER = "."
"""This module stands for the other files of a folder that is one namespace."""


class Import(NamedTuple):
    alias: str
    """The alias is the name under which the importing file knows the thing."""
    module: str
    """The module is written as in the source. It is empty for a name in the file itself."""
    member: str = ""
    """The member is a name inside the module. Without one, the module itself is imported."""


class ProjectFiles:
    """Answers questions about a project's paths. `read` gives a file's text, or nothing."""

    def __init__(self, paths: Collection[str], read: Callable[[str], str]) -> None:
        self.paths = paths
        self.read = functools.cache(read)
        self._named: defaultdict[str, list[str]] = defaultdict(list)
        self._inside: defaultdict[str, list[str]] = defaultdict(list)
        for path in paths:
            folder, _, name = path.rpartition("/")
            self._named[name].append(path)
            self._inside[folder].append(path)

    def first(self, *candidates: str) -> list[str]:
        """Return the first candidate that exists, in a list, or else an empty list."""
        return [path for path in map(posixpath.normpath, candidates) if path in self.paths][:1]

    def ending(self, tail: str) -> list[str]:
        """List the files whose paths end with these whole folder and file names."""
        named = self._named.get(posixpath.basename(tail), [])
        return [path for path in named if f"/{path}".endswith(f"/{tail}")]

    def folders_ending(self, tail: str) -> list[str]:
        return [folder for folder in self._inside if f"/{folder}".endswith(f"/{tail}")]

    def inside(self, folder: str, *suffixes: str) -> list[str]:
        return [path for path in self._inside.get(folder, []) if path.endswith(suffixes)]


def opening_of(namespace: str) -> Import:
    """Return the entry by which a file's facts say that it adds to a namespace."""
    return Import(f"{namespace}::", "")


def on_first_use(module: str, function: str) -> Callable[..., Any]:
    """Stand in for a function, so that its module is not loaded when the daemon starts."""
    return lambda *arguments: getattr(importlib.import_module(module), function)(*arguments)


def folders_up_from(path: str) -> list[str]:
    """List the folders that hold a path, nearest first. The root is the empty string."""
    parts = path.split("/")
    return ["/".join(parts[:count]) for count in range(len(parts) - 1, -1, -1)]
