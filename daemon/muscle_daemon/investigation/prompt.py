"""Build the prompt that asks a model for the causes of a bug."""

from typing import NamedTuple, get_args

from muscle_daemon.domain.tool import clipped
from muscle_daemon.investigation.report import Bisection, Confidence, Gathered, Intensity, Place
from muscle_daemon.models import schemas
from muscle_daemon.models.inquiry import Bounds, Question
from muscle_daemon.system.prompts import BUNDLED, Prompts
from muscle_daemon.workspace.lookups import overview
from muscle_daemon.workspace.past import diff_text
from muscle_daemon.workspace.tree import Tree


class Effort(NamedTuple):
    places: int
    evidence_bytes: int
    bounds: Bounds


EFFORTS: dict[Intensity, Effort] = {
    "minimal": Effort(8, 12_000, Bounds(rounds=2, calls=4, bytes=16_000)),
    "moderate": Effort(16, 30_000, Bounds(rounds=6, calls=6, bytes=80_000)),
    "intensive": Effort(28, 50_000, Bounds(rounds=12, calls=8, bytes=200_000)),
    "exhaustive": Effort(40, 80_000, Bounds(rounds=24, calls=10, bytes=400_000)),
}

_CITATION = {
    "file": schemas.text(400),
    "line": {"type": "integer"},
    "quote": schemas.text(400),
    "commit": schemas.text(64),
}
_CAUSE = {
    "title": schemas.text(160),
    "explanation": schemas.text(1500),
    "confidence": {"type": "string", "enum": list(get_args(Confidence))},
    "citations": {"type": "array", "maxItems": 6, "items": schemas.record(_CITATION, *_CITATION)},
    "confirm": schemas.text(800),
}


def question(
    problem: str,
    target: str,
    tree: Tree,
    evidence: Gathered,
    bisect: Bisection | None,
    room: int,
    pack: str = "",
    prompts: Prompts = BUNDLED,
) -> Question:
    """Build the prompt. The evidence gets `room` bytes, not counting the problem and the pack."""
    known = [f"{f.file}:{f.line} {f.severity}: {f.title}" for f in evidence.findings]
    # Each section has its share of the room, and what it leaves goes to those after it.
    sections = [
        ("BISECT", _bisect(bisect) if bisect else "", 4),
        ("OPEN FINDINGS IN THESE FILES", "\n".join(known), 1),
        ("LESSONS", "\n".join(evidence.lessons), 1),
        ("RECENT COMMITS", "\n".join(map(str, evidence.commits)), 1),
        ("UNCOMMITTED CHANGES", diff_text(evidence.uncommitted), 2),
        ("FILES", overview(tree.under(target), target, 60), 1),
        ("IN NO FILE", "\n".join(evidence.not_found), 1),
        ("NOT LOOKED AT", "\n".join(evidence.gaps), 1),
        ("CODE", "\n\n".join(map(_place, evidence.places)), 8),
    ]
    parts = [f"### PROBLEM\n{problem}"]
    if target:
        parts.append(f"### TARGET\nThe user suspects {target}.")
    if pack:  # A pack has a size limit of its own.
        parts.append(f"### CONTEXT PACK\n{pack}")
    shares = sum(share for _, text, share in sections if text)
    for heading, text, share in sections:
        if text:
            parts.append(f"### {heading}\n{clipped(text, room * share // shares)}")
            room, shares = room - len(parts[-1].encode()), shares - share
    system, opening = prompts.text("investigator"), "\n\n".join(parts)
    return Question("investigate", system, opening, "causes", schemas.record(_CAUSE), 12)


def _place(place: Place) -> str:
    rows = [f"FILE {place.file} ({place.why}{f': {place.term}' if place.term else ''})"]
    if place.last_change:
        rows.append(f"These lines last changed in {place.last_change}")
    if place.uncommitted:
        rows.append("Some of these lines are not committed.")
    rows += [f"{number}|{line}" for number, line in enumerate(place.lines, place.start)]
    if place.more:
        rows.append(f"[cut: {place.more:,} more lines]")
    return "\n".join(rows)


def _bisect(bisect: Bisection) -> str:
    rows = [f"Command: {bisect.command}", bisect.summary]
    rows += [f"COMMIT {commit}" for commit in filter(None, [bisect.culprit, *bisect.candidates])]
    if bisect.diff:
        rows.append(diff_text(bisect.diff))
    if bisect.output:
        rows += ["OUTPUT", *(f"  {row}" for row in bisect.output.split("\n"))]
    return "\n".join(rows)
