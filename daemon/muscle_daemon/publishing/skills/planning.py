"""Plan the edits that give each owner the files it needs, and restore the files nobody needs."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from muscle_client.wire.project import STATE_NAME, is_within
from muscle_daemon.domain.text import shown_path
from muscle_daemon.publishing.skills.formats.text import Format
from muscle_daemon.publishing.skills.receipts import InstallReceipt, Kind, ReceiptEntry

WHOLE = Format(lambda data, key: data, lambda data, key, part: part, lambda data, key, old: old)

_VERSIONS_KEPT = 50
_PARTS = {
    "block": "muscle's block in it",
    "json": "its `muscle` entry",
    "toml": "its `muscle` table",
}


class Wanted(NamedTuple):
    name: str
    kind: Kind
    part: bytes
    key: str = ""
    header: bytes = b""
    executable: bool = False
    replaces: Callable[[bytes], bool] | None = None
    """This tells whether content that the receipt does not know may be replaced until uninstall."""
    yields: bool = False
    """If this is true, any content that is already there is kept instead."""


class PlannedChange(NamedTuple):
    name: str
    old: bytes | None
    new: bytes | None
    """`old` is None for a file that is created, and `new` is None for one that is deleted."""
    executable: bool = False


@dataclass
class InstallPlan:
    checkout: str
    formats: Mapping[Kind, Format]
    receipt: InstallReceipt
    """This is the receipt as it will be once the changes are made."""
    changes: list[PlannedChange] = field(default_factory=list)
    obstacles: dict[str, str] = field(default_factory=dict)
    """These are the files that cannot be changed, each with the reason."""


def settle(plan: InstallPlan, wants: Mapping[str, Sequence[Wanted]]) -> None:
    """Plan to give each owner in `wants` exactly its files, leaving other owners' files alone."""
    files, claims = plan.receipt.files, _claims(plan, wants)
    for name in sorted(files.keys() | claims.keys()):
        owners = files[name].owners if name in files else []
        others = [owner for owner in owners if owner not in wants]
        try:
            if name in claims:
                _provide(plan, name, next(iter(claims[name].values())))
            elif not others:
                _restore(plan, name, files.pop(name))
        except ValueError as error:
            plan.obstacles[name] = str(error)
        if name in files:
            files[name].owners = sorted([*others, *claims.get(name, ())])


def faults(plan: InstallPlan) -> dict[str, str]:
    """Return each file in the receipt in which muscle's part is `missing` or `changed`."""
    found = {}
    for name, entry in plan.receipt.files.items():
        try:
            part = _part(plan, entry, read(plan.checkout, name))
            if part is None:
                found[name] = "missing"
            elif entry.kind != "seed" and not _is_known(plan, entry, part):
                found[name] = "changed"
        except ValueError:
            found[name] = "changed"
    return found


def remember(entry: ReceiptEntry, part: bytes) -> None:
    if (mark := _digest(part)) not in entry.written:
        entry.written = [*entry.written, mark][-_VERSIONS_KEPT:]


def resolved(checkout: str, name: str) -> str:
    """Return a file's path in the checkout with links resolved, so a write does not replace one."""
    path = os.path.realpath(os.path.join(checkout, name))
    inner = os.path.relpath(path, checkout)
    if not is_within(path, checkout) or {".git", STATE_NAME} & set(inner.lower().split("/")):
        raise ValueError(f"it leads to {shown_path(path)}, outside the project's own files")
    if shown_path(inner) != inner:
        raise ValueError("it leads to a name that is not UTF-8")
    return inner


def read(checkout: str, name: str) -> bytes | None:
    if resolved(checkout, name) != name:
        raise ValueError("it has become a link")
    path = os.path.join(checkout, name)
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            raise ValueError("it is not a file")
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return None
    except NotADirectoryError as error:
        raise ValueError("a file stands where its folder should be") from error
    except OSError as error:
        raise ValueError(f"it cannot be read ({error.strerror})") from error


def _claims(
    plan: InstallPlan, wants: Mapping[str, Sequence[Wanted]]
) -> dict[str, dict[str, Wanted]]:
    claims: dict[str, dict[str, Wanted]] = {}
    for owner, wanted in ((owner, each) for owner, many in wants.items() for each in many):
        try:
            name = resolved(plan.checkout, wanted.name)
            if wanted.kind == "block" and not name.lower().endswith((".md", ".mdc")):
                raise ValueError(f"it leads to {name}, which is not a Markdown file")
            rivals = [*claims.get(name, {}).values(), plan.receipt.files.get(name, wanted)]
            if any(rival.key != wanted.key for rival in rivals):
                raise ValueError(f"it is one file with {name}, which needs another entry")
            claims.setdefault(name, {})[owner] = wanted
        except ValueError as error:
            plan.obstacles[wanted.name] = str(error)
    return claims


def _provide(plan: InstallPlan, name: str, wanted: Wanted) -> None:
    form, old = plan.formats[wanted.kind], read(plan.checkout, name)
    if wanted.kind == "seed" and old is not None:
        return
    fresh = ReceiptEntry(kind=wanted.kind, key=wanted.key, header=wanted.header, before=old)
    part, entry = _part(plan, fresh, old), plan.receipt.files.get(name, fresh)
    if part is None or entry.kind != wanted.kind:
        entry = fresh  # With muscle's part gone, uninstall should restore the file as it is now.
    same = part is not None and _digest(part) == _digest(wanted.part)
    if part is not None and not same and form.exclusive:
        replaceable = wanted.replaces is not None and wanted.replaces(part)
        if entry is fresh and not replaceable:
            subject = _PARTS.get(entry.kind, "it")
            raise ValueError(f"{subject} is there already, and is not muscle's")
        if entry is not fresh and not _is_known(plan, entry, part):
            raise ValueError(_changed(entry))
    if part is None or not (same or wanted.yields):
        new = form.put(wanted.header if old is None else old, wanted.key, wanted.part)
        _change(plan, PlannedChange(name, old, new, wanted.executable))
        part = wanted.part
    remember(entry, part)
    plan.receipt.files[name] = entry


def _restore(plan: InstallPlan, name: str, entry: ReceiptEntry) -> None:
    form, old = plan.formats[entry.kind], read(plan.checkout, name)
    part = _part(plan, entry, old)
    if old is None or part is None:
        return
    if not _is_known(plan, entry, part):
        if entry.kind == "seed":
            return
        raise ValueError(_changed(entry))
    base, earlier = entry.before or entry.header, _part(plan, entry, entry.before)
    new: bytes | None
    if form.put(base, entry.key, part) == old:
        new = entry.before
    elif earlier is not None and form.exclusive:
        same = _digest(earlier) == _digest(part)
        new = old if same else form.put(old, entry.key, earlier)
    else:
        new = form.drop(old, entry.key, base)
        if entry.before is None and _squeezed(new) in (b"", b"{}", _squeezed(base)):
            new = None
    _change(plan, PlannedChange(name, old, new))


def _change(plan: InstallPlan, change: PlannedChange) -> None:
    if change.old == change.new:
        return
    path = os.path.join(plan.checkout, change.name)
    if change.old is not None and not os.stat(path).st_mode & 0o200:
        raise ValueError("it is read-only")
    plan.changes.append(change)


def _part(plan: InstallPlan, entry: ReceiptEntry, data: bytes | None) -> bytes | None:
    return None if data is None else plan.formats[entry.kind].read(data, entry.key)


def _is_known(plan: InstallPlan, entry: ReceiptEntry, part: bytes) -> bool:
    if not plan.formats[entry.kind].exclusive or _digest(part) in entry.written:
        return True
    return part == _part(plan, entry, entry.before)


def _changed(entry: ReceiptEntry) -> str:
    return f"{_PARTS.get(entry.kind, 'it')} was changed after muscle wrote it"


def _digest(part: bytes) -> str:
    # git may convert line ends at a checkout, and that is no edit of the user's.
    return hashlib.sha256(part.replace(b"\r\n", b"\n")).hexdigest()


def _squeezed(data: bytes) -> bytes:
    return b"".join(data.split())
