"""Ask a model for a tier, and decide how far to believe it."""

from collections.abc import Sequence
from typing import Any

from pydantic import ConfigDict, Field, ValidationError

from muscle_daemon.context_packs.likely import Extent
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import plain
from muscle_daemon.models import schemas
from muscle_daemon.models.dialects import Prompt
from muscle_daemon.routing.cues import TIERS, Tier
from muscle_daemon.routing.tiers import Judgement, Reason

KEY = "routes"

_MAX_CONFIDENCE, _MIN_CONFIDENCE = 0.9, 0.5
_ROUTE = {
    "tier": {"type": "string", "enum": list(TIERS)},
    "confidence": {"type": "number"},
    "reason": schemas.text(300),
}


class TierOpinion(Record):
    model_config = ConfigDict(extra="ignore", strict=True)

    tier: Tier
    confidence: float = Field(ge=0, le=1)
    reason: str


def prompt(instructions: str, task: str, extent: Extent, files: Sequence[str]) -> Prompt:
    quoted = plain(task, 4000).replace("\n", "\n  ")
    sections = [f"### TASK\n  {quoted}"]
    if extent.files:
        facts = [f"{name.replace('_', ' ')}: {value}" for name, value in extent]
        sections.append("\n".join(["### MEASURED SCOPE", *facts, *(f"- {f}" for f in files[:10])]))
    schema = schemas.list_under(KEY, schemas.record(_ROUTE), 2)
    return Prompt(instructions, "\n\n".join(sections), schema)


def read(items: Sequence[Any]) -> TierOpinion | str:
    """Parse the model's reply into an opinion, or return the reason why it gives none."""
    try:
        (item,) = items
        opinion = TierOpinion.model_validate(item)
    except (ValidationError, ValueError):
        return "its reply is not one route with a tier, a confidence and a reason"
    return opinion if opinion.confidence >= _MIN_CONFIDENCE else "it was unsure too"


def weighed(judged: Judgement, opinion: TierOpinion) -> Judgement:
    """Apply a model's opinion. A task's text can sway a model, so the tier drops one at most."""
    floor = TIERS.index(judged.tier) - (not judged.irreversible)
    tier = TIERS[max(floor, TIERS.index(opinion.tier))]
    if tier == opinion.tier:
        text, confidence = opinion.reason, min(opinion.confidence, _MAX_CONFIDENCE)
    else:
        text = f"It said {opinion.tier}, which is lower than a model may go here. {opinion.reason}"
        confidence = _MIN_CONFIDENCE
    reasons = [Reason(source="model", toward=opinion.tier, text=text), *judged.reasons]
    return judged._replace(tier=tier, confidence=round(confidence, 2), reasons=reasons)
