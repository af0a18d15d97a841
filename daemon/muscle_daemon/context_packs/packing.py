"""Build context packs, maintain their Markdown files, and give their text to other commands."""

import contextlib
import os

import anyio
from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError, write_error
from muscle_client.wire.files import remove_if_present, write_atomically
from muscle_client.wire.project import PACKS_NAME
from muscle_daemon.context_packs import excerpts, locating, packs
from muscle_daemon.context_packs.packs import Omission, Pack
from muscle_daemon.domain.text import now, one_line, shown_path, split_lines
from muscle_daemon.domain.tool import RefusedError
from muscle_daemon.memory import guidance
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import tallies
from muscle_daemon.system.masking import mask
from muscle_daemon.system.settings import Settings

_MAX_FILES = 20
_MAX_FILES_WITHOUT_SCOPE = 8
_MIN_SCORE_SHARE = 0.4


async def text_for(request: Request, pack_id: str, warnings: list[str]) -> str:
    """Return a stored pack's text for a model, without the files that have changed since."""
    return await current_text(request, await load(request, pack_id), warnings)


async def load(request: Request, pack_id: str) -> Pack:
    request.require_initialised("A stored pack")
    return await request.database.read(packs.find, pack_id)


async def current_text(request: Request, pack: Pack, warnings: list[str]) -> str:
    text = packs.markdown(pack, await stale_files(request, pack, warnings))
    # This caller may have keys that whoever built the pack did not have.
    exposed = [secret for secret in request.secrets() if secret in text]
    return mask(text, exposed) if exposed else text


async def stale_files(request: Request, pack: Pack, warnings: list[str]) -> list[str]:
    """List the pack's files that have changed in the caller's checkout, and warn of them."""
    stale = await anyio.to_thread.run_sync(
        lambda: sorted(p.file for p in pack.parts if _digest(request, p.file) != p.digest)
    )
    if stale:
        warnings.append(
            f"Pack {pack.id} is stale, so these changed files are left out of it:"
            f" {', '.join(stale)}. `muscle pack` makes a new one."
        )
    return stale


async def build(request: Request, blank: Pack, settings: Settings, warnings: list[str]) -> Pack:
    async with locating.located(
        request, blank.task, blank.scope, settings, request.secrets(), warnings
    ) as place:
        found, files = place.found, place.tree
    chosen = found.files[:_MAX_FILES]
    if blank.scope is None:
        close = [each for each in chosen if each.score >= _MIN_SCORE_SHARE * chosen[0].score]
        chosen = close[: max(_MAX_FILES_WITHOUT_SCOPE, len(found.core))]
    gaps = dict(found.skipped) | place.passed_over | await locating.withheld(request, place)
    texts = []
    for each in chosen:
        # Take the digest first, so that a file that changes meanwhile makes the pack stale.
        digest = await anyio.to_thread.run_sync(_digest, request, each.file)
        try:
            lines = await files.lines(each.file)
            texts.append(excerpts.Text(each.file, digest or "", lines, each.score))
        except RefusedError:
            gaps[each.file] = "cannot be read"
    if not texts:
        message = "No file in the scope can be read." if blank.scope else "No file fits the task."
        raise MuscleError("NOTHING_TO_PACK", message, "Name the source files with --scope.")
    paths = [text.path for text in texts]
    gaps |= dict.fromkeys(sorted({*(found.pool or ())} - {*paths, *gaps}), excerpts.NOT_NEEDED)
    relevant = await request.database.read(guidance.relevant, paths, settings.memory.prompt_tokens)

    def finish() -> Pack:
        # A secret that is recognised in one file may appear unmarked in another, or in the task.
        masked = [
            text._replace(lines=split_lines(files.mask("\n".join([*text.lines, ""]))))
            for text in texts
        ]
        blank.task = files.mask(blank.task)
        blank.acceptance = blank.acceptance and files.mask(blank.acceptance)
        omissions = [Omission(file=one_line(shown_path(p), 300), reason=r) for p, r in gaps.items()]
        return excerpts.distil(blank, masked, [files.mask(x.text) for x in relevant], omissions)

    pack = await anyio.to_thread.run_sync(finish)
    if not pack.parts:
        message = f"No code fits beside the task in {pack.max_tokens:,} tokens."
        raise MuscleError("TOO_LARGE", message, "Raise --max-tokens.")
    pack.id, pack.created_at = pack.content_id(), now()
    return pack


async def store(request: Request, pack: Pack) -> str:
    """Save a pack in the database and as Markdown, and return the Markdown file's path."""
    path = path_of(request, pack.id)
    _require_own_folder(request)
    files = (os.path.join(request.project.checkout, part.file) for part in pack.parts)
    sizes = sum(os.path.getsize(file) for file in files if os.path.isfile(file))

    def save(connection: Connection) -> None:
        if pack.id not in packs.ids(connection):
            packed = len(packs.markdown(pack).encode())
            tallies.add(connection, "pack", "", tallies.Sum(1, sizes, packed))
        packs.save(connection, pack)

    await request.database.write(save)
    await write(path, pack)
    await sweep(request)
    return path


async def write(path: str, pack: Pack) -> None:
    def work() -> None:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        write_atomically(path, packs.markdown(pack).encode())

    try:
        await anyio.to_thread.run_sync(work)
    except OSError as error:
        raise write_error(error, path) from error


async def sweep(request: Request) -> None:
    """Delete the Markdown of packs that the database no longer has, unless git tracks any."""
    folder = _require_own_folder(request)
    names = []
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        names = os.listdir(folder)
    # The folder was listed first, so a pack that is being stored has its row by now.
    kept = await request.database.read(packs.ids)
    found = (name[:-3] for name in names if name.endswith(".md") and packs.ID.fullmatch(name[:-3]))
    if (orphans := set(found) - kept) and PACKS_NAME not in await request.tracked_names():
        try:
            for pack_id in orphans:
                remove_if_present(path_of(request, pack_id))
        except OSError as error:
            raise write_error(error, folder) from error


def path_of(request: Request, pack_id: str) -> str:
    return os.path.join(request.project.state, PACKS_NAME, f"{pack_id}.md")


def _require_own_folder(request: Request) -> str:
    folder = os.path.join(request.project.state, PACKS_NAME)
    if os.path.islink(folder):  # It could have come with a clone, and could lead anywhere.
        message = f"{shown_path(folder)} is a symbolic link, so nothing is written there."
        raise MuscleError("WRITE_FAILED", message, "Remove it.", EXIT_REFUSED)
    return folder


def _digest(request: Request, path: str) -> str | None:
    try:
        content = request.services.files.open(request.project.checkout, path, 2**26)
    except OSError:
        return None
    return None if isinstance(content, str) else content.facts.digest
