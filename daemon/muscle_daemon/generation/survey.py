"""Choose which of the output folder's files the model sees, and hide the secrets in them."""

import contextlib
import os
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from muscle_client.wire.decoding import decode
from muscle_daemon.generation.files import LARGEST, digest_of
from muscle_daemon.generation.records import WrittenFile
from muscle_daemon.languages import language_of
from muscle_daemon.system.masking import mask_source
from muscle_daemon.system.secrets import is_secret_file
from muscle_daemon.workspace import editing, notebooks

ROOM = LARGEST
"""A request holds this many characters of file content. Unrelated files get only a quarter."""

_KINDS = ("code", "config", "prose", "data")
_MOST_OPENED = 400


class ShownFile(NamedTuple):
    path: str
    text: str
    locked: bool
    """This is true if a change to the file by the model would be refused."""


class Survey(NamedTuple):
    shown: list[ShownFile]
    unshown: list[str]
    whole: dict[str, str | None]
    """This maps each file that is shown with nothing masked to its digest."""
    secrets: frozenset[str]


def take(
    root: str,
    paths: Sequence[str],
    owned: Mapping[str, WrittenFile],
    named: Collection[str],
    task: str,
    credentials: frozenset[str],
    room: int = ROOM,
) -> Survey:
    """Read and mask the most relevant files, first those `named` in problems. It blocks."""

    def distance(path: str) -> int:
        return [path in named, path in owned, os.path.basename(path) in task, True].index(True)

    def order(path: str) -> tuple[int, int, int, str]:
        return distance(path), _KINDS.index(language_of(path).kind), path.count("/"), path

    secrets, used = credentials | _values_of_secret_files(root, paths), 0
    texts: dict[str, tuple[str, str | None]] = {}
    readable = (p for p in paths if not is_secret_file(p) and not notebooks.is_notebook(p))
    for path in sorted(readable, key=order)[:_MOST_OPENED]:
        data = _read(root, path, (room if distance(path) < 3 else room // 4) - used)
        if data is not None and (text := decode(data)) is not None:
            texts[path], used = (text, digest_of(data)), used + len(text)
            secrets |= mask_source(text, code=_is_code(path)).values
    shown: list[ShownFile] = []
    whole: dict[str, str | None] = {}
    # A second pass, since a secret recognised in one file may appear unlabelled in another.
    for path, (text, digest) in texts.items():
        masked = mask_source(text, secrets, code=_is_code(path)).text
        if masked == text:
            whole[path] = digest
        locked = owned[path].after != digest if path in owned else masked != text
        shown.append(ShownFile(path, masked, locked))
    return Survey(shown, [path for path in paths if path not in texts], whole, secrets)


def _values_of_secret_files(root: str, paths: Sequence[str]) -> frozenset[str]:
    """Collect the values in secret files, even git-ignored ones, since tests may print them."""
    names, values = set(paths), set[str]()
    with contextlib.suppress(OSError):
        names.update(os.listdir(root))
    for path in filter(is_secret_file, names):
        values |= mask_source(decode(_read(root, path, LARGEST) or b"") or "", code=False).values
    return frozenset(values)


def _read(root: str, path: str, most: int) -> bytes | None:
    try:
        fits = os.path.getsize(os.path.join(root, path)) <= most
        return editing.read(root, path) if fits else None
    except (OSError, editing.EditError):
        return None


def _is_code(path: str) -> bool:
    return language_of(path).kind == "code"
