"""Two pages in `.muscle/`, for reading. They stay out of git, and are never read back."""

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
    lines += [
        f"- {rule.id} ({escaping.code(rule.scope, 80)}): {escaping.quoted(rule.text)}"
        for rule in rules
    ]
    lines += _rest(len(rules), total, "muscle rules list")
    lines += ["", "## Notes", ""]
    lines += [
        f"- {n.id}, {n.category}: {escaping.line(f'{n.title}. {n.content}', 400)}" for n in notes
    ]
    return "\n".join(lines + _rest(len(notes), len(notes), "")) + "\n"


def active_page(last_review: str | None, findings: str) -> str:
    last = escaping.line(last_review or "none", 300)
    return f"# Active review\n\n{_NOTICE}\n\nLast review: {last}\n\n{findings}"


def open_findings(counts: Mapping[str, int], entries: Sequence[Entry]) -> str:
    lines = ["## Open findings", ""]
    lines += [
        f"- {e.id}, {e.severity.lower()}, {e.state}, "
        f"{escaping.code(f'{e.file}:{e.line}')}: {escaping.quoted(e.title)}"
        for e in entries
    ]
    total = counts["open"] + counts["regressed"]
    return "\n".join(lines + _rest(len(entries), total, "muscle findings list")) + "\n"


def write(state: str, name: str, page: str) -> None:
    path = os.path.join(state, name)
    if os.path.islink(path) or read_or_empty(path) != page:
        write_atomically(path, page.encode(), 0o644)


def _rest(shown: int, total: int, command: str) -> list[str]:
    if total > shown:
        return ["", f"`{command}` has the other {total - shown:,}."]
    return [] if shown else ["None."]
