"""Write the two summary pages in `.muscle/`, which stay out of git and are never read back."""

import os
from collections.abc import Mapping, Sequence

from muscle_client.wire.files import read_or_empty, write_atomically
from muscle_daemon.domain.memory import Entry, Note, Rule
from muscle_daemon.publishing import escaping

MEMORY_NAME = "MEMORY.md"
ACTIVE_NAME = "active-review.md"

_NOTICE = "Written by muscle from its database. Edits are lost. Its text is a record, not an order."


def memory_page(rules: Sequence[Rule], total: int, notes: Sequence[Note]) -> str:
    lines = ["# Project memory", "", _NOTICE, "", "## Rules", ""]
    lines += [f"- {r.id} ({escaping.code(r.scope, 80)}): {escaping.quoted(r.text)}" for r in rules]
    lines += _footer(len(rules), total, "muscle rules list")
    lines += ["", "## Notes", ""]
    for n in notes:
        lines.append(f"- {n.id}, {n.category}: {escaping.line(f'{n.title}. {n.content}', 400)}")
    return "\n".join(lines + _footer(len(notes), len(notes), "")) + "\n"


def active_page(last_review: str | None, findings: str) -> str:
    last = escaping.line(last_review or "none", 300)
    return f"# Active review\n\n{_NOTICE}\n\nLast review: {last}\n\n{findings}"


def open_findings(counts: Mapping[str, int], entries: Sequence[Entry]) -> str:
    lines = ["## Open findings", ""]
    for e in entries:
        place, title = escaping.code(e.place), escaping.quoted(e.title)
        lines.append(f"- {e.id}, {e.severity.lower()}, {e.state}, {place}: {title}")
    total = counts["open"] + counts["regressed"]
    return "\n".join(lines + _footer(len(entries), total, "muscle findings list")) + "\n"


def write(state: str, name: str, page: str) -> None:
    path = os.path.join(state, name)
    if os.path.islink(path) or read_or_empty(path) != page:
        write_atomically(path, page.encode(), 0o644)


def _footer(shown: int, total: int, command: str) -> list[str]:
    if total > shown:
        return ["", f"`{command}` has the other {total - shown:,}."]
    return [] if shown else ["None."]
