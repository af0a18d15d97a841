"""Set up a project's own tools for a job, and turn the problems they report into findings."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence

from muscle_client.wire.project import CACHE_NAME
from muscle_daemon.analyzers import rewrites, ruff
from muscle_daemon.domain import cells
from muscle_daemon.domain.evaluation import CheckResult, CheckRun, Problem
from muscle_daemon.domain.finding import Finding, Severity, with_code
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import one_line, plain, shown_path, split_lines
from muscle_daemon.jobs.job import Job
from muscle_daemon.languages.tooling.tool import Selection, ToolSite
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages.context import reading_context
from muscle_daemon.stages.prompt import view_of
from muscle_daemon.system import recording
from muscle_daemon.system.masking import credentials_in, mask
from muscle_daemon.system.scratch import scratch_folder
from muscle_daemon.system.settings import Settings
from muscle_daemon.toolchain.running import ToolRunner
from muscle_daemon.workspace import encryption, known_secrets, listing, skipping, worktree
from muscle_daemon.workspace.scope import Scope

_MOST_PER_TOOL = 2000
_STYLE = re.compile(
    r"(I00|RUF10|E[1-5]\d|W[1-35]\d|D[1-4]\d|Q00|COM8\d|N8\d|UP0\d|C4\d)\d"
    r"|(@stylistic|prettier|simple-import-sort)/.+|import(-x)?/order|sort-imports"
    r"|indent|quotes|semi|comma-dangle|max-len|camelcase|eol-last"
)
"""Matches the rules of ruff, flake8 and ESLint that are about layout, names and idiom."""


async def select(request: Request, target: str) -> Selection:
    """List the project's own files under a target, given relative to the checkout's root."""
    project, scratch = request.project, request.services.address.scratch
    if os.path.isfile(os.path.join(project.checkout, target)):
        return Selection([target], target)
    entries = await listing.list_entries(project, request.git, Scope("folder", target), scratch)
    paths = [entry.path for entry in entries if not entry.skip and not entry.problem]
    secret = await encryption.encrypted(request.git, paths, project.common_dir)
    own = (p for p in paths if p not in secret and not skipping.by_name(p, target, None))
    return Selection([p for p in own if os.path.isfile(f"{project.checkout}/{p}")], target)


@contextlib.asynccontextmanager
async def open_runner(
    request: Request, job: Job, settings: Settings, selection: Selection, root: str | None = None
) -> AsyncIterator[ToolRunner]:
    """Yield a tool runner for `root` (or the checkout), using the checkout's dependencies."""
    project, services = request.project, request.services
    async with scratch_folder(services.address.scratch) as temporary:
        has_own_path = root is None or worktree.has_lasting_path(root)
        lasting = has_own_path and job.stored and not services.private
        cache = os.path.join(project.state, CACHE_NAME) if lasting else temporary
        os.makedirs(cache, 0o700, exist_ok=True)
        env = recording.environment(request.caller.env, settings.checks.keep_env)
        site = ToolSite(root or project.checkout, request.homes, env, cache, temporary)
        yield ToolRunner(
            site,
            selection,
            settings.checks.timeout_seconds,
            request.output_folder(job),
            credentials_in(request.caller.env),
            lambda done, total: job.progress("checks", done, total),
            allows_colour="NO_COLOR" not in request.caller.env,
            known_secrets=lambda: known_secrets.of(project, request.git, services.address.scratch),
        )


def findings_of(
    request: Request, results: Sequence[CheckResult], settings: Settings, root: str | None = None
) -> list[Finding]:
    """Turn problems that name a file into masked findings with code. Call this in a thread."""
    context, by_file = reading_context(request), defaultdict(list)
    for run, problem in distinct(results):
        by_file[problem.file].append((run, problem))
    findings = []
    for path, rows in by_file.items():
        if source := path and _open(request, root or request.project.checkout, path, settings):
            view = view_of(source, context)
            lines, code = view.lines or [""], split_lines(source.read())
            for run, problem in rows:
                placed = _in_script(problem, source, code) if source.file_lines else problem
                finding = _finding(run, placed, len(lines), view.secrets)
                fix = rewrites.as_fix(code, placed.rewrite)
                if fix and rewrites.holds_no_secret(fix, "\n".join(lines) + "\n", view.secrets):
                    finding.fix, finding.auto_fixable = fix, True
                findings.append(with_code(finding, lines))
    return findings


def _in_script(problem: Problem, notebook: Source, lines: Sequence[str]) -> Problem:
    """Move a problem from its cell, or from its line in a notebook's file, to the script."""
    starts = [n for n, line in enumerate(lines, 1) if line in (cells.CODE, cells.TEXT)]
    if 0 < problem.cell <= len(starts):
        line = starts[problem.cell - 1] + problem.line
    else:
        gaps = [abs(number - problem.line) for number in notebook.file_lines]
        line = gaps.index(min(gaps)) + 1
    return problem._replace(line=line, end_line=line, rewrite=())


def distinct(results: Sequence[CheckResult]) -> list[tuple[CheckRun, Problem]]:
    """List the problems, keeping only the first where a compiler and a linter report the same."""
    first: dict[tuple[object, ...], tuple[CheckRun, Problem]] = {}
    for result in results:
        for problem in result.problems[:_MOST_PER_TOOL]:
            words = "" if problem.rule == "invalid-syntax" else problem.message
            key = problem.file, problem.cell, problem.line, problem.rule, words, problem.test
            first.setdefault(key, (result.run, problem))
    return list(first.values())


def _open(request: Request, root: str, path: str, settings: Settings) -> Source | None:
    try:
        found = request.services.files.open(root, path, settings.review.max_file_bytes)
    except OSError:
        return None
    return None if isinstance(found, str) else found.source(path)


def _finding(run: CheckRun, problem: Problem, length: int, secrets: frozenset[str]) -> Finding:
    message = mask(problem.message[:4000], secrets).strip()
    headline, _, rest = message.partition("\n")
    first = max(1, min(problem.line, length))
    known = ruff.rules().get(problem.rule or "") if run.name == "ruff" else None
    severity: Severity
    if known:
        severity, category = known["severity"], known["category"]
    elif run.kind != "lint":
        severity, category = "LOW" if problem.warning else "HIGH", "correctness"
    elif _STYLE.fullmatch(problem.rule or ""):
        severity, category = "LOW", "style"
    else:
        severity, category = "LOW" if problem.warning else "MEDIUM", "best_practice"
    return Finding(
        file=shown_path(problem.file),
        line=first,
        end_line=max(first, min(problem.end_line, length, first + 7)),
        severity=severity,
        category=category,
        title=one_line(f"{mask(problem.test, secrets)} fails" if problem.test else headline, 200),
        description=plain(message if problem.test else rest.strip(), 1000),
        source=run.name,
        rule=one_line(problem.rule or ("test-failure" if problem.test else run.name), 80),
    )
