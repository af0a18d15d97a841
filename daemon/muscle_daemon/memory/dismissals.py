"""Apply the dismissals that a team has committed. They hold wherever their files are."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import Field

from muscle_daemon.domain.memory import UNRESOLVED, Entry
from muscle_daemon.domain.text import one_line
from muscle_daemon.memory import marks, shared_files
from muscle_daemon.memory.marks import Mark
from muscle_daemon.system.masking import mask
from muscle_daemon.workspace import sparse

if TYPE_CHECKING:
    from muscle_daemon.domain.finding import Finding
    from muscle_daemon.memory.shared_files import Records
    from muscle_daemon.memory.update import Update
    from muscle_daemon.runtime.request import Request

_MOST_REMEMBERED = 5000


class Dismissal(Mark):
    reason: str = Field(pattern=r"\S", max_length=2000)


async def load(request: Request) -> Records[Dismissal]:
    return await shared_files.load(request, shared_files.DISMISSALS, Dismissal)


def file_for(mark: Mark, reason: str) -> tuple[str, str]:
    """Return the name and the text of the file that shares a dismissal."""
    text = shared_files.dump(Dismissal(**dict(mark), reason=reason))
    title = f"{mark.file.rpartition('/')[2].rpartition('.')[0]} {mark.rule or mark.title}"
    return shared_files.name_for(shared_files.DISMISSALS, title, text), text


def apply(
    checkout: str,
    shared: Records[Dismissal],
    found: Sequence[tuple[Finding, Entry | None]],
    update: Update,
) -> list[Entry | None]:
    """Dismiss the entries whose findings have a file, and reopen those whose file is gone."""
    # A file that is known to belong to an entry follows it, however far its code has moved on.
    owned = {e.shared for _, e in found if e and e.is_rejected and e.shared in shared.by_name}
    loose = [n for n, (_, entry) in enumerate(found) if not entry or entry.shared not in owned]
    if len(shared.memo) > _MOST_REMEMBERED:
        shared.memo.clear()
    pairs = marks.pair(
        [found[number][0] for number in loose],
        {name: each for name, each in shared.by_name.items() if name not in owned} if loose else {},
        functools.partial(sparse.is_missing, checkout),
        shared.memo,
    )
    names, entries = {loose[index]: name for index, name in pairs.items()}, [e for _, e in found]
    for number in loose:
        if entry := entries[number]:
            entries[number] = _settled(entry, names.get(number), shared, update)
    return entries


def _settled(entry: Entry, name: str | None, shared: Records[Dismissal], update: Update) -> Entry:
    if name and entry.is_rejected:
        return update.keep(entry, shared=name)
    if name and entry.state in UNRESOLVED:
        reason = one_line(mask(shared.by_name[name].reason), 2000)
        # Worktrees with and without the file take turns, and only the first time is news.
        if entry.shared != name:
            update.note(entry, "dismissed", f"{reason} ({name})")
        return update.keep(
            entry, state="dismissed", reason=reason, dismissed_by="team", shared=name
        )
    if entry.is_rejected and entry.shared:
        return update.keep(entry, state="open", reason=None, dismissed_by=None)
    return entry
