"""Measure what it costs an agent to fetch and to answer one of a review's tasks."""

import argparse
import contextlib
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench_kit import Bench, Figure
from bench_models import copy_tracked

FINDING = {"file": "a.py", "line": 1, "quote": "a = 1", "severity": "low", "category": "style"}
ANSWER = json.dumps({"findings": [FINDING | {"title": "Odd", "description": "Odd. " * 50}] * 5})


def suite(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    copy_tracked(options.project or Path(__file__).parents[2], bench.root)
    bench.muscle("settings", "set", "review.linters", "false")
    with contextlib.suppress(subprocess.CalledProcessError):  # A job that waits exits 3.
        bench.muscle("review", "--intensity", "minimal", "--provider", "agent")
    assert bench.muscle("tasks", "list")["tasks"]
    held: list[str] = []

    def fetch() -> None:
        task = bench.muscle("tasks", "next")["task"]
        assert task, "The project is too small for so many rounds."
        held.append(task["id"])

    def answer(*more: str) -> None:
        result = bench.muscle("tasks", "answer", held.pop(), "--answer", ANSWER, *more)
        assert result["accepted"] and bool(result["task"]) == bool(more)
        if more:
            held.append(result["task"]["id"])

    def status() -> None:
        bench.muscle("status")

    def both() -> None:
        fetch()
        answer()

    yield bench.compare("tasks next", 2, fetch, status, lambda: answer() if held else None)
    yield bench.compare("tasks answer --next", 2, lambda: answer("--next"), status)
    yield bench.compare("tasks next, then tasks answer", 2, both, status)
