"""Measure the reading of symbols: from nothing, at ten times the size, and after one edit."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import anyio

from bench_kit import Bench, Figure, timed
from bench_samples import copy_corpus, corpus_of
from muscle_daemon.store.cache import Cache
from muscle_daemon.store.database import Database
from muscle_daemon.symbols.index import Index
from muscle_daemon.system import bundled
from muscle_daemon.workspace.content import FileCache
from muscle_daemon.workspace.git import Git
from muscle_daemon.workspace.tree import Tree

_RULE = "{id: one, language: python, rule: {pattern: 'no_such_function($A)'}}"


def suite(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    files = copy_corpus(corpus_of(options), bench.root / "0")
    bench.muscle("daemon", "stop")

    def forget() -> None:
        bench.sql("DELETE FROM cache")

    def read_all() -> int:
        return anyio.run(_parsed, bench, files)

    def scan() -> None:
        bench.run(bundled.locate("ast-grep") or "ast-grep", "scan", "--inline-rules", _RULE, "0")

    yield bench.compare("symbols of 300,000 lines", 2, read_all, scan, forget)
    with files[0].open("ab") as edited:
        edited.write(b"\nadded = 1\n")
    time.sleep(2.5)  # Files changed a moment ago are always read again.
    yield Figure("files parsed after one edit", read_all(), 1, f"of {len(files):,}")

    usual = list(files)
    for number in range(1, 10):
        for path in copy_corpus(corpus_of(options), bench.root / str(number)):
            # Identical files would be parsed only once.
            path.write_bytes(path.read_bytes() + b"\ncopy = %d\n" % number)
            files.append(path)

    def from_nothing(paths: list[Path]) -> float:
        forget()
        return timed(lambda: anyio.run(_parsed, bench, paths))

    pairs = [(from_nothing(files), from_nothing(usual)) for _ in range(3)]
    large, small = map(min, zip(*pairs, strict=True))
    yield Figure(
        "the same, ten times as many", large / small, 10, f"{large:.1f} s against {small:.1f} s"
    )


async def _parsed(bench: Bench, files: list[Path]) -> int:
    """Load the files' symbols as the daemon does, and return how many had to be parsed."""
    paths = [str(path.relative_to(bench.root)) for path in files]
    tree = Tree(Git(str(bench.root), bench.env), paths, FileCache(), 10**7, frozenset())
    database = Database(str(bench.database), throwaway=False)
    try:
        index = Index(tree, Cache(database, writable=True))
        await index.load(paths)
        return index.parsed
    finally:
        database.close()
