"""Build the benchmarks' inputs: a corpus of code to review, and a memory full of findings."""

import argparse
import shutil
import sysconfig
from pathlib import Path
from typing import Any

from bench_kit import Bench
from muscle_daemon.analyzers import astgrep
from muscle_daemon.domain.memory import Entry, Rule, Sighting
from muscle_daemon.languages import language_of
from muscle_daemon.memory import ledger, rules
from muscle_daemon.store import rows
from muscle_daemon.store.engine import make_engine
from muscle_daemon.workspace import content

CORPUS_LINES = 300_000


def corpus_of(options: argparse.Namespace) -> Path:
    return options.corpus or Path(sysconfig.get_path("stdlib"))


def copy_corpus(source: Path, root: Path) -> list[Path]:
    """Copy a little over `CORPUS_LINES` lines of code, since a review skips generated files."""
    files, lines = [], 0
    # Tests come last, to make up the number: from 3.12 on, Python's library alone is too short.
    found = (path.relative_to(source) for path in source.rglob("*"))
    for relative in sorted(found, key=lambda name: ("test" in name.parts, name)):
        path = source / relative
        unwanted = {"site-packages", "encodings", "node_modules"}.intersection(relative.parts)
        if path.is_file() and not unwanted and language_of(path.name).suffix in astgrep.RULE_SETS:
            (root / relative).parent.mkdir(parents=True, exist_ok=True)
            files.append(Path(shutil.copy(path, root / relative)))
            lines += path.read_bytes().count(b"\n")
            if lines > CORPUS_LINES * 1.1:
                return files
    raise SystemExit(
        f"{source} holds only {lines:,} lines of code. Name a larger folder with --corpus."
    )


def remember(bench: Bench, findings: int, kinds: int) -> None:
    """Fill a project's memory: ten findings to a file, a tenth dismissed and a third fixed."""
    words: dict[str, Any] = {"category": "correctness", "severity": "HIGH"}
    made = [
        Rule(
            id=f"r-{n}",
            text=f"Mistake {n}",
            scope=f"d{n % 100}/**" if n % 4 else "**",
            status="active",
            origin="model",
            score=n % 30,
            created_at="",
            **words,
        )
        for n in range(kinds)
    ]
    code = "a = b\n"
    digest = content.from_text("a.py", code).facts.digest
    seen = Sighting(digest=digest, commit=None, branches=[], checkout="")
    for number in range(0, findings, 10):
        (path := bench.root / f"d{number // 10 % 100}/f{number // 1000}.py").parent.mkdir(
            exist_ok=True
        )
        path.write_text(code)
    first = Entry(
        file="",
        line=1,
        end_line=1,
        title="Mistake",
        description="It goes wrong. " * 9,
        quote="a = b",
        source="model",
        seen=seen,
        first_seen_at="",
        last_seen_at="",
        **words,
    )
    states: list[dict[str, Any]] = [
        {"state": "dismissed", "dismissed_by": "user", "reason": "Fine"},
        *[{"state": "fixed"}] * 3,
        *[{}] * 6,
    ]
    with make_engine(str(bench.database), "write").begin() as connection:
        rules.save(connection, made)
        for batch in rows.batches(range(findings)):
            places = (
                {"id": f"{n:012x}", "file": f"d{n // 10 % 100}/f{n // 1000}.py"}
                | {"rule_id": f"r-{n % kinds}"}
                | states[n % 10]
                for n in batch
            )
            ledger.save(connection, (first.model_copy(update=place) for place in places))
