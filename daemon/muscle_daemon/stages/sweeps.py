"""Recognise a sweep, which is one small edit made in many places, and find the places it missed."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from muscle_daemon.domain.source import Hunk, Source
from muscle_daemon.domain.text import one_line
from muscle_daemon.languages import is_test, language_of
from muscle_daemon.stages.neighbours import Neighbour, excerpt
from muscle_daemon.stages.pieces import Piece
from muscle_daemon.stages.prompt import View
from muscle_daemon.system.masking import MASK
from muscle_daemon.workspace import searching, skipping
from muscle_daemon.workspace.searching import Match, Query
from muscle_daemon.workspace.tree import Tree

_TOKEN = re.compile(r"\w+|\s+|.")
_WORD_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z\d]+")
_LEAST_LINES = 3
_SURELY_A_SWEEP = 10
_LONGEST_LINE = 400
_LONGEST_FORM = 80
_MOST_SWEEPS = 6
_MOST_LEFTOVERS = 15
_MOST_COUNTED = 200


class Edit(NamedTuple):
    old: str
    new: str

    def __str__(self) -> str:
        return f"`{one_line(self.old, _LONGEST_FORM)}` became `{one_line(self.new, _LONGEST_FORM)}`"


class Sweep(NamedTuple):
    edit: Edit
    places: list[tuple[Source, int]]
    leftovers: list[Match]

    def summary(self) -> str:
        files, left = len({source for source, _ in self.places}), len(self.leftovers)
        count = f"{left} or more" if left == _MOST_COUNTED else left
        made = f"{self.edit} on {len(self.places)} lines"
        return f"{made}. Files edited: {files}. Lines that still have the old form: {count}."

    def neighbours(self) -> list[Neighbour]:
        """Return the first leftovers as excerpts, each tied to the first place of the edit."""
        source, at = self.places[0]
        return [
            Neighbour("leftover", self.edit.old, path, line, line, shown, (source.path, at))
            for path, line, text in self.leftovers[:_MOST_LEFTOVERS]
            for shown in [excerpt(path, [""] * (line - 1) + [text], [line])]
        ]


def repeated_edits(views: Mapping[Source, View]) -> dict[Edit, list[tuple[Source, int]]]:
    """Find the edits that are made on several lines, most frequent first. Call this in a thread."""
    places = defaultdict(list)
    for source in sorted(views, key=lambda source: (is_test(source.path), source.path)):
        for hunk in source.hunks:
            for line, edits in _edits_by_line(hunk, views[source]):
                for edit in edits:
                    places[edit].append((source, line))
    repeated = [e for e in places if len(places[e]) >= _LEAST_LINES and _is_searchable(e)]
    repeated.sort(key=lambda edit: (-len(places[edit]), edit))
    return {edit: places[edit] for edit in repeated[:_MOST_SWEEPS]}


async def confirmed(edits: Mapping[Edit, list[tuple[Source, int]]], tree: Tree) -> list[Sweep]:
    """Keep the edits that were meant for everywhere, and look up what still has their old form."""
    sweeps = []
    for edit, places in edits.items():
        leftovers = await _leftovers(edit, {source.path for source, _ in places}, tree)
        if len(places) >= _SURELY_A_SWEEP or len(leftovers) <= 2 * len(places):
            sweeps.append(Sweep(edit, places, leftovers))
    return sweeps


def only_repeats(piece: Piece, view: View, sweeps: Sequence[Sweep]) -> Edit | None:
    """Return a sweep's edit if a piece changes nothing else and is not that edit's example."""
    examples = (sweep.places[0] for sweep in sweeps)
    if any(source is piece.source and piece.first <= at <= piece.last for source, at in examples):
        return None
    made: set[Edit] = set()
    for hunk in piece.source.hunks:
        if hunk.start <= piece.last + 1 and piece.first <= hunk.start + hunk.added:
            lines = list(_edits_by_line(hunk, view))
            if not len(lines) == hunk.added == hunk.removed:
                return None
            made.update(*(edits for _, edits in lines))
    return min(made) if made and made <= {sweep.edit for sweep in sweeps} else None


def _edits_by_line(hunk: Hunk, view: View) -> Iterator[tuple[int, set[Edit]]]:
    """Compare a hunk's lines in pairs, leaving out pairs that are too long to compare quickly."""
    if hunk.added != hunk.removed:
        return
    for offset in range(hunk.added):
        old, new = view.old_lines[hunk.old_start + offset - 1], view.lines[hunk.start + offset - 1]
        if max(len(old), len(new)) <= _LONGEST_LINE and (edits := set(_edits(old, new))):
            yield hunk.start + offset, edits


def _edits(old_line: str, new_line: str) -> Iterator[Edit]:
    old, new = _TOKEN.findall(old_line), _TOKEN.findall(new_line)
    for tag, a, b, c, d in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag != "equal":
            # A new argument has no old form of its own, so the name before it is taken in.
            while min(a, c) and old[a - 1] == new[c - 1] and not _has_name("".join(old[a:b])):
                a, c = a - 1, c - 1
            yield Edit("".join(old[a:b]), "".join(new[c:d]))


def _has_name(text: str) -> bool:
    return re.search(r"[^\W\d]\w\w", text) is not None


def _is_searchable(edit: Edit) -> bool:
    short = max(map(len, edit)) <= _LONGEST_FORM
    return short and _has_name(edit.old) and MASK not in edit.old + edit.new


async def _leftovers(edit: Edit, edited: set[str], tree: Tree) -> list[Match]:
    parts = _WORD_PART.findall(edit.old)
    if edit.old.isidentifier() and edit.old.isascii() and len(parts) > 1:
        # A renamed `userId` may live on as `user_id`, `USER_ID` or `getUserId`.
        query = Query("[_-]?".join(parts) + r"([^a-z]|$)", regex=True, ignore_case=True)
    else:
        before, after = (r"\b" if c.isalnum() else "" for c in (edit.old[0], edit.old[-1]))
        query = Query(before + re.escape(edit.old) + after, regex=True)
    found = await searching.candidates(tree, query, "")
    paths = [path for path in found if not skipping.by_name(path, "", None)]
    paths.sort(key=lambda path: (language_of(path).kind in ("prose", "data"), path not in edited))
    matches = await searching.matches(tree, query, paths, 10 * _MOST_COUNTED)
    keeps_old = edit.old.lower() in edit.new.lower()
    left = [match for match in matches if not (keeps_old and edit.new in match.text)]
    return left[:_MOST_COUNTED]
