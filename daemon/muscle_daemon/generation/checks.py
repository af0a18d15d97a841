"""Run the checks on a session's output folder, as if it were a project by itself."""

import contextlib
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import anyio

from muscle_daemon.analyzers import learned
from muscle_daemon.domain.evaluation import CheckResult, CheckRun, Problem
from muscle_daemon.domain.finding import rank
from muscle_daemon.domain.globs import folders_above
from muscle_daemon.domain.source import Source
from muscle_daemon.generation.files import OutputFolder, backup_of
from muscle_daemon.generation.options import EvalMode, RunOptions, repository_of
from muscle_daemon.generation.records import WrittenFile
from muscle_daemon.generation.verdict import CheckResults, holds_tests
from muscle_daemon.jobs.job import Job
from muscle_daemon.languages import language_of
from muscle_daemon.languages.python import tools as python
from muscle_daemon.languages.tooling.tool import Selection, Tool, ToolSite
from muscle_daemon.lessons import stage as learned_stage
from muscle_daemon.runtime.request import Request, from_checkout
from muscle_daemon.stages import static
from muscle_daemon.stages.context import StageResult, reading_context
from muscle_daemon.system.scratch import put
from muscle_daemon.system.settings import CheckSettings
from muscle_daemon.toolchain import detection, setup
from muscle_daemon.toolchain.running import ToolRunner
from muscle_daemon.workspace import content, editing

_PYTEST_SECTIONS = {
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}


async def gather(
    request: Request,
    job: Job,
    order: RunOptions,
    desk: OutputFolder,
    paths: Sequence[str],
    owned: Mapping[str, WrittenFile],
    secrets: frozenset[str],
) -> CheckResults:
    """`paths` are all the files of the folder, and `owned` those that the session wrote."""
    sources = await anyio.to_thread.run_sync(_sources, request, desk, owned)
    if not sources and not holds_tests(paths):
        return CheckResults()
    selection, settings = Selection(paths, ""), order.settings.checks
    apart = order.root != request.project.checkout
    root = order.root if apart else None
    async with setup.bench_at(request, job, order.settings, selection, root) as bench:
        bench.secrets |= secrets
        if apart:
            bench.site, settings = _apart(bench.site, settings)
        tools = await detection.detect(bench.site, selection, settings)
        if apart:
            tracked = await repository_of(request, order.root) is not None
            tools = [_fenced(tool, bench.site, tracked=tracked) for tool in tools]
        results = await _run(bench, tools, order.eval_mode)
        readers = {}
        for language in {language_of(path).name for path in sources}:
            own = await detection.detect(bench.site, selection.of(language), settings)
            wanted = {(tool.name, tool.folder or ".") for tool in own}
            readers[language] = [
                r.run.label for r in results if (r.run.name, r.run.folder) in wanted
            ]
    results += await _analyzed(request, order, sources)
    return CheckResults(
        results,
        setup.distinct(results),
        {path: readers[language_of(path).name] for path in sources},
        holds_tests(paths),
        secrets,
    )


async def _run(bench: ToolRunner, tools: Sequence[Tool], mode: EvalMode) -> list[CheckResult]:
    if mode == "parallel":
        return await bench.run(tools)
    results: list[CheckResult] = []
    for kind in dict.fromkeys(tool.kind for tool in tools):
        stage = [tool for tool in tools if tool.kind == kind]
        if mode == "sequential" and any(r.run.status in ("failed", "error") for r in results):
            why = ("an earlier check failed", "--eval-mode all runs it regardless.")
            stage = [replace(tool, skip=tool.skip or why) for tool in stage]
        results += await bench.run(stage)
    return results


def _apart(site: ToolSite, settings: CheckSettings) -> tuple[ToolSite, CheckSettings]:
    """The project lends its interpreter and programs, but neither its commands nor its imports."""
    checkout, env = site.homes[0], dict(site.env)
    if environment := python.environment_of(site, ""):
        env["VIRTUAL_ENV"] = environment
    env["PATH"] += f":{checkout}/node_modules/.bin"
    if not site.has("", "go.work"):
        env["GOWORK"] = "off"
    chosen = settings.python
    own = CheckSettings(
        python=os.path.join(checkout, chosen) if chosen and "/" in chosen else chosen,
        disabled=settings.disabled,
        timeout_seconds=settings.timeout_seconds,
    )
    return replace(site, homes=(site.root,), env=env), own


def _fenced(tool: Tool, site: ToolSite, *, tracked: bool) -> Tool:
    """pytest and ruff look upward for settings, where they would find the project's own."""
    command = list(tool.command)
    if tool.name == "ruff":
        # That option has ruff pass an output folder named `dist` or `build` without reading it.
        command = [part for part in command if part != "--force-exclude"]
        unconfigured = "--select" in tool.command
        command += ["--isolated"] * unconfigured + ["--no-respect-gitignore"] * (not tracked)
    elif tool.name == "pytest" and not _configures_pytest(site, tool.folder):
        put(site.scratch, "pytest.ini", "[pytest]\n")
        command += ["-c", os.path.join(site.scratch, "pytest.ini")]
        command += [f"--rootdir={site.path(tool.folder)}", f"--confcutdir={site.root}"]
    return replace(tool, command=command)


def _configures_pytest(site: ToolSite, home: str) -> bool:
    return any(
        site.has(folder, "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
        or any(mark in site.text(folder, name) for name, mark in _PYTEST_SECTIONS.items())
        for folder in folders_above(home + "/")
    )


def _sources(
    request: Request, desk: OutputFolder, owned: Mapping[str, WrittenFile]
) -> dict[str, Source]:
    """The session's files that hold something, under the names that learned checks know."""
    sources = {}
    for path, change in owned.items():
        name = from_checkout(request, os.path.join(desk.root, path))
        name, found = path if os.path.isabs(name) else name, None
        with contextlib.suppress(editing.EditError):
            found = content.from_bytes(path, editing.read(desk.root, path) or b"")
        if found and found.read().strip():
            sources[path] = found.source(name)
            # What the user's own version was already guilty of is not held against the session.
            with contextlib.suppress(OSError):
                if change.backed_up and (before := _backup(desk, path)):
                    sources[path] = replace(sources[path], before=before.source(name))
    return sources


def _backup(desk: OutputFolder, path: str) -> content.Content | None:
    with open(backup_of(desk.folder, path), "rb") as file:
        return content.from_bytes(path, file.read())


async def _analyzed(
    request: Request, order: RunOptions, sources: Mapping[str, Source]
) -> list[CheckResult]:
    """What a review would say of the session's files, without a model."""
    context, files = reading_context(request), list(sources.values())
    paths = {source.path: path for path, source in sources.items()}

    def result(name: str, outcome: StageResult, least: str, started: float) -> list[CheckResult]:
        problems = [
            Problem(paths[f.file], f.line, f"{f.title}\n{f.suggestion or f.description}", f.rule)
            for f in outcome.findings
            if rank(f.severity) <= rank(least)
            and f.state != "lead"
            and f.rule not in order.settings.review.disabled_rules
        ]
        run = CheckRun(
            name=name,
            kind="lint",
            folder=".",
            command="",
            status="failed" if problems else "error" if outcome.failed else "passed",
            reason=outcome.failed[0].reason if outcome.failed else None,
            seconds=round(time.monotonic() - started, 3),
        )
        tally = outcome.tally
        return [CheckResult(run, problems)] if tally.done + tally.cached + tally.failed else []

    started = time.monotonic()
    results = result("analyzers", await static.review(files, context), "high", started)
    started, lessons = time.monotonic(), await learned_stage.load(request)
    order.warnings.extend(text for text in lessons.warnings if text not in order.warnings)
    if lessons.runnables:
        outcome = await learned_stage.review(lessons, files, context)
        results += result(learned.SOURCE, outcome, "info", started)
    return results
