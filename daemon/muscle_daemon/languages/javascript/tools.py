"""Find a JavaScript or TypeScript project's checks: tsc, eslint, builds and test scripts."""

import functools
import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from muscle_daemon.domain.evaluation import Problem, Replacement
from muscle_daemon.domain.globs import folders_above
from muscle_daemon.languages.javascript import packages, subsets
from muscle_daemon.languages.javascript.packages import Package
from muscle_daemon.languages.tooling import diagnostics, fail_fast, test_results
from muscle_daemon.languages.tooling.tool import (
    OUT,
    Output,
    ParsedOutput,
    Selection,
    Tool,
    ToolSite,
    missing,
)

_ESLINT = [f"eslint.config.{suffix}" for suffix in ("js", "mjs", "cjs", "ts", "mts", "cts")] + [
    f".eslintrc{suffix}" for suffix in ("", ".js", ".cjs", ".json", ".yml", ".yaml")
]
_OUTPUT_FILE = f"--outputFile={OUT}/{test_results.JEST_NAME}"
_REPORTS = {
    "vitest": ["--run", "--reporter=default", "--reporter=json", _OUTPUT_FILE],
    "jest": ["--json", _OUTPUT_FILE],
}
_INSTALL = "Install the project's dependencies, as with `npm install`."
_ABSENT = (r"(?m)^sh: .*not found$", _INSTALL)
_ENV = {
    "CI": "1",
    "npm_config_update_notifier": "false",
    "pnpm_config_verify_deps_before_run": "false",
}
_ONLY_TESTS = re.compile(
    r"(?!.*coverage)(?:cross-env )?(?:\w+=\S+ )*(?:vitest|jest|mocha|node --test|bun test)[^&;|]*"
)
_FLAGS = re.compile(r" --(?:color|stream|parallel|if-present|no-bail|sequential|topological)\b")
_RUNS_MEMBERS = re.compile(
    r"pnpm (?:run )?(?:-r|--recursive)(?: run)? test|pnpm(?: run)? test (?:-r|--recursive)"
    r"|npm(?: run)? test (?:-ws|--workspaces)"
    r"|yarn workspaces (?:foreach(?: -\w+| --all)* )?run test"
    r"|(?:turbo(?: run)?|lerna run|nx run-many (?:-t|--target))[ =]test"
    r"|bun(?: run)? --filter \W*\*\W* test"
)
_PARSE = 'status=0; for file do "$0" --check "$file" || status=1; done; exit $status'
_MOST_PARSED = 200


def detect(site: ToolSite, selection: Selection) -> Iterator[Tool]:
    selection = selection.of("javascript", "typescript", "vue", "svelte", "astro")
    if not selection.files:
        return
    if not (node := site.program("node")) and not site.program("bun"):
        yield from missing("node", ["test"], "", "Install Node.js.")
        return
    typed = selection.homes(lambda folder: site.has(folder, "tsconfig.json"))
    for home in typed:
        yield from _tsc(site, home)
    plain = [file for file in selection.under("") if file.endswith((".js", ".mjs", ".cjs"))]
    translated = re.search("react|babel|jsx|flow", site.text("", "package.json"))
    if node and not typed and not translated and 0 < len(plain) <= _MOST_PARSED:
        yield Tool("node", "compile", "", ["sh", "-c", _PARSE, node, *plain], _syntax_errors)
    for home in selection.homes(lambda folder: site.has(folder, *_ESLINT)):
        options = ["--format=json", f"--output-file={OUT}/eslint.json", selection.seen_from(home)]
        options.append("--no-error-on-unmatched-pattern")
        if eslint := installed(site, home, "eslint"):
            yield Tool("eslint", "lint", home, [eslint, *options], read_eslint)
        else:
            yield from missing("eslint", ["lint"], home, _INSTALL)
    every = packages.every(site, selection)
    scripted = [
        member
        for home in selection.homes(lambda folder: bool(_script(site, folder)))
        for member in _tested_from(Package(site, home))
    ]
    built = packages.run_as_built(scripted, every, selection)
    builders = {each: packages.builder_of(each, every) for each in built}
    yield from _builds(site, scripted, filter(None, builders.values()), selection)
    stale = [each.folder for each, builder in builders.items() if not builder and each.folder]
    # This is what pnpm's flag does to the scripts that it runs.
    colour = {"FORCE_COLOR": "1"} if re.match("pnpm .*--color", _script(site, "")) else {}
    for home in scripted:
        package = next((each for each in every if each.folder == home), Package(site, home))
        runner = subsets.runner_of(package)
        tool = _tests(site, home, selection.tests_seen_from(home))
        yield replace(
            tool,
            env={**tool.env, **colour},
            only=functools.partial(subsets.only, runner) if runner else None,
            affected=functools.partial(subsets.affected, package, every, selection),
            is_plain=bool(_ONLY_TESTS.fullmatch(package.script("test"))) and package.has_no_hooks,
            without_linters=package.without_linters(),
            copies=[*stale, *packages.installed_copies(package, every)],
        )
    if not scripted:
        why = ("package.json has no test script", "Add one, or set checks.test.")
        yield Tool("npm test", "test", "", skip=why)


def installed(site: ToolSite, folder: str, name: str) -> str | None:
    places = (
        os.path.join(home, above, "node_modules/.bin", name)
        for home in (site.root, *site.homes)
        for above in reversed(folders_above(folder + "/"))
    )
    return next(filter(os.path.exists, places), None) or site.program(name)


def _tsc(site: ToolSite, home: str) -> Iterator[Tool]:
    if not (tsc := installed(site, home, "vue-tsc") or installed(site, home, "tsc")):
        yield from missing("tsc", ["compile"], home, _INSTALL)
        return
    has_packages = site.has(home, "node_modules") or site.has("", "node_modules")
    own = tsc != site.program("tsc") or has_packages
    # A tsconfig.json that only references others would check nothing, and pass.
    text = site.text(home, "tsconfig.json")
    only_refers = re.search(r'"files"\s*:\s*\[\s*\]', text)
    parts = re.findall(r'"path"\s*:\s*"([^"]+)"', text) if only_refers else []
    for part in parts or ["."]:
        record = ["--incremental", "--tsBuildInfoFile", site.cache_for("tsc", f"{home}/{part}")]
        command = [tsc, "--noEmit", "--pretty", "false", *record, "--project", part]
        name = f"tsc {part}".removesuffix(" .")
        yield Tool(name, "compile", home, command, diagnostics.lines, chosen=own)


def _script(site: ToolSite, folder: str) -> str:
    is_bun = site.has(folder, "bun.lock", "bun.lockb")
    return Package(site, folder).script("test") or ("bun test" if is_bun else "")


def _tested_from(package: Package) -> list[str]:
    """List the packages to test: a workspace's members, if its script only runs each one's.

    Run one by one, they report each test by name, and a failure in one does not stop the rest.
    """
    site = package.site
    if not _RUNS_MEMBERS.fullmatch(_FLAGS.sub("", package.script("test").strip())):
        return [package.folder]
    tested = [each for each in packages.members(site, package.folder) if _script(site, each)]
    return tested or [package.folder]


def _manager(site: ToolSite) -> str:
    # npm runs a script whoever installed the packages, and never reinstalls them as pnpm may.
    if site.has("", ".pnp.cjs"):
        return "yarn"
    return "bun" if site.has("", "bun.lock", "bun.lockb") and not site.program("npm") else "npm"


def _builds(
    site: ToolSite, tested: list[str], builders: Iterable[Package], selection: Selection
) -> Iterator[Tool]:
    name, root = _manager(site), Package(site, "")
    if not tested or not (program := site.program(name)):
        return
    if name == "yarn" and site.root not in site.homes:
        # `.pnp.cjs` names Yarn's cache by a relative path, which is wrong in a copy.
        env = _ENV | {"YARN_ENABLE_NETWORK": "0", "YARN_ENABLE_IMMUTABLE_INSTALLS": "0"}
        command = [program, "install", "--mode=skip-build"]
        yield Tool("yarn install", "compile", "", command, env=env, builds=True)
    steps = [(each.folder, each.build_script or "") for each in dict.fromkeys(builders)]
    if "" not in tested and not selection.target and (before := root.script("pretest")):
        steps = [("", "pretest"), *([] if "build" in before else steps)]
    for folder, script in steps:
        label, command = f"{name} run {script}", [program, "run", script]
        read = diagnostics.lines
        yield Tool(
            label, "compile", folder, command, read, _ENV, absent=_ABSENT, bails=True, builds=True
        )


def _tests(site: ToolSite, home: str, narrow: list[str]) -> Tool:
    name = _manager(site) if Package(site, home).script("test") else "bun"
    if not (program := site.program(name)):
        return missing(f"{name} test", ["test"], home, f"Install {name}.")[0]
    last = re.split(r"&&|;|\|", _script(site, home))[-1]
    runner = re.search(r"(?:^|[\s/])(vitest|jest)(?:\.js)?(?:\s|$)", last)
    extra = _REPORTS[runner[1]] if runner else []
    extra = [option for option in extra if option not in last.split()]
    if runner or re.search(r"\bmocha\b|--test\b|\bbun test\b", last):
        extra += narrow
    separator = ["--"] if name == "npm" and extra else []
    verb = ["run", "test"] if name == "bun" and Package(site, home).script("test") else ["test"]
    command, read = [program, *verb, *separator, *extra], test_results.any_runner
    bails = fail_fast.may_stop_early(site, home, _script(site, home))
    return Tool(f"{name} test", "test", home, command, read, _ENV, absent=_ABSENT, bails=bails)


def _syntax_errors(output: Output) -> ParsedOutput:
    found = re.findall(r"(?m)^(/.+):(\d+)\n(?:.*\n){,4}?SyntaxError: (.*)", output.stderr)
    problems = [Problem(file, int(line), why, "invalid-syntax") for file, line, why in found]
    return ParsedOutput(problems)


def read_eslint(output: Output) -> ParsedOutput:
    problems = []
    for file in json.loads(output.file("eslint.json")):
        for row in file["messages"]:
            about = file["filePath"], row.get("line") or 1, row["message"], row.get("ruleId")
            warning, last = row["severity"] < 2, row.get("endLine") or 0
            rewrite = _eslint_rewrite(file.get("source"), row.get("fix"))
            problems.append(Problem(*about, warning, last, rewrite))
    return ParsedOutput(problems)


def _eslint_rewrite(source: str | None, fix: Any) -> tuple[Replacement, ...]:
    if not source or not fix:
        return ()
    units = source.removeprefix("\ufeff").encode("utf-16-le", "surrogatepass")

    def place(offset: int) -> tuple[int, int]:
        before = units[: 2 * max(offset, 0)].decode("utf-16-le", "replace")
        return before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1

    return (Replacement(*place(fix["range"][0]), *place(fix["range"][1]), fix["text"]),)
