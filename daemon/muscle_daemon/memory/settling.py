"""Decide what a review proves about each finding in the ledger: open, fixed, or back again.

The stored state says how far the finding has got anywhere. A checkout that is behind adds a
sighting of its own and leaves that state alone, so two checkouts never undo each other's record.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import anyio

from muscle_daemon.analyzers import running, suppression
from muscle_daemon.domain.finding import State, rank, with_code
from muscle_daemon.domain.memory import UNRESOLVED, Change, Entry, Sighting
from muscle_daemon.domain.source import Source
from muscle_daemon.memory import matching, sightings
from muscle_daemon.memory.lineage import Lineage, committed
from muscle_daemon.memory.tracking import Lines, SeenFinding
from muscle_daemon.memory.update import Update
from muscle_daemon.workspace.history import History

_FROM_THE_FINDING = (
    "line",
    "end_line",
    "quote",
    "frame",
    "cell",
    "title",
    "description",
    "severity",
    "suggestion",
    "fix",
    "auto_fixable",
    "learned_from",
    "returned",
    "since",
)
_FROM_A_DEEP_REVIEW = ("second_opinion", "passes", "also_said")
_SILENCED = "Silenced by a comment or by settings, or judged to be no mistake."
_TAKEN_AWAY = "Its code is gone from the checkout, and no fix was seen."


@dataclass(frozen=True)
class Settler:
    update: Update
    history: History
    lines: Lines
    is_current: Callable[[Source], bool]
    """This tells whether a version of a file is the one on disk. Older versions change no state."""
    commit: str | None = None
    """This is the commit under review, if the files come from one."""

    @functools.cached_property
    def lineage(self) -> Lineage:
        return Lineage(self.history, self.lines)

    def sighting(self, source: Source, old: Sighting | None = None) -> Sighting:
        history = self.history
        if old and old.digest == source.digest and sightings.is_here(old, history):
            return old
        seen = sightings.new(history, source.path, source.digest)
        if self.is_current(source):
            return seen
        unseen = {"checkout": sightings.NO_CHECKOUT, "commit": self.commit or history.head}
        return seen.model_copy(update=unseen)

    async def seen_again(self, sight: SeenFinding, *, may_regress: bool) -> Entry:
        """Record that an entry was found, and return it in the state that it has here."""
        entry, finding, source, update = sight.entry, sight.finding, sight.source, self.update
        assert entry
        # As the evidence for a trigger changes, its matches switch between findings and leads.
        switched = entry.state in ("open", "lead") and entry.state != finding.state
        is_same = entry.rule and entry.severity == finding.severity and not finding.since
        is_settled = entry.state in ("open", "lead") and sight.role != "silenced" and not switched
        if is_same and is_settled and self._is_recorded(entry, source):
            return entry
        changes = self._reported(entry, sight)
        if not self.is_current(source) and not finding.since:
            if entry.is_rejected or sight.role == "silenced":
                return entry
            is_back = may_regress and await self.lineage.has_regressed(entry)
            return entry.model_copy(update={"state": "regressed" if is_back else finding.state})
        if sight.role == "silenced":
            if entry.state in UNRESOLVED:
                return self._retire(entry, _SILENCED, **changes, **self._moved_on(entry, source))
            return entry
        if entry.state in ("fixed", "absent"):
            return await self._returned(entry, source, finding.state, changes)
        changes |= self._moved_on(entry, source, always=bool(finding.since))
        if entry.dismissed_by == "code":
            if sight.role == "hidden":
                return update.keep(entry, **changes)
            return update.enter(entry, finding.state, "Reported again.", **changes)
        if switched:
            changes |= {"state": finding.state, "new": True}
        return await self._as_here(update.keep(entry, **changes))

    async def not_seen(
        self, entry: Entry, source: Source, place: Entry | None, covered: bool
    ) -> None:
        """Decide what it means that a review did not report an entry.

        For an entry from a model or an agent, `place` is where its quoted code is now, if anywhere.
        `covered` says whether the entry's stage covered the file.
        """
        if not self.is_current(source):
            return
        is_an_opinion = matching.is_from_model_or_agent(entry)
        known = sightings.state_of_version(entry, source.digest)
        here = sightings.latest_here(entry, self.history)
        if entry.state == "dismissed":
            if place and entry.seen.digest != source.digest:
                self.update.keep(entry, **self._at(place, source), **self._moved_on(entry, source))
        elif known in UNRESOLVED:
            # On the same text, a model's silence proves nothing; an analyzer's rule has changed.
            if is_an_opinion:
                await self._still_here(entry, source, place)
            elif covered and entry.state in UNRESOLVED and running.is_from_a_linter(entry):
                # Its cause lay in another file, and nothing shows that anyone mended that.
                seen = sightings.replacing(
                    entry, sightings.new(self.history, entry.file, source.digest)
                )
                self.update.enter(entry, "absent", "The linter no longer reports it.", **seen)
            elif covered and entry.state in UNRESOLVED:
                reason = "The analyzer no longer reports this code."
                self._retire(entry, reason, **self._moved_on(entry, source))
        elif not here or here.digest != source.digest:
            await self._in_a_new_version(entry, source, place, covered=covered)

    def change_not_seen(self, entry: Entry, *, was_checked: bool, is_edited: bool) -> None:
        """Settle a fact about a change. `was_checked` means that this same change lacks it now.

        `is_edited` says whether the change still touches the fact's file.
        """
        history = self.history
        here = sightings.latest_here(entry, history)
        if not here or here.state not in UNRESOLVED or history.branch not in here.branches:
            return
        seen = sightings.replacing(entry, sightings.new(history, entry.file, here.digest))
        if was_checked and not is_edited and history.has_written_since(here.at):
            self.update.enter(entry, "absent", _TAKEN_AWAY, present=False, **seen)
        elif was_checked:
            summary, change = "Fixed in the working tree", Change(since=history.head)
            self.update.enter(entry, "fixed", summary, change=change, new=False, **seen)
        elif history.head != here.commit:
            reason = "Its change has been committed, and is no longer under review."
            self._retire(entry, reason, **seen)

    def may_close(self, entry: Entry) -> bool:
        """Tell whether an entry is unresolved, and not already known to be missing here."""
        here = sightings.latest_here(entry, self.history) if entry.state in UNRESOLVED else None
        return entry.state in UNRESOLVED and (not here or here.state in UNRESOLVED)

    def check_gone(self, entry: Entry) -> None:
        if entry.state in UNRESOLVED:
            self._retire(entry, "Its check no longer runs.")

    async def file_gone(self, entry: Entry) -> None:
        here = sightings.latest_here(entry, self.history)
        if not entry.present or (here and not here.digest):
            return
        if entry.state in UNRESOLVED or (here and here.state in UNRESOLVED and entry.change):
            await self._gone(entry, Change(file_deleted=True), None)
        elif here and self.history.branch in here.branches:
            seen = sightings.replacing(entry, sightings.new(self.history, entry.file, ""))
            self.update.keep(entry, present=False, **seen)

    def _reported(self, entry: Entry, sight: SeenFinding) -> dict[str, Any]:
        finding = sight.finding
        changes: dict[str, Any] = {name: getattr(finding, name) for name in _FROM_THE_FINDING}
        if matching.is_from_model_or_agent(entry):
            # A later report by a model neither lowers the severity nor rewords a dismissed finding.
            kept = ("title", "description", "severity") if entry.state == "dismissed" else ()
            changes["severity"] = min(entry.severity, finding.severity, key=rank)
            changes |= {name: getattr(entry, name) for name in kept}
            if finding.second_opinion:
                changes |= {name: getattr(finding, name) for name in _FROM_A_DEEP_REVIEW}
            changes["frame"] = with_code(finding, self.lines(sight.source), matching.MARGIN).frame
        return changes | {"present": True}

    async def _in_a_new_version(
        self, entry: Entry, source: Source, place: Entry | None, *, covered: bool
    ) -> None:
        lines = await anyio.to_thread.run_sync(self.lines, source)
        is_silenced = entry.rule and suppression.covers_code(lines, entry.quote, entry.rule)
        if covered and is_silenced and entry.state in UNRESOLVED:
            self._retire(entry, _SILENCED, **self._moved_on(entry, source))
            return
        change = matching.change_near(entry, lines) if entry.frame else None
        # Only a model reads the code around a quote, so only it can vouch for a fix made there.
        is_vouched_for = covered and change is not None and entry.source == "model"
        if place and not is_vouched_for:
            if await self.lineage.state_in(entry, source, is_quoted=True) not in UNRESOLVED:
                await self._left(entry, source, is_last=await self._is_last_holder(entry))
            elif covered or entry.state not in UNRESOLVED:
                await self._still_here(entry, source, place)
        elif covered:
            await self._gone(entry, change or Change(), source)
        elif entry.change and entry.state == "fixed" and not entry.rule:
            await self._left(entry, source, is_last=False)

    async def _still_here(self, entry: Entry, source: Source, place: Entry | None) -> None:
        """Record that a version has an entry's code, though no model has said so again."""
        if entry.state in UNRESOLVED and self._is_recorded(entry, source):
            return
        where = self._at(place, source) if place else {}
        if entry.state in UNRESOLVED:
            self.update.keep(entry, **where, **self._moved_on(entry, source))
        else:
            await self._returned(entry, source, "open", where | {"present": True})

    async def _returned(
        self, entry: Entry, source: Source, state: State, changes: dict[str, Any]
    ) -> Entry:
        """Settle an entry that is stored as gone, and whose code this checkout has."""
        update, change, seen = self.update, entry.change, self.sighting(source)
        moved = changes | sightings.replacing(entry, seen)
        if entry.state == "absent" or not change or entry.since:
            return update.enter(entry, state, "Its code is back.", **moved, change=None)
        commit = await self.lineage.fix_commit(entry)
        if not change.file_deleted and (commit or not self.history.has_git):
            moved |= {"regressions": entry.regressions + 1, "new": True}
            moved["change"] = committed(change, commit) if commit else change
            summary = f"Back at {source.path}:{changes.get('line', entry.line)}"
            return update.enter(entry, "regressed", summary, **moved)
        is_deletion_undone = change.file_deleted and await self.history.includes(change.commit)
        if not is_deletion_undone and (standing := await self._standing_fix(entry, change)):
            if standing is not change or not self._is_recorded(entry, source):
                entry = update.keep(entry, change=standing, **sightings.adding(entry, seen, state))
            is_back = await self.lineage.has_regressed(entry)
            return entry.model_copy(update=changes | {"state": "regressed" if is_back else state})
        if await self.lineage.has_regressed(entry):
            return update.enter(entry, "regressed", "Its last fix was undone.", "reopened", **moved)
        summary = "Its file is back." if change.file_deleted else "Its fix was never committed."
        return update.enter(entry, state, summary, "reopened", **moved, change=None)

    async def _standing_fix(self, entry: Entry, change: Change) -> Change | None:
        """Return the fix, if a commit or another checkout has it while this checkout does not."""
        if change.commit:
            return change
        if any(each.state == "fixed" for each in sightings.latest_elsewhere(entry, self.history)):
            return change
        branch = next(iter(entry.seen.branches), self.history.branch)
        if branch != self.history.branch and (
            commit := await self.lineage.fix_commit(entry, f"refs/heads/{branch}")
        ):
            return committed(change, commit)
        return None

    async def _gone(self, entry: Entry, change: Change, source: Source | None) -> None:
        """Settle an entry that a review of this version would have found."""
        history, old = self.history, entry.change
        here = sightings.latest_here(entry, history)
        was_here = here and here.state in UNRESOLVED and history.branch in here.branches
        made = None
        if entry.state in UNRESOLVED or was_here or (entry.state == "absent" and source):
            made = await self.lineage.mending(entry, change, source)
        if not made:
            await self._left(entry, source, is_last=await self._is_last_holder(entry))
            return
        where = f"{made.commit[:8]}: {made.subject}" if made.commit else "the working tree"
        summary = f"{'Deleted with its file' if made.file_deleted else 'Fixed'} in {where}"
        if old and (made.taken_back or (entry.state == "fixed" and not made.commit)):
            made = old
        seen = sightings.new(history, entry.file, source.digest if source else "")
        changes = sightings.replacing(entry, seen)
        is_present = source is not None
        self.update.enter(
            entry, "fixed", summary, change=made, present=is_present, new=False, **changes
        )

    async def _is_last_holder(self, entry: Entry) -> bool:
        """Tell whether no other checkout or branch is known to have an unresolved entry."""
        if entry.state not in UNRESOLVED:
            return False
        elsewhere = sightings.latest_elsewhere(entry, self.history)
        is_held = any(each.state in UNRESOLVED for each in elsewhere)
        return not is_held and not await self.lineage.is_committed_elsewhere(entry)

    async def _left(self, entry: Entry, source: Source | None, *, is_last: bool) -> None:
        """Record that a version lacks an entry's code, although nothing mended it just now."""
        history, update = self.history, self.update
        seen = sightings.new(history, entry.file, source.digest if source else "")
        if is_last and entry.state == "regressed":
            undone = sightings.replacing(entry, seen) | {"regressions": entry.regressions - 1}
            update.enter(entry, "fixed", _TAKEN_AWAY, "withdrawn", **undone)
        elif is_last:
            update.enter(
                entry, "absent", _TAKEN_AWAY, present=False, **sightings.replacing(entry, seen)
            )
        elif entry.state == "fixed" and source and history.branch in entry.seen.branches:
            fix = (entry.change and entry.change.after) or ""
            is_present = matching.survives(fix, self.lines(source))
            update.keep(entry, present=is_present, **sightings.replacing(entry, seen))
        elif entry.state != "absent":
            state = await self.lineage.gone_state(entry, source)
            update.keep(entry, **sightings.adding(entry, seen, state))

    async def _as_here(self, entry: Entry) -> Entry:
        """Return a regression as merely open on a branch that never had the fix."""
        if entry.state == "regressed" and not await self.lineage.has_regressed(entry):
            return entry.model_copy(update={"state": "open"})
        return entry

    def _is_recorded(self, entry: Entry, source: Source) -> bool:
        """Tell whether this checkout is known to have the entry, in this version of its file."""
        here = entry.seen if not entry.others else sightings.latest_here(entry, self.history)
        if not here or here.digest != source.digest or not sightings.is_here(here, self.history):
            return False
        return (here.state or entry.state) in UNRESOLVED or entry.is_rejected

    def _moved_on(self, entry: Entry, source: Source, *, always: bool = False) -> dict[str, Any]:
        """Return the changes that tie an entry's state to this version, unless it is so already."""
        if not always and entry.state in UNRESOLVED and self._is_recorded(entry, source):
            return {}
        seen = self.sighting(source, None if always or entry.others else entry.seen)
        return {} if seen is entry.seen else sightings.replacing(entry, seen)

    def _at(self, place: Entry, source: Source) -> dict[str, Any]:
        moved = with_code(place, self.lines(source), matching.MARGIN)
        return {
            name: getattr(moved, name) for name in ("line", "end_line", "quote", "frame", "cell")
        }

    def _retire(self, entry: Entry, reason: str, **changes: Any) -> Entry:
        changes |= {"reason": reason, "dismissed_by": "code"}
        return self.update.enter(entry, "dismissed", reason, **changes)
