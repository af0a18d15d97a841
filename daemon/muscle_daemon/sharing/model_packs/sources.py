"""Get a model pack from where it is kept: muscle itself, a folder, or a git repository."""

import contextlib
import os
import re
from collections.abc import AsyncIterator
from urllib.parse import urlsplit

from muscle_client.wire.decoding import decode
from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import git_environment, resolve
from muscle_daemon.domain.text import now, one_line, shown_path
from muscle_daemon.publishing import escaping
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing.model_packs import bundles
from muscle_daemon.sharing.model_packs.bundles import LESSONS, MANIFEST, Bundle
from muscle_daemon.sharing.model_packs.installed import InstalledPack, PackOrigin
from muscle_daemon.system.scratch import scratch_folder
from muscle_daemon.workspace.git import Git

_LARGEST_FILE = 1024 * 1024
_MOST_PACKS = 500


def address_of(request: Request, repo: str) -> str:
    """Of a path, a git URL, or `owner/name` on GitHub."""
    if os.path.exists(path := resolve(request.caller.cwd, repo)):
        return path
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repo):
        return f"https://github.com/{repo.removesuffix('.git')}.git"
    if re.fullmatch(r"(https?|ssh|git|file)://[!-~]+|\w[\w.-]*@\w[\w.-]*:[!-~]+", repo):
        if repo.startswith("http") and "@" in urlsplit(repo.replace("[", "")).netloc.replace(
            "]", ""
        ):
            message = "The repository's address holds credentials, which would be stored with it."
            raise MuscleError("INVALID_PARAMS", message, "Use git's credential helper, or ssh.")
        return repo
    message = f"`{one_line(request.masked(repo), 100)}` is neither a folder nor a git address."
    raise MuscleError("INVALID_PARAMS", message, "Give a path, a URL, or owner/name on GitHub.")


@contextlib.asynccontextmanager
async def fetched(request: Request, address: str, ref: str) -> AsyncIterator[tuple[Git, str]]:
    """A bare repository and its commit. No file of it is checked out, so no link is followed."""
    if not re.fullmatch(r"\w[\w./-]*", ref):
        raise MuscleError(
            "INVALID_PARAMS", f"`{one_line(ref, 60)}` is no branch, tag or commit.", "Check it."
        )
    env = git_environment(request.caller.env) | {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0"}
    async with scratch_folder(request.services.address.scratch) as folder:
        git = Git(folder, env | {"GIT_DIR": folder})
        await git.run("init", "-q", "--bare", "--template=")
        await git.run("remote", "add", "--", "origin", address)
        done = await git.attempt("fetch", "-q", "--depth=1", "--no-tags", "origin", ref)
        if done.status:
            cause = one_line(request.masked(done.complaint), 300)
            message = f"{ref} of {shown_path(address)} cannot be fetched: {cause}"
            raise MuscleError(
                "FETCH_FAILED", message, "Check the address, the branch and your access."
            )
        yield git, await git.line("rev-parse", "FETCH_HEAD^{commit}") or ""


async def packs_in(git: Git, commit: str, folder: str | None = None) -> dict[str, str]:
    """The blob of each file of each pack, by path."""
    rows = (row.split("\t", 1) for row in await git.fields("ls-tree", "-r", "-l", "-z", commit))
    return {
        path: blob
        for header, path in rows
        for mode, _, blob, size in [header.split()]
        if mode.startswith("100")
        and int(size) <= _LARGEST_FILE
        and os.path.basename(path) in (MANIFEST, LESSONS)
        and folder in (None, os.path.dirname(path))
    }


async def read(git: Git, blobs: dict[str, str], folder: str) -> Bundle:
    texts = {}
    for name in (MANIFEST, LESSONS):
        if not (blob := blobs.get(os.path.join(folder, name))):
            place = one_line(shown_path(folder) or ".", 100)
            message = f"The pack in {place} has no {name} of up to 1 MiB."
            raise MuscleError("INVALID_PACK", message, "Nothing was changed.")
        texts[name] = decode(await git.run("cat-file", "blob", blob)) or ""
    return bundles.parse(texts.__getitem__)


async def get(
    request: Request, origin: PackOrigin, pack_id: str | None, key: str | None
) -> InstalledPack:
    """The one pack there that has this id and is for this model, where they are given."""
    found: list[Bundle] = []
    if origin.kind == "shipped":
        found = list(bundles.shipped().values())
    elif origin.kind == "folder":
        found = [bundles.load(origin.place or "")]
    else:
        async with fetched(request, origin.place or "", origin.ref or "HEAD") as (git, commit):
            origin, blobs = (
                origin.model_copy(update={"commit": commit}),
                await packs_in(git, commit),
            )
            folders = [os.path.dirname(path) for path in blobs if path.endswith(MANIFEST)]
            folders = (
                [bundles.folder_for(key)] if key and bundles.folder_for(key) in folders else folders
            )
            for folder in folders[:_MOST_PACKS]:
                try:
                    found.append(await read(git, blobs, folder))
                except MuscleError:
                    if len(folders) == 1:  # Among many, someone else's broken pack is no obstacle.
                        raise
    fitting = [
        pack for pack in found if pack_id in (None, pack.pack_id) and key in (None, pack.key)
    ]
    if len(fitting) != 1:
        offer = (
            ", ".join(f"{pack.pack_id} (for {pack.key})" for pack in found[:20]) or "no valid one"
        )
        where = (
            "muscle ships" if origin.kind == "shipped" else f"{shown_path(origin.place or '')} has"
        )
        problem = "More than one pack fits" if fitting else "No pack fits"
        hint = "Choose with --pack-id or --canonical-model, or name a --bundle-path or a --repo."
        raise MuscleError("PACK_NOT_FOUND", f"{problem}: {where} {offer}.", hint)
    if hostile := next((x for x in fitting[0].lessons if escaping.takes_over(x.lesson_text)), None):
        message = (
            f"Lesson {hostile.lesson_key} holds a command or an address, or overrides instructions."
        )
        raise MuscleError("INVALID_PACK", message, "Nothing was changed.")
    return InstalledPack(**dict(fitting[0]), id=fitting[0].pack_id, created_at=now(), origin=origin)
