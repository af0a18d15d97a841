"""Read PHP's `use` and `require`, and find the files that they name."""

import posixpath
import re
from collections.abc import Iterator

from muscle_daemon.languages.modules import OWN_FOLDER, STAR, Import, ProjectFiles

_USE = re.compile(r"use\s+(?:(?:function|const)\s+)?\\?(?:([\w\\]+)\\\{)?([^;}]*)")
_CLAUSE = re.compile(r"([\w\\]+)(?:\s+as\s+(\w+))?\s*(?:,|$)")
_REQUIRE = re.compile(
    r"""(?:require|include)(?:_once)?[ (]*(__DIR__\s*\.\s*)?["']([\w./-]+\.php)["'][ )]*$"""
)


def read_imports(statement: str) -> Iterator[Import]:
    """Yield what a statement imports. A path from the file's own folder starts with `./`."""
    if required := _REQUIRE.match(statement):
        yield Import(STAR, f".{required[2]}" if required[1] else required[2].removeprefix("./"))
    elif used := _USE.match(statement):
        for path, alias in _CLAUSE.findall(used[2]):
            whole = (f"{used[1]}\\{path}" if used[1] else path).lstrip("\\")
            name = whole.rpartition("\\")[2]
            yield Import(alias or name, whole, name)


def locate(files: ProjectFiles, importer: str, module: str) -> list[str]:
    folder = posixpath.dirname(importer)
    if module == OWN_FOLDER:
        return files.inside(folder, ".php")
    if module.endswith(".php"):
        return files.first(posixpath.join(folder, module), module)
    namespace, _, name = module.rpartition("\\")
    # An autoloader finds a class in a file of its name, and a function in one that it always loads.
    stems = [name] if name[:1].isupper() else ["functions", "helpers"]
    named = (path for stem in stems for path in files.ending(f"{stem}.php"))
    return [path for path in named if namespace_of(files.read(path)) == namespace]


def namespace_of(text: str) -> str:
    found = re.search(r"(?m)^(?:<\?php\b.*?)?\s*\bnamespace\s+([\w\\]+)\s*[;{]", text)
    return found[1] if found else ""
