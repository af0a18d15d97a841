"""Define a context pack, render it as Markdown or a summary, and keep it in the database."""

import re
from collections.abc import Collection, Sequence

from pydantic import Field
from sqlalchemy import Connection, delete, select

from muscle_client.wire.errors import MuscleError
from muscle_daemon.context_packs import PACK_MARK
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest, one_line
from muscle_daemon.domain.tokens import CODE_BYTES, estimate
from muscle_daemon.store import rows
from muscle_daemon.store.tables import packs

KEPT = 200
ID = re.compile(r"[0-9a-f]{16}")


class Part(Record):
    """The part of one file that a pack holds. Each line starts with its number."""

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
    """The number of `left_out` files that the Markdown has room to name."""

    def content_id(self) -> str:
        return digest(markdown(self), self.max_tokens, [part.digest for part in self.parts])[:16]


class PackedFile(Record):
    file: str
    lines: int
    lines_shown: int
    signatures: int


class PackSummary(Record):
    id: str
    created_at: str
    task: str
    scope: str | None
    tokens: int = Field(description=f"Estimated, at {CODE_BYTES} bytes a token.")
    max_tokens: int
    files: list[PackedFile]
    stale: bool
    stale_files: list[str]


def summary(pack: Pack, stale: list[str]) -> PackSummary:
    return PackSummary(
        id=pack.id,
        created_at=pack.created_at,
        task=one_line(pack.task, 200),
        scope=pack.scope,
        tokens=estimate(markdown(pack)),
        max_tokens=pack.max_tokens,
        files=[
            PackedFile(file=p.file, lines=p.lines, lines_shown=p.shown, signatures=len(p.outline))
            for p in pack.parts
        ],
        stale=bool(stale),
        stale_files=stale,
    )


def markdown(pack: Pack, stale: Collection[str] = ()) -> str:
    """Render a pack as Markdown. A `stale` file is named, but its code is not shown."""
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
    """Find a pack by its id, or by a prefix that only one id has."""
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
    removed = sorted(connection.scalars(select(packs.c.id).where(old)))
    connection.execute(delete(packs).where(old))
    return removed


def _share(part: Part) -> str:
    return f"{part.shown:,} of {part.lines:,} lines" if part.shown else "outline only"


def _quoted(text: str) -> list[str]:
    """Quote text as a Markdown block, so that none of its lines can pass for a heading."""
    return [f"> {line}".rstrip() for line in text.split("\n")] if text else []


def _block(path: str, lines: Sequence[str]) -> list[str]:
    # No line of a file can close the fence, as each starts with its number.
    return [f"File {path}", "```", *lines, "```"] if lines else []
