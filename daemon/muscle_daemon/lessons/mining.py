"""Ask the worker what fixes teach, and how often each pattern occurs in a tree."""

import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import anyio

from muscle_daemon.domain.finding import Origin
from muscle_daemon.domain.text import digest, one_line, plain, split_lines, squeeze
from muscle_daemon.languages import language_in
from muscle_daemon.languages.embedded import code_in
from muscle_daemon.system.masking import MASK, mask
from muscle_daemon.system.tasks import gather
from muscle_daemon.system.workers import NotImported, Worker

if TYPE_CHECKING:
    from muscle_daemon.lessons import worker
else:
    worker = NotImported("muscle_daemon.lessons.worker")

MOST_HITS = 5
"""A pattern that matches more places than this describes ordinary code, and not a mistake."""

_MINE = Worker(worker.mine_all, "learning from the code", timeout=1800)
_SURVEY = Worker(worker.survey, "learning from the code", timeout=1800)
_MANY_PATTERNS = 50
_MANY_FILES = 100


class FixedFile(NamedTuple):
    path: str
    language: str
    before: str
    after: str

    @property
    def changed_lines(self) -> int:
        old, new = (Counter(map(str.strip, text.split("\n"))) for text in (self.before, self.after))
        return sum(((old - new) + (new - old)).values())


class MinedFix(NamedTuple):
    commit: str | None
    subject: str
    files: list[FixedFile]
    proven: bool = False
    story: str = ""
    """This tells a model more: the whole message and the test, or the finding that was fixed."""


class TreeFile(NamedTuple):
    path: str
    language: str
    text: str


async def mine(fixes: Sequence[MinedFix]) -> list[list[dict[str, Any]]]:
    """Return each fix's lessons: the kind of edit, where it was made, and a ladder of patterns."""
    if not fixes:
        return []
    found = await _MINE.run([[*map(_for_the_parser, fix.files)] for fix in fixes])
    return await anyio.to_thread.run_sync(
        lambda: [_with_origins(*pair) for pair in zip(fixes, found, strict=True)]
    )


def _for_the_parser(file: FixedFile) -> dict[str, str]:
    language = language_in(file.path, file.after)
    texts = {side: code_in(language, getattr(file, side)) for side in ("before", "after")}
    return file._asdict() | texts


async def survey(
    rungs: Iterable[dict[str, Any]], files: Sequence[TreeFile], most: int = MOST_HITS + 1
) -> dict[str, dict[str, Any]]:
    """Return each pattern's `hits` and `conforming` count by its id, in one pass over the files."""
    distinct = list({level["id"]: level for level in rungs}.values())
    if not distinct:
        return {}
    if len(distinct) < _MANY_PATTERNS:  # Leaving files out is quicker than sending them.
        words = [level["words"] for level in distinct]
        files = [f for f in files if any(all(w in f.text for w in group) for group in words)]
    # Two workers split the files or the patterns. A few files cost little to parse twice.
    if len(files) > _MANY_FILES:
        shares = [(distinct, files[::2]), (distinct, files[1::2])]
    elif len(distinct) >= _MANY_PATTERNS:
        shares = [(distinct[::2], files), (distinct[1::2], files)]
    else:
        shares = [(distinct, files)]
    answers = await gather(
        functools.partial(_SURVEY.run, some, [f._asdict() for f in part], most)
        for some, part in shares
    )
    found: dict[str, dict[str, Any]] = {r["id"]: {"hits": [], "conforming": 0} for r in distinct}
    for (some, _), results in zip(shares, answers, strict=True):
        for level, result in zip(some, results, strict=True):
            found[level["id"]]["hits"] += result["hits"]
            found[level["id"]]["conforming"] += result["conforming"]
    return found


def _with_origins(fix: MinedFix, lessons: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Add ids and origins to a fix's lessons. Drop any with a secret, which a fix may remove."""
    files, kept = {file.path: file for file in fix.files}, []
    masked = functools.cache(lambda text: split_lines(mask(text)))
    for lesson in lessons:
        file = files[lesson["file"]]
        before, after = masked(file.before), masked(file.after)
        first, last = lesson["lines"]
        code = "\n".join(before[first - 1 : last])
        if MASK in code or code != "\n".join(split_lines(file.before)[first - 1 : last]):
            continue
        origin = Origin(
            commit=fix.commit,
            subject=one_line(mask(fix.subject), 200),
            file=file.path,
            line=first,
            before=_excerpt(before, lesson["lines"]),
            after=_excerpt(after, lesson["fixed_lines"]),
            neighbours=_around(before, first, last),
            later_neighbours=_around(after, *lesson["fixed_lines"]),
            proven=fix.proven,
        )
        ladder = [
            level | {"id": "check-" + digest(level["rule"], level["languages"][:1])[:10]}
            for level in lesson["ladder"]
            if mask(level["fix"] or "") == (level["fix"] or "")
        ]
        if ladder:
            kept.append({"kind": lesson["kind"], "origin": origin.model_dump(), "ladder": ladder})
    return kept


def _around(lines: list[str], first: int, last: int) -> list[str]:
    near = lines[max(0, first - 3) : first - 1] + lines[last : last + 2]
    return [squeeze(line)[:200] for line in near if len(line.strip()) > 3]


def _excerpt(lines: Sequence[str], span: Sequence[int]) -> str:
    return "\n".join(plain(line, 400) for line in lines[span[0] - 1 : span[1]][:8]).strip()
