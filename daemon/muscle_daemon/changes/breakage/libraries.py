"""Read installed libraries. One lacks a name for certain if the word is in none of its files."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator

from muscle_daemon.changes import text
from muscle_daemon.changes.versions import Change
from muscle_daemon.languages.modules import folders_up_from
from muscle_daemon.system.programs import find_program

_MOST_BYTES = 30_000_000
_NPM_PACKAGE = re.compile(r"(?:@[\w.-]+/)?\w[\w.-]*")
_NPM_CODE = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts")
_PASSES_ON = re.compile(
    r"""export\s*\*\s*from\s*['"][^.]|(?:exports\s*=|[eE]xportStar\(|__export\()\s*require\(['"][^.]|\.node['"]"""
)


def npm_lacks(change: Change, importer: str, module: str, name: str) -> bool:
    package = _NPM_PACKAGE.match(module)
    # What is installed may be older than a manifest that has just changed.
    if not package or name == "default" or _changes(change, "package.json", package[0]):
        return False
    homes = (
        os.path.join(home, folder, "node_modules")
        for home in change.task.homes
        for folder in folders_up_from(importer)
    )
    home = next((each for each in homes if os.path.isdir(f"{each}/{package[0]}")), None)
    if not home or "node_modules" not in os.path.realpath(f"{home}/{package[0]}"):
        return False
    code = _all_text((f"{home}/{package[0]}", f"{home}/@types/{package[0]}"), _NPM_CODE, deep=True)
    is_augmented = any(
        f"module {q}{module}{q}" in f.text
        for f in change.after.mentioning(name, "javascript")
        for q in "'\""
    )
    return (
        bool(code)
        and not is_augmented
        and not text.has_word(code, name)
        and not _PASSES_ON.search(code)
    )


def go_source(change: Change, importer: str, package: str) -> str:
    """Return all the code of an installed Go package, or nothing if it is not found."""
    manifests = (os.path.join(folder, "go.mod") for folder in folders_up_from(importer))
    manifest = change.after.file(next(filter(change.after.paths.__contains__, manifests), "")).text
    locate = _go_module if "." in package.partition("/")[0] else _go_standard
    folder = locate(change, manifest, package)
    return _all_text((folder,), (".go",), deep=False) if folder else ""


def _go_standard(change: Change, manifest: str, package: str) -> str | None:
    """Find a package of the standard library, if the installed Go is new enough."""
    env = change.task.env
    program = find_program("go", env)
    above = os.path.dirname(os.path.dirname(os.path.realpath(program))) if program else ""
    for root in filter(None, (env.get("GOROOT"), above, above and f"{above}/go")):
        with contextlib.suppress(OSError), open(f"{root}/VERSION") as file:
            needed = re.findall(r"(?m)^(?:go |toolchain go)1\.(\d+)", manifest)
            installed = re.match(r"go1\.(\d+)", file.read())
            is_new_enough = installed and all(int(each) <= int(installed[1]) for each in needed)
            return f"{root}/src/{package}" if is_new_enough else None
    return None


def _go_module(change: Change, manifest: str, package: str) -> str | None:
    env = change.task.env
    workspace = env.get("GOPATH", "").partition(":")[0] or os.path.join(env.get("HOME", "/"), "go")
    cache = env.get("GOMODCACHE") or f"{workspace}/pkg/mod"
    required = re.findall(r"(?m)^(?:require)?\s+(\S+) (v\S+)", manifest)
    for module, version in sorted(required, reverse=True):
        if f"{package}/".startswith(f"{module}/") and not re.search(
            rf"{re.escape(module)}.*=>", manifest
        ):
            escaped = re.sub("[A-Z]", lambda letter: f"!{letter[0].lower()}", module)
            return f"{cache}/{escaped}@{version}{package.removeprefix(module)}"
    return None


def _changes(change: Change, name: str, word: str) -> bool:
    return any(edit.path.endswith(name) and word in edit.added_code for edit in change.edits)


@functools.lru_cache(maxsize=8)
def _all_text(folders: tuple[str, ...], suffixes: tuple[str, ...], *, deep: bool) -> str:
    """Join the files of some folders, or return nothing if they are too large or cannot be read."""
    parts, size = [], 0
    try:
        for path in _paths(folders, deep=deep):
            if path.endswith(suffixes) and os.path.isfile(path):
                if (size := size + os.path.getsize(path)) > _MOST_BYTES:
                    return ""
                with open(path, errors="replace") as file:
                    parts.append(file.read())
    except OSError:
        return ""
    return "\n".join(parts)


def _paths(folders: Iterable[str], *, deep: bool) -> Iterator[str]:
    for top in folders:
        for folder, inner, names in os.walk(top):
            inner[:] = [name for name in inner if deep and name != "node_modules"]
            yield from (os.path.join(folder, name) for name in names)
