"""Choose the tools to run on some files: commands from the settings, or else detected tools."""

import importlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace

import anyio

from muscle_daemon import languages
from muscle_daemon.domain.evaluation import Kind
from muscle_daemon.languages.python import environments
from muscle_daemon.languages.python import tools as python
from muscle_daemon.languages.tooling import diagnostics, fail_fast, test_results
from muscle_daemon.languages.tooling.tool import OUT, Selection, Tool, ToolSite
from muscle_daemon.system.recording import shell
from muscle_daemon.system.settings import CheckSettings
from muscle_daemon.toolchain import file_linters

_ORDER: tuple[Kind, ...] = ("compile", "lint", "test")


async def detect(site: ToolSite, selection: Selection, settings: CheckSettings) -> list[Tool]:
    """Find the tools to run. A command in the settings replaces all detected tools of its kind."""
    found = await python.detect(site, selection, settings.python)
    return await _with_settings(found, site, selection, settings)


async def linters(site: ToolSite, selection: Selection, settings: CheckSettings) -> list[Tool]:
    """Find the linters that the project has chosen. If it has none, usually no program starts."""
    found = []
    if python.may_have_linters(site, selection):
        found = await python.detect(site, selection, settings.python)
    tools = await _with_settings(found, site, selection, settings)
    wanted = (tool for tool in tools if tool.kind == "lint" or tool.name.startswith("tsc"))
    return [tool for tool in wanted if tool.chosen and tool.name not in settings.disabled]


async def _with_settings(
    found: list[Tool], site: ToolSite, selection: Selection, settings: CheckSettings
) -> list[Tool]:
    found = found + await anyio.to_thread.run_sync(_of_other_languages, site, selection)
    libraries = [folder for tool in found for folder in tool.libraries]
    found = [tool for tool in found if not getattr(settings, tool.kind)]
    has_commands = settings.compile or settings.lint or settings.test or settings.sarif
    venv = (await environments.find(site, ""))[0] if has_commands else None
    found += [replace(t, libraries=libraries) for t in _configured(site, settings, venv)]
    off = ("it is in checks.disabled", "Take it out of that setting.")
    tools = [replace(tool, skip=off) if tool.name in settings.disabled else tool for tool in found]
    return sorted(tools, key=lambda tool: _ORDER.index(tool.kind))


def _of_other_languages(site: ToolSite, selection: Selection) -> list[Tool]:
    """Find the tools of all languages but Python, for which an interpreter has to be started."""
    present = set(map(languages.family_of, _one_of_each_kind(selection.files)))
    specs = (s for s in languages.ALL if s.has_tools and s.name in present - {"python"})
    modules = (importlib.import_module(f"{spec.module}.tools") for spec in specs)
    return [tool for module in (*modules, file_linters) for tool in module.detect(site, selection)]


def _one_of_each_kind(paths: Iterable[str]) -> Iterable[str]:
    return {os.path.basename(path).rpartition(".")[2]: path for path in paths}.values()


def _configured(site: ToolSite, settings: CheckSettings, venv: str | None) -> Iterator[Tool]:
    folders = [f"{venv}/bin" if venv else "", site.path("node_modules/.bin")]
    path = ":".join([*filter(os.path.isdir, folders), site.env["PATH"]])
    env = {"PATH": path, "RUFF_NO_CACHE": "true", "MYPY_CACHE_DIR": site.cache_for("mypy", "")}
    if site.root not in site.homes:
        env["CARGO_TARGET_DIR"] = site.cache_for("cargo", "")
    for kind in _ORDER[:2]:
        if line := getattr(settings, kind):
            name, builds = f"checks.{kind}", kind == "compile"
            yield Tool(name, kind, "", shell(line), diagnostics.lines, env, builds=builds)
    if settings.test:
        # If the command runs pytest, these options make pytest report each test by name.
        options = [site.env.get("PYTEST_ADDOPTS", ""), shlex.join(python.pytest_options())]
        test_env = env | {"PYTEST_ADDOPTS": " ".join(options), "COVERAGE_FILE": f"{OUT}/coverage"}
        bails = fail_fast.may_stop_early(site, "", settings.test)
        command, read = shell(settings.test), test_results.any_runner
        only = python.only if re.search(r"\bpytest\b", settings.test) else None
        yield Tool("checks.test", "test", "", command, read, test_env, bails=bails, only=only)
    for number, line in enumerate(settings.sarif, 1):
        command = shell(line.replace("{output}", f"{OUT}/out.sarif"))
        name = f"sarif {number}" if number > 1 else "sarif"
        yield Tool(name, "lint", "", command, diagnostics.sarif, env, sets_verdict=True)
