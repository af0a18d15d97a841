"""Make all of a plan's changes, or none."""

import contextlib
import glob
import os
import stat
from collections.abc import Iterable

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError, write_error
from muscle_daemon.publishing.skills import planning, receipts
from muscle_daemon.publishing.skills.planning import InstallPlan, PlannedChange
from muscle_daemon.publishing.skills.receipts import InstallReceipt
from muscle_daemon.system import user_files


def apply(plan: InstallPlan, place: str | None, earlier: InstallReceipt) -> None:
    checkout, receipt = plan.checkout, plan.receipt
    made = missing_folders(checkout, (c.name for c in plan.changes if c.new is not None))
    receipt.folders = sorted({*receipt.folders, *made})
    if plan.changes:
        # First save a receipt for both states, so that after a crash either command works.
        both = {
            "files": earlier.files | receipt.files,
            "added": earlier.added | receipt.added,
            "tools": list(dict.fromkeys(earlier.tools + receipt.tools)),
        }
        receipts.save(place, receipt.model_copy(update=both))
    done: list[tuple[PlannedChange, int | None]] = []
    try:
        for change in plan.changes:
            done.append((change, _apply_change(checkout, change)))
    except MuscleError:
        for change, mode in reversed(done):
            _write(checkout, change.name, change.old, mode)
        prune(checkout, made)
        receipts.save(place, earlier)
        raise
    needed = {folder for name in receipt.files for folder in folders_above(name)}
    spare = prune(checkout, set(receipt.folders) - needed)
    # A folder that is still there is the user's now, unless publishing has put a skill in it.
    published = any(glob.glob("muscle-avoid-*", root_dir=f"{checkout}/{f}") for f in spare)
    kept = {*spare, *needed.intersection(receipt.folders)}
    receipt.folders = sorted(kept) if receipt.files or published else []
    if plan.changes or receipt != earlier:
        receipts.save(place, receipt)


def missing_folders(checkout: str, names: Iterable[str]) -> list[str]:
    above = {folder for name in names for folder in folders_above(name)}
    return sorted(f for f in above if not os.path.lexists(os.path.join(checkout, f)))


def folders_above(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


def prune(checkout: str, folders: Iterable[str]) -> list[str]:
    """Remove those of the folders that are empty, and return those that remain."""
    left = []
    for folder in sorted(folders, reverse=True):
        path = os.path.join(checkout, folder)
        with contextlib.suppress(OSError, ValueError):
            if planning.resolved(checkout, folder) == folder:
                os.rmdir(path)
        if os.path.isdir(path):
            left.append(folder)
    return left


def _apply_change(checkout: str, change: PlannedChange) -> int | None:
    """Make one change if the file is still as it was read, and return the file's earlier mode."""
    try:
        as_read = planning.read(checkout, change.name) == change.old
    except ValueError:
        as_read = False
    if not as_read:
        message = f"{change.name} changed while muscle was at work, so nothing was written."
        raise MuscleError("FILE_CHANGED", message, "Try again.", EXIT_REFUSED)
    path = os.path.join(checkout, change.name)
    mode = None if change.old is None else stat.S_IMODE(os.stat(path).st_mode)
    _write(checkout, change.name, change.new, mode, executable=change.executable)
    return mode


def _write(
    checkout: str, name: str, data: bytes | None, mode: int | None, *, executable: bool = False
) -> None:
    try:
        user_files.write(os.path.join(checkout, name), data, mode=mode, executable=executable)
    except OSError as error:
        raise write_error(error, name) from error
