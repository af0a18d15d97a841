"""Turn the near copies of what a fix changed into a trigger, so that a judge reads each of them."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import anyio

from muscle_daemon.analyzers import learned
from muscle_daemon.domain import globs
from muscle_daemon.domain.memory import COPY, COPY_PREFIX, Rule, Trigger
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import digest, now, one_line, split_lines
from muscle_daemon.lessons import origins, queue, sources
from muscle_daemon.lessons.mining import MinedFix
from muscle_daemon.memory import rules
from muscle_daemon.stages.context import unreadable
from muscle_daemon.system.masking import mask
from muscle_daemon.system.settings import Settings
from muscle_daemon.system.workers import NotImported, Worker

if TYPE_CHECKING:
    from muscle_daemon.lessons import copies
else:
    copies = NotImported("muscle_daemon.lessons.copies")

_SEARCH = Worker(copies.near_copies, "Looking for near copies")
_MOST_COPIES = 5
_QUESTION = (
    "This code resembles what that fix changed. Does it have the same bug, so that it needs the "
    "same fix? If that change mends no bug, it does not."
)


async def rules_for(
    fixes: Sequence[MinedFix], tree: Sequence[Source], settings: Settings
) -> list[Rule | None]:
    """Return each fix's rule for its near copies, if it has any. Raises `ProcessError`."""

    def read() -> dict[str, str]:
        own = [
            s for s in tree if s.language.kind == "code" and sources.is_teachable(s.path, settings)
        ]
        lost = unreadable(own)
        return {source.path: source.read() for source in own if source not in lost}

    texts = await anyio.to_thread.run_sync(read)
    edits = [[file._asdict() for file in fix.files] for fix in fixes]
    found = await _SEARCH.run(edits, texts, _MOST_COPIES)
    return await anyio.to_thread.run_sync(
        lambda: [_rule(fix, rows, texts) for fix, rows in zip(fixes, found, strict=True)]
    )


def _rule(fix: MinedFix, rows: Sequence[Any], texts: dict[str, str]) -> Rule | None:
    patterns = {}
    for row in rows:
        code = "\n".join(split_lines(texts[row["file"]])[row["line"] - 1 : row["end_line"]])
        pattern = r"\s+".join(map(re.escape, code.split()))
        # Code that a file repeats all over is an idiom, and each repeat would go to the judge.
        is_rare = len(re.findall(pattern, texts[row["file"]])) <= _MOST_COPIES
        if code.strip() and mask(code) == code and is_rare:
            patterns[row["file"], pattern] = row
    if not patterns:
        return None
    best, paths = next(iter(patterns.values())), sorted({path for path, _ in patterns})
    regex = rf"^[ \t]*(?:{'|'.join(dict.fromkeys(pattern for _, pattern in patterns))})[ \t]*$"
    origin = origins.near(fix, best["like_file"], best["like_line"])
    trigger = Trigger(
        edit=COPY,
        pattern=f"copies of {best['like_file']}:{best['like_line']}",
        rule={"regex": regex},
        fix=None,
        languages=[learned.TEXT],
        needs=[],
        origins=[origin],
        conforming=0,
        violating=len(patterns),
        local=False,
        question=_QUESTION,
        paths=paths,
        diff=origins.diff_around(fix, origin),
    )
    return Rule(
        id=rules.new_id(),
        text=f'A copy of the code still lacks the fix "{one_line(fix.subject, 150)}"'
        if fix.commit
        else f"A copy of the code lacks the change that was made in {origin.file}",
        category="correctness",
        severity="MEDIUM",
        scope=globs.glob_for_paths(paths),
        status="active",
        origin=learned.SOURCE,
        # The same id before and after the fix is committed keeps its verdicts and findings.
        kind=COPY_PREFIX + digest(regex, paths, queue.id_of(fix.files))[:10],
        check=trigger,
        created_at=now(),
    )
