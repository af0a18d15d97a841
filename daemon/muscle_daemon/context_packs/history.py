"""What git's history says about files: what changes together, and where bugs were fixed."""

from collections import Counter
from collections.abc import Collection, Container, Sequence
from typing import NamedTuple

from muscle_daemon.context_packs import words
from muscle_daemon.domain.record import Record
from muscle_daemon.workspace import fixes
from muscle_daemon.workspace.git import Git

_COMMITS = 1000
# A commit that touches more is a sweep, such as a reformatting, and ties nothing to anything.
_WIDEST = 20
_LEAST_TOGETHER = 3
_LEAST_SHARE = 0.25


class PastChange(NamedTuple):
    sha: str
    subject: str
    """Not masked."""
    paths: list[str]
    is_fix: bool


class Companion(Record):
    file: str
    changes_with: str
    together: int
    out_of: int


async def recent(git: Git) -> list[PastChange]:
    """Newest first."""
    shas = (await fixes.span(git, None, _COMMITS))[::-1]
    mending = {commit.sha for commit in await fixes.fixes_among(git, shas)}
    return [
        PastChange(c.sha, c.subject[:300], [file.path for file in c.files], c.sha in mending)
        for c in await fixes.described(git, shas)
        if 0 < len(c.files) <= _WIDEST
    ]


def fixes_in(changes: Sequence[PastChange], paths: Collection[str]) -> list[PastChange]:
    wanted = set(paths)
    return [change for change in changes if change.is_fix and not wanted.isdisjoint(change.paths)]


def companions(
    changes: Sequence[PastChange], paths: Sequence[str], existing: Container[str]
) -> list[Companion]:
    """The other files that usually change with one of these, the surest first."""
    found = []
    for path in paths:
        own = [change for change in changes if path in change.paths]
        beside = Counter(other for change in own for other in change.paths if other not in paths)
        found += [
            Companion(file=other, changes_with=path, together=times, out_of=len(own))
            for other, times in beside.items()
            if other in existing and times >= max(_LEAST_TOGETHER, _LEAST_SHARE * len(own))
        ]
    best: dict[str, Companion] = {}
    # Adding two makes 3 of 3 count for less than 18 of 20.
    for each in sorted(found, key=lambda each: (-each.together / (each.out_of + 2), each.file)):
        best.setdefault(each.file, each)
    return list(best.values())


def fixes_like(task: str, changes: Sequence[PastChange]) -> list[PastChange]:
    """Those that share the most words with the task first, and of equals, the newest."""
    terms = set(words.terms(task))
    return sorted(changes, key=lambda change: -len(terms.intersection(words.terms(change.subject))))
