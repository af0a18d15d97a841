"""Walk a history in order, learning only from the past, and count what would have been foreseen."""

import difflib
from collections.abc import Callable, Sequence
from typing import Any

import anyio
from pydantic import Field

from muscle_client.wire.decoding import decode
from muscle_daemon.domain.memory import Trigger
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, split_lines, squeeze
from muscle_daemon.lessons import mining, teaching
from muscle_daemon.lessons.admission import Admission
from muscle_daemon.lessons.mining import MinedFix, TreeFile
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.masking import mask
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace import content, fixes


class Foreseen(Record):
    commit: str
    subject: str
    file: str
    line: int
    learned_from: str | None


class Replay(Record):
    commits: int
    fixes: int = Field(description="Small commits that say they fix something, and change code.")
    checks: int
    flagged_beforehand: int = Field(description="Fixes to a line that an earlier check matched.")
    hits: int = Field(description="Other places that the checks matched when they were learned.")
    hits_never_touched: int = Field(description="Those whose line is still in the same file.")
    foreseen: list[Foreseen]


class _Trees:
    """The code at any commit. Texts are kept from one commit to the next, as most do not change."""

    def __init__(self, request: Request, limit: int) -> None:
        self._git, self._limit = request.git, limit
        self._texts: dict[str, str] = {}

    async def at(self, commit: str) -> list[TreeFile]:
        blobs = {
            p: b
            for p, b in (await fixes.blobs_at(self._git, commit)).items()
            if teaching.grammar_for(p)
        }
        read = await content.read_blobs(
            self._git, set(blobs.values()) - self._texts.keys(), self._limit
        )
        fresh = {blob: decode(data) or "" for blob, data in read.items() if isinstance(data, bytes)}
        self._texts = {b: self._texts.get(b) or fresh.get(b, "") for b in blobs.values()}
        return [
            TreeFile(p, teaching.grammar_for(p) or "", self._texts[b]) for p, b in blobs.items()
        ]


async def run(
    request: Request, shas: list[str], settings: Settings, progress: Callable[[int, int], None]
) -> Replay:
    limit, commits = settings.review.max_file_bytes, await fixes.fixes_among(request.git, shas)
    admission, trees = Admission({}), _Trees(request, limit)
    foreseen, hits, total = [], set(), 0
    for start in range(0, len(commits), 100):
        progress(start, len(commits))
        batch = [
            f
            for f in await teaching.read_fixes(
                request, commits[start : start + 100], limit, small=True
            )
            if f.files
        ]
        total += len(batch)
        for fix, lessons in zip(batch, await mining.mine(batch), strict=True):
            foreseen += await _flagged(fix, admission.checks)
            if lessons and fix.commit:
                files, known = await trees.at(fix.commit), len(admission.added)
                survey = await mining.survey(
                    (r for lesson in lessons for r in lesson["ladder"]), files
                )
                admission.admit(lessons, survey, must_survive=True)
                texts = {file.path: file.text for file in files}
                for kind in (k for k in admission.added[known:] if not admission.checks[k].local):
                    hits |= {
                        (p, squeeze(split_lines(texts[p])[n - 1]))
                        for p, n, _ in survey[kind]["hits"]
                    }
    # By name alone, so that moving a folder does not count as touching all that is in it.
    final: dict[str, set[str]] = {}
    for file in await trees.at(shas[-1]) if shas else []:
        final.setdefault(file.path.rpartition("/")[2], set()).update(
            map(squeeze, file.text.split("\n"))
        )
    return Replay(
        commits=len(shas),
        fixes=total,
        checks=len(admission.checks),
        flagged_beforehand=len(foreseen),
        hits=len(hits),
        hits_never_touched=sum(
            line in final.get(path.rpartition("/")[2], ()) for path, line in hits
        ),
        foreseen=foreseen,
    )


async def _flagged(fix: MinedFix, checks: dict[str, Trigger]) -> list[Foreseen]:
    """The first hit that this fix changed, and so made go away."""
    rungs: list[dict[str, Any]] = [
        check.model_dump(include={"rule", "languages", "needs"})
        | {"id": kind, "words": check.needs, "fixed": None}
        for kind, check in checks.items()
        for files in [[f for f in fix.files if not check.local or f.path == check.origins[0].file]]
        if any(
            f.language in check.languages and all(word in f.before for word in check.needs)
            for f in files
        )
    ]
    sides = [
        TreeFile(f"{side}:{f.path}", f.language, getattr(f, side))
        for f in fix.files
        for side in ("before", "after")
    ]
    for kind, result in (await mining.survey(rungs, sides, most=1000)).items():
        for file in fix.files:
            old, new = (
                [h for h in result["hits"] if h[0] == f"{side}:{file.path}"]
                for side in ("before", "after")
            )
            if len(new) < len(old) and (
                not checks[kind].local or file.path == checks[kind].origins[0].file
            ):
                changed = await anyio.to_thread.run_sync(_edited, file.before, file.after)
                for _, first, last in old:
                    if changed.intersection(range(first, last + 1)):
                        place = {"commit": fix.commit, "file": file.path, "line": first}
                        words = {
                            "subject": one_line(mask(fix.subject), 120),
                            "learned_from": checks[kind].origins[0].commit,
                        }
                        return [Foreseen.model_validate(place | words)]
    return []


def _edited(before: str, after: str) -> set[int]:
    """Old lines that were changed, or that had lines put in just above them."""
    sides: Sequence[list[str]] = [split_lines(before), split_lines(after)]
    edits = difflib.SequenceMatcher(None, sides[0], sides[1]).get_opcodes()
    return {
        n for tag, a, b, _, _ in edits if tag != "equal" for n in range(a + 1, max(b, a + 1) + 1)
    }
