"""Find the files that two open Lanes have both changed, each in a worktree of its own."""

import contextlib
import itertools
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import locate
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.lanes import records, scopes
from muscle_daemon.lanes.lane import Lane
from muscle_daemon.runtime.request import Request
from muscle_daemon.workspace import manifest
from muscle_daemon.workspace.git import Git
from muscle_daemon.workspace.manifest import Manifest

_MOST_FILES = 50


class Overlap(Record):
    """Another Lane that has changed some of the same files, and differently."""

    lane: str = Field(description="Its role and name.")
    objective: str
    checkout: str
    files: list[str]
    file_count: int


class _Work(NamedTuple):
    lane: Lane
    objective: str
    edited: set[str]
    """These are the files that hooks saw its writers edit."""


def may_exist(lanes: Sequence[Lane]) -> bool:
    return len({lane.checkout for lane in lanes if _is_worked_on(lane)}) > 1


async def find(request: Request) -> dict[str, list[Overlap]]:
    """Return each Lane's overlaps, by its id."""
    if not (work := await request.database.read(_open_work)):
        return {}
    states = await _states(request, {each.lane.checkout for each in work})
    work, git = [each for each in work if each.lane.checkout in states], request.git
    found: dict[str, list[Overlap]] = {}
    for first, second in itertools.combinations(states, 2):
        if not (contested := await _contested(git, states[first], states[second])):
            continue
        sides = []
        for checkout in (first, second):
            here = [each for each in work if each.lane.checkout == checkout]
            sides.append([(w, await _own(git, w, here, states[checkout], contested)) for w in here])
        for (one, ones), (other, others) in itertools.product(*sides):
            if files := sorted(ones & others):
                found.setdefault(one.lane.id, []).append(_overlap(other, files))
                found.setdefault(other.lane.id, []).append(_overlap(one, files))
    return found


def _is_worked_on(lane: Lane) -> bool:
    return lane.state != "closed" and not lane.from_file


def _open_work(connection: Connection) -> list[_Work]:
    lanes = list(filter(_is_worked_on, records.every(connection)))
    return [
        _Work(lane, records.objective_of(connection, lane), records.edited(connection, lane))
        for lane in (lanes if may_exist(lanes) else [])
    ]


async def _states(request: Request, checkouts: set[str]) -> dict[str, Manifest]:
    states, scratch = {}, request.services.address.scratch
    for checkout in filter(os.path.isdir, sorted(checkouts)):
        with contextlib.suppress(MuscleError):  # A worktree may be removed at any time.
            project = locate(checkout)
            if project.checkout == checkout and project.state == request.project.state:
                git = replace(request, project=project).git
                states[checkout] = await manifest.take(project, git, scratch)
    return states


async def _contested(git: Git, one: Manifest, other: Manifest) -> set[str]:
    """Return the paths that both checkouts changed after they parted, and that now differ."""
    if not one.head or not other.head:
        return set()
    fork = (
        one.head if one.head == other.head else await git.line("merge-base", one.head, other.head)
    )
    paths = set(await manifest.changes(git, Manifest(fork), one) or [])
    for then, now in ((Manifest(fork), other), (_unstaged(one), _unstaged(other))):
        if paths:
            paths &= set(await manifest.changes(git, then, now) or [])
    return paths


def _unstaged(state: Manifest) -> Manifest:
    return replace(state, files={path: h.partition(" ")[0] for path, h in state.files.items()})


async def _own(
    git: Git, work: _Work, here: Sequence[_Work], state: Manifest, paths: set[str]
) -> set[str]:
    """Keep the paths that are this Lane's doing: not from before it, nor its neighbour's."""
    lane, others = work.lane, [each for each in here if each is not work]
    if lane.first_head:
        since = await manifest.changes(git, Manifest(lane.first_head), state)
        paths = paths if since is None else paths & set(since)

    def is_own(path: str) -> bool:
        if path in work.edited or not others:
            return True
        if any(path in each.edited or scopes.covers(each.lane.scopes, path) for each in others):
            return bool(lane.scopes) and lane.covers(path)
        return lane.covers(path)

    return set(filter(is_own, paths))


def _overlap(other: _Work, files: list[str]) -> Overlap:
    return Overlap(
        lane=other.lane.label,
        objective=one_line(other.objective, 200),
        checkout=other.lane.checkout,
        files=[shown_path(path) for path in files[:_MOST_FILES]],
        file_count=len(files),
    )
