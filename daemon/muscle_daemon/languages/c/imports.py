"""Read the includes of C and C++, and find the files that they name."""

import posixpath
import re
from collections.abc import Iterator

from muscle_daemon.languages.modules import STAR, Import, ProjectFiles, opening_of


def read_imports(directive: str) -> Iterator[Import]:
    if found := re.match(r'#\s*include\s*["<]([^">]+)', directive):
        yield Import(STAR, found[1])
    elif opened := re.match(r"namespace\s+([\w:]+)", directive):
        yield from map(opening_of, re.findall(r"\w+", opened[1]))


def locate(files: ProjectFiles, importer: str, module: str) -> list[str]:
    """List an included header, and the source beside it that defines what it declares."""
    if len(found := headers(files, importer, module)) != 1:
        return []
    stem = posixpath.splitext(found[0])[0]
    return [*found, *files.first(*(f"{stem}.{suffix}" for suffix in ("c", "cc", "cpp", "cxx")))]


def headers(files: ProjectFiles, importer: str, included: str) -> list[str]:
    """List the files that an include may mean. Only the build knows which folders it searches."""
    beside = files.first(posixpath.join(posixpath.dirname(importer), included))
    return beside or files.ending(included)
