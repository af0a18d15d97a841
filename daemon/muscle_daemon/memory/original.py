"""Import the memory of the original MUSCLE, which kept most of its rules in Markdown files."""

import contextlib
import os
import re
import shutil
import sqlite3
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from muscle_client.wire.decoding import decode
from muscle_client.wire.project import DATABASE_NAME
from muscle_daemon.domain import globs, wording
from muscle_daemon.domain.finding import SEVERITIES, Severity
from muscle_daemon.domain.host_files import END_MARKER, START_MARKER
from muscle_daemon.domain.memory import NoteCategory, Rule
from muscle_daemon.domain.text import now, one_line, plain
from muscle_daemon.memory import rules
from muscle_daemon.system.masking import mask

_OWN_BLOCK = re.compile(
    r"(?s)<!-- MUSCLE_RULES_START -->(.*?)(?:### Project Skills|<!-- MUSCLE_RULES_END)"
)
_PUBLISHED = re.compile(rf"(?s){START_MARKER}(.*?){END_MARKER}")
# A rule's text may run over several lines, and ends with its counters.
_RULE = re.compile(
    r"(?ms)^- ((?:(?!^- |^### ).)+?) \((?:confidence|score): [^()]*validated: \d+x\)"
)
_SECURITY = re.compile(r"(?i)inject|\beval\b|xss|secret|password|shell|traversal|csrf|auth")


@dataclass
class Legacy:
    rules: list[Rule] = field(default_factory=list)
    notes: list[dict[str, Any]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def read(folder: str, host_files: list[str]) -> Legacy:
    """Read the copy of the original's state in `folder`, listing unreadable parts as problems."""
    legacy = Legacy()
    tables = _tables(os.path.join(folder, DATABASE_NAME), legacy)
    severities = {str(row.get("message")): row.get("severity") for row in tables["review_findings"]}
    for row in tables["learned_rules"]:
        retired = row.get("status") in ("inactive", "archived")
        _add(legacy, str(row.get("rule_text") or ""), severities, retired=retired)
    sources = [(os.path.join(folder, "CLAUDE.md"), _OWN_BLOCK)]
    for path, block in sources + [(path, _PUBLISHED) for path in host_files]:
        if os.path.isfile(path) and (found := block.search(decode(Path(path).read_bytes()) or "")):
            for text in _RULE.findall(found[1]):
                _add(legacy, text, severities, retired=False)
    legacy.notes = [_note(row) for row in tables["project_notes"]]
    return legacy


def _tables(path: str, legacy: Legacy) -> dict[str, list[dict[str, Any]]]:
    names = "learned_rules", "project_notes", "review_findings"
    tables: dict[str, list[dict[str, Any]]] = {name: [] for name in names}
    if not os.path.exists(path):
        return tables
    # Read a copy, since opening the database would merge its log and so change the backup.
    with tempfile.TemporaryDirectory(dir=os.path.dirname(os.path.dirname(path))) as scratch:
        for suffix in ("", "-wal"):
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(path + suffix, os.path.join(scratch, "db" + suffix))
        with contextlib.closing(sqlite3.connect(os.path.join(scratch, "db"))) as connection:
            connection.row_factory = sqlite3.Row
            connection.text_factory = lambda data: data.decode(errors="replace")
            for name, found in tables.items():
                try:
                    # muscle: ignore[S608] The names are the three constants above.
                    found.extend(map(dict, connection.execute(f"SELECT * FROM {name}")))
                except sqlite3.Error as error:
                    problem = f"The original's table {name} could not be read: {error}."
                    legacy.problems.append(problem)
    return tables


def _add(legacy: Legacy, line: str, severities: dict[str, Any], *, retired: bool) -> None:
    title, _, advice = one_line(mask(line), 1000).partition(" — ")
    place = re.search(r" in `([^`]+)`$", title)
    title = title[: place.start()] if place else title
    if not title:
        return
    rule = next((r for r in legacy.rules if wording.text_similarity(r.text, title) > 0.95), None)
    if rule is None:
        known = (level for message, level in severities.items() if title in message)
        severity: Severity = next((level for level in known if level in SEVERITIES), "HIGH")
        rule = Rule(
            id=rules.new_id(),
            text=title,
            category="security" if _SECURITY.search(title) else "correctness",
            severity=severity,
            scope="**",
            status="archived" if retired else "candidate",
            archived_by="user" if retired else None,
            origin="imported",
            created_at=now(),
        )
        legacy.rules.append(rule)
    rule.advice = rule.advice or advice or None
    if place and not place[1].startswith(("/", "..")):
        scope = globs.glob_for_paths([place[1]])
        rule.scope = scope if rule.scope in ("**", scope) else "**"


def _note(row: dict[str, Any]) -> dict[str, Any]:
    category = row.get("category")
    note = {
        "category": category if category in get_args(NoteCategory) else "gotcha",
        "title": one_line(mask(str(row.get("title") or "Untitled")), 1000),
        "content": plain(mask(str(row.get("content") or "")), 1_000_000),
    }
    times = {name: str(row.get(name))[:19] + "Z" for name in ("created_at", "updated_at")}
    return note | {name: at for name, at in times.items() if re.match(r"\d{4}-\d\d-\d\dT", at)}
