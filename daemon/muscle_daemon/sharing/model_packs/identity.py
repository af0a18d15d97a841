"""Work out the canonical key, `vendor/family@version`, behind a provider's label for a model."""

import re
from collections.abc import Mapping
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection

from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest, now
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.store import rows
from muscle_daemon.store.tables import identities

ANY_LABEL = "*"
"""The label that stands for the default model, in a choice made while no model was set up."""

_KEPT = 200
_VERSION = r"(\d{1,2})(?:[.-](\d))?"
_CLAUDE = "(opus|sonnet|haiku|fable)"
_FORMS = [
    (re.compile(pattern), key)
    for pattern, key in (
        (r"minimax-?(m\d(?:\.\d)?)(?:-highspeed)?", "minimax/{0}@1"),
        (rf"claude-{_CLAUDE}-{_VERSION}", "anthropic/claude-{0}@{1}.{2}"),
        (rf"claude-{_VERSION}-{_CLAUDE}", "anthropic/claude-{2}@{0}.{1}"),
        (r"(gpt-\d(?:\.\d)?(?:-(?:mini|nano|sol))?)", "openai/{0}@1"),
        (r"gemini-(\d(?:\.\d)?)-(pro|flash)", "google/gemini-{1}@{0}"),
    )
]


class Identity(Record):
    label: str | None
    provider: str | None
    endpoint: str | None
    canonical_model_key: str | None
    source: Literal["manual", "label", "pack alias", "unresolved"]
    confidence: Literal["chosen", "high", "medium", "none"] = Field(
        description="`high` at the vendor's own server. Any other may answer to any label."
    )


class SeenModel(Identity):
    id: str
    created_at: str


def key_in(label: str) -> str | None:
    bare = label.lower().rpartition("/")[2]
    bare = re.sub(r"(?:[-@](?:\d{4}-?\d\d-?\d\d|latest)|:\w+)$", "", bare)
    for form, key in _FORMS:
        if match := form.fullmatch(bare):
            return key.format(*match.groups("0")).removesuffix(".0")
    return None


def resolve(
    model: Endpoint | None,
    chosen: Mapping[str, str],
    aliases: Mapping[str, str],
    *,
    is_default: bool,
) -> Identity:
    """Identify a model by the user's `chosen` keys, its name, or installed packs' `aliases`."""
    label, picks = model.label if model else None, {k.lower(): v for k, v in chosen.items()}
    known = Identity(
        label=label,
        provider=model.provider if model else None,
        endpoint=(model.base_url or None) if model else None,
        canonical_model_key=None,
        source="unresolved",
        confidence="none",
    )
    if key := picks.get((label or ANY_LABEL).lower()) or (is_default and picks.get(ANY_LABEL)):
        known.canonical_model_key, known.source, known.confidence = key, "manual", "chosen"
    elif model and (key := key_in(model.model)):
        known.canonical_model_key, known.source = key, "label"
        known.confidence = "high" if model.vendor == key.partition("/")[0] else "medium"
    elif model and (key := aliases.get(model.model.lower())):
        known.canonical_model_key, known.source, known.confidence = key, "pack alias", "medium"
    return known


def note(connection: Connection, identity: Identity) -> None:
    """Record a model's identity, unless it is the same as when its label was last seen."""
    where = identity.label, identity.endpoint
    last = next((s for s in latest(connection, _KEPT) if (s.label, s.endpoint) == where), None)
    if last is None or last.model_dump(exclude={"id", "created_at"}) != identity.model_dump():
        row_id = digest(last and last.id, identity.model_dump())[:12]
        seen = SeenModel(**dict(identity), id=row_id, created_at=now())
        rows.save(connection, identities, [(seen, {})])
        rows.keep_newest(connection, identities, _KEPT)


def latest(connection: Connection, limit: int) -> list[SeenModel]:
    return rows.load(connection, SeenModel, rows.newest(identities).limit(limit))
