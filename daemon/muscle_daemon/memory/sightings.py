"""Keep, with each finding, what was decided about it in each checkout and version of its file.

An entry's own `state` belongs to its `seen`. Each of its `others` carries a state of its own.
"""

import os
from collections import Counter
from typing import Any

from muscle_daemon.domain.finding import State
from muscle_daemon.domain.memory import UNRESOLVED, Entry, Sighting
from muscle_daemon.workspace.history import History

NO_CHECKOUT = "-"
"""This is the checkout of a version that was read from git, and is not on any disk."""

_MOST_ALIKE = 2
_MOST_KEPT = 10


def new(history: History, path: str, digest: str) -> Sighting:
    return Sighting(
        digest=digest,
        commit=history.head,
        branches=[history.branch],
        checkout=history.checkout,
        file=path,
        at=history.read_at,
    )


def of(entry: Entry) -> list[Sighting]:
    """List all of an entry's sightings with their states, newest first."""
    # A dismissal by a person says nothing about the code, which still has what was reported.
    is_held = entry.state == "regressed" or entry.is_rejected
    own = entry.seen.model_copy(update={"state": "open" if is_held else entry.state})
    return sorted([own, *entry.others], key=lambda each: -each.at)


def latest_here(entry: Entry, history: History) -> Sighting | None:
    return next((each for each in of(entry) if is_here(each, history)), None)


def is_here(sighting: Sighting, history: History) -> bool:
    if sighting.checkout is None:  # Earlier releases recorded only branches.
        return history.branch in sighting.branches
    return sighting.checkout == history.checkout


def state_of_version(entry: Entry, digest: str) -> State | None:
    """Return what was last decided about a version of the entry's file, if anything was."""
    if digest != entry.seen.digest and all(digest != each.digest for each in entry.others):
        return None
    return next(each.state for each in of(entry) if each.digest == digest)


def holding(entry: Entry) -> list[Sighting]:
    return [each for each in of(entry) if each.state in UNRESOLVED]


def latest_elsewhere(entry: Entry, history: History) -> list[Sighting]:
    """List the latest sighting in each other checkout that still exists."""
    latest = {each.checkout: each for each in reversed(of(entry))}
    return [
        each
        for checkout, each in latest.items()
        if checkout not in (None, NO_CHECKOUT, history.checkout)
        if not checkout or os.path.isdir(checkout)
    ]


def replacing(entry: Entry, seen: Sighting) -> dict[str, Any]:
    """Return the changes that make a sighting the one to which an entry's state belongs."""
    return {"seen": seen, "others": _pruned(of(entry), seen)}


def adding(entry: Entry, seen: Sighting, state: State) -> dict[str, Any]:
    """Return the changes that record a sighting and leave the entry's own state as it is."""
    return {"others": [seen.model_copy(update={"state": state}), *_pruned(entry.others, seen)]}


def _pruned(older: list[Sighting], newest: Sighting) -> list[Sighting]:
    kept, alike = [], Counter[tuple[str | None, State | None]]()
    for each in older:
        if (each.checkout, each.digest) != (newest.checkout, newest.digest):
            alike[each.checkout, each.state] += 1
            if alike[each.checkout, each.state] <= _MOST_ALIKE:
                kept.append(each)
    return kept[:_MOST_KEPT]
