"""Read the imports of Java, Kotlin and Scala, and find the files of the packages that they name."""

import posixpath
import re
from collections.abc import Iterator

from muscle_daemon.languages.modules import OWN_FOLDER, STAR, Import, ProjectFiles

_SUFFIXES = (".java", ".kt", ".scala")
_IMPORT = re.compile(r"import\s+(?:static\s+)?([\w.]+)\.(?:\{([^}]*)\}|([\w*]+(?: as \w+)?))")


def read_imports(statement: str) -> Iterator[Import]:
    if package := re.search(r"\bpackage\s+([\w.]+)", statement):
        yield Import(STAR, package[1])
    elif found := _IMPORT.match(statement):
        for name, alias in re.findall(
            r"([\w*]+)(?:\s*(?:=>|\bas\b)\s*(\w+))?", found[2] or found[3]
        ):
            is_star = name in ("*", "_")
            yield Import(STAR, found[1]) if is_star else Import(alias or name, found[1], name)


def locate(files: ProjectFiles, importer: str, module: str) -> list[str]:
    if module == OWN_FOLDER:
        return files.inside(posixpath.dirname(importer), *_SUFFIXES)
    tail = module.replace(".", "/")
    a_class = [path for suffix in _SUFFIXES for path in files.ending(tail + suffix)]
    folders = files.folders_ending(tail)
    return a_class or [path for folder in folders for path in files.inside(folder, *_SUFFIXES)]
