"""Plant faults in a copy of the checkout, one at a time, and see which the tests miss."""

import contextlib
import tempfile
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import anyio

from muscle_client.wire.decoding import decode
from muscle_client.wire.errors import EXIT_INCOMPLETE
from muscle_daemon.benchmarks import faults
from muscle_daemon.benchmarks.faults import Fault
from muscle_daemon.benchmarks.results import Fate, Mutant, Mutation
from muscle_daemon.domain.evaluation import CheckResult
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.fixes.comparison import shown_names
from muscle_daemon.fixes.environment import CheckEnvironment, open_environment
from muscle_daemon.fixes.reach import ReachProbe
from muscle_daemon.jobs.job import Job
from muscle_daemon.languages.tooling.tool import Tool
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.masking import mask
from muscle_daemon.system.process import ProcessError
from muscle_daemon.system.settings import Settings
from muscle_daemon.toolchain import setup
from muscle_daemon.workspace import editing, skipping, worktree

_LEAST_FILES = 100
_LEAST_SECONDS = 30
_SLOWDOWN = 10
_LANGUAGES_HINT = "Faults go into Python, JavaScript, TypeScript, Go, Rust, Java, C and C++."


class _BadTestsError(Exception):
    """The tests cannot give a trustworthy result. The arguments are the reason and a hint."""


class _File(NamedTuple):
    data: bytes
    text: str


async def run(request: Request, job: Job, settings: Settings, target: str, limit: int) -> Mutation:
    started, result = time.monotonic(), Mutation(target_path=shown_path(target) or ".")
    selection, scratch = await setup.select(request, target), request.services.address.scratch
    paths = faults.eligible_files(selection.files)[: max(_LEAST_FILES, limit)]
    try:
        if paths:
            job.progress("worktree")
            async with (
                worktree.of_present(request.project, request.git, scratch) as copy,
                open_environment(request, job, settings, selection, copy.root) as env,
            ):
                env.bench.progress = lambda done, total: None
                await _try_faults(env, job, paths, limit, result)
        if not result.mutants:
            result.status = "empty"
            result.reason = f"{result.target_path} has no code that a fault fits in"
            result.hint = _LANGUAGES_HINT
    except (_BadTestsError, ProcessError, editing.EditError) as error:
        result.status, result.exit_code = "incomplete", EXIT_INCOMPLETE
        result.reason = one_line(request.masked(error.args[0]), 400)
        result.hint = error.args[1] if isinstance(error, _BadTestsError) else None
    fates = [mutant.fate for mutant in result.mutants]
    result.caught, result.missed = fates.count("caught"), fates.count("missed")
    result.duration_seconds = round(time.monotonic() - started, 2)
    return result


async def _try_faults(
    env: CheckEnvironment, job: Job, paths: Sequence[str], limit: int, result: Mutation
) -> None:
    files = await anyio.to_thread.run_sync(_read, env, paths)
    by_file = await faults.possible({path: file.text for path, file in files.items()})
    result.files, result.possible = len(files), sum(map(len, by_file))
    if not (chosen := faults.choose(by_file, limit)):
        return
    job.progress("Running the tests as they are")
    compilers, tests = await _baseline(env, result)
    job.progress("Checking that they run the copy")
    probe = await _probe_reach(env, tests, files, chosen)
    if unloaded := probe.read(len(chosen), {fault.file for fault in chosen}).unloaded:
        names = shown_names([shown_path(path) for path in unloaded])
        result.warnings.append(
            f"No test loads {names} from the copy. If the "
            "tests use an installed copy instead, misses there say nothing about them."
        )
    longest = max(run.seconds for run in result.checks)
    timeout = max(_LEAST_SECONDS, _SLOWDOWN * longest)
    for index, fault in enumerate(chosen):
        job.progress("Planting faults", index, len(chosen))
        file = files[fault.file]
        text = fault.planted_in(file.text)
        with env.holding({fault.file: editing.encoded_like(file.data, text)}):
            fate, detail = await _fate(env, compilers, tests, timeout)
        seen, secrets = probe.read(index, [fault.file]), env.bench.secrets
        # Whole texts are masked, since a line alone may not show that it is part of a secret.
        before, after = (_line(mask(each, secrets), fault.line) for each in (file.text, text))
        result.mutants.append(
            Mutant(
                file=shown_path(fault.file),
                line=fault.line,
                before=before,
                after=after,
                fate=fate,
                reached=fate == "caught" or not (seen.unloaded or seen.missed or seen.skipped),
                detail=detail and one_line(mask(detail, secrets), 200),
            )
        )
    job.progress("Running the tests as they are")
    if any(each.run.status != "passed" for each in await env.run(tests)):
        result.mutants = []
        raise _BadTestsError(
            "the tests no longer pass with every fault taken out, so their failures prove nothing",
            "They are flaky, or depend on what an earlier run left behind.",
        )


def _read(env: CheckEnvironment, paths: Sequence[str]) -> dict[str, _File]:
    files = {}
    for path in paths:
        with contextlib.suppress(editing.EditError):
            data = editing.read(env.root, path) or b""
            text = decode(data) if len(data) <= env.settings.review.max_file_bytes else None
            if text and not skipping.looks_generated(path, text):
                editing.encoded_like(data, text)
                editing.write(env.root, path, data)  # This raises for a read-only file.
                files[path] = _File(data, text)
    return files


async def _baseline(env: CheckEnvironment, result: Mutation) -> tuple[list[Tool], list[Tool]]:
    """Return the compilers and the tests that pass before any fault is planted."""
    compilers = [tool for tool in env.tools if tool.kind == "compile"]
    built, tested = await env.bench.run(compilers), await env.bench.run(env.tests)
    result.checks = [each.run for each in built + tested]
    for each in tested:
        if each.run.status == "failed":
            names = f": {shown_names(each.failures)}" if each.failures else ""
            hint = "Mend them, or name those that pass with --test-command."
            raise _BadTestsError(f"the tests fail before any fault is planted{names}", hint)
        if each.run.status == "error":
            hint = "Check the command. --timeout sets how long it may take."
            raise _BadTestsError(f"{each.run.label} gave no verdict: {each.run.reason}", hint)
    if not (tests := _passing(env.tests, tested)):
        why = next((f"{r.run.label} did not run: {r.run.reason}" for r in tested), None)
        raise _BadTestsError(why or "no tests were found", "Name them with --test-command.")
    result.warnings += [
        f"{each.run.label} is left out: {each.run.reason or 'it fails without any fault'}."
        for each in built + tested
        if each.run.status != "passed"
    ]
    return _passing(compilers, built), tests


def _passing(tools: Sequence[Tool], results: Sequence[CheckResult]) -> list[Tool]:
    return [tool for tool, r in zip(tools, results, strict=True) if r.run.status == "passed"]


async def _probe_reach(
    env: CheckEnvironment,
    tests: Sequence[Tool],
    files: Mapping[str, _File],
    chosen: Sequence[Fault],
) -> ReachProbe:
    """Verify that the tests load the copy, as tests of an installed one would miss every fault."""
    changes: list[dict[str, list[int]]] = [{fault.file: [fault.line]} for fault in chosen]
    changes.append({path: [] for path in files})  # Any file that is loaded shows which copy runs.
    texts = {path: file.text for path, file in files.items()}
    probe = await ReachProbe.of(tempfile.mkdtemp(dir=env.bench.site.scratch), texts, changes)
    marked = {p: editing.encoded_like(files[p].data, t) for p, t in probe.marked_texts().items()}
    with env.holding(marked):
        results = await env.run(tests)
    if len(probe.read(len(chosen), files).unloaded) < len(marked):
        return probe
    if any(each.run.status != "passed" for each in results):
        raise _BadTestsError(
            "the tests fail on a marked copy, so nothing shows that they run its code",
            "If the test command also lints, pass one that does not with --test-command.",
        )
    names = shown_names([shown_path(path) for path in files])
    raise _BadTestsError(
        f"the tests pass without loading {names} from the copy",
        "Either no test uses that code, or they use an installed or prebuilt copy of it. "
        "Install it as editable, or build it in --test-command.",
    )


async def _fate(
    env: CheckEnvironment, compilers: Sequence[Tool], tests: Sequence[Tool], timeout: float
) -> tuple[Fate, str | None]:
    for tools in (compilers, tests):
        results = await env.bench.run(tools, timeout=timeout)
        if failed := [each for each in results if each.run.status == "failed"]:
            if tools is compilers:
                return "does_not_compile", failed[0].run.label
            return "caught", min(failed[0].failures, default=failed[0].run.label)
        for run in (each.run for each in results if each.run.status != "passed"):
            late = "did not finish" in (run.reason or "")
            return "timed_out" if late else "no_verdict", f"{run.label}: {run.reason}"
    return "missed", None


def _line(text: str, number: int) -> str:
    return one_line("".join(text.split("\n")[number - 1 : number]), 200)
