"""Read Go's imports, and find the files of the packages that they name."""

import posixpath
import re
from collections.abc import Iterator

from muscle_daemon.languages.modules import OWN_FOLDER, STAR, Import, ProjectFiles


def read_imports(spec: str) -> Iterator[Import]:
    if spec.startswith("package"):
        yield Import(STAR, OWN_FOLDER)
    elif found := re.match(r'([\w.]*)\s*["`]([^"`]+)', spec):
        alias, module = found.groups()
        usual = posixpath.basename(re.sub(r"/v\d+$", "", module))
        yield Import(STAR if alias == "." else alias or usual, module)
        if not alias and usual != posixpath.basename(module):
            yield Import(posixpath.basename(module), module)


def locate(files: ProjectFiles, importer: str, module: str) -> list[str]:
    if module == OWN_FOLDER:
        own = files.inside(posixpath.dirname(importer), ".go")
        return own if importer.endswith("_test.go") else _without_tests(own)
    for manifest in files.ending("go.mod"):
        named = re.search(r"(?m)^module\s+(\S+)", files.read(manifest))
        if named and f"{module}/".startswith(f"{named[1]}/"):
            folder = posixpath.dirname(manifest) + module.removeprefix(named[1])
            if found := files.inside(folder.strip("/"), ".go"):
                return _without_tests(found)
    return []


def _without_tests(paths: list[str]) -> list[str]:
    return [path for path in paths if not path.endswith("_test.go")]
