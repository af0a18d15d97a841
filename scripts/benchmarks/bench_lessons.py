"""Measure what many written lessons add to a review, and to the hook after an edit."""

import argparse
import functools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import bench_hooks
from bench_kit import Bench, Figure
from bench_samples import copy_corpus, corpus_of
from muscle_daemon.domain.memory import WRITTEN, Rule, Trigger
from muscle_daemon.memory import rules
from muscle_daemon.store.engine import make_engine
from muscle_daemon.system import bundled

_LESSONS = 500


def suite(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    names = rare_calls(copy_corpus(corpus_of(options), bench.root), _LESSONS)
    lessons = [_lesson(number, name) for number, name in enumerate(names)]
    with make_engine(str(bench.database), "write").begin() as connection:
        rules.save(connection, lessons)
    bench.muscle("daemon", "restart")
    documents = (
        {"id": rule.id, "language": "python", "severity": "hint", "rule": rule.check.rule}
        for rule in lessons
        if rule.check
    )
    rule_file = bench.folder / "lessons.yml"
    rule_file.write_text("\n---\n".join(map(json.dumps, documents)))

    def reviewed() -> None:
        report = bench.muscle("review")
        assert report["coverage"]["stages"]["learned"]["done"] and report["leads"]

    program = bundled.locate("ast-grep") or "ast-grep"
    scan = functools.partial(bench.run, program, "scan", "--json=stream", "-r", str(rule_file))
    forget = functools.partial(bench.sql, "DELETE FROM cache WHERE kind = 'learned'")
    yield bench.compare("500 lessons over 300,000 lines", 1.25, reviewed, scan, forget)
    bench.rounds *= 3
    yield bench_hooks.after_edit(bench, "py")._replace(name="after-edit hook, with them")


def rare_calls(files: Sequence[Path], count: int) -> list[str]:
    """Pick methods that are called a few times, which stand for what fixes would teach."""
    texts = (path.read_text(errors="replace") for path in files)
    calls = Counter(name for text in texts for name in re.findall(r"\.([a-z_]{6,})\(", text))
    rare = sorted(name for name, times in calls.items() if 2 <= times <= 5)
    return rare[:: len(rare) // count][:count]


def _lesson(number: int, name: str) -> Rule:
    """Make a lesson. Every other one is a rule with no plain pattern, as models write many."""
    pattern = f"$_.{name}($$$)"
    by_kind = {"kind": "call", "has": {"field": "function", "regex": rf"\.{name}$"}}
    trigger = Trigger(
        edit=WRITTEN,
        pattern=pattern,
        rule=by_kind if number % 2 else {"pattern": pattern},
        fix=None,
        languages=["python"],
        needs=[],
        origins=[],
        conforming=0,
        violating=0,
        local=False,
        question="Can it wait for ever?",
    )
    return Rule(
        id=f"r-{number}",
        text=f"`{name}` is called with no timeout.",
        category="correctness",
        severity="MEDIUM",
        scope="**/*.py",
        status="active",
        origin="learned",
        kind=f"check-{number:010x}",
        check=trigger,
        created_at="",
    )
