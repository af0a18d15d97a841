"""Measure work at ten times the usual size, as a ratio to the same work at the usual size."""

import argparse
import contextlib
import functools
import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench_kit import Bench, Figure
from bench_samples import copy_corpus, corpus_of, remember

TIMES = 10


def suite(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    for part in (_code, _findings):
        with _pair(bench.folder / part.__name__, max(1, options.rounds // 3)) as (large, usual):
            yield from part(large, usual, options)


@contextlib.contextmanager
def _pair(folder: Path, rounds: int) -> Iterator[tuple[Bench, Bench]]:
    with contextlib.ExitStack() as stack:
        benches = []
        for name in ("large", "usual"):
            (folder / name).mkdir(parents=True)
            benches.append(bench := Bench(folder / name, rounds))
            stack.callback(bench.muscle, "daemon", "stop", "--force")
        yield benches[0], benches[1]


def _code(large: Bench, usual: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    for bench, copies in ((large, TIMES), (usual, 1)):
        for copy in range(copies):
            for path in copy_corpus(corpus_of(options), bench.root / f"copy{copy}"):
                # Results are cached by content, so no two files may be the same.
                path.write_bytes(path.read_bytes() + b"\n" * (copy + 1))
        bench.run("git", "add", "-A")

    def review(bench: Bench) -> None:
        assert bench.muscle("review")["status"] == "complete"

    def forget() -> None:
        for bench in (large, usual):
            bench.sql("DELETE FROM cache")

    both = functools.partial(review, large), functools.partial(review, usual)
    yield large.compare("review of 3,000,000 lines", TIMES, *both, forget)
    yield large.compare("the same, unchanged", TIMES, *both)
    yield _peaks("its peak memory", large, usual)


def _findings(large: Bench, usual: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    for bench, findings in ((large, TIMES * 100_000), (usual, 100_000)):
        remember(bench, findings, kinds=2000)
        (bench.root / "new.py").write_text("print(lost)\n")
    time.sleep(2.5)  # Files changed a moment ago are always read again.

    def command(*words: str) -> Callable[[Bench], object]:
        return lambda bench: bench.muscle(*words)

    def last_page(bench: Bench) -> None:
        total = bench.muscle("findings", "list", "--count")["total"]
        assert bench.muscle("findings", "list", "--offset", str(total - 50))["findings"]

    def triage(bench: Bench) -> None:
        bench.muscle("findings", "dismiss", f"{9:012x}", "--reason", "Fine")
        bench.muscle("findings", "reopen", f"{9:012x}")

    def session(bench: Bench) -> None:
        event = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(bench.root)}
        hook = str(Path(sys.executable).with_name("muscle-hook"))
        assert bench.run(hook, stdin=json.dumps(event | {"source": "compact"}).encode())

    works: dict[str, Callable[[Bench], object]] = {
        "status at 1,000,000 findings": command("status"),
        "their first page": command("findings", "list"),
        "their count and last page": last_page,
        "a search that matches them all": command("findings", "list", "-q", "wrong"),
        "dismissing and reopening one": triage,
        "a session's brief": session,
        "a review of one file": command("review", "new.py"),
        "the HTML dashboard": command("dashboard"),
    }

    def rest() -> None:
        time.sleep(2)  # A session's start leaves work behind, which the next must not wait for.

    for name, work in works.items():
        subject, baseline = (functools.partial(work, bench) for bench in (large, usual))
        yield large.compare(
            name, TIMES, subject, baseline, rest if work is session else lambda: None
        )
    yield _peaks("peak memory after those", large, usual)


def _peaks(name: str, large: Bench, usual: Bench) -> Figure:
    ours, theirs = large.peak_memory(), usual.peak_memory()
    return Figure(name, ours / theirs, TIMES, f"{ours:.0f} MB against {theirs:.0f} MB")
