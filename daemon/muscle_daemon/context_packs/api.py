"""Declare `pack` and its subcommands."""

import os

from pydantic import Field

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_client.wire.project import resolve
from muscle_daemon.context_packs import PACK_MARK, locating, packing, packs
from muscle_daemon.context_packs.packs import Omission, Pack, PackSummary
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path, timestamp
from muscle_daemon.runtime.operation import Params, operation, option, parse_time
from muscle_daemon.runtime.request import Request, from_checkout


class TaskParams(Params):
    task: str = option(
        ...,
        "The work, in your own words.",
        flags="-t",
        metavar="TEXT",
        pattern=r"\S",
        max_length=locating.LONGEST_TASK,
    )
    scope: str | None = option(
        None,
        "The file, folder or glob that it is about. By default, its likely files are looked for.",
        flags="-s",
        metavar="PATH",
        pattern=r"\S",
    )


class PackParams(TaskParams):
    acceptance: str | None = option(
        None, "What must be true when it is done.", metavar="TEXT", max_length=locating.LONGEST_TASK
    )
    max_tokens: int = option(6000, "The most that the pack may take.", ge=200, le=50_000)
    out: str | None = option(None, "Also write it to this file.", metavar="PATH", pattern=r"\S")


class Packed(PackSummary):
    path: str | None = Field(description="Null if it was not stored.")
    out: str | None
    lessons: int
    left_out: list[Omission]
    left_out_count: int
    markdown: str | None = Field(description="Only if it was written nowhere.")
    warnings: list[str]


@operation("pack", effect="record")
async def build(request: Request, params: PackParams) -> Packed:
    """Distil the context for a task: outlines, excerpts and lessons, within a token bound.

    The same inputs give the same id, which other commands take as --pack. No model is asked.
    """
    configuration = request.configuration()
    warnings, secrets = list(configuration.warnings), request.secrets()
    stored = await request.keeps_records(warnings)
    out = _output_path(request, params.out) if params.out else None
    blank = Pack(
        task=locating.cleaned(params.task, secrets),
        scope=locating.scope_of(request, params.scope),
        acceptance=locating.cleaned(params.acceptance or "", secrets) or None,
        max_tokens=params.max_tokens,
    )
    pack = await packing.build(request, blank, configuration.settings, warnings)
    path = await packing.store(request, pack) if stored else None
    if out:
        await packing.write(out, pack)
    if request.services.private:
        warnings.append("Without `muscle init`, a pack is not kept and --pack cannot use it.")
    return Packed(
        **dict(packs.summary(pack, [])),
        path=path and shown_path(from_checkout(request, path)),
        out=out and shown_path(from_checkout(request, out)),
        lessons=len(pack.lessons),
        left_out=pack.left_out,
        left_out_count=pack.left_out_count,
        markdown=None if path or out else packs.markdown(pack),
        warnings=warnings,
    )


class ListPacksParams(Params):
    limit: int = option(50, "How many to list.", flags="-n", ge=1, le=packs.KEPT)


class ContextPacks(Record):
    packs: list[PackSummary]


@operation("pack.list", effect="read")
async def list_(request: Request, params: ListPacksParams) -> ContextPacks:
    """List the packs, newest first, and say which are stale."""
    found = await request.database.read(packs.latest, params.limit)
    summaries = [packs.summary(p, await packing.stale_files(request, p, [])) for p in found]
    return ContextPacks(packs=summaries)


class ShowPackParams(Params):
    id: str = option(..., "The pack, or the start of its id.", positional=True)


class ShownPack(PackSummary):
    markdown: str
    warnings: list[str]


@operation("pack.show", effect="read")
async def show(request: Request, params: ShowPackParams) -> ShownPack:
    """Print a pack as a model would get it now, without the files that have changed."""
    pack, warnings = await packing.load(request, params.id), list[str]()
    stale = await packing.stale_files(request, pack, warnings)
    text = await packing.current_text(request, pack, [])
    return ShownPack(**dict(packs.summary(pack, stale)), markdown=text, warnings=warnings)


class PruneParams(Params):
    older_than: str = option(..., "An age, as in 30d, 12h or 2w. 0d means all.", metavar="TIME")


class Pruned(Record):
    removed: list[str]
    kept: int


@operation("pack.gc", effect="record")
async def prune(request: Request, params: PruneParams) -> Pruned:
    """Delete the packs that were last built longer ago than some age."""
    until = timestamp(parse_time(params.older_than, "--older-than"))
    removed = await request.memory().write(packs.remove_until, until)
    await packing.sweep(request)
    return Pruned(removed=removed, kept=len(await request.memory().read(packs.ids)))


def _output_path(request: Request, written: str) -> str:
    path = resolve(request.caller.cwd, written)
    if not os.path.exists(path):
        return path
    if os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            if file.read(len(PACK_MARK)) in (b"", PACK_MARK.encode()):
                return path
    message = f"{shown_path(path)} exists and is not a pack, so it is not overwritten."
    raise MuscleError("WRITE_FAILED", message, "Name another file with --out.", EXIT_REFUSED)
