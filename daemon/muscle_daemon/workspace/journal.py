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
from collections.abc import Iterator, Mapping

from muscle_client.wire.errors import write_error
from muscle_client.wire.files import remove_if_present, write_atomically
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
                self._written.setdefault(path, []).append(_digest(data))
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


def root_of(folder: str) -> str:
    """Return the checkout that a journal edits, or "" if the journal has no edits left to undo."""
    with contextlib.suppress(FileNotFoundError), open(_manifest_in(folder), "rb") as file:
        return str(json.load(file)["root"])
    return ""


def roll_back(folder: str) -> list[str]:
    """Undo a journal's edits, and return the paths that could not be restored.

    The backups of those paths are kept. Calling this again is safe. May raise OSError.
    """
    left = []
    with contextlib.suppress(FileNotFoundError), open(_manifest_in(folder), "rb") as file:
        manifest = json.load(file)
        left = [
            path
            for path, digests in manifest["files"].items()
            if not _restore(manifest["root"], path, digests, backup_in(folder, path))
        ]
    keep(folder)
    with contextlib.suppress(OSError):
        if not any(names for _, _, names in os.walk(folder)):
            shutil.rmtree(folder)
    return left


def _restore(root: str, path: str, digests: list[str], backup: str) -> bool:
    if not os.path.exists(backup):  # An earlier attempt got this far.
        return True
    with open(backup, "rb") as file:
        original = file.read()
    try:
        present = editing.read(root, path)
        if present != original:
            if present is None or _digest(present) not in digests:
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
    return os.path.join(folder, "pending.json")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
