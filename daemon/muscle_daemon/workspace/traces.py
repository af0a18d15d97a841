"""Detect whether a project's tools have written files into its checkout."""

import contextlib
import itertools
import os
from collections.abc import Collection, Iterator

_NOT_OUTPUT = frozenset([".git", ".muscle", "node_modules", "__pycache__", "target"])
_MOST_LOOKED_AT = 50_000


def any_written_since(root: str, moment: float, but: Collection[str]) -> bool:
    """Say whether any file under `root`, except those in `but`, was written since `moment`.

    Files that git ignores count too, because builds write there. Call this in a thread.
    """
    excepted = {os.path.join(root, path) for path in but}
    files = itertools.islice(_files(root), _MOST_LOOKED_AT)
    return any(written >= moment and path not in excepted for path, written in files)


def _files(folder: str) -> Iterator[tuple[str, float]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry.path, entry.stat(follow_symlinks=False).st_mtime
            elif entry.name not in _NOT_OUTPUT and not os.path.exists(f"{entry.path}/pyvenv.cfg"):
                yield from _files(entry.path)
