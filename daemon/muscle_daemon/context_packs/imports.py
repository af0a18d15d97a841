"""Guess which files use which, in any language, from the names in their import lines."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from muscle_daemon import languages
from muscle_daemon.languages import is_test

_IMPORT = re.compile(
    r"(?m)^[ \t]*(?:(?:from +\S+ +)?import *\([^)]{0,4000}\)"
    rf"|(?:pub +)?(?:{languages.any_word('imports')}"
    r"|from|require\w*|# *include|source)\b.{0,300}"
    r"|(?:\}|export ).{0,200}\bfrom .{0,200}|(?:const|let|var) .{0,200}\brequire\(.{0,200})"
)
_TEST_AFFIX = re.compile(r"^tests?_|[._-](?:test|spec)s?$|Tests?$")
_TEST_HELPERS = re.compile(r"(?:^|/)(?:testdata/|fixtures?/|__mocks__/|conftest\.py)")
_HEAD_LENGTH = 20_000


class Imports:
    def __init__(self) -> None:
        self._by_name: defaultdict[tuple[str, str], list[str]] = defaultdict(list)

    def add(self, path: str, text: str) -> None:
        names = set(re.findall(r"[\w-]+", " ".join(_IMPORT.findall(text[:_HEAD_LENGTH]))))
        if is_test(path):  # A test is named after its subject, which it may not import.
            names.add(_subject(path))
        for name in names:
            self._by_name[_family(path), name].append(path)

    def users(self, paths: Iterable[str]) -> set[str]:
        """Return the other files that import any of `paths`, and the tests named after them."""
        own = set(paths)
        keys = {(_family(path), name) for path in own for name in _names_of(path)}
        return {user for key in keys for user in self._by_name.get(key, ())} - own

    def tests(self, path: str) -> list[str]:
        """List a file's tests, starting with those named after it and those in its folder."""
        folder, stem = posixpath.dirname(path), _stem(path)
        found = (t for t in self.users([path]) if is_test(t) and not _TEST_HELPERS.search(t))
        return sorted(found, key=lambda t: (_subject(t) != stem, posixpath.dirname(t) != folder, t))


def _names_of(path: str) -> list[str]:
    folder, stem = posixpath.basename(posixpath.dirname(path)), _stem(path)
    spec = languages.spec_of(path)
    if stem in spec.index_files.split():
        return [folder]
    return [folder, stem] if spec.folder_is_module else [stem]


def _subject(test: str) -> str:
    return _TEST_AFFIX.sub("", _stem(test))


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _family(path: str) -> str:
    """Group the files that may import each other. Python does not import a Go file, say."""
    spec = languages.spec_of(path)
    return spec.name if spec.imports_only_itself else ""
