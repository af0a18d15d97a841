"""Make edits that can be undone, even by the next daemon if this one is killed.

Before a file is touched, its bytes and the digest of its new content are saved to disk. So a
rollback can tell muscle's edits from the user's later ones, and undoes only muscle's.
"""

import contextlib
import glob
import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence

from muscle_client.wire.errors import write_error
from muscle_client.wire.files import remove_if_present, write_atomically
from muscle_client.wire.project import PENDING_NAME
from muscle_daemon.workspace import editing
from muscle_daemon.workspace.editing import EditError


class FileChangedError(Exception):
    """Another program has changed one of the files that a journal is editing."""

    def __init__(self, path: str) -> None:
        super().__init__(f"{path} was edited in the meantime")
        self.path = path


class Journal:
    """Edits files reversibly. Methods block, so a cancellation never leaves a write unrecorded."""

    def __init__(self, folder: str, root: str, originals: Mapping[str, bytes]) -> None:
        self.folder = folder
        self.root = root
        self.originals = dict(originals)
        self._present = dict(originals)
        self._written: dict[str, list[str]] = {}
        self.shown: dict[str, set[str]] = {}
        """Maps each path to the digests of all that it has held, apart from its original."""

    def show(self, versions: Mapping[str, bytes]) -> None:
        """Write `versions` to their files, and put the original bytes back in the other files."""
        self.check()
        wanted = {**self.originals, **versions}
        changed = {path: data for path, data in wanted.items() if data != self._present[path]}
        try:
            for path, data in changed.items():
                if path not in self._written:
                    os.makedirs(os.path.dirname(backup := self.backup_of(path)), 0o700, True)
                    write_atomically(backup, self.originals[path], 0o600)
                self._written.setdefault(path, []).append(digest_of(data))
                if data != self.originals[path]:
                    self.shown.setdefault(path, set()).add(digest_of(data))
            if changed:
                self._save()
            for path, data in changed.items():
                self._check(path)
                editing.write(self.root, path, data)
                self._present[path] = data
                if data == self.originals[path]:  # Any later change to the file is the user's.
                    del self._written[path]
                    self._save()
                    os.unlink(self.backup_of(path))
        except OSError as error:
            raise write_error(error, error.filename or self.root) from error

    def check(self) -> None:
        for path in self._present:
            self._check(path)

    def backup_of(self, path: str) -> str:
        return backup_in(self.folder, path)

    def _save(self) -> None:
        manifest = _manifest_in(self.folder)
        if self._written:
            data = json.dumps({"root": self.root, "files": self._written}).encode()
            write_atomically(manifest, data, 0o600)
        else:
            remove_if_present(manifest)

    def _check(self, path: str) -> None:
        with contextlib.suppress(EditError):
            if editing.read(self.root, path) == self._present[path]:
                return
        raise FileChangedError(path)


def pending(parent: str) -> Iterator[str]:
    """Yield the folders of the journals that were neither rolled back nor kept."""
    if not os.path.isdir(parent):
        return
    for name in sorted(os.listdir(parent)):
        if os.path.isfile(_manifest_in(folder := os.path.join(parent, name))):
            yield folder


def keep(folder: str) -> None:
    """Make a journal's edits permanent. The originals stay in its folder as backups."""
    remove_if_present(_manifest_in(folder))


def edits_of(folder: str, checkouts: Sequence[str] = ()) -> tuple[str, dict[str, list[str]]]:
    """Return the checkout that a journal edits, and the digests of what it wrote to each file.

    If that checkout is not among the project's `checkouts`, it has been moved or copied, and the
    one that holds the edits stands for it. A journal with nothing left to undo gives "".
    """
    try:
        with open(_manifest_in(folder), "rb") as file:
            manifest = json.load(file)
    except FileNotFoundError:
        return "", {}
    root, files = str(manifest["root"]), manifest["files"]
    if checkouts and root not in checkouts:
        holding = (c for c in checkouts if any(_holds(c, *pair) for pair in files.items()))
        root = next(holding, checkouts[0])
    return root, files


def roll_back(folder: str, checkouts: Sequence[str] = ()) -> list[str]:
    """Undo a journal's edits, and return the paths that could not be restored.

    The backups of those paths are kept. Calling this again is safe. May raise OSError.
    """
    root, files = edits_of(folder, checkouts)
    left = [
        path
        for path, digests in files.items()
        if not _restore(root, path, digests, backup_in(folder, path))
    ]
    keep(folder)
    with contextlib.suppress(OSError):
        if not any(names for _, _, names in os.walk(folder)):
            shutil.rmtree(folder)
    return left


def _holds(root: str, path: str, digests: list[str]) -> bool:
    with contextlib.suppress(EditError):
        return digest_of(editing.read(root, path) or b"") in digests
    return False


def _restore(root: str, path: str, digests: list[str], backup: str) -> bool:
    if not os.path.exists(backup):  # An earlier attempt got this far.
        return True
    with open(backup, "rb") as file:
        original = file.read()
    try:
        present = editing.read(root, path)
        if present != original:
            if present is None or digest_of(present) not in digests:
                return False
            editing.write(root, path, original)
    except EditError:
        return False
    # A kill in the middle of a write leaves its temporary file behind.
    folder = os.path.dirname(f"{root}/{path}")
    for draft in glob.glob(".muscle-????????????.tmp", root_dir=folder):
        remove_if_present(os.path.join(folder, draft))
    os.unlink(backup)
    return True


def backup_in(folder: str, path: str) -> str:
    # The suffix keeps linters and test runners away from the backup.
    return os.path.join(folder, "files", path + ".orig")


def _manifest_in(folder: str) -> str:
    return os.path.join(folder, PENDING_NAME)


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
