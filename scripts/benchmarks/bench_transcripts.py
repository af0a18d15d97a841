"""Measure importing transcripts, using the tests' real sessions repeated up to 500 MB."""

import argparse
import itertools
import math
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from bench_kit import Bench, Figure

TOTAL_BYTES = 500_000_000
FILE_BYTES = 10_000_000
SAMPLES = Path(__file__).parents[2] / "tests/daemon/cost/transcripts"
FOLDERS = {"claude": ".claude/projects/bench", "codex": ".codex/sessions/bench"}
PARSE = """
import json, sys
for path in sys.argv[1:]:
    with open(path, "rb") as file:
        for line in file:
            json.loads(line)
"""
USED = re.compile(r'"usage"|"tool_result"|CommandExecution|FileChange|session_meta')
FORGET = "DELETE FROM transcripts; DELETE FROM host_responses; DELETE FROM host_actions"


def suite(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    sessions = {host: copies(bench, host) for host in FOLDERS}
    hosts = itertools.islice(itertools.cycle(FOLDERS), TOTAL_BYTES // FILE_BYTES)
    files = {bench.folder / FOLDERS[host] / f"{n}.jsonl": host for n, host in enumerate(hosts)}
    paths, tenth = list(files), len(files) // 10
    for path in paths[:tenth]:
        grow(path, sessions[files[path]], FILE_BYTES)
    small = peak_memory(bench)
    for path in paths[tenth:]:
        grow(path, sessions[files[path]], FILE_BYTES)
    bench.sql(FORGET)
    large = peak_memory(bench)
    detail = f"{large:.0f} MB against {small:.0f} MB, daemon and worker at their peak"
    yield Figure("memory, 500 MB against 50 MB", large / small, 1.2, detail)

    def everything() -> None:
        assert import_(bench)["bytes_read"] >= TOTAL_BYTES

    def parse() -> None:
        bench.run(sys.executable, "-c", PARSE, *map(str, paths))

    bench.rounds = min(bench.rounds, 3)
    yield bench.compare("import of 500 MB", 2, everything, parse, lambda: bench.sql(FORGET))

    added = sum(grow(path, sessions[files[path]], 100_000) for path in paths[:tenth])
    read = import_(bench)["bytes_read"]
    detail = f"{read:,} bytes read of {added:,} appended"
    yield Figure("bytes read by a second import", read / added, 1, detail)
    yield bench.compare("import with nothing new", 0.2, lambda: import_(bench), parse)

    # In the worst case, every line must be parsed. No host writes that, so it has no target.
    sessions = {host: copies(bench, host, dense=True) for host in FOLDERS}
    for path, host in files.items():
        path.unlink()
        grow(path, sessions[host], FILE_BYTES)
    yield bench.compare(
        "import of 500 MB, no bookkeeping", math.inf, everything, parse, lambda: bench.sql(FORGET)
    )


def import_(bench: Bench) -> Any:
    result = bench.muscle("optimize", "import")
    assert result["total_tokens"] and not result["unreadable_rows"]
    return result


def copies(bench: Bench, host: str, *, dense: bool = False) -> Iterator[bytes]:
    """Yield copies of a session with new ids and test names, so no cache hides masking's cost."""
    text = (SAMPLES / f"{host}.jsonl").read_text().replace("/home/dev/project", str(bench.root))
    text = re.sub(r"\d{4}-\d\d-\d\dT", f"{datetime.now(timezone.utc):%Y-%m-%d}T", text)
    text = text.replace("python3 -c 'import missing_module'", "pytest -q tests/test_\0.py")
    if dense:
        text = "".join(line for line in text.splitlines(keepends=True) if USED.search(line))
    parts = re.sub(r"\b(msg_|toolu_|resp_|exec-)", "\\1\0-", text).encode().split(b"\0")
    return (str(n).encode().join(parts) for n in itertools.count())


def grow(path: Path, sessions: Iterator[bytes], size: int) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    written = 0
    with path.open("ab") as file:
        while written < size:
            written += file.write(next(sessions))
    return written


def peak_memory(bench: Bench) -> float:
    """Return the peak memory, in MB, of a fresh daemon and its workers during an import."""
    daemon, peak, done = str(bench.muscle("daemon", "restart")["pid"]), [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            listed = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="], text=True)
            rows = map(str.split, listed.splitlines())
            peak[0] = max(peak[0], sum(int(row[2]) for row in rows if daemon in row[:2]))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        import_(bench)
    finally:
        done.set()
        watcher.join()
    return peak[0] * 1024 / 1e6
