"""Tell which files git encrypts. The checkout has them in the clear, but no model may see them."""

import os
import re
from collections.abc import Collection

from muscle_client.wire.files import read_or_empty
from muscle_daemon.workspace.git import Git, nul_separated

REASON = "encrypted by git"

_FILTER = re.compile(r"(?i)crypt|sops|strongbox|gpg|secret|openssl|vault|(?<![a-z])age(?![a-z])")


async def encrypted(git: Git, paths: Collection[str], common_dir: str | None) -> set[str]:
    """Return the paths whose `filter` attribute names a tool such as git-crypt or transcrypt."""
    if common_dir is None or not _may_encrypt(git.root, paths, common_dir):
        return set()
    fields = await git.fields("check-attr", "-z", "--stdin", "filter", stdin=nul_separated(paths))
    return {
        path for path, name in zip(fields[::3], fields[2::3], strict=True) if _FILTER.search(name)
    }


def _may_encrypt(root: str, paths: Collection[str], common_dir: str) -> bool:
    """Look at the files of attributes first, which spares most projects a process."""
    folders = {path.rpartition("/")[0] for path in paths}
    for folder in [*folders]:
        while folder and (folder := folder.rpartition("/")[0]) not in folders:
            folders.add(folder)
    files = [f"{root}/{folder}/.gitattributes" for folder in folders]
    texts = map(read_or_empty, filter(os.path.isfile, [*files, f"{common_dir}/info/attributes"]))
    return any(_FILTER.search(" ".join(re.findall(r"filter=(\S+)", text))) for text in texts)
