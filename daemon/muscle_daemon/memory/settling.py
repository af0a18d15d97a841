"""Decide what a review proves about each finding in the ledger: open, fixed, or back again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import anyio

from muscle_daemon.analyzers import suppression
from muscle_daemon.domain.finding import rank, with_code
from muscle_daemon.domain.memory import UNRESOLVED, Change, Entry, Sighting
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import one_line
from muscle_daemon.memory import matching
from muscle_daemon.memory.tracking import Lines, SeenFinding
from muscle_daemon.memory.update import Update
from muscle_daemon.system.masking import MASK, mask
from muscle_daemon.workspace.history import History

_FROM_THE_FINDING = (
    "line",
    "end_line",
    "quote",
    "frame",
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
_BRANCHES_KEPT = 8
_SILENCED = "Silenced by a comment or by settings, or judged to be no mistake."


@dataclass(frozen=True)
class Settler:
    update: Update
    history: History
    lines: Lines
    is_current: Callable[[Source], bool]
    """This tells whether a version of a file is the one on disk. Older versions change no state."""

    def sighting(self, source: Source, old: Sighting | None = None) -> Sighting:
        branch = self.history.branch
        if old and old.digest == source.digest and branch in old.branches:
            return old
        others = [name for name in (old.branches if old else []) if name != branch]
        return Sighting(
            digest=source.digest,
            commit=self.history.head,
            branches=[branch, *others][:_BRANCHES_KEPT],
        )

    async def seen_again(self, sight: SeenFinding, *, may_regress: bool) -> Entry:
        entry, finding, source, update = sight.entry, sight.finding, sight.source, self.update
        assert entry
        seen = self.sighting(source, entry.seen)
        unchanged = seen is entry.seen and entry.severity == finding.severity and entry.rule
        if finding.since:  # A fact about a change depends on its base, and on other files.
            seen, unchanged = self.sighting(source), False
        # As the evidence for a trigger changes, its matches switch between findings and leads.
        switched = entry.state in ("open", "lead") and entry.state != finding.state
        if unchanged and sight.role == "reported" and entry.state in UNRESOLVED and not switched:
            return entry
        changes: dict[str, Any] = {name: getattr(finding, name) for name in _FROM_THE_FINDING}
        changes |= {"seen": seen, "present": True}
        if matching.is_from_model_or_agent(entry):
            # A later report by a model neither lowers the severity nor rewords a dismissed finding.
            kept = ("title", "description", "severity") if entry.state == "dismissed" else ()
            changes["severity"] = min(entry.severity, finding.severity, key=rank)
            changes |= {name: getattr(entry, name) for name in kept}
            if finding.second_opinion:
                changes |= {name: getattr(finding, name) for name in _FROM_A_DEEP_REVIEW}
            changes["frame"] = with_code(finding, self.lines(source), matching.MARGIN).frame
        if entry.state == "fixed":
            if sight.role == "silenced" or not may_regress:
                return entry
            if not await self._has_the_fix(entry):
                summary = f"Still there on {self.history.branch}, which lacks the fix."
                return update.enter(entry, finding.state, summary, **changes)
            if entry.change and entry.change.file_deleted:
                return update.enter(entry, "open", "Its file is back.", **changes, change=None)
            changes |= {"regressions": entry.regressions + 1, "new": True}
            summary = f"Back at {source.path}:{finding.line}"
            return update.enter(entry, "regressed", summary, **changes)
        if not self.is_current(source) and not finding.since:
            return entry
        if sight.role == "silenced" and entry.state in UNRESOLVED:
            return self._retire(entry, _SILENCED, **changes)
        if sight.role == "reported" and entry.dismissed_by == "code":
            return update.enter(entry, finding.state, "Reported again.", **changes)
        if switched:
            changes |= {"state": finding.state, "new": True}
        return update.keep(entry, **changes)

    async def not_seen(
        self, entry: Entry, source: Source, place: Entry | None, covered: bool
    ) -> None:
        """Decide what it means that a review did not report an entry.

        For an entry from a model or an agent, `place` is where its quoted code is now, if anywhere.
        `covered` says whether the entry's stage covered the file.
        """
        if not self.is_current(source):
            return
        if entry.seen.digest == source.digest:
            # On the same text, a model's silence proves nothing; an analyzer's rule has changed.
            if covered and entry.state in UNRESOLVED and not matching.is_from_model_or_agent(entry):
                self._retire(entry, "The analyzer no longer reports this code.")
            return
        if entry.state == "dismissed" or not await self._descends_from(entry):
            if place and entry.state == "dismissed":
                self._relocate(entry, place, source)
            return
        lines = await anyio.to_thread.run_sync(self.lines, source)
        if entry.state == "fixed":
            fix = entry.change.after if entry.change else None
            seen = entry.seen.model_copy(update={"digest": source.digest})
            self.update.keep(entry, present=matching.survives(fix or "", lines), seen=seen)
        elif covered and entry.rule and suppression.covers_code(lines, entry.quote, entry.rule):
            self._retire(entry, _SILENCED, seen=self.sighting(source, entry.seen))
        elif covered:
            change = matching.change_near(entry, lines)
            # Only a model reads the code around a quote, so only it can vouch for a fix made there.
            if place and (change is None or entry.source != "model"):
                self._relocate(entry, place, source)
            else:
                await self._close(entry, change or Change(), source)

    def change_not_seen(self, entry: Entry, *, was_checked: bool) -> None:
        """Settle a fact about a change. `was_checked` means that this same change lacks it now."""
        history = self.history
        if history.branch not in entry.seen.branches:
            return
        if was_checked:
            summary = "Fixed in the working tree"
            self.update.enter(entry, "fixed", summary, change=Change(), new=False)
        elif history.head != entry.seen.commit:
            self._retire(entry, "Its change has been committed, and is no longer under review.")

    def check_gone(self, entry: Entry) -> None:
        if entry.state in UNRESOLVED:
            self._retire(entry, "Its check no longer runs.")

    async def file_gone(self, entry: Entry) -> None:
        if entry.present and await self._descends_from(entry):
            if entry.state in UNRESOLVED:
                await self._close(entry, Change(file_deleted=True), None)
            else:
                self.update.keep(entry, present=False)

    def _relocate(self, entry: Entry, place: Entry, source: Source) -> None:
        moved = with_code(place, self.lines(source), matching.MARGIN)
        where = {name: getattr(moved, name) for name in ("line", "end_line", "frame")}
        self.update.keep(entry, **where, seen=self.sighting(source, entry.seen))

    def _retire(self, entry: Entry, reason: str, **changes: Any) -> Entry:
        changes |= {"reason": reason, "dismissed_by": "code"}
        return self.update.enter(entry, "dismissed", reason, **changes)

    async def _close(self, entry: Entry, change: Change, source: Source | None) -> None:
        history, since, code = self.history, entry.seen.commit, _longest_line(entry.quote)
        commit = await history.commit_that_moved(since, entry.file, code)
        if commit and await history.has(history.head, entry.file, code):
            commit = None  # That commit added the code, or removed a copy of it.
        if commit := commit or await history.commit_that_edited(since, entry.file):
            change.commit, change.subject = commit[0], one_line(mask(commit[1]), 200)
        seen = Sighting(
            digest=source.digest if source else "", commit=history.head, branches=[history.branch]
        )
        where = f"{change.commit[:8]}: {change.subject}" if change.commit else "the working tree"
        summary = f"{'Deleted with its file' if change.file_deleted else 'Fixed'} in {where}"
        self.update.enter(
            entry, "fixed", summary, change=change, seen=seen, present=source is not None, new=False
        )

    async def _descends_from(self, entry: Entry) -> bool:
        """Tell whether this checkout ever had the code. If it never did, it has not fixed it."""
        history, seen = self.history, entry.seen
        if history.branch in seen.branches:
            return True
        fix = entry.change.after if entry.state == "fixed" and entry.change else None
        code = _longest_line(fix or entry.quote)
        return await history.includes(seen.commit) and (
            await history.has(seen.commit, entry.file, code)
            or await history.commit_that_moved(seen.commit, entry.file, code) is not None
        )

    async def _has_the_fix(self, entry: Entry) -> bool:
        """Tell whether this branch includes the fix. If not, the bug is no regression here."""
        history, code = self.history, _longest_line(entry.quote)
        return (
            history.branch in entry.seen.branches
            or not await history.has(history.head, entry.file, code)
            or await history.includes(entry.change.commit if entry.change else None)
            or await history.commit_that_moved(entry.seen.commit, entry.file, code) is not None
        )


def _longest_line(code: str) -> str:
    """Return the longest piece of one line that is neither masked nor cut, to search for in git."""
    return max((part.strip(" \t…") for part in code.replace(MASK, "\n").split("\n")), key=len)
