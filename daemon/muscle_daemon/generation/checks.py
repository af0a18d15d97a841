"""Run the checks on a session's output folder, as if it were a project by itself."""

import contextlib
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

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
from muscle_daemon.languages.python import environments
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
    """Run all checks on the folder's files (`paths`), of which the session wrote `owned`."""
    sources = await anyio.to_thread.run_sync(_sources, request, desk, owned)
    if not sources and not holds_tests(paths):
        return CheckResults()
    selection, settings = Selection(paths, ""), order.settings.checks
    standalone = order.root != request.project.checkout
    root = order.root if standalone else None
    async with setup.open_runner(request, job, order.settings, selection, root) as runner:
        runner.secrets |= secrets
        if standalone:
            runner.site, settings = _standalone(runner.site, settings)
        tools = await detection.detect(runner.site, selection, settings)
        if standalone:
            tracked = await repository_of(request, order.root) is not None
            tools = [_isolated(tool, runner.site, tracked=tracked) for tool in tools]
        results = await _run(runner, tools, order.eval_mode)
        readers = {}
        for language in {language_of(path).name for path in sources}:
            own = await detection.detect(runner.site, selection.of(language), settings)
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


async def _run(runner: ToolRunner, tools: Sequence[Tool], mode: EvalMode) -> list[CheckResult]:
    if mode == "parallel":
        return await runner.run(tools)
    results: list[CheckResult] = []
    for kind in dict.fromkeys(tool.kind for tool in tools):
        stage = [tool for tool in tools if tool.kind == kind]
        if mode == "sequential" and any(r.run.status in ("failed", "error") for r in results):
            why = ("an earlier check failed", "--eval-mode all runs it regardless.")
            stage = [replace(tool, skip=tool.skip or why) for tool in stage]
        results += await runner.run(stage)
    return results


def _standalone(site: ToolSite, settings: CheckSettings) -> tuple[ToolSite, CheckSettings]:
    """Keep the project's interpreter and programs, but drop its commands and import paths."""
    checkout, env = site.homes[0], dict(site.env)
    if environment := environments.environment_of(site, ""):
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


def _isolated(tool: Tool, site: ToolSite, *, tracked: bool) -> Tool:
    """Stop pytest and ruff from searching parent folders and finding the project's settings."""
    command = list(tool.command)
    if tool.name == "ruff":
        # With --force-exclude, ruff passes an output folder named `dist` or `build` unread.
        command = [part for part in command if part != "--force-exclude"]
        if "--select" in tool.command:  # The folder has no ruff settings of its own.
            command.append("--isolated")
        if not tracked:
            command.append("--no-respect-gitignore")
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
    request: Request, output: OutputFolder, owned: Mapping[str, WrittenFile]
) -> dict[str, Source]:
    """Read the session's non-blank files, under the checkout paths that triggers match on."""
    sources = {}
    for path, change in owned.items():
        name = from_checkout(request, os.path.join(output.root, path))
        name, found = path if os.path.isabs(name) else name, None
        with contextlib.suppress(editing.EditError):
            found = content.from_bytes(path, editing.read(output.root, path) or b"")
        if found and found.read().strip():
            sources[path] = found.source(name)
            # Problems that the user's version already had do not count against the session.
            if change.backed_up:
                backup = backup_of(output.folder, path)
                with contextlib.suppress(OSError), open(backup, "rb") as file:
                    if before := content.from_bytes(path, file.read()):
                        sources[path] = replace(sources[path], before=before.source(name))
    return sources


async def _analyzed(
    request: Request, options: RunOptions, sources: Mapping[str, Source]
) -> list[CheckResult]:
    """Run the analyzers and triggers on the session's files, as a review without a model does."""
    context, files = reading_context(request), list(sources.values())
    paths = {source.path: path for path, source in sources.items()}

    def result(name: str, outcome: StageResult, least: str, started: float) -> list[CheckResult]:
        problems = [
            Problem(paths[f.file], f.line, f"{f.title}\n{f.suggestion or f.description}", f.rule)
            for f in outcome.findings
            if rank(f.severity) <= rank(least)
            and f.state != "lead"
            and f.rule not in options.settings.review.disabled_rules
        ]
        status_if_clean: Literal["error", "passed"] = "error" if outcome.failed else "passed"
        run = CheckRun(
            name=name,
            kind="lint",
            folder=".",
            command="",
            status="failed" if problems else status_if_clean,
            reason=outcome.failed[0].reason if outcome.failed else None,
            seconds=round(time.monotonic() - started, 3),
        )
        tally = outcome.tally
        return [CheckResult(run, problems)] if tally.done + tally.cached + tally.failed else []

    started = time.monotonic()
    results = result("analyzers", await static.review(files, context), "high", started)
    started, lessons = time.monotonic(), await learned_stage.load(request)
    options.warnings.extend(text for text in lessons.warnings if text not in options.warnings)
    if lessons.runnables:
        outcome = await learned_stage.review(lessons, files, context)
        results += result(learned.SOURCE, outcome, "info", started)
    return results
