"""Measure the checks on a change, in a project of 100,000 lines of Python."""

import argparse
import functools
import itertools
import shutil
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path

import bench_hooks
from bench_kit import Bench, Figure, idle, timed
from muscle_daemon.system import bundled

_PACKAGES = ("rich", "textual")
_LINES = 100_000
_CALLERS = 10
_IDENTITY = ("-c", "user.name=Bench", "-c", "user.email=bench@example.test")


def suite(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    # A copy of Python's own library would hide the real one from ty.
    for name in _PACKAGES:
        source = Path(sysconfig.get_path("purelib"), name)
        shutil.copytree(source, bench.root / name, ignore=shutil.ignore_patterns("__pycache__"))
    modules = sorted(bench.root.glob("[a-z]*/**/*.py"))
    lines = sum(path.read_bytes().count(b"\n") for path in modules)
    assert lines >= _LINES, f"These packages have only {lines:,} lines."
    for path in modules[:: len(modules) // _CALLERS][:_CALLERS]:
        with path.open("a") as file:
            file.write("\nimport day_rates\nday_rates.rate_of(1)\n")
    rates, turns = bench.root / "day_rates.py", itertools.count()

    def commit() -> None:
        rates.write_text(f"def rate_of(day):\n    return day + {next(turns)}\n")
        bench.run("git", "add", "-A")
        bench.run("git", *_IDENTITY, "commit", "-qm", "Change the rate")

    def break_callers() -> None:
        rates.write_text(f"def rate_of(day, zone):\n    return day + zone + {next(turns)}\n")

    def on_a_new_base() -> None:
        commit()
        break_callers()

    def reviewed() -> None:
        assert [each["rule"] for each in bench.muscle("review", "--changed")["issues"]] == [
            "broken-call"
        ]

    program = bundled.locate("ty") or "ty"
    bare = functools.partial(bench.run, program, "check", "--exit-zero", "--quiet", ".")
    yield bench.compare("a broken call, on a new base", 2.5, reviewed, bare, on_a_new_base)
    yield bench.compare("the same, on a known base", 1.5, reviewed, bare, break_callers)

    edit = functools.partial(
        bench.hook, "PostToolUse", tool_name="Write", tool_input={"file_path": str(rates)}
    )
    times = []
    for _ in range(bench.rounds):
        for hook in (edit, functools.partial(bench.hook, "Stop")):
            break_callers()
            times.append(timed(hook))
    yield Figure("the slowest hook after that edit", max(times), 2, "seconds")

    commit()
    bench.rounds *= 3
    yield bench_hooks.after_edit(bench, "py")._replace(name="after-edit hook, no signature")
    time.sleep(10)
    yield from idle(bench, "after those")
    running = bench.run("ps", "-eo", "args=").decode().splitlines()
    left = sum(line.startswith(f"{program} check") for line in running)
    yield Figure("type checkers left running", left, 0, "processes")
