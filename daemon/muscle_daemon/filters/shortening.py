"""Shorten the output that a caller is shown. Filtering never affects a verdict."""

import contextlib
import os
import secrets
from collections.abc import Sequence

import anyio

from muscle_client.wire.address import runtime_folder
from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import FILTERS_NAME, OUTPUT_NAME, STATE_NAME, Project
from muscle_daemon.domain.evaluation import CheckRun
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.filters import definitions, running
from muscle_daemon.filters.definitions import Filter, InvalidFileError
from muscle_daemon.filters.running import Shortened
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import tallies
from muscle_daemon.system import recording, trust
from muscle_daemon.system.process import ProcessError
from muscle_daemon.system.recording import EXCERPT_LENGTH
from muscle_daemon.workspace import known_secrets

FILE = f"{STATE_NAME}/{FILTERS_NAME}"
UNTRUSTED = f"{FILE} is not used, as you have not approved this version of it."
HOW_TO_TRUST = "Read it, then run `muscle filters trust`."


def project_file(project: Project) -> str:
    """Return the path of the filters file, preferring a worktree's own to the main checkout's."""
    own = os.path.join(project.checkout, FILE)
    return own if os.path.lexists(own) else os.path.join(project.state, FILTERS_NAME)


def with_built_in(own: Sequence[Filter]) -> list[Filter]:
    """List the project's filters, then the built-in ones that they do not replace by name."""
    taken = {each.name for each in own}
    return [*own, *(each for each in definitions.built_in() if each.name not in taken)]


async def in_force(request: Request, warnings: list[str]) -> list[Filter]:
    def load() -> list[Filter]:
        try:
            if source := definitions.read(project_file(request.project)):
                if trust.trusts_filters(request.project, request.caller, source.digest):
                    return with_built_in(definitions.parse(source.data))
                warnings.append(f"{UNTRUSTED} {HOW_TO_TRUST}")
        except (InvalidFileError, MuscleError) as error:
            warnings.append(f"{FILE} is not used: {str(error).rstrip('.')}.")
        return with_built_in([])

    return await anyio.to_thread.run_sync(load)


async def choose(request: Request, command: str, warnings: list[str]) -> Filter | None:
    try:
        return await running.choose(await in_force(request, warnings), command)
    except ProcessError as error:
        warnings.append(_failure_warning(error))
        return None


async def shorten_command(
    request: Request, command: str, files: Sequence[str], status: int, warnings: list[str]
) -> list[str] | None:
    """Return the shortened text of each of a command's streams, or None to show them whole."""
    stored = await request.keeps_records([])
    parent = request.project.state if stored else runtime_folder()
    folder = os.path.join(parent, OUTPUT_NAME, recording.EXEC_NAME, secrets.token_hex(4))
    try:
        found = await running.apply(await in_force(request, []), command, files, failed=status != 0)
        if found is None:
            return None
        shown = found.with_note(status, shown_path(os.path.join(folder, "output.log")))
        before, after = sum(map(os.path.getsize, files)), sum(len(s.encode()) for s in shown)
        if not _is_worth_it(found, before, after):
            return None
        scratch = request.services.address.scratch
        known = request.secrets() | await known_secrets.of(request.project, request.git, scratch)
        await anyio.to_thread.run_sync(_save_whole_output, folder, files, known)
    except (ProcessError, OSError) as error:  # Cut nothing unless the whole output is saved.
        warnings.append(_failure_warning(error))
        return None
    await _record_saving(request, found, before, after)
    return shown


async def shorten_checks(
    request: Request, runs: Sequence[CheckRun], warnings: list[str]
) -> list[CheckRun]:
    """Return copies of the runs with shortened output. Verdicts still use the originals."""
    filters = await in_force(request, warnings) if any(run.output for run in runs) else []
    return [await _shortened(request, filters, run, warnings) for run in runs]


async def _shortened(
    request: Request, filters: Sequence[Filter], run: CheckRun, warnings: list[str]
) -> CheckRun:
    if not run.output or not run.output_file:
        return run
    try:
        # Only a check that did not pass has output to show, whatever its exit status.
        found = await running.apply(filters, run.command, [run.output_file], failed=True)
    except ProcessError as error:
        warnings.append(_failure_warning(error))
        return run
    if found is None:
        return run
    text = recording.excerpt(found.with_note(run.exit_status, run.output_file)[0], EXCERPT_LENGTH)
    if not _is_worth_it(found, os.path.getsize(run.output_file), len(text.encode())):
        return run
    # Measure the saving against the excerpt that would have been shown, not the whole output.
    await _record_saving(request, found, len(run.output.encode()), len(text.encode()))
    return run.model_copy(update={"output": text})


def _is_worth_it(found: Shortened, before: int, after: int) -> bool:
    """Skip a built-in filter whose markers outweigh its cuts. A project's own always applies."""
    return after < before or found.filter not in definitions.built_in()


def _save_whole_output(folder: str, files: Sequence[str], known: frozenset[str]) -> None:
    text = ""
    for path in files:
        if text and not text.endswith("\n"):
            text += "\n"
        with open(path, "rb") as file:
            text += file.read(recording.MOST_BYTES).decode(errors="backslashreplace")
    recording.keep(folder, "output.log", text, known)


async def _record_saving(request: Request, found: Shortened, before: int, after: int) -> None:
    more = tallies.Sum(1, before, after)
    with contextlib.suppress(MuscleError):  # Failing to count must not lose the output.
        if await request.keeps_records([]):
            await request.memory().write(tallies.add, "filter", found.filter.name, more)


def _failure_warning(error: Exception) -> str:
    return f"The output is not filtered: {one_line(str(error), 300)}."
