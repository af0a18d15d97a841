"""Read Rust's `use` declarations, and find the files of the modules that they name."""

import posixpath
import re
from collections.abc import Iterator

from muscle_daemon.languages.modules import STAR, Import, ProjectFiles, folders_up_from

_ROOTS = ("lib.rs", "main.rs")


def read_imports(declaration: str) -> Iterator[Import]:
    paths = re.sub(r"//.*", "", declaration).partition("use")[2]
    prefixes: list[list[str]] = [[]]
    for path, alias, ending in re.findall(r"\s*([\w:*#]*)(?:\s+as\s+(\w+))?\s*([{},;])", paths):
        parts = prefixes[-1] + [part for part in path.split("::") if part]
        if ending == "{":
            prefixes.append(parts)
            continue
        if path:
            *module, name = parts[:-1] if parts[-1] == "self" and parts[:-1] else parts
            if name == STAR:
                yield Import(STAR, ".".join(module))
            elif module:
                yield Import(alias or name, ".".join(module), name)
        if ending == "}" and len(prefixes) > 1:
            prefixes.pop()


def locate(files: ProjectFiles, importer: str, module: str) -> list[str]:
    head, *rest = module.split(".")
    is_index = posixpath.basename(importer) in (*_ROOTS, "mod.rs")
    folder = posixpath.dirname(importer) if is_index else importer.removesuffix(".rs")
    if head == "crate":
        above = folders_up_from(importer)
        folder = next((each for each in above if _module(files, each, _ROOTS)), above[0])
    elif head == "super":
        folder = posixpath.dirname(folder)
        while rest[:1] == ["super"]:
            folder, rest = posixpath.dirname(folder), rest[1:]
    elif head != "self":
        child = posixpath.join(folder, head)
        folder = child if _module(files, child) else _crate(files, head) or child
    return _module(files, posixpath.join(folder, *rest))


def _module(
    files: ProjectFiles, folder: str, indexes: tuple[str, ...] = ("mod.rs", *_ROOTS)
) -> list[str]:
    beside = [f"{folder}.rs"] if "mod.rs" in indexes else []
    return files.first(*beside, *(posixpath.join(folder, name) for name in indexes))


def _crate(files: ProjectFiles, name: str) -> str | None:
    """Return the source folder of the workspace's crate with this name."""
    for manifest in files.ending("Cargo.toml"):
        named = re.search(r'(?m)^name\s*=\s*"([^"]+)"', files.read(manifest))
        if named and named[1].replace("-", "_") == name:
            return posixpath.join(posixpath.dirname(manifest), "src")
    return None
