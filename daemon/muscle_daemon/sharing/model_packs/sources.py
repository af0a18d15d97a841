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

_MAX_FILE_BYTES = 1024 * 1024
_MAX_PACKS = 500


def address_of(request: Request, repo: str) -> str:
    """Resolve a path, a git URL, or `owner/name` on GitHub to an address that git can fetch."""
    if os.path.exists(path := resolve(request.caller.cwd, repo)):
        return path
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repo):
        return f"https://github.com/{repo.removesuffix('.git')}.git"
    if re.fullmatch(r"(https?|ssh|git|file)://[!-~]+|\w[\w.-]*@\w[\w.-]*:[!-~]+", repo):
        if repo.startswith("http") and "@" in urlsplit(re.sub(r"[][]", "", repo)).netloc:
            message = "The repository's address holds credentials, which would be stored with it."
            raise MuscleError("INVALID_PARAMS", message, "Use git's credential helper, or ssh.")
        return repo
    message = f"`{one_line(request.masked(repo), 100)}` is neither a folder nor a git address."
    raise MuscleError("INVALID_PARAMS", message, "Give a path, a URL, or owner/name on GitHub.")


@contextlib.asynccontextmanager
async def fetched(request: Request, address: str, ref: str) -> AsyncIterator[tuple[Git, str]]:
    """Fetch a ref into a temporary bare repository, and yield the repository and the commit.

    No file is checked out, so no symbolic link is followed.
    """
    if not re.fullmatch(r"\w[\w./-]*", ref):
        message = f"`{one_line(ref, 60)}` is no branch, tag or commit."
        raise MuscleError("INVALID_PARAMS", message, "Check it.")
    env = git_environment(request.caller.env) | {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0"}
    async with scratch_folder(request.services.address.scratch) as folder:
        git = Git(folder, env | {"GIT_DIR": folder})
        await git.run("init", "-q", "--bare", "--template=")
        await git.run("remote", "add", "--", "origin", address)
        done = await git.attempt("fetch", "-q", "--depth=1", "--no-tags", "origin", ref)
        if done.status:
            cause = one_line(request.masked(done.complaint), 300)
            message = f"{ref} of {shown_path(address)} cannot be fetched: {cause}"
            hint = "Check the address, the branch and your access."
            raise MuscleError("FETCH_FAILED", message, hint)
        yield git, await git.line("rev-parse", "FETCH_HEAD^{commit}") or ""


async def packs_in(git: Git, commit: str, folder: str | None = None) -> dict[str, str]:
    """Map the path of each pack file in a commit to its blob id."""
    rows = (row.split("\t", 1) for row in await git.fields("ls-tree", "-r", "-l", "-z", commit))
    return {
        path: blob
        for header, path in rows
        for mode, _, blob, size in [header.split()]
        if mode.startswith("100")
        and int(size) <= _MAX_FILE_BYTES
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
    """Get the single pack at `origin` that matches the id and model key, where those are given."""
    found: list[Bundle] = []
    if origin.kind == "shipped":
        found = list(bundles.shipped().values())
    elif origin.kind == "folder":
        found = [bundles.load(origin.place or "")]
    else:
        async with fetched(request, origin.place or "", origin.ref or "HEAD") as (git, commit):
            origin = origin.model_copy(update={"commit": commit})
            blobs = await packs_in(git, commit)
            folders = [os.path.dirname(path) for path in blobs if path.endswith(MANIFEST)]
            if key and bundles.folder_for(key) in folders:
                folders = [bundles.folder_for(key)]
            for folder in folders[:_MAX_PACKS]:
                try:
                    found.append(await read(git, blobs, folder))
                except MuscleError:
                    if len(folders) == 1:  # Among many, someone else's broken pack is no obstacle.
                        raise
    fitting = [p for p in found if pack_id in (None, p.pack_id) and key in (None, p.key)]
    if len(fitting) != 1:
        offer = ", ".join(f"{p.pack_id} (for {p.key})" for p in found[:20]) or "no valid one"
        place = shown_path(origin.place or "")
        where = "muscle ships" if origin.kind == "shipped" else f"{place} has"
        problem = "More than one pack fits" if fitting else "No pack fits"
        hint = "Choose with --pack-id or --canonical-model, or name a --bundle-path or a --repo."
        raise MuscleError("PACK_NOT_FOUND", f"{problem}: {where} {offer}.", hint)
    pack = fitting[0]
    if hostile := next((x for x in pack.lessons if escaping.takes_over(x.lesson_text)), None):
        problem = "holds a command or an address, or overrides instructions"
        message = f"Lesson {hostile.lesson_key} {problem}."
        raise MuscleError("INVALID_PACK", message, "Nothing was changed.")
    return InstalledPack(**dict(pack), id=pack.pack_id, created_at=now(), origin=origin)
