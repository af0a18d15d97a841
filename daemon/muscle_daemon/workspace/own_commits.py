"""Tell the commits that were written in a checkout lately from those that came into it.

Dates and authors cannot tell: a pull brings recent commits, and a rebase renews old ones. The
reflog records how each commit was made.
"""

import itertools
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from muscle_daemon.workspace import merges
from muscle_daemon.workspace.git import Git
from muscle_daemon.workspace.merges import Side
from muscle_daemon.workspace.scope import parents_and_message

_MOST_MOVES = 300
_MOST_COMMITS = 3000
_WRITTEN = re.compile(r"commit(?! \(cherry-pick)|revert")
_REPLAYED = re.compile(r"(?:rebase|pull)[^:]* \((pick|continue|squash|fixup|reword|edit|merge)\):")
_FINISHED = re.compile(r"(?:rebase|pull)[^:]*finish[^:]*: (?:returning to )?(refs/heads/\S+)")


class _Move(NamedTuple):
    commit: str
    at: int
    how: str
    previous: str


@dataclass
class _Graph:
    written: set[str] = field(default_factory=set)
    sources: dict[str, list[str]] = field(default_factory=dict)
    """These are the commits that one took its content from without having them as parents."""
    parents: dict[str, list[str]] = field(default_factory=dict)
    holding: set[str] = field(default_factory=set)
    """These commits are written here, or hold the work of one that is."""


async def since(git: Git, start: str, head: str, started: float) -> tuple[str, tuple[Side, ...]]:
    """Return a base, and the sides to leave out, that leave what was written here since a start.

    `start` is the commit that was at HEAD at the time `started`.
    """
    graph = await _how_commits_were_made(git, start, head, int(started))
    if not graph.written:
        return head, ()
    tips = {head, *itertools.chain(*graph.sources.values())}
    options = ("--parents", f"--max-count={_MOST_COMMITS}", "--ignore-missing")
    rows = (await git.run("rev-list", *options, *tips, f"^{start}", "--")).decode().splitlines()
    graph.parents = {ids[0]: ids[1:] for ids in map(str.split, rows) if ids[1:]}
    graph.holding = _with_descendants(graph)
    base, sides = await _walk(git, graph, head)
    return base, tuple(dict.fromkeys(side for side in sides if side.tip != side.fork))


async def last_move(git: Git) -> float:
    """Return the latest time at which HEAD can have moved. The reflog keeps only whole seconds."""
    return next((move.at + 1 for move in await _reflog(git, "HEAD")), 0)


async def _how_commits_were_made(git: Git, start: str, head: str, started: int) -> _Graph:
    if not (moves := await _reflog(git, "HEAD")):  # The user has switched the reflog off.
        options = ("--first-parent", "--no-merges", f"--max-age={started}", "--ignore-missing")
        listed = await git.run("rev-list", *options, head, f"^{start}", "--")
        return _Graph(set(listed.decode().split()))

    def is_recent(move: _Move) -> bool:
        return move.at > started or (move.at == started and move.commit != start)

    graph, replayed, left = _Graph(), dict[str, str](), list[str]()
    for move in reversed([*itertools.takewhile(is_recent, moves)]):
        if _WRITTEN.match(move.how):
            graph.written.add(move.commit)
            graph.sources[move.commit], left = left + await _taken_over(git, move), []
        elif step := _REPLAYED.match(move.how):
            replayed[move.commit] = step[1]
        elif finish := _FINISHED.match(move.how):
            rebases = (each for each in await _reflog(git, finish[1]) if _FINISHED.match(each.how))
            if old := next((each.previous for each in rebases if each.commit == move.commit), ""):
                graph.sources |= {commit: [old] for commit in replayed}
                graph.written |= {commit for commit in replayed if replayed[commit] == "continue"}
            replayed = {}
        elif move.commit != move.previous:
            # After a soft reset, the next commit holds the work of those that were taken back.
            left = [*left, move.previous] if move.how.startswith("reset") else []
    return graph


async def _taken_over(git: Git, move: _Move) -> list[str]:
    if move.how.startswith("commit (amend)"):
        return [move.previous]
    if merges.SQUASH_SUBJECT in move.how:
        return await merges.squashed(git, (await parents_and_message(git, move.commit))[1])
    return []


async def _reflog(git: Git, ref: str) -> list[_Move]:
    options = ("--walk-reflogs", f"-{_MOST_MOVES}", "--date=unix", "--format=%H %gd %gs")
    log = (await git.attempt("log", *options, ref, "--")).stdout.decode(errors="replace")
    rows = re.findall(r"(?m)^(\w+) \S*@\{(\d+)\} (.*)$", log)
    return [
        _Move(commit, int(at), how, older[0])
        for (commit, at, how), older in zip(rows, [*rows[1:], *rows[-1:]], strict=True)
    ]


def _with_descendants(graph: _Graph) -> set[str]:
    children = defaultdict(list)
    for commit, parents in graph.parents.items():
        for parent in (*parents, *graph.sources.get(commit, ())):
            children[parent].append(commit)
    found, waiting = set(), [*graph.written & graph.parents.keys()]
    while waiting:
        if (commit := waiting.pop()) not in found:
            found.add(commit)
            waiting += children[commit]
    return found


async def _walk(git: Git, graph: _Graph, tip: str) -> tuple[str, list[Side]]:
    """Go back from a tip to before its own work, and list the work of others on the way."""
    chain, base = [], tip
    while base in graph.holding:
        chain.append(base)
        base = graph.parents[base][0]
    sides: list[Side] = []
    for commit in reversed(chain):
        first, *others = graph.parents[commit]
        # Taking each commit's edges only once ends the walk even if they form a circle.
        graph.parents[commit], sources = [first], graph.sources.get(commit)
        graph.sources[commit] = []
        if commit in graph.written or sources is not None or graph.holding.intersection(others):
            for other in (*others, *(sources or ())):
                theirs, inner = await _walk(git, graph, other)
                if all(side.tip != theirs for side in sides):
                    sides += [*await merges.sides(git, first, [theirs]), *inner]
        elif sides and sides[-1].tip == first:
            sides[-1] = sides[-1]._replace(tip=commit)
        else:
            sides.append(Side(commit, first))
    return base, sides
