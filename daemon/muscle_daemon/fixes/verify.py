"""`muscle verify`: the verifier, for edits that someone else made. It works on copies alone."""

import contextlib
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from muscle_client.wire.decoding import decode
from muscle_client.wire.errors import EXIT_GATE, EXIT_INCOMPLETE
from muscle_daemon.domain.evaluation import CheckResult, CheckRun
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.fixing import Verdict
from muscle_daemon.domain.text import shown_path
from muscle_daemon.filters import shortening
from muscle_daemon.fixes import (
    comparison,
    crediting,
    guards,
    patch,
    proposals,
    regression_tests,
    screening,
    verifier,
)
from muscle_daemon.fixes.comparison import Comparison, compare, some
from muscle_daemon.fixes.patch import FileChange
from muscle_daemon.fixes.verifier import CheckEnvironment, TestedChange
from muscle_daemon.jobs.job import Job
from muscle_daemon.languages import is_test, language_of
from muscle_daemon.languages.tooling.test_results import UNLOADABLE
from muscle_daemon.languages.tooling.tool import Selection
from muscle_daemon.models.session import ModelSession
from muscle_daemon.publishing import publish
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import audit
from muscle_daemon.system.masking import MASK, credentials_in, mask
from muscle_daemon.system.secrets import is_secret_file
from muscle_daemon.system.settings import Settings
from muscle_daemon.toolchain import setup
from muscle_daemon.workspace import editing, listing, skipping, worktree
from muscle_daemon.workspace.editing import EditError
from muscle_daemon.workspace.scope import Scope


class VerifyReport(Verdict):
    status: Literal["complete", "empty"] = Field(description="`empty` when nothing has changed.")
    base: str
    files: list[str]
    findings: list[str] = Field(description="Those that the change was meant to fix.")
    checks: list[CheckRun] = Field(default=[], description="With the change.")
    test_runs: int = 0
    learned: list[str] = Field(default=[], description="The checks that it taught.")
    duration_seconds: float = 0
    warnings: list[str] = Field(default=[])
    exit_code: int = 0


@dataclass(frozen=True)
class _Case:
    request: Request
    job: Job
    settings: Settings
    base: str
    findings: list[Finding]
    session: ModelSession | None
    result: VerifyReport


async def run(
    request: Request,
    job: Job,
    settings: Settings,
    scope: Scope,
    findings: list[Finding],
    session: ModelSession | None,
) -> VerifyReport:
    assert scope.base
    started, scratch = time.monotonic(), request.services.address.scratch
    entries = await listing.list_entries(request.project, request.git, scope, scratch)
    paths = sorted(
        {
            path
            for entry in entries
            for path in (entry.path, entry.old_path)
            if path and not path.endswith("/")
        }
    )
    ids = [finding.id for finding in findings]
    result = VerifyReport(status="complete", base=scope.base, files=[], findings=ids)
    if paths:
        job.progress("worktree")
        await _judge(_Case(request, job, settings, scope.base, findings, session, result), paths)
    if not result.files:
        result.status = "empty"
        result.doubt(f"nothing has changed since {scope.base[:8]}")
    codes = {"passed": 0, "failed": EXIT_GATE, "unverified": EXIT_INCOMPLETE}
    result.exit_code = codes[result.verification] if result.files or findings else 0
    result = verifier.masked(result, credentials_in(request.caller.env))
    result.checks = await shortening.shorten_checks(request, result.checks, result.warnings)
    if job.stored and result.files:
        await _remember(request, job, settings, result)
    result.duration_seconds = round(time.monotonic() - started, 3)
    return result


async def _judge(case: _Case, paths: Sequence[str]) -> None:
    request, result, scratch = case.request, case.result, case.request.services.address.scratch
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        old = await enter(worktree.of_commit(request.project, request.git, scratch, case.base))
        new = await enter(worktree.of_present(request.project, request.git, scratch))
        every = [*paths, *(f.file for f in case.findings if f.file not in paths)]
        changes = [
            FileChange(path, _text(old.root, path), _text(new.root, path))
            for path in dict.fromkeys(every)
        ]
        changes = [change for change in changes if not skipping.changed_only_by_us(*change)]
        result.files = [shown_path(c.path) for c in changes if c.path in paths]
        if not result.files:
            return
        changes = [
            c for c in changes if guards.is_judge(c.path) or not skipping.by_name(c.path, "", None)
        ]
        substance = await screening.screen(request, case.settings, changes, case.findings, result)
        if any((c.after or "").count(MASK) > (c.before or "").count(MASK) for c in changes):
            result.fail(
                f"it holds {MASK}, which stands for a secret that was hidden from the model"
            )
        for finding in (f for f in case.findings if f.source in ("model", "agent")):
            if finding.file not in substance:
                result.doubt(f"it changes no code in {finding.file}, where {finding.id} is")
        if result.verification == "failed":
            return
        files = (await setup.select(request, "")).files
        earlier = [f for f in dict.fromkeys([*files, *paths]) if os.path.isfile(f"{old.root}/{f}")]
        labs = [
            await enter(
                verifier.lab_at(request, case.job, case.settings, Selection(names, ""), git.root)
            )
            for names, git in ((earlier, old), (files, new))
        ]
        await _test(case, labs[0], labs[1], [c for c in changes if c.before != c.after], substance)
        result.test_runs = sum(lab.bench.test_runs for lab in labs)


async def _test(
    case: _Case,
    old: CheckEnvironment,
    new: CheckEnvironment,
    changes: list[FileChange],
    substance: list[str],
) -> None:
    result, judges = case.result, [change for change in changes if guards.is_judge(change.path)]
    code = [
        c for c in changes if c.after and c.path in substance and language_of(c.path).kind == "code"
    ]
    lines = {
        c.path: patch.changed_lines(c.before or "", c.after or "") for c in code if c not in judges
    }
    subject, texts = (
        TestedChange(result, case.findings, lines),
        {c.path: c.after or "" for c in code},
    )
    baseline, watch = await old.bench.run(old.tools), await new.watch(texts, [subject])
    found = await new.against(baseline, watch)
    result.checks = [each.run for each in found.results]
    remaining, unchecked = verifier.still_reported(case.findings, baseline, found.results)
    for reason in found.worse + [f"{f.source} still reports it: {f.title}" for f in remaining]:
        result.fail(reason)
        return
    for finding in unchecked:
        result.doubt(f"{finding.source} did not run, so {finding.id} was not checked again")
    verifier.accept([subject], found, watch)
    if not all(map(guards.only_adds_tests, judges)):
        await _by_the_old_checks(case, old, new, judges, baseline, found)
    if any(map(guards.edits_inline_tests, changes)):
        result.doubt("it edits doctests or inline tests, which then cannot vouch for it")
    if lines and result.verification == "passed" and not result.proven:
        await _by_the_new_tests(case, old, new, judges, baseline, found)
    if (
        lines
        and result.verification == "passed"
        and not result.proven
        and await _by_the_model(case, old, new, changes, baseline)
    ):
        return
    # A change to tests or to comments alone has no other code for tests to run.
    if lines or any(language_of(path).kind not in ("code", "prose") for path in substance):
        await verifier.judge_reach([subject], texts, found.failing, lambda: _ready(new))


async def _by_the_old_checks(
    case: _Case,
    old: CheckEnvironment,
    new: CheckEnvironment,
    judges: list[FileChange],
    baseline: list[CheckResult],
    found: Comparison,
) -> None:
    """The new code must not owe its pass to an edit of the tests, or of a tool's settings."""
    with new.holding(_versions(old, judges)):
        held = compare(baseline, await new.bench.run(new.tools))
    edited = some([change.path for change in judges if not guards.only_adds_tests(change)])
    if remaining := verifier.still_reported(case.findings, baseline, held.results)[0]:
        case.result.fail(
            f"it silences {remaining[0].source} in {edited} instead of fixing the code"
        )
    elif reasons := held.worse or [
        f"{some(owed)} would still fail" for owed in [found.mended - held.mended] if owed
    ]:
        case.result.proven, case.result.proven_by = False, []
        case.result.doubt(f"it passes only with its edits to {edited}; without them {reasons[0]}")


async def _by_the_new_tests(
    case: _Case,
    old: CheckEnvironment,
    new: CheckEnvironment,
    judges: list[FileChange],
    baseline: list[CheckResult],
    found: Comparison,
) -> None:
    if tests := [change for change in judges if is_test(change.path) and change.after]:
        with old.holding(_versions(new, tests)):
            failed = comparison.failures(await old.bench.run(old.tests))
        failed -= comparison.failures(baseline) | found.failing
        case.result.prove({name for name in failed if not name.endswith(UNLOADABLE)})


async def _by_the_model(
    case: _Case,
    old: CheckEnvironment,
    new: CheckEnvironment,
    changes: list[FileChange],
    baseline: list[CheckResult],
) -> bool:
    hidden, finding = credentials_in(case.request.caller.env), next(iter(case.findings), None)
    shown = {
        c.path: [mask(side or "", hidden) for side in c[1:]]
        for c in changes
        if not is_secret_file(c.path)
    }
    if not case.session or not finding or finding.file not in shown:
        return False
    case.job.progress("proof")
    diff = "".join(patch.unified(path, *sides) for path, sides in shown.items())
    example = regression_tests.example_for(
        new.root, new.bench.selection.files, finding.file, hidden
    )
    answer = await proposals.test(
        case.session, finding, shown[finding.file][0].split("\n"), diff, example
    )
    if test := regression_tests.test_in(answer, new.root, hidden, case.result):
        await regression_tests.try_test(
            test, (old, new), {}, comparison.failures(baseline), case.result
        )
    return case.result.proven


async def _remember(request: Request, job: Job, settings: Settings, result: VerifyReport) -> None:
    summary = f"{some(result.files)}: {result.reason or 'passed'}"
    event = audit.event(
        f"verification_{result.verification}", job.id, summary, findings=result.findings
    )
    await request.memory().write(audit.record, [event])
    if result.verification == "passed" and result.findings:
        summary = f"Fixed in the working tree, and verified by job {job.id}."
        result.learned = await crediting.close(
            request, settings, dict.fromkeys(result.findings), summary
        )
        result.warnings += (await publish.refresh(request, settings, host_files=False)).warnings


def _versions(lab: CheckEnvironment, changes: Sequence[FileChange]) -> dict[str, bytes | None]:
    return {change.path: editing.read(lab.root, change.path) for change in changes}


def _text(root: str, path: str) -> str | None:
    """None also for a link or a binary file, which only the tests can judge."""
    try:
        data = editing.read(root, path)
    except EditError:
        return None
    return None if data is None else decode(data)


async def _ready(lab: CheckEnvironment) -> CheckEnvironment:
    return lab
