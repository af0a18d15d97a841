"""Find a Python project's own interpreter, and the linters and test runner installed for it."""

import glob
import json
import os
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from muscle_daemon.domain.evaluation import Problem
from muscle_daemon.domain.globs import folders_above
from muscle_daemon.domain.text import digest
from muscle_daemon.languages import language_of
from muscle_daemon.languages.python import environments
from muscle_daemon.languages.python.environments import environment_of
from muscle_daemon.languages.tooling import diagnostics, test_results
from muscle_daemon.languages.tooling.tool import (
    OUT,
    Output,
    ParsedOutput,
    Selection,
    Tool,
    ToolSite,
    missing,
)
from muscle_daemon.system import bundled, process, toml_text

_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini")
_OTHER_MARKERS = ("package.json", "go.mod", "Cargo.toml", "composer.json", "Gemfile", "pom.xml")
_TEST_FILE = re.compile(r"/(test_[^/]*|[^/]*_test|tests?)\.py$")
_SETTINGS = {
    "ruff": ("ruff.toml", ".ruff.toml"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "pyright": ("pyrightconfig.json",),
}
_MODULES = ("pytest", *_SETTINGS)
_PROBE = (
    "import importlib.util as u, json, sys\n"
    "print(json.dumps([[name for name in sys.argv[1:] if u.find_spec(name)], sys.path]))"
)
# `compileall` would write bytecode into the tree.
_COMPILE = """\
import sys, warnings
warnings.simplefilter('ignore')
status = 0
for path in open(sys.argv[1], 'rb').read().decode('utf-8', 'surrogateescape').split('\\0'):
    try:
        compile(open(path, 'rb').read(), path, 'exec', dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        line, cause = getattr(error, 'lineno', 1) or 1, getattr(error, 'msg', error)
        status = print('%s:%d: error: %s [invalid-syntax]' % (path, line, cause)) or 1
    except OSError:
        pass
sys.exit(status)
"""
# Without a configuration, ruff reports only what is wrong in any coding style.
_PLAIN_RUFF = "--select F,PLE --ignore F403,F405 --per-file-ignores __init__.py:F401"


async def detect(site: ToolSite, selection: Selection, chosen: str | None) -> list[Tool]:
    every, selection, found = selection, selection.of("python"), []
    homes = selection.homes(lambda folder: site.has(folder, *_MARKERS))
    inside = tuple(f"{home}/".lstrip("/") for home in homes)
    loose = [file for file in selection.files if not file.startswith(inside)]
    if loose and not _are_strays(site, loose, every):
        found += await _tools(site, selection._replace(files=loose), "", chosen, listed=bool(homes))
    for home in homes:
        found += await _tools(site, selection, home, chosen, listed=False)
    return found


def _are_strays(site: ToolSite, files: list[str], every: Selection) -> bool:
    """Tell whether Python files are only the helpers of a project in another language."""
    code = [file for file in every.files if language_of(file).kind == "code"]
    others = sum(language_of(file).name != "python" for file in code)
    is_set_up = site.has("", "requirements.txt", *_MARKERS, *_SETTINGS["ruff"])
    has_tests = any(_TEST_FILE.search(f"/{file}") for file in files)
    is_other = site.has("", *_OTHER_MARKERS) and others > len(files)
    return is_other and not is_set_up and not has_tests


def may_have_linters(site: ToolSite, selection: Selection) -> bool:
    homes = selection.of("python").homes(lambda folder: site.has(folder, *_MARKERS))
    return any(
        _configures(site, home, name) or os.path.exists(f"{environment_of(site, home)}/bin/{name}")
        for home in {"", *homes}
        for name in _SETTINGS
    )


def only(tool: Tool, names: Collection[str]) -> Tool | None:
    """Narrow a tool that runs pytest to some tests, through muscle's plugin."""
    loads = not any(name.endswith(test_results.UNLOADABLE) for name in names)
    return replace(tool, choice=(True, names)) if loads else None


def pytest_options() -> list[str]:
    """Return options that make pytest report every failure, so old ones cannot hide new ones."""
    return [
        f"--junitxml={OUT}/{test_results.JUNIT_NAME}",
        "--override-ini=junit_family=xunit1",
        f"--override-ini=cache_dir={OUT}/cache",
        "--continue-on-collection-errors",
        "--maxfail=0",
    ]


async def _tools(
    site: ToolSite, selection: Selection, home: str, chosen: str | None, *, listed: bool
) -> list[Tool]:
    """Find the tools for one folder. `listed` passes files by name, as others share the folder."""
    own, is_its_own = (None, True) if chosen else await environments.find(site, home)
    python = f"{own}/bin/python" if own else site.program("python3") or site.program("python")
    if chosen:
        python = os.path.join(site.homes[0], chosen) if "/" in chosen else site.program(chosen)
    files, (modules, libraries) = selection.under(home), await _installed(site, python)
    targets = files[:2000] if listed else [selection.seen_from(home)]

    def find(name: str) -> list[str] | None:
        if python and modules and name in modules:
            return [python, "-m", name]
        # Another environment's pytest or mypy would not see the project's dependencies.
        path = site.program(name) if name in ("ruff", "pyright") or not (own or chosen) else None
        return [path] if path else None

    installed = (modules or ()) if is_its_own else ()
    found = [_ruff(site, home, find("ruff"), targets, "ruff" in installed)]
    if not python or modules is None:
        hint = "Install Python, or name an interpreter that works in checks.python."
        return missing("python", ["compile", "test"], home, hint) + found
    # There may be too many files for a command line.
    with open(listing := os.path.join(site.scratch, digest(files)), "wb") as file:
        file.write(os.fsencode("\0".join(files)))
    command = [python, "-I", "-c", _COMPILE, listing]
    found.insert(0, Tool("python", "compile", home, command, diagnostics.lines))
    for name in _type_checkers(site, home, installed):
        found.append(_type_checker(site, home, name, find(name), targets, python))
    test_files = [file for file in files if _TEST_FILE.search(file)]
    if listed and not test_files:
        return found
    narrow = test_files if listed else selection.tests_seen_from(home)
    tests = _tests(site, home, find("pytest"), narrow, python, test_files)
    # Tests call the package's own commands by name.
    path = {"PATH": f"{os.path.dirname(python)}:{site.env['PATH']}"} if own or chosen else {}
    return found + [replace(t, env={**t.env, **path}, libraries=libraries) for t in tests]


async def _installed(site: ToolSite, python: str | None) -> tuple[list[str] | None, list[str]]:
    """Ask an interpreter which of the tools it has, and where it keeps its libraries."""
    try:
        command = [python or "/nonexistent", "-c", _PROBE, *_MODULES]
        done = await process.run(command, cwd="/", env=site.env, timeout=60)
        names, folders = json.loads(done.stdout.splitlines()[-1])
    except (process.ProcessError, ValueError, IndexError):
        return None, []
    return names, [folder for folder in folders if folder.endswith("-packages")]


def _configures(site: ToolSite, home: str, name: str) -> bool:
    return any(
        site.has(folder, *_SETTINGS[name])
        or re.search(rf"(?m)^\[tool\.{name}[.\]]", site.text(folder, "pyproject.toml"))
        or f"[{name}]" in site.text(folder, "setup.cfg")
        for folder in folders_above(home + "/")
    )


def _ruff(
    site: ToolSite, home: str, own: list[str] | None, targets: list[str], installed: bool
) -> Tool:
    configured = _configures(site, home, "ruff")
    options = ["check", "--no-fix", "--no-cache", "--output-format=json"]
    if targets != ["."]:  # With `.`, the flag would skip a project folder that is named `dist`.
        options.append("--force-exclude")
    command = [*(own or [bundled.locate("ruff") or "ruff"]), *options]
    if configured and not own:
        command += _lasting_defaults(site, home)
    command += targets if configured else [*_PLAIN_RUFF.split(), *targets]
    return Tool("ruff", "lint", home, command, read_ruff, chosen=configured or installed)


def _lasting_defaults(site: ToolSite, home: str) -> list[str]:
    """Keep the bundled ruff to the rules that every version has by default, plus the project's.

    Settings with no `select` rely on the defaults of the project's ruff, which may be far fewer.
    """
    for folder in reversed(folders_above(home + "/")):
        for name in (*_SETTINGS["ruff"], "pyproject.toml"):
            if not site.has(folder, name):
                continue
            try:
                settings = toml_text.loads_untrusted(site.text(folder, name))
                settings = settings["tool"]["ruff"] if name == "pyproject.toml" else settings
                lint = settings | settings.get("lint", {})
                if lint.keys() & {"select", "extend"}:
                    return []
                chosen = ["E4", "E7", "E9", "F", *lint.get("extend-select", [])]
                ignored = [*lint.get("ignore", []), *lint.get("extend-ignore", [])]
                # A `--select` on the command line overrules what the settings ignore.
                return [f"--select={','.join(chosen)}", *(f"--ignore={rule}" for rule in ignored)]
            except (ValueError, LookupError, TypeError):  # ruff reports settings that are broken.
                continue
    return []


def _type_checkers(site: ToolSite, home: str, installed: Collection[str]) -> list[str]:
    """Choose only type checkers that the project set up, as others would flood it with errors."""
    names = ("mypy", "pyright")
    configured = [name for name in names if _configures(site, home, name)]
    return configured or [name for name in names if name in installed][:1]


def _type_checker(
    site: ToolSite, home: str, name: str, program: list[str] | None, targets: list[str], python: str
) -> Tool:
    if not program:
        return missing(name, ["lint"], home, f"Run `{python} -m pip install {name}`.")[0]
    if name == "pyright":
        paths = [target for target in targets if target != "."]
        command = [*program, "--outputjson", "--pythonpath", python, *paths]
        return Tool(name, "lint", home, command, read_pyright)
    settings = "".join(site.text(home, n) for n in ("pyproject.toml", "mypy.ini", "setup.cfg"))
    section = r"(?ms)^\[(?:tool\.)?mypy\](?:(?!^\[).)*^(?:files|packages|modules)\s*="
    # Given no target, mypy checks the files that its configuration names.
    targets = [] if re.search(section, settings) else targets
    options = ["--no-pretty", "--show-error-codes", f"--cache-dir={site.cache_for(name, home)}"]
    return Tool(name, "lint", home, [*program, *options, *targets], diagnostics.lines)


def _tests(
    site: ToolSite,
    home: str,
    pytest: list[str] | None,
    narrow: list[str],
    python: str,
    files: list[str],
) -> list[Tool]:
    env = {"COVERAGE_FILE": f"{OUT}/coverage", "HYPOTHESIS_STORAGE_DIRECTORY": f"{OUT}/hypothesis"}
    if pytest:
        command = [*pytest, *pytest_options(), *narrow]
        return [
            Tool(
                "pytest", "test", home, command, test_results.pytest, env, only=only, is_plain=True
            )
        ]
    tops = (name for name in ("tests", "test") if site.has(home, name))
    top = next(tops, ".")
    pattern = "test*.py" if top == "." else "**/test*.py"
    listed = glob.glob(pattern, root_dir=site.path(home, top), recursive=True)
    names = files if narrow else {*files, *(f"{top}/{name}" for name in listed)}
    paths = [os.path.normpath(name) for name in names]
    texts = [site.text(home, path) for path in paths]
    if not texts or any("unittest" not in text or "pytest" in text for text in texts):
        command_line = environments.install_command(site, home)
        hint = f"Run `{command_line or f'{python} -m pip install pytest'}`."
        return missing("pytest", ["test"], home, hint)
    # Files are passed by name, because unittest's discovery skips folders without `__init__.py`.
    folders = dict.fromkeys(site.path(home, os.path.dirname(path)) for path in sorted(paths))
    non_packages = [folder for folder in folders if not os.path.exists(f"{folder}/__init__.py")]
    env["PYTHONPATH"] = ":".join(filter(None, [site.env.get("PYTHONPATH"), *non_packages]))
    command = [python, "-m", "unittest", "-v", *sorted(set(paths))]
    return [Tool("unittest", "test", home, command, test_results.any_runner, env, is_plain=True)]


def read_ruff(output: Output) -> ParsedOutput:
    def problem(row: Any) -> Problem:
        first, last = row["location"]["row"], row["end_location"]["row"]
        about = row["filename"], first, row["message"], row["code"] or "invalid-syntax"
        rewrite, cell = diagnostics.ruff_rewrite(row), row.get("cell") or 0
        return Problem(*about, False, last, rewrite, None, cell)

    return ParsedOutput([problem(row) for row in json.loads(output.stdout)])


def read_pyright(output: Output) -> ParsedOutput:
    problems = []
    for row in [*diagnostics.values(output.stdout)][-1]["generalDiagnostics"]:
        if row["severity"] != "information":
            line = row.get("range", {}).get("start", {}).get("line", 0) + 1
            warning = row["severity"] != "error"
            problems.append(Problem(row["file"], line, row["message"], row.get("rule"), warning))
    return ParsedOutput(problems)
