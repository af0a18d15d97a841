"""Whether a project's tools have written into its tree."""

import contextlib
import itertools
import os
from collections.abc import Collection, Iterator

_NOT_OUTPUT = frozenset([".git", ".muscle", "node_modules", "__pycache__", "target"])
_MOST_LOOKED_AT = 50_000


def any_since(root: str, moment: float, but: Collection[str]) -> bool:
    """Ignored files count too, since builds go there. Call it in a thread."""
    own = {os.path.join(root, path) for path in but}
    files = itertools.islice(_files(root), _MOST_LOOKED_AT)
    return any(written >= moment and path not in own for path, written in files)


def _files(folder: str) -> Iterator[tuple[str, float]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry.path, entry.stat(follow_symlinks=False).st_mtime
            elif entry.name not in _NOT_OUTPUT and not os.path.exists(f"{entry.path}/pyvenv.cfg"):
                yield from _files(entry.path)
