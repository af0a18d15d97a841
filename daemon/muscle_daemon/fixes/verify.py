"""`muscle verify` runs the verifier on edits that someone else made, on copies of the checkout."""

import contextlib
import functools
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import anyio
from pydantic import Field

from muscle_client.wire.decoding import decode
from muscle_client.wire.errors import EXIT_GATE, EXIT_INCOMPLETE
from muscle_daemon.domain.evaluation import CheckRun
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.fixing import Verdict
from muscle_daemon.domain.text import digest, shown_path
from muscle_daemon.filters import shortening
from muscle_daemon.fixes import aftermath, closing, crediting, guards, screening, sides, verifier
from muscle_daemon.fixes.comparison import key, shown_names
from muscle_daemon.fixes.edit_trial import EditTrial
from muscle_daemon.fixes.environment import CheckEnvironment
from muscle_daemon.fixes.patch import FileChange
from muscle_daemon.fixes.sides import Outcome
from muscle_daemon.jobs.job import Job
from muscle_daemon.languages import language_of
from muscle_daemon.lessons import completeness
from muscle_daemon.lessons.mining import FixedFile, MinedFix
from muscle_daemon.models.session import ModelSession
from muscle_daemon.publishing import publish
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import audit
from muscle_daemon.system.masking import MASK, credentials_in, mask
from muscle_daemon.system.secrets import is_secret_file
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace import editing, encryption, notebooks, reverting, skipping, worktree
from muscle_daemon.workspace.editing import EditError
from muscle_daemon.workspace.reverting import Part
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
    quick: bool = Field(default=False, description="Whether tests were left out, as unaffected.")
    tests_left_out: int = 0
    baseline: Literal["run", "kept"] = Field(
        default="run", description="`kept` if the checks had run without the change before."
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
    is_quick: bool
    changes: list[FileChange] = field(default_factory=list)


async def run(
    request: Request,
    job: Job,
    settings: Settings,
    scope: Scope,
    findings: list[Finding],
    session: ModelSession | None,
    *,
    quick: bool = False,
) -> VerifyReport:
    assert scope.base
    started, changed = time.monotonic(), await _changed(request, scope)
    if session:
        job.version = await version(request, scope)
    ids = [finding.id for finding in findings]
    result = VerifyReport(status="complete", base=scope.base, files=[], findings=ids)
    case = _Verification(request, job, settings, scope.base, findings, session, result, quick)
    if any(part.paths for part in changed):
        job.progress("worktree")
        await _judge(case, changed)
    if result.verification != "failed":
        await _look_for_copies(case)
    if (
        session
        and any(map(session.asks_an_agent, ("prove", "judge")))
        and job.version != await version(request, scope)
    ):
        result.proven, result.proven_by = False, []
        result.mended = []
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
    root, paths = request.project.checkout, reverting.paths_of(await _changed(request, scope))
    return await anyio.to_thread.run_sync(
        lambda: digest(scope.base, [(path, digest(_text(root, path))) for path in paths])
    )


async def _changed(request: Request, scope: Scope) -> list[Part]:
    scratch = request.services.address.scratch
    return await reverting.parts(request.project, request.git, scope, scratch)


async def _judge(case: _Verification, changed: list[Part]) -> None:
    request, result, scratch = case.request, case.result, case.request.services.address.scratch
    paths = reverting.paths_of(changed)
    async with contextlib.AsyncExitStack() as stack:
        copy = functools.partial(worktree.of_present, request.project, request.git, scratch)
        old, new = [await stack.enter_async_context(copy(role)) for role in ("old", "new")]
        await reverting.revert(old, changed, scratch)
        every = dict.fromkeys([*paths, *(finding.file for finding in case.findings)])
        changes = [FileChange(p, _text(old.root, p), _text(new.root, p)) for p in every]
        changes = [change for change in changes if not skipping.changed_only_by_us(*change)]
        edits = [change for change in changes if change.path in paths]
        result.files = [shown_path(change.path) for change in edits]
        if not result.files:
            return
        if unknown := [path for part in changed for path in part.unknown]:
            result.doubt(f"the earlier version of the submodule {shown_names(unknown)} is missing")
        code_changed = await _screen(case, changes)
        if result.verification == "failed":
            return
        roots = old.root, new.root
        both = await sides.opened(stack, request, case.job, case.settings, roots, edits)
        trial = EditTrial(both, result, case.findings, edits, code_changed)
        await _test(case, trial)
        result.test_runs = both.test_runs


async def _screen(case: _Verification, changes: Sequence[FileChange]) -> list[str]:
    """Look for faults without running anything, and list the files where code has changed."""
    result = case.result
    own = [
        c for c in changes if guards.is_check_file(c.path) or not skipping.by_name(c.path, "", None)
    ]
    project, paths = case.request.project, [change.path for change in own]
    secret = await encryption.encrypted(case.request.git, paths, project.common_dir)
    own = [change for change in own if change.path not in secret]
    case.changes.extend(own)
    code_changed = await screening.screen(case.request, case.settings, own, case.findings, result)
    if any((c.after or "").count(MASK) > (c.before or "").count(MASK) for c in own):
        result.fail(f"it holds {MASK}, which stands for a secret that was hidden from the model")
    for finding in case.findings:
        if not closing.is_checked_again(finding) and finding.file not in code_changed:
            result.doubt(f"it changes no code in {finding.file}, where {finding.id} is")
    # Vendored and generated code is not screened, but tests have to run it like any other.
    others = (c for c in changes if c not in own and c.before != c.after)
    return code_changed + [c.path for c in others if language_of(c.path).kind == "code"]


async def _test(case: _Verification, trial: EditTrial) -> None:
    result, secrets = case.result, credentials_in(case.request.caller.env)
    outcome = await trial.compare(is_quick=case.is_quick)
    result.checks = [each.run for each in outcome.found.results]
    result.baseline = "kept" if outcome.was_kept else "run"
    if case.is_quick:
        _describe_quick_run(result, trial.sides.new, outcome)
    if result.verification == "failed":
        return
    shown = {
        c.path: FileChange(
            c.path, *(mask(notebooks.code_only(c.path, text or ""), secrets) for text in c[1:])
        )
        for c in (case.changes if case.findings else ())
        if c.before != c.after and not is_secret_file(c.path)
    }
    await trial.prove(outcome)
    is_unproven = result.verification == "passed" and not result.proven
    if is_unproven and trial.subject.lines and case.session and case.findings:
        case.job.progress("proof")
        await trial.prove_by_model(outcome, case.session, shown, secrets)
    await trial.vouch(outcome)
    await closing.decide(trial.subject, shown, case.session)


def _describe_quick_run(result: VerifyReport, env: CheckEnvironment, outcome: Outcome) -> None:
    ran = {name for each in outcome.found.results for name in each.tests}
    narrowed = (r for r in outcome.baseline.results if key(r.run) in env.subsets)
    result.tests_left_out = sum(name not in ran for each in narrowed for name in each.tests)
    result.quick = result.tests_left_out > 0
    if result.quick:
        result.notes.append(
            f"This quick run left out {result.tests_left_out:,} of the tests, which the change "
            "does not reach. Run `muscle verify` before you finish."
        )
    for reason in outcome.why_all or ([] if result.quick else ["the change can affect them all"]):
        some = "Some tools ran all their tests" if result.quick else "All tests ran"
        result.notes.append(f"{some}, because {reason}.")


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
    if result.verification == "passed" and result.mended:
        summary = f"Fixed in the working tree, and verified by job {job.id}."
        changes = dict.fromkeys(result.mended)
        result.learned = await crediting.close(request, settings, changes, summary)
        result.warnings += (await publish.refresh(request, settings, host_files=False)).warnings
    elif result.verification == "passed" and result.proven:
        files = await _fixed_files(case)
        result.learned = await aftermath.learn(
            request, settings, files, case.changes, result.proven_by
        )


def _text(root: str, path: str) -> str | None:
    """Read a file as text. A missing file gives None, as do links and binaries, left to tests."""
    try:
        data = editing.read(root, path)
    except EditError:
        return None
    return None if data is None else decode(data)
