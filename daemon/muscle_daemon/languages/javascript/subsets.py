"""Narrow a package's test script to some tests by name, or to those that a change can affect."""

import os
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace

from muscle_daemon.domain.globs import folders_above
from muscle_daemon.languages import family_of
from muscle_daemon.languages.javascript import packages
from muscle_daemon.languages.javascript.packages import Package
from muscle_daemon.languages.tooling.test_results import UNLOADABLE
from muscle_daemon.languages.tooling.tool import Selection, Subset, Tool
from muscle_daemon.system.recording import shell

_ONE_STEP = re.compile(r"((?:cross-env )?(?:\w+=\S+ )*)(vitest|jest)(?: run)?((?: --[\w.=/-]+)*)")
# A subset would miss a threshold for coverage.
_OPTIONS = {
    "vitest": ["related", "--passWithNoTests", "--coverage.enabled=false"],
    "jest": ["--passWithNoTests", "--coverage=false", "--findRelatedTests"],
}
_STARTS_PROGRAMS = r"""["'](?:node:)?(?:child_process|worker_threads|vm|execa|tinyexec|zx)["']"""
_COMPUTED_IMPORT = r"""\b(?:import|require)\(\s*(?!["'][^"']*["']\s*[,)])"""
_REACHES_OUT = {
    "vitest": re.compile(rf"{_STARTS_PROGRAMS}|{_COMPUTED_IMPORT}|\brequire\(.\.|\bWorker\("),
    "jest": re.compile(rf"{_STARTS_PROGRAMS}|{_COMPUTED_IMPORT}|\bWorker\("),
}
_SETUP = re.compile(r"setupFiles|globalSetup|testEnvironment\W+\.|snapshotSerializers\W+\.")
_SETTINGS = [
    f"{tool}.config.{suffix}"
    for tool in ("vitest", "vite", "jest")
    for suffix in ("js", "mjs", "cjs", "ts", "mts", "json")
]
_LONGEST_PATTERN = 60_000


def runner_of(package: Package) -> str | None:
    """Name the test runner, if the script does nothing but start it."""
    step = _ONE_STEP.fullmatch(package.script("test").strip())
    return step[2] if step and package.has_no_hooks else None


def only(runner: str, tool: Tool, names: Collection[str]) -> Tool | None:
    tests = [name.partition("::") for name in sorted(names)]
    titles = (re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", title) for _, _, title in tests)
    pattern = f"(?:{'|'.join(titles)})$"
    if len(pattern) > _LONGEST_PATTERN or not all(title for _, _, title in tests):
        return None
    options = ["--coverage.enabled=false"] if runner == "vitest" else ["--coverage=false"]
    options += [f"--testNamePattern={pattern}", *(["--runTestsByPath"] if runner == "jest" else [])]
    files = sorted({f"./{file}" for file, _, _ in tests})
    return replace(tool, command=[*tool.command, *options, *files])


async def affected(
    package: Package,
    every: Collection[Package],
    selection: Selection,
    tool: Tool,
    paths: Sequence[str],
) -> Subset | str:
    if other := next((path for path in paths if family_of(path) != "javascript"), None):
        return f"{other} is not JavaScript or TypeScript"
    site, whole = package.site, Subset(tool, lambda _: True)
    inside = [each for each in every if package.holds(f"{each.folder}/")]
    texts = {path: site.text("", path) for path in selection.files if package.holds(path)}
    used = _used_by(inside, every, selection)
    changed = {packages.owner(every, path) for path in paths}
    is_shared = any(not each or not each.folder for each in changed)
    if changed.isdisjoint(used) and not is_shared:
        return Subset(None, lambda _: False)
    runner = runner_of(package)
    # The runner does not follow an import of another package, or of built output, to its source.
    if changed != {package} or len(inside) > 1:
        return whole
    if not runner:
        return f"{tool.name} is not vitest or jest alone"
    if packages.runs_its_output(package, every, selection):
        return "the tests run built output"
    if _SETUP.search("".join(site.text(package.folder, n) for n in ["package.json", *_SETTINGS])):
        return "the runner has set-up files, which every test shares"
    # Tests that use one of these files may run code that the runner does not see them import.
    unseen = [path for path, text in texts.items() if _REACHES_OUT[runner].search(text)]
    files = [f"./{package.relative(path)}" for path in dict.fromkeys([*paths, *unseen])]
    own = {file.removeprefix("./") for file in files}
    return Subset(
        _related(package, tool, files),
        lambda name: name.removesuffix(UNLOADABLE).partition("::")[0] in own,
    )


def _used_by(
    start: Collection[Package], every: Collection[Package], selection: Selection
) -> set[Package]:
    """Collect what some packages may run, counting imports that no manifest declares."""
    used, pending = set[Package](), packages.with_dependencies(start, every)
    while pending:
        used.add(package := pending.pop())
        own = (path for path in selection.files if package.folder and package.holds(path))
        text = "\n".join(package.site.text("", path) for path in own)
        named = [
            each
            for each in every
            if each.folder and each not in used and each not in pending
            if (each.name and each.name in text) or f"/{os.path.basename(each.folder)}" in text
        ]
        pending += [each for each in packages.with_dependencies(named, every) if each not in used]
    return used


def _related(package: Package, tool: Tool, files: Sequence[str]) -> Tool:
    step = _ONE_STEP.fullmatch(package.script("test").strip())
    assert step
    variables, runner, flags = step.groups()
    reports = [part for part in tool.command[2:] if part != "--"]
    if runner == "jest":
        return replace(tool, command=[*tool.command, *_OPTIONS[runner], *files])
    # `related` takes the place of `run`, so the script cannot be used as it is.
    related, *options = _OPTIONS[runner]
    rest = shlex.join([*reports, *options, *files])
    flags = flags.replace(" --coverage", "") if re.search(r" --coverage(?: |$)", flags) else flags
    site, above = package.site, folders_above(package.folder + "/")[::-1]
    path = ":".join([*(site.path(each, "node_modules/.bin") for each in above), site.env["PATH"]])
    start = "yarn exec " if site.has("", ".pnp.cjs") else ""
    command = shell(f"{variables}{start}vitest {related}{flags} {rest}")
    return replace(tool, command=command, env={**tool.env, "PATH": path})
