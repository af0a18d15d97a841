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
from muscle_daemon.fixes import verifier
from muscle_daemon.fixes.comparison import some
from muscle_daemon.fixes.reach import ReachProbe
from muscle_daemon.fixes.verifier import CheckEnvironment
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


class _UnfitError(Exception):
    """Why no result could be trusted, and the way out."""


class _File(NamedTuple):
    data: bytes
    text: str


async def run(request: Request, job: Job, settings: Settings, target: str, limit: int) -> Mutation:
    started, result = time.monotonic(), Mutation(target_path=shown_path(target) or ".")
    selection, scratch = await setup.select(request, target), request.services.address.scratch
    paths = faults.fit_files(selection.files)[: max(_LEAST_FILES, limit)]
    try:
        if paths:
            job.progress("worktree")
            async with (
                worktree.of_present(request.project, request.git, scratch) as copy,
                verifier.lab_at(request, job, settings, selection, copy.root) as lab,
            ):
                lab.bench.progress = lambda done, total: None
                await _try_faults(lab, job, paths, limit, result)
        if not result.mutants:
            result.status = "empty"
            result.reason = f"{result.target_path} has no code that a fault fits in"
            result.hint = (
                "Faults go into Python, JavaScript, TypeScript, Go, Rust, Java, C and C++."
            )
    except (_UnfitError, ProcessError, editing.EditError) as error:
        result.status, result.exit_code = "incomplete", EXIT_INCOMPLETE
        result.reason = one_line(request.masked(error.args[0]), 400)
        result.hint = error.args[1] if isinstance(error, _UnfitError) else None
    fates = [mutant.fate for mutant in result.mutants]
    result.caught, result.missed = fates.count("caught"), fates.count("missed")
    result.duration_seconds = round(time.monotonic() - started, 2)
    return result


async def _try_faults(
    lab: CheckEnvironment, job: Job, paths: Sequence[str], limit: int, result: Mutation
) -> None:
    files = await anyio.to_thread.run_sync(_read, lab, paths)
    by_file = await faults.possible({path: file.text for path, file in files.items()})
    result.files, result.possible = len(files), sum(map(len, by_file))
    if not (chosen := faults.choose(by_file, limit)):
        return
    job.progress("Running the tests as they are")
    compilers, tests = await _baseline(lab, result)
    job.progress("Checking that they run the copy")
    watch = await _watch(lab, tests, files, chosen)
    if unloaded := watch.read(len(chosen), {fault.file for fault in chosen}).unloaded:
        result.warnings.append(
            f"No test loads {some([shown_path(path) for path in unloaded])} from the copy. If the "
            "tests use an installed copy instead, misses there say nothing about them."
        )
    longest = max(run.seconds for run in result.checks)
    patience = max(_LEAST_SECONDS, _SLOWDOWN * longest)
    for index, fault in enumerate(chosen):
        job.progress("Planting faults", index, len(chosen))
        file = files[fault.file]
        text = fault.planted_in(file.text)
        with lab.holding({fault.file: editing.encoded_like(file.data, text)}):
            fate, detail = await _fate(lab, compilers, tests, patience)
        seen, secrets = watch.read(index, [fault.file]), lab.bench.secrets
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
    if any(each.run.status != "passed" for each in await lab.bench.run(tests)):
        result.mutants = []
        raise _UnfitError(
            "the tests no longer pass with every fault taken out, so their failures prove nothing",
            "They are flaky, or depend on what an earlier run left behind.",
        )


def _read(lab: CheckEnvironment, paths: Sequence[str]) -> dict[str, _File]:
    files = {}
    for path in paths:
        with contextlib.suppress(editing.EditError):
            data = editing.read(lab.root, path) or b""
            text = decode(data) if len(data) <= lab.settings.review.max_file_bytes else None
            if text and not skipping.looks_generated(path, text):
                editing.encoded_like(data, text)
                editing.write(lab.root, path, data)  # Which leaves out those that are read-only.
                files[path] = _File(data, text)
    return files


async def _baseline(lab: CheckEnvironment, result: Mutation) -> tuple[list[Tool], list[Tool]]:
    """The compilers and the tests that pass before any fault is planted."""
    compilers = [tool for tool in lab.tools if tool.kind == "compile"]
    built, tested = await lab.bench.run(compilers), await lab.bench.run(lab.tests)
    result.checks = [each.run for each in built + tested]
    for each in tested:
        if each.run.status == "failed":
            names = f": {some(each.failures)}" if each.failures else ""
            raise _UnfitError(
                f"the tests fail before any fault is planted{names}",
                "Mend them, or name those that pass with --test-command.",
            )
        if each.run.status == "error":
            hint = "Check the command. --timeout sets how long it may take."
            raise _UnfitError(f"{each.run.label} gave no verdict: {each.run.reason}", hint)
    if not (tests := _passing(lab.tests, tested)):
        why = next((f"{r.run.label} did not run: {r.run.reason}" for r in tested), None)
        raise _UnfitError(why or "no tests were found", "Name them with --test-command.")
    result.warnings += [
        f"{each.run.label} is left out: {each.run.reason or 'it fails without any fault'}."
        for each in built + tested
        if each.run.status != "passed"
    ]
    return _passing(compilers, built), tests


def _passing(tools: Sequence[Tool], results: Sequence[CheckResult]) -> list[Tool]:
    return [tool for tool, r in zip(tools, results, strict=True) if r.run.status == "passed"]


async def _watch(
    lab: CheckEnvironment,
    tests: Sequence[Tool],
    files: Mapping[str, _File],
    chosen: Sequence[Fault],
) -> ReachProbe:
    """Tests of an installed or prebuilt copy would pass whatever was planted in this one."""
    changes: list[dict[str, list[int]]] = [{fault.file: [fault.line]} for fault in chosen]
    changes.append({path: [] for path in files})  # Any file that is loaded shows which copy runs.
    texts = {path: file.text for path, file in files.items()}
    watch = await ReachProbe.of(tempfile.mkdtemp(dir=lab.bench.site.scratch), texts, changes)
    marked = {p: editing.encoded_like(files[p].data, t) for p, t in watch.marked_texts().items()}
    with lab.holding(marked):
        results = await lab.bench.run(tests)
    if len(watch.read(len(chosen), files).unloaded) < len(marked):
        return watch
    if any(each.run.status != "passed" for each in results):
        raise _UnfitError(
            "the tests fail on a marked copy, so nothing shows that they run its code",
            "If the test command also lints, pass one that does not with --test-command.",
        )
    names = some([shown_path(path) for path in files])
    raise _UnfitError(
        f"the tests pass without loading {names} from the copy",
        "Either no test uses that code, or they use an installed or prebuilt copy of it. "
        "Install it as editable, or build it in --test-command.",
    )


async def _fate(
    lab: CheckEnvironment, compilers: Sequence[Tool], tests: Sequence[Tool], patience: float
) -> tuple[Fate, str | None]:
    for tools in (compilers, tests):
        results = await lab.bench.run(tools, timeout=patience)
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
