"""`muscle verify` runs the verifier on edits that someone else made, working only on copies."""

import contextlib
import functools
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import anyio
from pydantic import Field

from muscle_client.wire.decoding import decode
from muscle_client.wire.errors import EXIT_GATE, EXIT_INCOMPLETE
from muscle_daemon.domain.evaluation import CheckResult, CheckRun
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.fixing import Verdict
from muscle_daemon.domain.text import digest, shown_path
from muscle_daemon.filters import shortening
from muscle_daemon.fixes import (
    aftermath,
    crediting,
    guards,
    proposals,
    regression_tests,
    screening,
    verifier,
)
from muscle_daemon.fixes.comparison import Comparison, compare, failures, shown_names
from muscle_daemon.fixes.patch import FileChange, changed_lines, unified
from muscle_daemon.fixes.verifier import CheckEnvironment, TestedChange
from muscle_daemon.jobs.job import Job
from muscle_daemon.languages import is_test, language_of
from muscle_daemon.languages.tooling.test_results import UNLOADABLE
from muscle_daemon.languages.tooling.tool import Selection
from muscle_daemon.lessons import completeness
from muscle_daemon.lessons.mining import FixedFile, MinedFix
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
    siblings: list[Finding] = Field(
        default=[], description="Near copies of the old code. An unjudged one is a `lead`."
    )
    duration_seconds: float = 0
    warnings: list[str] = Field(default=[])
    exit_code: int = 0


@dataclass(frozen=True)
class _Verification:
    request: Request
    job: Job
    settings: Settings
    base: str
    findings: list[Finding]
    session: ModelSession | None
    result: VerifyReport
    changes: list[FileChange] = field(default_factory=list)


class _Runs(NamedTuple):
    """Holds the worktrees without and with the change, and the results of the checks in each."""

    old: CheckEnvironment
    new: CheckEnvironment
    baseline: list[CheckResult]
    found: Comparison


async def run(
    request: Request,
    job: Job,
    settings: Settings,
    scope: Scope,
    findings: list[Finding],
    session: ModelSession | None,
) -> VerifyReport:
    assert scope.base
    started, paths = time.monotonic(), await _changed_paths(request, scope)
    if session:
        job.version = await version(request, scope)
    ids = [finding.id for finding in findings]
    result = VerifyReport(status="complete", base=scope.base, files=[], findings=ids)
    case = _Verification(request, job, settings, scope.base, findings, session, result)
    if paths:
        job.progress("worktree")
        await _judge(case, paths)
    if result.verification != "failed":
        await _look_for_copies(case)
    if session and session.asks_an_agent("prove") and job.version != await version(request, scope):
        result.proven, result.proven_by = False, []
        result.doubt("files were edited while it waited for the agent")
    if not result.files:
        result.status = "empty"
        result.doubt(f"nothing has changed since {scope.base[:8]}")
    codes = {"passed": 0, "failed": EXIT_GATE, "unverified": EXIT_INCOMPLETE}
    result.exit_code = codes[result.verification] if result.files or findings else 0
    result = verifier.masked(result, credentials_in(request.caller.env))
    result.checks = await shortening.shorten_checks(request, result.checks, result.warnings)
    if job.stored and result.files:
        await _remember(case, result)
    result.duration_seconds = round(time.monotonic() - started, 3)
    return result


async def version(request: Request, scope: Scope) -> str:
    """Return a digest of the change, which differs after a further edit to any text file."""
    root, paths = request.project.checkout, await _changed_paths(request, scope)
    return await anyio.to_thread.run_sync(
        lambda: digest(scope.base, [(path, digest(_text(root, path))) for path in paths])
    )


async def _changed_paths(request: Request, scope: Scope) -> list[str]:
    scratch = request.services.address.scratch
    entries = await listing.list_entries(request.project, request.git, scope, scratch)
    names = {path for entry in entries for path in (entry.path, entry.old_path)}
    return sorted(path for path in names if path and not path.endswith("/"))


async def _judge(case: _Verification, paths: Sequence[str]) -> None:
    request, result, scratch = case.request, case.result, case.request.services.address.scratch
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        old = await enter(worktree.of_commit(request.project, request.git, scratch, case.base))
        new = await enter(worktree.of_present(request.project, request.git, scratch))
        every = dict.fromkeys([*paths, *(finding.file for finding in case.findings)])
        changes = [FileChange(p, _text(old.root, p), _text(new.root, p)) for p in every]
        changes = [change for change in changes if not skipping.changed_only_by_us(*change)]
        result.files = [shown_path(c.path) for c in changes if c.path in paths]
        if not result.files:
            return
        changes = [
            c
            for c in changes
            if guards.is_check_file(c.path) or not skipping.by_name(c.path, "", None)
        ]
        case.changes.extend(changes)
        code_changed = await screening.screen(
            request, case.settings, changes, case.findings, result
        )
        if any((c.after or "").count(MASK) > (c.before or "").count(MASK) for c in changes):
            reason = f"it holds {MASK}, which stands for a secret that was hidden from the model"
            result.fail(reason)
        for finding in (f for f in case.findings if f.source in ("model", "agent")):
            if finding.file not in code_changed:
                result.doubt(f"it changes no code in {finding.file}, where {finding.id} is")
        if result.verification == "failed":
            return
        files = (await setup.select(request, "")).files
        earlier = [f for f in dict.fromkeys([*files, *paths]) if os.path.isfile(f"{old.root}/{f}")]
        environment_at = functools.partial(
            verifier.open_environment, request, case.job, case.settings
        )
        before = await enter(environment_at(Selection(earlier, ""), old.root))
        after = await enter(environment_at(Selection(files, ""), new.root))
        await _test(case, before, after, [c for c in changes if c.before != c.after], code_changed)
        result.test_runs = before.bench.test_runs + after.bench.test_runs


async def _test(
    case: _Verification,
    old: CheckEnvironment,
    new: CheckEnvironment,
    changes: list[FileChange],
    code_changed: list[str],
) -> None:
    result, judges = (
        case.result,
        [change for change in changes if guards.is_check_file(change.path)],
    )
    edited = (c for c in changes if c.after and c.path in code_changed)
    code = [c for c in edited if language_of(c.path).kind == "code"]
    lines = {c.path: changed_lines(c.before or "", c.after or "") for c in code if c not in judges}
    subject = TestedChange(result, case.findings, lines)
    texts = {c.path: c.after or "" for c in code}
    baseline, probe = await old.bench.run(old.tools), await new.watch(texts, [subject])
    found = await new.against(baseline, probe)
    result.checks = [each.run for each in found.results]
    remaining, unchecked = verifier.still_reported(case.findings, baseline, found.results)
    for reason in found.worse + [f"{f.source} still reports it: {f.title}" for f in remaining]:
        result.fail(reason)
        return
    for finding in unchecked:
        result.doubt(f"{finding.source} did not run, so {finding.id} was not checked again")
    verifier.accept([subject], found, probe)
    runs = _Runs(old, new, baseline, found)
    if not all(map(guards.only_adds_tests, judges)):
        await _rerun_old_checks(case, runs, judges)
    if any(map(guards.edits_inline_tests, changes)):
        result.doubt("it edits doctests or inline tests, which then cannot vouch for it")
    if lines and result.verification == "passed" and not result.proven:
        await _prove_by_new_tests(case, runs, judges)
        unproven = result.verification == "passed" and not result.proven
        if unproven and await _prove_by_model(case, runs, changes):
            return
    # A change to tests or to comments alone has no other code for tests to run.
    if lines or any(language_of(path).kind not in ("code", "prose") for path in code_changed):
        await verifier.judge_reach([subject], texts, found.failing, lambda: _ready(new))


async def _rerun_old_checks(case: _Verification, runs: _Runs, judges: list[FileChange]) -> None:
    """Run the new code with the old tests and tool settings, so edits to those cannot pass it."""
    old, new, baseline, found = runs
    with new.holding(_versions(old, judges)):
        held = compare(baseline, await new.bench.run(new.tools))
    edited = shown_names([change.path for change in judges if not guards.only_adds_tests(change)])
    if remaining := verifier.still_reported(case.findings, baseline, held.results)[0]:
        linter = remaining[0].source
        case.result.fail(f"it silences {linter} in {edited} instead of fixing the code")
    elif reasons := held.worse or [
        f"{shown_names(owed)} would still fail" for owed in [found.mended - held.mended] if owed
    ]:
        case.result.proven, case.result.proven_by = False, []
        case.result.doubt(f"it passes only with its edits to {edited}; without them {reasons[0]}")


async def _prove_by_new_tests(case: _Verification, runs: _Runs, judges: list[FileChange]) -> None:
    old, new, baseline, found = runs
    if tests := [change for change in judges if is_test(change.path) and change.after]:
        with old.holding(_versions(new, tests)):
            failed = failures(await old.bench.run(old.tests))
        failed -= failures(baseline) | found.failing
        case.result.prove({name for name in failed if not name.endswith(UNLOADABLE)})


async def _prove_by_model(case: _Verification, runs: _Runs, changes: list[FileChange]) -> bool:
    old, new, baseline, _ = runs
    secrets, finding = credentials_in(case.request.caller.env), next(iter(case.findings), None)
    shown = {
        c.path: [mask(side or "", secrets) for side in c[1:]]
        for c in changes
        if not is_secret_file(c.path)
    }
    if not case.session or not finding or finding.file not in shown:
        return False
    case.job.progress("proof")
    diff = "".join(unified(path, *sides) for path, sides in shown.items())
    files, lines = new.bench.selection.files, shown[finding.file][0].split("\n")
    example = regression_tests.example_for(new.root, files, finding.file, secrets)
    answer = await proposals.test(case.session, finding, lines, diff, example)
    if test := regression_tests.test_in(answer, new.root, secrets, case.result):
        await regression_tests.try_test(test, (old, new), {}, failures(baseline), case.result)
    return case.result.proven


async def _fixed_files(case: _Verification) -> list[FixedFile]:
    edits = [(c.path, c.before or "", c.after or "") for c in case.changes]
    secrets = case.request.secrets(case.session.endpoint if case.session else None)
    return await completeness.files_of(edits, case.settings, secrets)


async def _look_for_copies(case: _Verification) -> None:
    result, subject = case.result, next((f.title for f in case.findings), "The verified change")
    is_worth_it = case.session or case.findings or result.proven
    if is_worth_it and (files := await _fixed_files(case)):
        fix = MinedFix(None, subject, files, result.proven)
        result.siblings = await aftermath.siblings(
            case.request, case.settings, fix, case.session, result.warnings, store=case.job.stored
        )


async def _remember(case: _Verification, result: VerifyReport) -> None:
    request, job, settings = case.request, case.job, case.settings
    summary = f"{shown_names(result.files)}: {result.reason or 'passed'}"
    action = f"verification_{result.verification}"
    event = audit.event(action, job.id, summary, findings=result.findings)
    await request.memory().write(audit.record, [event])
    if result.verification == "passed" and result.findings:
        summary = f"Fixed in the working tree, and verified by job {job.id}."
        changes = dict.fromkeys(result.findings)
        result.learned = await crediting.close(request, settings, changes, summary)
        result.warnings += (await publish.refresh(request, settings, host_files=False)).warnings
    elif result.verification == "passed" and result.proven:
        files = await _fixed_files(case)
        result.learned = await aftermath.learn(
            request, settings, files, case.changes, result.proven_by
        )


def _versions(env: CheckEnvironment, changes: Sequence[FileChange]) -> dict[str, bytes | None]:
    return {change.path: editing.read(env.root, change.path) for change in changes}


def _text(root: str, path: str) -> str | None:
    """Read a file as text. A missing file gives None, as do links and binaries, left to tests."""
    try:
        data = editing.read(root, path)
    except EditError:
        return None
    return None if data is None else decode(data)


async def _ready(env: CheckEnvironment) -> CheckEnvironment:
    return env
