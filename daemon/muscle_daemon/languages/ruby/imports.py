"""Read Ruby's `require` and `require_relative`, and find the files that they name."""

import posixpath
import re
from collections.abc import Iterator

from muscle_daemon.languages.modules import OWN_FOLDER, STAR, Import, ProjectFiles

_REQUIRE = re.compile(r"""require(_relative)?[ (]*["']([\w./-]+)["']\)?$""")


def read_imports(statement: str) -> Iterator[Import]:
    """Yield what a statement requires. The module of a `require_relative` starts with `./`."""
    if found := _REQUIRE.match(statement):
        module = found[2].removesuffix(".rb")
        yield Import(STAR, f"./{module}" if found[1] else module.removeprefix("./"))


def locate(files: ProjectFiles, importer: str, module: str) -> list[str]:
    if module == OWN_FOLDER:
        return []
    if module.startswith("./"):
        return files.first(posixpath.join(posixpath.dirname(importer), f"{module}.rb"))
    on_the_path = (files.ending(f"{folder}/{module}.rb") for folder in ("lib", "spec", "test"))
    return next(filter(None, on_the_path), files.first(f"{module}.rb"))
