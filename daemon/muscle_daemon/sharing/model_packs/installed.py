"""Store the project's installed model packs, and select the advice that one request gets."""

from collections.abc import Iterable, Sequence
from typing import Literal

from sqlalchemy import Connection, delete, select

from muscle_daemon.domain.record import Record
from muscle_daemon.models.routes import Role
from muscle_daemon.sharing.model_packs.bundles import Bundle
from muscle_daemon.store import audit, rows
from muscle_daemon.store.tables import overlays

ADVICE_BYTES = 2400

_ROLES: dict[str, tuple[Role, ...]] = {
    "review-only": ("find", "refute"),
    "review-and-fix": ("find", "refute", "fix"),
    "all-stages": ("find", "refute", "fix", "summarise"),
}
_HEADING = "Advice for this model. It never changes the form of answer that is asked for:"


class PackOrigin(Record):
    kind: Literal["shipped", "folder", "git"]
    place: str | None = None
    ref: str | None = None
    commit: str | None = None


class InstalledPack(Bundle):
    id: str
    created_at: str
    origin: PackOrigin


def every(connection: Connection) -> list[InstalledPack]:
    return rows.load(connection, InstalledPack, select(overlays).order_by(overlays.c.id))


def save(connection: Connection, pack: InstalledPack, actor: audit.Actor) -> None:
    rows.save(connection, overlays, [(pack, {})])
    summary = f"{pack.key}, version {pack.manifest.version}"
    event = audit.event("overlay_installed", pack.id, summary, actor, digest=pack.digest)
    audit.record(connection, [event])


def remove(connection: Connection, pack: InstalledPack, actor: audit.Actor) -> None:
    connection.execute(delete(overlays).where(overlays.c.id == pack.id))
    audit.record(connection, [audit.event("overlay_removed", pack.id, pack.key, actor)])


def aliases(packs: Iterable[Bundle]) -> dict[str, str]:
    return {name.lower(): pack.key for pack in packs for name in pack.manifest.supported_aliases}


def advice(packs: Sequence[Bundle], role: Role) -> str:
    """Join the advice that applies to a role, in the packs' order, up to `ADVICE_BYTES` bytes."""
    lessons = (each for pack in packs for each in pack.lessons if role in _ROLES[each.safety_scope])
    chosen, room = [], ADVICE_BYTES
    for text in dict.fromkeys(each.lesson_text for each in lessons):
        if (size := len(text.encode()) + 3) <= room:
            chosen.append(f"- {text}")
            room -= size
    return "\n".join([_HEADING, *chosen]) if chosen else ""
