"""Read the includes of C and C++, and find the files that they name."""

import posixpath
import re
from collections.abc import Iterator

from muscle_daemon.languages.modules import STAR, Import, ProjectFiles


def read_imports(directive: str) -> Iterator[Import]:
    if found := re.match(r'#\s*include\s*["<]([^">]+)', directive):
        yield Import(STAR, found[1])


def headers(files: ProjectFiles, importer: str, included: str) -> list[str]:
    """List the files that an include may mean. Only the build knows which folders it searches."""
    beside = files.first(posixpath.join(posixpath.dirname(importer), included))
    return beside or files.ending(included)
