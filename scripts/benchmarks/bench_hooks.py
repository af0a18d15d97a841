"""Measure how long the hooks keep an agent waiting."""

import argparse
import functools
import itertools
import os
import signal
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from bench_kit import Bench, Figure, timed
from bench_samples import copy_corpus, corpus_of
from muscle_daemon.analyzers import astgrep, ruff
from muscle_daemon.system import bundled


def suite(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    rounds, bench.rounds = bench.rounds, 10 * bench.rounds

    def prompt() -> None:
        bench.hook("UserPromptSubmit", prompt="Carry on.")

    def bare() -> None:
        bench.run(sys.executable, "-c", "pass")

    bench.muscle("status")
    yield bench.compare("prompt hook", 1.3, prompt, bare)
    bench.rounds = 3 * rounds
    for suffix in ("py", "ts"):
        yield after_edit(bench, suffix)
    copy_corpus(corpus_of(options), bench.root)
    times: tuple[list[float], list[float]] = ([], [])
    while len(times[0]) < 300:
        bench.sql("DELETE FROM cache")
        with subprocess.Popen(
            [Path(sys.executable).with_name("muscle"), "review"],
            cwd=bench.root,
            env=bench.env,
            stdout=subprocess.DEVNULL,
        ) as large:
            while large.poll() is None:
                for samples, action in zip(times, (prompt, bare), strict=True):
                    samples.append(timed(action))
    ours, theirs = (statistics.quantiles(samples, n=100)[98] for samples in times)
    detail = f"{ours * 1000:.0f} ms against {theirs * 1000:.0f} ms, both at p99"
    yield Figure("prompt hook during a review", ours / theirs, 3, detail)
    os.kill(pid := bench.muscle("daemon", "status")["pid"], signal.SIGSTOP)
    try:
        slowest = max(
            timed(functools.partial(bench.hook, name)) for name in ("UserPromptSubmit", "Stop")
        )
    finally:
        os.kill(pid, signal.SIGCONT)
    yield Figure("any hook, daemon frozen", slowest, 2, "seconds")


def after_edit(bench: Bench, suffix: str) -> Figure:
    """Time the after-edit hook, with uncached edits that each add a bug to a 1,000-line file."""
    function, bug = {
        "py": (
            "def f{0}(items):\n    total = len(items) + {0}\n    return total\n\n\n",
            "print(lost{0})\n",
        ),
        "ts": (
            "function f{0}(xs: number[]) {{\n  const n = xs.length + {0};\n  return n;\n}}\n\n",
            "if (f{0}([]) === NaN) f{0}([]);\n",
        ),
    }[suffix]
    path, turns = bench.root / f"edited.{suffix}", itertools.count()
    path.write_text("".join(map(function.format, range(200))))
    (rules_folder := bench.folder / suffix).mkdir()
    scan, original = astgrep.prepare(str(rules_folder), [suffix]), [""]

    def edit() -> None:
        original[0] = path.read_text()
        path.write_text(original[0] + bug.format(next(turns)))

    def ours() -> None:
        fields = {
            "tool_input": {"file_path": str(path)},
            "tool_response": {"originalFile": original[0]},
        }
        assert b"1 new finding" in bench.hook("PostToolUse", tool_name="Write", **fields)

    def bare() -> None:
        if suffix == "py":
            bench.run(bundled.locate("ruff") or "ruff", *ruff.arguments(), path.name)
        bench.run(bundled.locate("ast-grep") or "ast-grep", *scan, path.name)

    return bench.compare(f"after-edit hook, .{suffix}", 2, ours, bare, edit)
