"""Tell which errors outside the changed lines are new, by running the linters on the base."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import anyio

from muscle_daemon.domain.evaluation import CheckResult
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import digest
from muscle_daemon.jobs.job import Job
from muscle_daemon.languages.tooling.tool import Selection, Tool, ToolSite
from muscle_daemon.runtime.request import Request
from muscle_daemon.store.cache import Cache
from muscle_daemon.system.settings import Settings
from muscle_daemon.toolchain import detection, file_linters, setup, tsconfig
from muscle_daemon.workspace import worktree

# What these say about a file depends on no other file.
_PER_FILE = ("ruff", "eslint", *file_linters.NAMES)


async def tools_for(site: ToolSite, narrow: Selection, settings: Settings) -> list[Tool]:
    """Find the linters for some changed files. One that follows imports gets its whole project."""
    tools = []
    for tool in await detection.linters(site, narrow, settings.checks):
        if tool.name not in _PER_FILE and narrow.target != tool.folder:
            wide = await detection.linters(
                site, narrow._replace(target=tool.folder), settings.checks
            )
            tool = next((t for t in wide if (t.name, t.folder) == (tool.name, tool.folder)), tool)
        tools.append(tool)
    return tools


async def among(
    request: Request,
    job: Job,
    settings: Settings,
    base: str,
    narrow: Selection,
    changed: Mapping[str, Source],
    findings: Sequence[Finding],
) -> list[Finding]:
    """Return the findings that their linter does not make at the base."""
    if not findings:
        return []
    names = sorted({finding.source for finding in findings})
    old_paths = {path: source.before.path for path, source in changed.items() if source.before}
    earlier = narrow._replace(files=sorted(old_paths.values()) or narrow.files)
    cache = Cache(request.database, writable=job.stored)
    key = digest("linters", base, names, earlier, settings.checks.model_dump())
    if (known := (await cache.get([key])).get(key)) is None:
        known = await _at_base(request, job, settings, base, earlier, names)
        await cache.put("linters", {key: known} if known["ran"] == names else {})
    old, new = Counter(known["findings"]), []
    for finding in (finding for finding in findings if finding.source in known["ran"]):
        old[identity := _identity(finding, old_paths.get(finding.file, finding.file))] -= 1
        if old[identity] < 0:
            new.append(finding)
    return new


async def _at_base(
    request: Request, job: Job, settings: Settings, base: str, narrow: Selection, names: list[str]
) -> dict[str, list[str]]:
    scratch, whole = request.services.address.scratch, narrow._replace(target="")
    async with (
        worktree.of_commit(request.project, request.git, scratch, base) as copy,
        setup.open_runner(request, job, settings, whole, copy.root) as runner,
    ):
        tools = [t for t in await tools_for(runner.site, narrow, settings) if t.name in names]
        results, _ = await tsconfig.rerun_packages(runner, await runner.run(tools) if tools else [])
        found = await anyio.to_thread.run_sync(
            setup.findings_of, request, results, settings, copy.root
        )
    # A run that stopped at a file which does not parse says nothing about the other files.
    failed = {result.run.name for result in results if not _has_an_answer(result)}
    failed |= {finding.source for finding in found if "syntax" in (finding.rule or "")}
    ran = sorted({result.run.name for result in results} - failed)
    return {"ran": ran, "findings": [_identity(finding, finding.file) for finding in found]}


def _has_an_answer(result: CheckResult) -> bool:
    return result.run.status == "passed" or any(problem.file for problem in result.problems)


def _identity(finding: Finding, path: str) -> str:
    """Identify a finding without the line numbers and full paths that its words can hold."""
    words = re.sub(r"""\d+|/[^\s'"`]+""", "", finding.title)
    return digest(finding.source, path, finding.rule, words)[:16]
