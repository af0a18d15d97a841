"""Which files use which, going by names in import lines. It is a guess, in any language."""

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
_AIDS = re.compile(r"(?:^|/)(?:testdata/|fixtures?/|__mocks__/|conftest\.py)")
_HEAD = 20_000


class Imports:
    def __init__(self) -> None:
        self._by_name: defaultdict[tuple[str, str], list[str]] = defaultdict(list)

    def add(self, path: str, text: str) -> None:
        names = set(re.findall(r"[\w-]+", " ".join(_IMPORT.findall(text[:_HEAD]))))
        if is_test(path):  # It is named for its subject, which it may reach in any way.
            names.add(_subject(path))
        for name in names:
            self._by_name[_family(path), name].append(path)

    def users(self, paths: Iterable[str]) -> set[str]:
        """The other files that import one of these, and the tests that are named for one."""
        own = set(paths)
        keys = {(_family(path), name) for path in own for name in _names_of(path)}
        return {user for key in keys for user in self._by_name.get(key, ())} - own

    def tests(self, path: str) -> list[str]:
        """Those that are named for the file come first."""
        folder = posixpath.dirname(path)
        found = (user for user in self.users([path]) if is_test(user) and not _AIDS.search(user))
        return sorted(
            found,
            key=lambda test: (
                _subject(test) != _stem(path),
                posixpath.dirname(test) != folder,
                test,
            ),
        )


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
