"""Context packs: what one holds, its Markdown, and its place in the database."""

import re
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, delete, select

from muscle_client.wire.errors import MuscleError
from muscle_daemon.context_packs import PACK_MARK
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest, one_line
from muscle_daemon.store import rows
from muscle_daemon.store.tables import packs

KEPT = 200
ID = re.compile(r"[0-9a-f]{16}")


class Part(Record):
    """What a pack holds of one file. Each line starts with its number."""

    file: str
    digest: str
    lines: int
    outline: list[str] = []  # noqa: RUF012
    excerpt: list[str] = []  # noqa: RUF012
    shown: int = 0


class Omission(Record):
    file: str
    reason: str


class Pack(Record):
    id: str = ""
    created_at: str = ""
    task: str
    scope: str | None
    acceptance: str | None
    max_tokens: int
    lessons: list[str] = []  # noqa: RUF012
    parts: list[Part] = []  # noqa: RUF012
    left_out: list[Omission] = []  # noqa: RUF012
    left_out_count: int = 0
    named: int = 0
    """How many of `left_out` the text has room to name."""

    def content_id(self) -> str:
        return digest(markdown(self), self.max_tokens, [part.digest for part in self.parts])[:16]


def markdown(pack: Pack, stale: Collection[str] = ()) -> str:
    """Of a `stale` file, only the name is given."""
    parts = sorted(pack.parts, key=lambda part: part.file)
    current = [part for part in parts if part.file not in stale]
    manifest = [
        f"- {p.file}: {'changed since, not shown' if p.file in stale else _share(p)}" for p in parts
    ]
    manifest += [f"- {gap.file}: left out, {gap.reason}" for gap in pack.left_out[: pack.named]]
    if unnamed := pack.left_out_count - pack.named:
        manifest.append(f"- Other files left out: {unnamed:,}")
    sections = {
        "Task": _quoted(pack.task),
        "Scope": [one_line(pack.scope or "The files that fit the task best.", 300)],
        "Acceptance criteria": _quoted(pack.acceptance or ""),
        "Lessons": [f"- {lesson}" for lesson in pack.lessons],
        "Type signatures": [row for p in current for row in _block(p.file, p.outline)],
        "Code excerpts": [row for p in current for row in _block(p.file, p.excerpt)],
        "Manifest": manifest,
    }
    texts = (f"## {title}\n" + "\n".join(body) for title, body in sections.items() if body)
    return "\n\n".join([PACK_MARK, *texts]) + "\n"


def save(connection: Connection, pack: Pack) -> None:
    rows.save(connection, packs, [(pack, {})])
    rows.keep_newest(connection, packs, KEPT)


def find(connection: Connection, pack_id: str) -> Pack:
    """By its id, or by a start of it that only one pack has."""
    wanted = one_line(pack_id, 40).lower()
    query = select(packs).where(packs.c.id.startswith(wanted, autoescape=True)).limit(2)
    found = rows.load(connection, Pack, query) if len(wanted) >= 4 else []
    if len(found) != 1:
        message = f"There is {'more than one' if found else 'no'} pack `{wanted}`."
        hint = "`muscle pack list` shows them, and `muscle pack --task TEXT` makes one."
        raise MuscleError("PACK_NOT_FOUND", message, hint)
    return found[0]


def latest(connection: Connection, limit: int) -> list[Pack]:
    return rows.load(connection, Pack, rows.newest(packs).limit(limit))


def ids(connection: Connection) -> set[str]:
    return set(connection.scalars(select(packs.c.id)))


def remove_until(connection: Connection, moment: str) -> list[str]:
    old = packs.c.created_at <= moment
    doomed = sorted(connection.scalars(select(packs.c.id).where(old)))
    connection.execute(delete(packs).where(old))
    return doomed


def _share(part: Part) -> str:
    return f"{part.shown:,} of {part.lines:,} lines" if part.shown else "outline only"


def _quoted(text: str) -> list[str]:
    """So that no line of it passes for a heading."""
    return [f"> {line}".rstrip() for line in text.split("\n")] if text else []


def _block(path: str, lines: Sequence[str]) -> list[str]:
    # No line of a file can close the fence, as each starts with its number.
    return [f"File {path}", "```", *lines, "```"] if lines else []
