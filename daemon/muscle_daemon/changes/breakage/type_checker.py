"""Run ty, the bundled type checker, on a copy of one version's Python files."""

import functools
import glob
import json
import os
import posixpath
import re
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from muscle_daemon import languages
from muscle_daemon.changes.task import Task
from muscle_daemon.changes.versions import CheckError, Version
from muscle_daemon.languages.modules import folders_up_from

CALLS = (
    "missing-argument",
    "too-many-positional-arguments",
    "unknown-argument",
    "parameter-already-assigned",
    "positional-only-parameter-as-kwarg",
    "no-matching-overload",
    "abstract-class-instantiation",
)
IMPORTS = ("missing-module-member", "import-not-found")
NAMES = ("missing-attribute", *IMPORTS)

_ERROR = re.compile(r"(?m)^error\[([\w-]+)\]: (.*)\n *--> (.*):(\d+):(\d+)$")
_MODULE_GETATTR = re.compile(r"(?m)^def __getattr__\((\w+).*\n((?:[ \t].*\n|\n)+)")
_SECONDS = 120
_MOST_ARGUMENTS = 2000
# With no environment, ty would resolve imports in muscle's own.
_NO_LIBRARIES = "empty/lib/python3.13/site-packages"


class Error(NamedTuple):
    rule: str
    message: str
    path: str
    line: int
    column: int
    details: str
    """This is the rest of what ty prints, which may show the definition."""

    @property
    def named(self) -> list[str]:
        """List the names and types that the message quotes."""
        return re.findall(r"`([^`]*)`", self.message)

    @property
    def declared_at(self) -> tuple[str, int] | None:
        found = re.search(r"(?m)^ *--> (.*):(\d+):\d+$", self.details)
        return (found[1], int(found[2])) if found else None


def environment(task: Task) -> str | None:
    """Find the project's virtual environment, or else the one that the caller is in."""
    edited = [file.path for file in task.files if file.path.endswith(".py")]
    folders = folders_up_from(os.path.commonpath(edited)) if edited else [""]
    places = [
        os.path.join(home, folder, name)
        for home in task.homes
        for folder in folders
        for name in (".venv", "venv", "env", ".env")
    ]
    places += filter(None, map(task.env.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    on_path = (os.path.dirname(folder) for folder in task.env.get("PATH", "").split(":"))
    places += [place for place in on_path if os.path.isfile(f"{place}/pyvenv.cfg")][:1]
    return next(filter(site_packages, places), None)


def site_packages(prefix: str | None) -> list[str]:
    return glob.glob(f"{glob.escape(prefix)}/lib/python3*/site-packages") if prefix else []


@functools.cache
def roots(version: Version) -> list[str]:
    """List the folders from which the project's packages are imported."""
    packages = {posixpath.dirname(path) for path in version.project.ending("__init__.py")}
    tops = [each for each in packages if each and packages.isdisjoint(folders_up_from(each))]
    names = Counter(map(posixpath.basename, tops))
    own = (t for t in tops if names[posixpath.basename(t)] == 1 and not languages.is_test(f"{t}/"))
    has_src = any(path.startswith("src/") and path.endswith(".py") for path in version.paths)
    return sorted({"", *map(posixpath.dirname, own), *(["src"] if has_src else [])})


def check(task: Task, version: Version, name: str, paths: Sequence[str]) -> list[Error]:
    """Return the errors in some files that could mean a crash. `name` names the copy."""
    if not paths:
        return []
    if not task.type_checker:
        raise CheckError("ty is missing from this installation; reinstall muscle")
    folder = os.path.join(task.scratch, name)
    _copy(version, folder)
    libraries = site_packages(environment(task))
    os.makedirs(os.path.join(task.scratch, _NO_LIBRARIES), exist_ok=True)
    prefix = (libraries or [os.path.join(task.scratch, _NO_LIBRARIES)])[0].rsplit("/", 3)[0]
    with open(settings := os.path.join(task.scratch, f"{name}.toml"), "w") as file:
        found = json.dumps([f"./{root}" for root in roots(version)], ensure_ascii=False)
        file.write(f"[environment]\nroot = {found}\n")
    options = ["--config-file", settings, "--python-platform=all", "--exit-zero", "--ignore=all"]
    options += [f"--error={rule}" for rule in CALLS + NAMES]
    targets = ["--", *paths] if len(paths) <= _MOST_ARGUMENTS else ["."]
    command = [task.type_checker, "check", "--no-respect-ignore-files", *options]
    done = _run([*command, "--python", prefix, *targets], folder)
    if done.returncode and libraries:  # The environment may be broken, or from another machine.
        done = _run([*command, "--python", f"{task.scratch}/empty", *targets], folder)
    if done.returncode:
        raise CheckError(f"ty failed: {done.stderr.strip()[:300]}")
    return list(_errors(done.stdout))


def _run(command: Sequence[str], folder: str) -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env={"NO_COLOR": "1"},
            capture_output=True,
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise CheckError(f"ty took more than {_SECONDS} seconds") from None


def _copy(version: Version, folder: str) -> None:
    files = version.of_family("python")
    for parent in {posixpath.dirname(file.path) for file in files}:
        os.makedirs(os.path.join(folder, parent), exist_ok=True)
    for file in files:
        with open(os.path.join(folder, file.path), "wb") as copy:
            copy.write(_with_aliases_declared(file.text).encode())


def _with_aliases_declared(source: str) -> str:
    """Replace a module's `__getattr__` by the few names that it serves, if it lists them.

    With that function in place, ty takes every name in the module to exist.
    """
    found = _MODULE_GETATTR.search(source) if "def __getattr__" in source else None
    if not found or "raise AttributeError" not in found[2]:
        return source
    tests = re.compile(rf"""\b{found[1]} (?:== ["']\w+["']|in [({{\[][\w"',\s]+[)}}\]])""")
    other_code = re.sub(
        r"""f?"[^"]*"|f?'[^']*'|AttributeError\(\w+\)""", "", tests.sub("", found[2])
    )
    if re.search(rf"\b{found[1]}\b", other_code):
        return source
    names = re.findall(r"""["'](\w+)["']""", " ".join(tests.findall(found[2])))
    renamed = source[: found.start()] + source[found.start() :].replace("getattr", "served_", 1)
    return renamed + "".join(f"\n{name} = eval('')" for name in names if name.isidentifier())


def _errors(output: str) -> Iterator[Error]:
    _, *parts = _ERROR.split(output)
    for start in range(0, len(parts), 6):
        rule, message, path, line, column, details = parts[start : start + 6]
        if rule in CALLS + NAMES:
            yield Error(rule, message, path, int(line), int(column), details)
