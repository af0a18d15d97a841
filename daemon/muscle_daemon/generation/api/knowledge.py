"""Declare the operations on what `run` has learned: remedies (`kb`) and outcomes (`improve`)."""

from pydantic import Field

from muscle_client.wire.project import resolve
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path
from muscle_daemon.generation import exchange, outcomes, remedies
from muscle_daemon.generation.api.run import SHARING
from muscle_daemon.generation.outcomes import RunOutcome, Statistics
from muscle_daemon.generation.remedies import Remedy, RemedyStatistics
from muscle_daemon.runtime.operation import (
    Confirmable,
    Params,
    checked_language,
    operation,
    option,
    text_of,
)
from muscle_daemon.runtime.request import Request

_RETIRED = {"path": SHARING}


@operation("kb.stats", effect="read", retired=_RETIRED)
async def stats(request: Request, params: Params) -> RemedyStatistics:
    """Count the remedies, and how often the error was gone after one was offered."""
    return remedies.summarise(await request.memory().read(remedies.every))


class ListRemediesParams(Params):
    limit: int = option(50, "How many to list.", flags="-n", ge=1, le=10_000)


class Remedies(Record):
    remedies: list[Remedy]
    total: int


@operation("kb.list", effect="read", retired=_RETIRED)
async def list_(request: Request, params: ListRemediesParams) -> Remedies:
    """List the remedies, the most successful first."""
    known = await request.memory().read(remedies.every)
    return Remedies(remedies=known[: params.limit], total=len(known))


class AddRemedyParams(Params):
    pattern: str = option(
        ...,
        "Text that the error holds, in any case.",
        flags="-p",
        pattern=r"\S",
        max_length=remedies.LONGEST_PATTERN,
    )
    solution: str = option(
        ..., "What to do about it.", flags="-s", pattern=r"\S", max_length=remedies.LONGEST_SOLUTION
    )
    root_cause: str | None = option(
        None, "Why it happens.", flags="-r", max_length=remedies.LONGEST_SOLUTION
    )
    language: str | None = option(None, "Only for this language.", flags="-l", metavar="NAME")


class RemedyAdded(Record):
    id: str
    added: bool = Field(description="False if it was already known.")


@operation("kb.knowledge-add", effect="record", retired=_RETIRED)
async def add(request: Request, params: AddRemedyParams) -> RemedyAdded:
    """Add a remedy, which `run` gives the model whenever a matching error turns up."""
    given = params.model_dump() | {"language": checked_language(params.language)}
    remedy = exchange.RemedyEntry.model_validate(given).remedy("user", request.masked)
    added = await request.memory().write(remedies.add, [remedy])
    return RemedyAdded(id=remedy.id, added=bool(added))


class ExportKnowledgeParams(Confirmable):
    file: str = option(..., "Where to write the JSON.", metavar="FILE", positional=True)

    def write(
        self, request: Request, key: str, entries: list[Remedy] | list[RunOutcome]
    ) -> "KnowledgeExported":
        path = resolve(request.caller.cwd, self.file)
        if exchange.would_overwrite(path, key):
            self.confirm(f"{shown_path(path)} is not an earlier export, and would be replaced.")
        exchange.write(path, key, entries)
        return KnowledgeExported(file=shown_path(path), exported=len(entries))


class KnowledgeExported(Record):
    file: str
    exported: int


class ImportKnowledgeParams(Params):
    file: str | None = option(
        None,
        "An export, or `-` for standard input.",
        metavar="FILE",
        positional=True,
        read_into="content",
    )
    content: str | None = option(None, "The JSON itself.", metavar="JSON")


class KnowledgeImported(Record):
    imported: int
    skipped: int = Field(description="Entries that were already here, or are too old to keep.")


class KnowledgeCleared(Record):
    cleared: int


@operation("kb.export", effect="act", retired=_RETIRED)
async def export_remedies(request: Request, params: ExportKnowledgeParams) -> KnowledgeExported:
    """Write the remedies to a file, for `kb import` in another project."""
    return params.write(request, "remedies", await request.memory().read(remedies.every))


@operation("kb.import", effect="record", retired=_RETIRED)
async def import_remedies(request: Request, params: ImportKnowledgeParams) -> KnowledgeImported:
    """Add the remedies in a file. If any entry is faulty, none is added."""
    database, text = request.memory(), text_of(request, params.file, params.content)
    entries = exchange.parse(text, "remedies", exchange.RemedyEntry)
    new = [entry.remedy("imported", request.masked) for entry in entries]
    added = await database.write(remedies.add, new)
    return KnowledgeImported(imported=added, skipped=len(new) - added)


@operation("kb.clear", effect="record", retired=_RETIRED)
async def clear_remedies(request: Request, params: Confirmable) -> KnowledgeCleared:
    """Delete all remedies."""
    database = request.memory()
    params.confirm("This deletes all of the project's remedies.")
    return KnowledgeCleared(cleared=await database.write(remedies.clear))


@operation("improve.report", effect="read")
async def report(request: Request, params: Params) -> Statistics:
    """Show how `run` sessions have ended, and the errors that they met most."""
    return outcomes.summarise(await request.memory().read(outcomes.every))


class PromptParams(Params):
    language: str | None = option(None, "For a run in this language.", flags="-l", metavar="NAME")


class Guidance(Record):
    prompt: str = Field(description="Empty while there is nothing to say.")


@operation("improve.prompt", effect="read")
async def prompt(request: Request, params: PromptParams) -> Guidance:
    """Show the advice that past sessions add to the first prompt of a run."""
    database, language = request.memory(), checked_language(params.language)
    log, known = await database.read(outcomes.every), await database.read(remedies.every)
    return Guidance(prompt="\n".join(outcomes.guidance(log, known, language)))


@operation("improve.export", effect="act")
async def export_outcomes(request: Request, params: ExportKnowledgeParams) -> KnowledgeExported:
    """Write the log of outcomes to a file, for `improve import` in another project."""
    return params.write(request, "outcomes", await request.memory().read(outcomes.every))


@operation("improve.import", effect="record")
async def import_outcomes(request: Request, params: ImportKnowledgeParams) -> KnowledgeImported:
    """Add the outcomes in a file to the log. If any entry is faulty, none is added."""
    database, text = request.memory(), text_of(request, params.file, params.content)
    entries = exchange.parse(text, "outcomes", RunOutcome)
    new = [exchange.sanitised(outcome, request.masked) for outcome in entries]
    added = await database.write(outcomes.add, new, replace=False)
    return KnowledgeImported(imported=added, skipped=len(new) - added)


@operation("improve.clear", effect="record")
async def clear_outcomes(request: Request, params: Confirmable) -> KnowledgeCleared:
    """Empty the log of outcomes. The sessions stay in `muscle history`."""
    database = request.memory()
    params.confirm("This empties the log behind `improve report` and `improve prompt`.")
    return KnowledgeCleared(cleared=await database.write(outcomes.clear))
