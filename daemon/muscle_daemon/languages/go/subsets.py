"""Narrow `go test` to some tests by name, or to the packages that a change can affect."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from muscle_daemon.languages.tooling.test_results import UNLOADABLE
from muscle_daemon.languages.tooling.tool import Subset, Tool, ToolSite
from muscle_daemon.system import process

_TEST = re.compile(r"(.+?)\.((?:Test|Example|Fuzz)\w*(?:/.*)?)")
_LONGEST_PATTERN = 60_000
_LISTING = '{{.ImportPath}}\t{{.Dir}}\t{{.Standard}}\t{{join .Imports "|"}}\t{{join .Deps "|"}}'
# With these, a test can run or read code that it does not import.
_REACHES_OUT = frozenset(["os/exec", "plugin", "go/parser", "go/build"])
_SECONDS = 120


def only(tool: Tool, names: Collection[str]) -> Tool | None:
    # Naming a test would run all its subtests.
    parents = {name[: at.start()] for name in names for at in re.finditer("/", name)}
    tests = [_TEST.fullmatch(name) for name in sorted(set(names) - parents)]
    if not all(tests):
        return None
    levels = (test[2].split("/") for test in tests if test)
    pattern = "|".join("/".join(f"^{_quoted(level)}$" for level in each) for each in levels)
    packages = sorted({test[1] for test in tests if test})
    command = [*tool.command[:-1], "-count=1", "-run", pattern, *packages]
    return replace(tool, command=command) if len(pattern) <= _LONGEST_PATTERN else None


async def affected(site: ToolSite, tool: Tool, paths: Sequence[str]) -> Subset | str:
    if other := next((path for path in paths if not path.endswith(".go")), None):
        return f"{other} is not Go"
    command = [tool.command[0], "list", "-e", "-deps", "-test", "-f", _LISTING, tool.command[-1]]
    try:
        done = await process.run(
            command, cwd=site.path(tool.folder), env=site.env, timeout=_SECONDS
        )
    except process.ProcessError as error:
        return str(error)
    rows = [line.split("\t") for line in os.fsdecode(done.stdout).splitlines()]
    if done.status or not rows:
        return "`go list` failed"
    folders = {os.path.dirname(site.path(path)) for path in paths}
    listed = {folder for _, folder, *_ in rows}
    # A test may build a program that no package imports, as from `testdata`.
    if lost := [f for f in folders - listed if not _is_another_module(site, tool, f)]:
        return f"{os.path.relpath(lost[0], site.root)} is no package of the module"
    changed = {name for name, folder, *_ in rows if folder in folders}
    changed |= {
        name
        for name, folder, _, imports, _ in rows
        if folder.startswith(site.root) and _REACHES_OUT.intersection(imports.split("|"))
    }
    packages = sorted(
        name.removesuffix(".test")
        for name, _, _, _, needs in rows
        if name.endswith(".test") and changed.intersection(needs.split("|"))
    )

    def covers(name: str) -> bool:
        test = _TEST.fullmatch(name)
        return (test[1] if test else name.removesuffix(UNLOADABLE)) in packages

    narrowed = replace(tool, command=[*tool.command[:-1], *packages]) if packages else None
    return Subset(narrowed, covers)


def _is_another_module(site: ToolSite, tool: Tool, folder: str) -> bool:
    while folder.startswith(site.root) and not os.path.exists(f"{folder}/go.mod"):
        folder = os.path.dirname(folder)
    return folder != site.path(tool.folder)


def _quoted(text: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)
