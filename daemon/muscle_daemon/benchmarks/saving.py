"""Save a report in the project's database, and as JSON and Markdown files."""

import contextlib
import os
from collections.abc import Sequence

import anyio

from muscle_client.wire.address import runtime_folder
from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError, write_error
from muscle_client.wire.files import write_atomically
from muscle_daemon.benchmarks import archive
from muscle_daemon.benchmarks.archive import ArchivedReport
from muscle_daemon.benchmarks.documents import ReportDocument, Result
from muscle_daemon.benchmarks.results import SavedReport
from muscle_daemon.domain.text import now, shown_path
from muscle_daemon.jobs.job import Job
from muscle_daemon.runtime.request import Request, from_checkout


async def save(request: Request, job: Job, result: Result, document: ReportDocument) -> None:
    """Save a report and set `result.report`. A failed save still delivers the result."""
    listed = job.stored and not request.services.private
    folder = folder_of(request)
    if not listed:  # Nothing is written into a project that has not been initialised.
        folder = os.path.join(os.path.realpath(runtime_folder()), archive.FOLDER)
    entry = ArchivedReport(
        id=job.id,
        created_at=now(),
        kind=document.kind,
        subject=document.subject,
        outcome=document.outcome,
        shelf=document.shelf,
        result={},
    )
    stem = os.path.join(folder, entry.stem)
    shown = shown_path(from_checkout(request, stem))
    result.report = SavedReport(
        id=job.id, json_file=f"{shown}.json", markdown_file=f"{shown}.md", listed=listed
    )
    entry.result = result.model_dump()
    texts = {".json": result.model_dump_json(indent=2) + "\n", ".md": document.markdown}
    try:
        await anyio.to_thread.run_sync(_write, stem, texts, listed)
        if listed:
            discard(request, await request.database.write(archive.add, entry))
    except MuscleError as error:
        result.report, result.status = None, "incomplete"
        result.exit_code = result.exit_code or EXIT_INCOMPLETE
        result.warnings.append(f"The report was not saved. {error.message} {error.hint}")


def folder_of(request: Request) -> str:
    return os.path.join(request.project.state, archive.FOLDER)


def discard(request: Request, entries: Sequence[ArchivedReport]) -> None:
    for entry in entries:
        with contextlib.suppress(OSError):
            archive.remove_files(folder_of(request), entry.stem)


def _write(stem: str, texts: dict[str, str], listed: bool) -> None:
    if os.path.realpath(shelf := os.path.dirname(stem)) != shelf:
        message = f"{shown_path(shelf)} is behind a link."
        raise MuscleError("WRITE_FAILED", message, "Make it a plain folder.")
    try:
        os.makedirs(shelf, exist_ok=True)
        for suffix, text in texts.items():
            write_atomically(stem + suffix, text.encode())
        if not listed:
            archive.thin_out(shelf)
    except OSError as error:
        raise write_error(error, shelf) from error
