"""Record in the receipt which files hold the published block, and what they held before."""

import contextlib
import os
from collections.abc import Sequence

from muscle_client.wire.errors import MuscleError
from muscle_daemon.publishing import host_files, markers
from muscle_daemon.publishing.host_files import HostFileEdit, PublishPlan
from muscle_daemon.publishing.skills import applying, planning, receipts
from muscle_daemon.publishing.skills.formats.text import Format
from muscle_daemon.publishing.skills.receipts import InstallReceipt, ReceiptEntry

PUBLISHING = "publishing"

FORMAT = Format(
    lambda data, key: markers.block_in(data),
    lambda data, key, part: markers.with_block(data, part.decode(errors="replace")),
    lambda data, key, before: markers.without_block(data, before),
)


def of_tools(receipt: InstallReceipt, *, committed_too: bool) -> list[str]:
    """List installed tools' rules files. `committed_too` adds those that already had a block."""
    return [
        name
        for name, entry in receipt.files.items()
        if entry.kind == "block" and entry.owners != [PUBLISHING]
        if committed_too or markers.START not in (entry.before or b"")
    ]


def apply(
    plan: PublishPlan, checkout: str, place: str | None, *, first: bool
) -> list[HostFileEdit]:
    """Publish, and record in the receipt how to undo it. `first` means never published before."""
    with receipts.locked(checkout):
        receipt = receipts.load(place)
        names = [os.path.relpath(edit.path, checkout) for edit in plan.edits if edit.new]
        made = applying.missing_folders(checkout, names)
        done = list(host_files.apply(plan))
        earlier = receipt.model_copy(deep=True)
        receipt.folders = sorted({*receipt.folders, *made})
        _record_edits(receipt, checkout, done, plan.carriers, first)
        if place and receipt != earlier:
            try:
                receipts.save(place, receipt)
            except MuscleError as error:  # The block is published all the same.
                plan.warnings.append(f"{error.message} `uninstall` may leave blank lines behind.")
    return done


def _record_edits(
    receipt: InstallReceipt,
    checkout: str,
    done: Sequence[HostFileEdit],
    carriers: Sequence[str],
    first: bool,
) -> None:
    for edit in done:
        with contextlib.suppress(ValueError):  # A name that a receipt cannot hold.
            name = planning.resolved(checkout, edit.name)
            if edit.new == host_files.IMPORT:
                receipt.files[name] = ReceiptEntry(kind="seed", before=None, owners=[PUBLISHING])
                planning.remember(receipt.files[name], host_files.IMPORT)
            elif edit.name in carriers:
                had_block, known = markers.START in (edit.old or b""), receipt.files.get(name)
                # After the first time, a block with no entry is one that this project wrote.
                if not had_block or (first and known is None):
                    owners = known.owners if known else [PUBLISHING]
                    receipt.files[name] = ReceiptEntry(kind="block", before=edit.old, owners=owners)
                if name in receipt.files:
                    planning.remember(receipt.files[name], markers.block_in(edit.new or b"") or b"")
