"""Measure speed and memory. Each time is a ratio to a baseline that is run in turn with it."""

import argparse
import functools
import itertools
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import bench_changes
import bench_hooks
import bench_lanes
import bench_lessons
import bench_mcp
import bench_models
import bench_private
import bench_scale
import bench_symbols
import bench_tasks
import bench_team
import bench_transcripts
import bench_verify
from bench_kit import Bench, Figure, idle
from bench_samples import CORPUS_LINES, copy_corpus, corpus_of, remember
from muscle_daemon.analyzers import astgrep, ruff
from muscle_daemon.languages import language_of
from muscle_daemon.memory import guidance
from muscle_daemon.store.engine import make_engine
from muscle_daemon.system import bundled

LIBRARIES = "anyio, jsonrpcserver, httpx, sqlalchemy, alembic.command, pydantic, watchfiles"


def main() -> None:
    suites = {
        "daemon": daemon,
        "private": bench_private.suite,
        "review": review,
        "memory": memory,
        "team": bench_team.suite,
        "checks": checks,
        "lessons": bench_lessons.suite,
        "changes": bench_changes.suite,
        "verify": bench_verify.suite,
        "hooks": bench_hooks.suite,
        "mcp": bench_mcp.suite,
        "lanes": bench_lanes.suite,
        "models": bench_models.suite,
        "symbols": bench_symbols.suite,
        "tasks": bench_tasks.suite,
        "transcripts": bench_transcripts.suite,
        "scale": bench_scale.suite,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=suites, help="run one suite")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--corpus", type=Path, help="code to review; by default, Python's library")
    parser.add_argument("--history", type=Path, help="a repository of 2,000 commits to learn from")
    parser.add_argument("--project", type=Path, help="a repository for `models`; by default, this")
    options, missed = parser.parse_args(), False
    for name in [options.only] if options.only else suites:
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(Path(folder), options.rounds)
            try:
                for figure in suites[name](bench, options):
                    missed |= figure.value > figure.limit
                    mark = "ok" if figure.value <= figure.limit else "MISSED"
                    numbers = f"{figure.value:6.2f} of {figure.limit:<4g}"
                    print(f"{mark:6} {figure.name:36} {numbers} {figure.detail}", flush=True)
            finally:
                bench.muscle("daemon", "stop", "--force")
    sys.exit(missed)


def daemon(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    def status() -> None:
        bench.muscle("status")

    def importing(names: str) -> Callable[[], object]:
        return lambda: bench.run(sys.executable, "-c", f"import {names}")

    yield bench.compare("warm status", 2, status, importing("click"))
    yield bench.compare(
        "cold start", 1.5, status, importing(LIBRARIES), lambda: bench.muscle("daemon", "stop")
    )
    yield from idle(bench, "after start")


def review(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    files = copy_corpus(corpus_of(options), bench.root)
    bench.run("git", "add", "-A")
    suffixes = {language_of(path.name).suffix for path in files} & astgrep.RULE_SETS.keys()
    scan = astgrep.prepare(str(bench.folder), suffixes)
    folders = [path.name for path in bench.root.iterdir() if not path.name.startswith(".")]

    def bare() -> None:
        if "py" in suffixes:
            bench.run(bundled.locate("ruff") or "ruff", *ruff.arguments(), *folders)
        bench.run(bundled.locate("ast-grep") or "ast-grep", *scan, *folders)
        bench.muscle("status")

    def forget() -> None:
        bench.sql("DELETE FROM cache")
        for path in files:
            path.touch()

    def reviewed(analyzed: bool) -> None:
        coverage = bench.muscle("review")["coverage"]
        assert bool(coverage["analyzer_runs"]) == analyzed and not coverage["model_requests"]
        assert coverage["lines"] >= CORPUS_LINES, f"only {coverage['lines']:,} lines were covered"

    yield bench.compare("static review of 300,000 lines", 1.5, lambda: reviewed(True), bare, forget)
    time.sleep(2.5)  # Files changed a moment ago are always read again.
    yield bench.compare(
        "the same, unchanged", 3, lambda: reviewed(False), lambda: bench.muscle("status")
    )
    yield from idle(bench, "after those reviews")


def memory(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    (bench.folder / "small").mkdir()
    small = Bench(bench.folder / "small", options.rounds)
    try:
        remember(bench, findings=100_000, kinds=2000)
        remember(small, findings=1000, kinds=2000)
        time.sleep(2.5)  # Files changed a moment ago are always read again.
        for command in (["status"], ["findings", "list"]):
            large, few = (functools.partial(each.muscle, *command) for each in (bench, small))
            yield bench.compare(f"{' '.join(command)} at 100,000 findings", 1.5, large, few)
        large, few = (functools.partial(retrieve_lessons, each) for each in (bench, small))
        yield bench.compare("50 retrievals of lessons, the same", 1.5, large, few)
    finally:
        small.muscle("daemon", "stop", "--force")


def checks(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    names = bench_lessons.rare_calls(copy_corpus(corpus_of(options), bench.root), 200)
    documents = [
        {
            "id": name,
            "language": "python",
            "severity": "hint",
            "rule": {"pattern": f"$A.{name}($$$)"},
            "metadata": {"muscle": {"needs": [name], "lead": True}},
        }
        for name in names
    ]
    rule_file = bench.root / ".muscle/rules/all.yml"
    rule_file.parent.mkdir()
    rule_file.write_text("\n---\n".join(map(json.dumps, documents)))
    assert len(names) == 200

    def checked() -> None:
        stages = bench.muscle("review")["coverage"]["stages"]
        assert stages["learned"]["done"]

    scan = functools.partial(
        bench.run,
        bundled.locate("ast-grep") or "ast-grep",
        "scan",
        "--json=stream",
        "-r",
        str(rule_file),
    )
    yield bench.compare(
        "200 checks over 300,000 lines",
        1.25,
        checked,
        scan,
        lambda: bench.sql("DELETE FROM cache WHERE kind = 'learned'"),
    )
    yield rule_files(bench, documents[:150])
    if options.history is None:
        print("skipped learning from history, which needs --history")
        return
    (bench.folder / "past").mkdir()
    past = Bench(bench.folder / "past", max(1, options.rounds // 3))
    try:
        past.run("git", "pull", "-q", str(options.history.resolve()))
        log = functools.partial(past.run, "git", "log", "-p", "--no-merges", "-2000")
        forget = functools.partial(past.sql, "DELETE FROM cache; DELETE FROM rules")
        yield past.compare(
            "learning from 2,000 commits", 10, lambda: past.muscle("learn"), log, forget
        )
    finally:
        past.muscle("daemon", "stop", "--force")


def rule_files(bench: Bench, documents: Sequence[Mapping[str, object]]) -> Figure:
    """Time a review with uncached rules in one file each, against the same rules in one file."""
    folder, edits = bench.root / ".muscle/rules", itertools.count()
    (bench.root / "small.py").write_text("a = 1\n")

    def review(texts: Sequence[str]) -> None:
        shutil.rmtree(folder)
        folder.mkdir()
        for number, text in enumerate(texts):
            (folder / f"{number}.yml").write_text(f"# {next(edits)}\n{text}")
        assert not bench.muscle("review", "--target", "small.py")["warnings"]

    apart = [json.dumps(document) for document in documents]
    together = ["\n---\n".join(apart)]
    name = "150 rule files against one"
    return bench.compare(name, 1.5, lambda: review(apart), lambda: review(together))


def retrieve_lessons(bench: Bench) -> None:
    with make_engine(str(bench.database), "read").begin() as connection:
        for folder in range(50):
            assert guidance.relevant(connection, [f"d{folder}/f0.py", f"d{folder}/new.py"], 600)


if __name__ == "__main__":
    main()
