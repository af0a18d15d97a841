"""Write a model's reply to disk in two steps, so that a kill between them loses nothing.

`plan` decides what may be written and stages the bytes in the session's folder, since the database
takes only masked text. `apply` can be repeated: each file is either as the plan found it, or as the
plan wants it, or has been edited by the user.
"""

import difflib
import errno
import hashlib
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from muscle_client.wire.decoding import decode
from muscle_client.wire.errors import write_error
from muscle_client.wire.files import write_atomically
from muscle_daemon.domain.text import one_line, plain, split_lines
from muscle_daemon.generation.records import Refusal, WrittenFile
from muscle_daemon.system.masking import MASK, mask
from muscle_daemon.system.secrets import is_secret_file
from muscle_daemon.workspace import editing
from muscle_daemon.workspace.editing import EditError

LARGEST = 200_000
"""A file in a model's reply may have at most this many characters."""

_LONGEST_NOTE = 300
_OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT)


def digest_of(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()[:32]


def backup_of(folder: str, path: str) -> str:
    # The suffix keeps test runners and linters from taking a backup for the project's code.
    return os.path.join(folder, "backups", path + ".orig")


@dataclass(frozen=True)
class WritePermissions:
    """Claims record which existing files a reply may change: those written or shown whole."""

    owned: Mapping[str, WrittenFile]
    shown_whole: Mapping[str, str | None]
    secrets: frozenset[str] = field(repr=False)


@dataclass(frozen=True)
class OutputFolder:
    """This is the folder that a session writes to. Its methods block, so call them in a thread."""

    root: str
    folder: str
    """This is the session's private folder, which holds backups and the staged reply."""

    def plan(
        self, items: Sequence[Any], claims: WritePermissions
    ) -> tuple[list[WrittenFile], list[Refusal]]:
        changes, refused = [], []
        for path, item in {_path_in(item): item for item in items}.items():
            try:
                if change := self._planned(path, item, claims):
                    changes.append(change)
            except EditError as error:
                refused.append(_refusal(path, str(error), claims.secrets))
        return changes, refused

    def apply(self, planned: Sequence[WrittenFile]) -> tuple[list[WrittenFile], list[Refusal]]:
        done, refused = [], []
        for change in planned:
            try:
                self._write(change)
                done.append(change)
            except EditError as error:
                refused.append(_refusal(change.path, str(error)))
            except OSError as error:
                if error.errno in _OUT_OF_SPACE:
                    raise write_error(error, self.root) from error
                reason = f"{change.path} cannot be written: {error.strerror}"
                refused.append(_refusal(change.path, reason))
        return done, refused

    def discard_reply(self) -> None:
        shutil.rmtree(self._staged(""), ignore_errors=True)

    def _planned(self, path: str, item: Any, claims: WritePermissions) -> WrittenFile | None:
        if not path:
            raise EditError("an entry of the reply has no path")
        if mask(path, claims.secrets) != path:
            raise EditError(f"{path} has a name that looks like a secret")
        old, text = editing.read(self.root, path), _text_in(path, item)
        before, earlier = digest_of(old), claims.owned.get(path)
        if old is not None and text is not None:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if (old is None and text is None) or (text is not None and text == _decoded(old)):
            return None
        if old is not None:
            _require_permission(path, before, claims, deleting=text is None)
        data = None if text is None else _encoded(path, old, text)
        if data is not None:
            _write_private(self._staged(digest_of(data)), data)
        return WrittenFile(
            path=path,
            before=before,
            after=digest_of(data),
            backed_up=old is not None and not earlier,
            note=_note(path, item.get("note"), _decoded(old), text, claims.secrets),
        )

    def _write(self, change: WrittenFile) -> None:
        present, data = editing.read(self.root, change.path), None
        if digest_of(present) == change.after:
            return
        if digest_of(present) != change.before:
            raise EditError(_edited_message(change.path))
        if change.after:
            try:
                with open(self._staged(change.after), "rb") as file:
                    data = file.read()
            except FileNotFoundError:
                raise EditError(f"{change.path} was lost with the session's folder") from None
        if change.backed_up and present is not None:
            _write_private(backup_of(self.folder, change.path), present)
        editing.write(self.root, change.path, data)

    def _staged(self, name: str | None) -> str:
        return os.path.join(self.folder, "reply", name or "")


def _path_in(item: Any) -> str:
    path = item.get("path") if isinstance(item, dict) else None
    return path.removeprefix("./") if isinstance(path, str) else ""


def _text_in(path: str, item: Mapping[str, Any]) -> str | None:
    """Return the validated content of a reply's entry, or None if it asks for deletion."""
    text = item.get("content")
    if item.get("delete") is True:
        return None
    if not isinstance(text, str) or "\0" in text:
        raise EditError(f"{path} came without text as its content")
    if MASK in text:
        raise EditError(f"{path} holds {MASK}, which stands for a hidden value and is not code")
    if len(text) > LARGEST:
        raise EditError(f"{path} is longer than {LARGEST:,} characters")
    return text


def _require_permission(
    path: str, present: str | None, claims: WritePermissions, *, deleting: bool
) -> None:
    earlier = claims.owned.get(path)
    if not earlier and path not in claims.shown_whole:
        raise EditError(f"{path} is the user's, and was not shown whole to the model")
    if present != (earlier.after if earlier else claims.shown_whole[path]):
        raise EditError(_edited_message(path))
    if deleting and (not earlier or earlier.backed_up):
        raise EditError(f"{path} is the user's, and is not deleted")


def _decoded(data: bytes | None) -> str | None:
    return None if data is None else decode(data)


def _encoded(path: str, old: bytes | None, text: str) -> bytes:
    try:
        return editing.encoded_like(old, text) if old else text.encode()
    except UnicodeError:
        raise EditError(f"{path} came with text that is not valid Unicode") from None
    except EditError as error:
        raise EditError(f"{path}: {error}") from None


def _note(path: str, note: Any, old: str | None, new: str | None, secrets: frozenset[str]) -> str:
    """Describe a change with the model's own note, or else with the start of the diff."""
    if isinstance(note, str) and note.strip():
        return one_line(mask(note[: 10 * _LONGEST_NOTE], secrets), _LONGEST_NOTE)
    if old is None:
        return f"Added {path}."
    if new is None:
        return f"Deleted {path}."
    if is_secret_file(path):
        return f"Changed {path}."
    sides = [split_lines(mask(text, secrets)) for text in (old, new)]
    lines = list(difflib.unified_diff(sides[0], sides[1], n=0, lineterm=""))[2:]
    return plain("\n".join(line for line in lines if not line.startswith("@@")), _LONGEST_NOTE)


def _write_private(path: str, data: bytes) -> None:
    try:
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        write_atomically(path, data, 0o600)
    except OSError as error:
        raise write_error(error, path) from error


def _edited_message(path: str) -> str:
    return f"{path} was edited by someone else, and is left as it is"


def _refusal(path: str, reason: str, secrets: frozenset[str] = frozenset()) -> Refusal:
    return Refusal(
        path=one_line(mask(path[:2000], secrets), 200),
        reason=one_line(mask(reason[:2000], secrets), 400),
    )
