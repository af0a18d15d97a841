"""Measure what it costs an agent to fetch and to answer one of a review's tasks."""

import argparse
import contextlib
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench_kit import Bench, Figure
from bench_models import copy_tracked

OPEN_TASKS = 32
FINDING = {"file": "a.py", "line": 1, "quote": "a = 1", "severity": "low", "category": "style"}
ANSWER = json.dumps({"findings": [FINDING | {"title": "Odd", "description": "Odd. " * 50}] * 5})


def suite(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    copy_tracked(Path(__file__).parents[2], bench.root)
    bench.muscle("settings", "set", "review.linters", "false")
    with contextlib.suppress(subprocess.CalledProcessError):  # A job that waits exits 3.
        bench.muscle("review", "--intensity", "minimal", "--provider", "agent")
    held: list[str] = []

    def settle() -> None:
        """Wait until the review has prepared all that it may, so that its work is not timed."""
        deadline = time.monotonic() + 300
        while len(bench.muscle("tasks", "list")["tasks"]) < OPEN_TASKS:
            assert time.monotonic() < deadline, "The review has too few tasks for so many rounds."
            time.sleep(0.2)

    def fetch() -> None:
        held.append(bench.muscle("tasks", "next")["task"]["id"])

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

    def compare(name: str, subject: Callable[[], None]) -> Figure:
        # `status` goes first, since an answer sets the review to work again.
        figure = bench.compare(name, 2, status, subject, settle)
        return figure._replace(value=1 / figure.value, detail=f"`status` takes {figure.detail}")

    yield compare("tasks next, then tasks answer", both)
    fetch()
    yield compare("tasks answer --next", lambda: answer("--next"))
