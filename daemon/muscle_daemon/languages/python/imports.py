"""Read Python's imports, and find the files that they name."""

import posixpath
import re
from collections.abc import Iterator

from muscle_daemon.languages.modules import Import, ProjectFiles, folders_up_from

_FROM = re.compile(r"from\s*([\w.]+?)\s*\bimport\b(.*)", re.S)
_NAME = re.compile(r"([\w.]+|\*)(?:\s+as\s+(\w+))?")


def read_imports(statement: str) -> Iterator[Import]:
    statement = re.sub(r"#.*", "", statement)
    if found := _FROM.match(statement):
        for name, alias in _NAME.findall(found[2]):
            yield Import(alias or name, found[1], name.strip("*"))
    else:
        for module, alias in _NAME.findall(statement.removeprefix("import")):
            yield Import(alias or module, module)


def locate(files: ProjectFiles, importer: str, module: str) -> list[str]:
    name = module.lstrip(".")
    stem = name.replace(".", "/")
    forms = [f"{stem}/__init__.py", f"{stem}.py", f"{stem}.pyi"] if name else ["__init__.py"]
    above = folders_up_from(importer)
    if dots := len(module) - len(name):
        return files.first(
            *(posixpath.join(f, form) for f in above[dots - 1 : dots] for form in forms)
        )

    def is_root(folder: str) -> bool:
        return not folder or not files.first(posixpath.join(folder, "__init__.py"))

    roots = [folder for folder in above if is_root(folder)]
    if near := files.first(*(posixpath.join(root, form) for root in roots for form in forms)):
        return near
    # Only a package can be installed from elsewhere in the project. A lone `json.py` is a namesake.
    forms = forms[:2] if "/" in stem else forms[:1]
    found = [
        path
        for form in forms
        for path in files.ending(form)
        if is_root(path.removesuffix(form).rstrip("/"))
    ]
    return found if len(found) == 1 else []
