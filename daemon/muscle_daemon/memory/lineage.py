"""Work out from code and git's history whether a checkout has a finding, mended it, or lost it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from muscle_daemon.domain.finding import State
from muscle_daemon.domain.memory import UNRESOLVED, Change, Entry, Sighting
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import one_line, squeeze
from muscle_daemon.memory import matching, sightings
from muscle_daemon.system.masking import mask
from muscle_daemon.workspace.history import FileCommit, History

_COMPARED = 200


@dataclass
class Lineage:
    history: History
    lines: Callable[[Source], list[str]]
    """This function returns a file's lines, with secrets masked."""
    _line_sets: dict[str, frozenset[str]] = field(default_factory=dict)

    async def prefetch(self, entries: Sequence[Entry]) -> None:
        """Read in one go the committed versions that the other methods will ask for."""
        await self.history.read_files(
            (commit, path)
            for entry in entries
            for commit in {self.history.head, *(each.commit for each in sightings.of(entry))}
            for path in _paths(entry)
        )

    async def state_in(self, entry: Entry, source: Source, *, is_quoted: bool) -> State:
        """Return an entry's state in a version of its file that no analyzer is asked about.

        `is_quoted` says whether that version has the entry's quoted code.
        """
        if entry.is_rejected:
            return "dismissed"
        if known := sightings.state_of_version(entry, source.digest):
            return await self.open_state(entry) if known in UNRESOLVED else known
        if entry.state == "dismissed":
            return "dismissed"
        if not is_quoted:
            is_held = False
        elif not entry.change:
            is_held = await self._inherits(entry, source)
        elif (told := self._holds(entry, source, entry.change)) is None or (
            told and matching.is_from_model_or_agent(entry) and self._is_edited(entry, source)
        ):
            is_held = not self._is_mended_here(entry) and not await self.fix_commit(entry)
        else:
            is_held = told
        return await self.open_state(entry) if is_held else await self.gone_state(entry, source)

    async def gone_state(self, entry: Entry, source: Source | None) -> State:
        """Return the state of an entry whose code this checkout does not have."""
        if not entry.change:
            return "fixed" if entry.state == "fixed" else "absent"
        is_mended = self._is_mended_here(entry) or self._has_fix(entry, source)
        return "fixed" if is_mended or await self.fix_commit(entry) else "absent"

    async def new_name(self, entry: Entry) -> str | None:
        """Return the name that git now has for an entry's missing file, if it was renamed."""
        here = sightings.latest_here(entry, self.history)
        if not entry.present or (here and not here.digest and here.commit == self.history.head):
            return None
        since = (here or entry.seen).commit
        return await self.history.new_name(entry.file, since)

    async def open_state(self, entry: Entry) -> State:
        """Return the state of an entry whose code this checkout has."""
        if next((each.state for each in sightings.holding(entry)), None) == "lead":
            return "lead"
        return "regressed" if await self.has_regressed(entry) else "open"

    async def has_regressed(self, entry: Entry) -> bool:
        """Tell whether a commit in this checkout's history has fixed an entry that is here."""
        if not entry.change or entry.change.file_deleted:
            return False
        if not self.history.has_git or await self.fix_commit(entry):
            return True
        return bool(entry.regressions and await self._removal(entry, entry.change, None))

    async def fix_commit(self, entry: Entry, tip: str | None = None) -> FileCommit | None:
        """Find the commit up to `tip`, or else HEAD, that made an entry's fix, rebased or not."""
        change, history = entry.change, self.history
        if not change or change.taken_back:
            return None
        since = change.since
        if change.commit and not tip:
            known = FileCommit(change.commit, [], change.subject or "")
            if await history.includes(change.commit):
                return known
            if not await history.knows(change.commit):  # History was rewritten, or is cut short.
                head = await self._version(entry, history.head)
                return None if head and self._holds(entry, head, change) is not False else known
            since = f"{change.commit}^"
        for commit in await history.edits(entry.file, since, tip):
            parents = [await self._version(entry, each) for each in commit.parents]
            is_made = self._has_fix(entry, await self._version(entry, commit.id))
            if is_made and not any(self._has_fix(entry, parent) for parent in parents):
                return commit
        return None

    async def mending(self, entry: Entry, change: Change, source: Source | None) -> Change | None:
        """Describe the fix of an entry that this version lacks, or return None if none was made.

        A stash, a discarded edit and a switch of branch also make code vanish, but mend nothing.
        """
        history = self.history
        is_unquoted = source is None or not self._has_lines(entry.quote, source)
        change = change.model_copy(update={"since": history.head, "removes_quote": is_unquoted})
        if not history.has_git:
            return change
        head, digest = await self._version(entry, history.head), source.digest if source else None
        is_clean = (head.digest if head else None) == digest
        at_head = False if is_clean or not head else self._holds(entry, head, change)
        if at_head:
            return change
        here = sightings.latest_here(entry, history)
        here = here if here and here.state in UNRESOLVED else None
        last = here or next(iter(sightings.holding(entry)), entry.seen)
        if at_head is False and (commit := await self._removal(entry, change, last.commit, digest)):
            return committed(change, commit)
        then = await self._version(entry, last.commit)
        if then and then.digest != digest and self._holds(entry, then, change):
            if not await history.includes(last.commit):
                return None
        elif not here or not (made := await self._by_hand(entry, change, source, here, head)):
            return None
        else:
            change = made
        edits = await history.edits(entry.file, last.commit) if is_clean and head else []
        return committed(change, edits[0]) if edits and not change.taken_back else change

    async def is_being_mended(self, entry: Entry, source: Source) -> bool:
        """Tell whether this checkout has edited an entry's code, and nobody has checked that."""
        if sightings.state_of_version(entry, source.digest):
            return False
        change = matching.change_near(entry, self.lines(source)) if entry.frame else None
        made = await self.mending(entry, change or Change(), source)
        return made is not None and not made.taken_back

    async def is_committed_elsewhere(self, entry: Entry) -> bool:
        """Tell whether an entry was seen in a commit of some other branch."""
        for each in sightings.holding(entry):
            tips = [f"refs/heads/{branch}" for branch in each.branches]
            for commit in [each.commit, *tips] if self.history.branch not in each.branches else ():
                then = await self._version(entry, commit)
                if then and self._holds(entry, then, None) is not False:
                    return True
        return False

    async def _by_hand(
        self,
        entry: Entry,
        change: Change,
        source: Source | None,
        seen: Sighting,
        head: Source | None,
    ) -> Change | None:
        """Describe the fix of an entry that was never committed, unless git took it away."""
        history = self.history
        for stash in await history.stashes(seen.at):
            stashed = await self._version(entry, stash)
            if stashed and self._holds(entry, stashed, change):
                return None
        has_only_committed = await history.has_only_committed_since(seen.commit)
        if source is None:
            # HEAD may have left this commit, with the file, and come back without it.
            is_by_git = history.head == seen.commit and history.has_written_since(seen.at)
            return change if has_only_committed and not is_by_git else None
        nearby = "\n".join([*(entry.frame.lines if entry.frame else []), change.after or ""])
        written = _starts(nearby) & self._line_set(source)
        written -= self._line_set(await self._version(entry, seen.commit))
        if written and has_only_committed:
            return change
        if written - self._line_set(head) and history.branch in seen.branches:
            return change
        if has_only_committed and not history.has_written_since(seen.at):
            return change.model_copy(update={"taken_back": True})
        return None

    async def _removal(
        self, entry: Entry, change: Change, since: str | None, mended: str | None = None
    ) -> FileCommit | None:
        """Find the commit after `since` that took a bug out. `mended` is a digest without it."""
        found = []
        for commit in await self.history.edits(entry.file, since):
            after = await self._version(entry, commit.id)
            if not after or after.digest == mended or self._holds(entry, after, change) is False:
                parents = [await self._version(entry, each) for each in commit.parents]
                if any(p and p.digest != mended and self._holds(entry, p, change) for p in parents):
                    found.append(commit)
        return min(found, key=lambda commit: len(commit.parents), default=None)

    async def _inherits(self, entry: Entry, source: Source) -> bool:
        """Tell whether quoted code is as wrong here as where it was seen, going by its context."""
        if not self._is_edited(entry, source):
            return True
        history, last = self.history, next(iter(sightings.holding(entry)), entry.seen)
        then = await self._version(entry, last.commit)
        if not then or not self._has_lines(entry.quote, then):
            return True
        if not self._is_edited(entry, then) and await history.includes(last.commit):
            return True
        here, head = sightings.latest_here(entry, history), await self._version(entry, history.head)
        was_here = here is not None and here.state in UNRESOLVED and history.branch in here.branches
        is_restored = history.head == last.commit and head and head.digest == source.digest
        return was_here and not is_restored

    def _holds(self, entry: Entry, source: Source, change: Change | None) -> bool | None:
        """Tell whether a version has the bug, or return None if its text does not show that."""
        if known := sightings.state_of_version(entry, source.digest):
            return known in UNRESOLVED
        if not self._has_lines(entry.quote, source):
            return False
        if not change:
            return None
        if change.removes_quote:
            return True
        if change.after:
            return not self._has_lines(change.after, source)
        return self._has_lines(change.before, source) if change.before else None

    def _has_fix(self, entry: Entry, source: Source | None) -> bool:
        if not source or not entry.change:
            return False
        if sightings.state_of_version(entry, source.digest) == "fixed":
            return True
        after = entry.change.after
        has_new_code = after is not None and self._has_lines(after, source)
        return has_new_code and self._holds(entry, source, entry.change) is False

    def _is_mended_here(self, entry: Entry) -> bool:
        here = sightings.latest_here(entry, self.history)
        return here is not None and here.state == "fixed" and self.history.branch in here.branches

    def _is_edited(self, entry: Entry, source: Source) -> bool:
        return bool(entry.frame and matching.change_near(entry, self.lines(source)))

    async def _version(self, entry: Entry, commit: str | None) -> Source | None:
        for path in _paths(entry):
            if found := await self.history.file_at(commit, path):
                return found
        return None

    def _has_lines(self, code: str, source: Source) -> bool:
        return _starts(code) <= self._line_set(source)

    def _line_set(self, source: Source | None) -> frozenset[str]:
        if source is None:
            return frozenset()
        if source.digest not in self._line_sets:
            starts = (squeeze(line[:_COMPARED].strip()[:100]) for line in self.lines(source))
            self._line_sets[source.digest] = frozenset(starts)
        return self._line_sets[source.digest]


def committed(change: Change, commit: FileCommit) -> Change:
    subject = one_line(mask(commit.subject), 200)
    return change.model_copy(update={"commit": commit.id, "subject": subject})


def _paths(entry: Entry) -> list[str]:
    """List the names that an entry's file has had."""
    earlier = (each.file for each in (entry.seen, *entry.others) if each.file)
    return [*dict.fromkeys([entry.file, *earlier])]


@functools.lru_cache(256)
def _starts(code: str) -> frozenset[str]:
    """Return how each line of some code starts. Long lines are stored cut short."""
    return frozenset(squeeze(line[:_COMPARED].strip()[:100]) for line in code.split("\n")) - {""}
