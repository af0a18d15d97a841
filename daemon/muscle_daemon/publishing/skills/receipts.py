"""Keep the receipt, which records what muscle put into a checkout and what was there before.

A receipt holds copies of the user's files and says what may be deleted. So it lives where no clone
or archive can put one, and where `git clean` does not reach: in git's own folder, or for a project
without git, in the user's home folder.
"""

import contextlib
import os
import time
from collections.abc import Iterator
from typing import Literal

from pydantic import ConfigDict, Field, ValidationError

from muscle_client.wire.address import try_lock
from muscle_client.wire.errors import EXIT_REFUSED, MuscleError, write_error
from muscle_client.wire.files import remove_if_present, write_atomically
from muscle_client.wire.project import Project
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest, shown_path
from muscle_daemon.system.home import home_of

Kind = Literal["file", "seed", "block", "json", "toml", "yaml"]
"""muscle owns all of a `file`, only starts a `seed`, and owns one part of the other kinds."""

_NAME = "muscle-receipt.json"
_FOLDER = "receipts"
_LOCK_SECONDS = 30


class _Stored(Record):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class ReceiptEntry(_Stored):
    kind: Kind
    key: str = ""
    header: bytes = b""
    before: bytes | None
    """This is the file's content before muscle wrote to it, or None if it did not exist."""
    written: list[str] = Field(default=[])
    """These are digests of each version of muscle's part, as a branch may bring back an old one."""
    owners: list[str] = Field(default=[])
    """These are the tools and skills that need the file, which is restored when none is left."""


class SkillFile(_Stored):
    data: bytes
    executable: bool = False


class Skill(_Stored):
    name: str
    description: str
    files: dict[str, SkillFile]


class SkillSource(_Stored):
    skill: Skill
    origin: str
    commit: str | None
    tools: list[str]
    everywhere: bool
    """This says whether tools that are installed later get the skill too."""
    folder: str = "."
    """This is the skill's path in its origin."""
    groups: list[str] = Field(default=[])
    renamed: bool = False
    """This says whether the user chose the name, which an update then keeps."""


class InstallReceipt(_Stored):
    format: Literal[1] = 1
    tools: list[str] = Field(default=[])
    added: dict[str, SkillSource] = Field(default={})
    files: dict[str, ReceiptEntry] = Field(default={})
    """The keys are paths from the checkout's root, with links resolved."""
    folders: list[str] = Field(default=[])
    """These are the folders that muscle created."""


def place(project: Project, caller: Caller) -> str | None:
    places = [os.path.join(project.git_dir, _NAME)] if project.git_dir else []
    if home := home_of(caller):
        places.append(os.path.join(home, _FOLDER, f"{digest(project.checkout)}.json"))
    # A receipt that was written before `git init` stays in use.
    return next(filter(os.path.exists, places), places[0] if places else None)


def load(path: str | None) -> InstallReceipt:
    if path is None:
        return InstallReceipt()
    try:
        with open(path, "rb") as file:
            return InstallReceipt.model_validate_json(file.read())
    except (FileNotFoundError, NotADirectoryError):
        return InstallReceipt()
    except OSError as error:
        cause = str(error.strerror)
    except ValidationError:
        cause = "it is damaged, or from a newer muscle"
    raise MuscleError(
        "RECEIPT_UNREADABLE",
        f"Cannot read the receipt {shown_path(path)}: {cause}.",
        "Upgrade muscle. Or delete the receipt, and what was installed stays as your own.",
        EXIT_REFUSED,
    )


def save(path: str | None, receipt: InstallReceipt) -> None:
    """Write a receipt, or delete its file if the receipt is empty."""
    if path is None:
        message = "A project without git keeps its receipt in your home folder, and there is none."
        raise MuscleError("NO_HOME", message, "Set HOME or MUSCLE_HOME.")
    folder = os.path.dirname(path)
    own_folders = [] if path.endswith(_NAME) else [os.path.dirname(folder), folder]
    try:
        if receipt != InstallReceipt():
            for each in own_folders:
                os.makedirs(each, 0o700, exist_ok=True)
            write_atomically(path, receipt.model_dump_json(indent=1).encode(), 0o600)
            return
        remove_if_present(path)
    except OSError as error:
        raise write_error(error, shown_path(path)) from error
    with contextlib.suppress(OSError):
        for each in reversed(own_folders):
            os.rmdir(each)


@contextlib.contextmanager
def locked(checkout: str) -> Iterator[None]:
    """Lock a checkout across processes, as a project without `init` has a daemon per command."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while (descriptor := try_lock(checkout)) is None:
        if time.monotonic() > deadline:
            message = f"Another process holds {shown_path(checkout)}."
            raise MuscleError("PROJECT_BUSY", message, "Try again once it ends.", EXIT_REFUSED)
        time.sleep(0.05)
    try:
        yield
    finally:
        os.close(descriptor)
