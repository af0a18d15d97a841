"""Replay a history, learning only from earlier commits, and count the fixes that were foreseen."""

import difflib
from collections.abc import Callable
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
    flagged_beforehand: int = Field(
        description="Fixes to a line that an earlier check matched, for whatever reason."
    )
    hits: int = Field(description="Other places that the checks matched when they were learned.")
    hits_never_touched: int = Field(description="Those whose line is still in the same file.")
    foreseen: list[Foreseen]
    note: str = (
        "This cannot tell whether a later fix mended the same mistake, or changed that line for "
        "another reason. Most are the latter."
    )


class _Trees:
    """Reads the code at any commit, reusing the texts that the previous commit had too."""

    def __init__(self, request: Request, limit: int) -> None:
        self._git, self._limit = request.git, limit
        self._texts: dict[str, str] = {}

    async def at(self, commit: str) -> list[TreeFile]:
        tree = await fixes.blobs_at(self._git, commit)
        blobs = {path: blob for path, blob in tree.items() if teaching.grammar_for(path)}
        unread = set(blobs.values()) - self._texts.keys()
        read = await content.read_blobs(self._git, unread, self._limit)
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
        chunk = commits[start : start + 100]
        batch = [f for f in await teaching.read_fixes(request, chunk, limit, small=True) if f.files]
        total += len(batch)
        for fix, lessons in zip(batch, await mining.mine(batch), strict=True):
            foreseen += await _first_foreseen(fix, admission.checks)
            if lessons and fix.commit:
                files, known = await trees.at(fix.commit), len(admission.added)
                levels = (level for lesson in lessons for level in lesson["ladder"])
                survey = await mining.survey(levels, files)
                admission.admit(lessons, survey, must_survive=True)
                texts = {file.path: file.text for file in files}
                for kind in (k for k in admission.added[known:] if not admission.checks[k].local):
                    for path, line, _ in survey[kind]["hits"]:
                        hits.add((path, squeeze(split_lines(texts[path])[line - 1])))
    # Files are keyed by base name, so that moving a folder does not count as touching its lines.
    final: dict[str, set[str]] = {}
    if shas:
        for file in await trees.at(shas[-1]):
            lines = map(squeeze, file.text.split("\n"))
            final.setdefault(file.path.rpartition("/")[2], set()).update(lines)
    untouched = sum(line in final.get(path.rpartition("/")[2], ()) for path, line in hits)
    return Replay(
        commits=len(shas),
        fixes=total,
        checks=len(admission.checks),
        flagged_beforehand=len(foreseen),
        hits=len(hits),
        hits_never_touched=untouched,
        foreseen=foreseen,
    )


async def _first_foreseen(fix: MinedFix, triggers: dict[str, Trigger]) -> list[Foreseen]:
    """Return the first match of a known trigger that this fix edited away, or an empty list."""
    levels: list[dict[str, Any]] = [
        trigger.model_dump(include={"rule", "languages", "needs"})
        | {"id": kind, "words": trigger.needs, "fixed": None}
        for kind, trigger in triggers.items()
        if any(
            f.language in trigger.languages and all(word in f.before for word in trigger.needs)
            for f in fix.files
            if _applies(trigger, f.path)
        )
    ]
    sides = [
        TreeFile(f"{side}:{f.path}", f.language, getattr(f, side))
        for f in fix.files
        for side in ("before", "after")
    ]
    for kind, result in (await mining.survey(levels, sides, most=1000)).items():
        for file in fix.files:
            old, new = (
                [h for h in result["hits"] if h[0] == f"{side}:{file.path}"]
                for side in ("before", "after")
            )
            if len(new) < len(old) and _applies(triggers[kind], file.path):
                changed = await anyio.to_thread.run_sync(_edited_lines, file.before, file.after)
                for _, first, last in old:
                    if changed.intersection(range(first, last + 1)):
                        place = {"commit": fix.commit, "file": file.path, "line": first}
                        details = {
                            "subject": one_line(mask(fix.subject), 120),
                            "learned_from": triggers[kind].origins[0].commit,
                        }
                        return [Foreseen.model_validate(place | details)]
    return []


def _applies(trigger: Trigger, path: str) -> bool:
    return not trigger.local or path == trigger.origins[0].file


def _edited_lines(before: str, after: str) -> set[int]:
    """Return the numbers of the old lines that changed, or had lines inserted just above them."""
    edits = difflib.SequenceMatcher(None, split_lines(before), split_lines(after)).get_opcodes()
    return {
        n for tag, a, b, _, _ in edits if tag != "equal" for n in range(a + 1, max(b, a + 1) + 1)
    }
