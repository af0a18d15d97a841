"""Measure a Lane's brief, with many dirty files and with a long transcript."""

import argparse
import json
import math
import os
from collections.abc import Iterator
from pathlib import Path

from bench_kit import Bench, Figure, timed
from bench_transcripts import SAMPLES
from muscle_client import Client

TRANSCRIPT_BYTES = 200_000_000
CORRECTION = "Return 400, not 414"


def suite(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    yield from with_a_transcript(bench, options.rounds)
    yield from with_dirty_files(bench)


def with_a_transcript(bench: Bench, rounds: int) -> Iterator[Figure]:
    """Bury a correction in the middle of 200 MB of a real session's rows, all after the save."""
    rows = (SAMPLES / "claude.jsonl").read_bytes().splitlines(keepends=True)
    work = b"".join(row for row in rows if b'"promptSource"' not in row and b"queue-" not in row)
    request = {"type": "user", "message": {"role": "user", "content": CORRECTION}}

    def session(project: Bench, name: str, size: int, *, with_hooks: bool) -> None:
        (path := Path(project.folder, f"{name}.jsonl")).touch()
        hook = {"session_id": name, "transcript_path": str(path)}
        project.hook("SessionStart", source="startup", **hook)
        project.muscle("lane", "create", name, "--objective", "Measure", "--writer", name)
        for turn in range(20):
            with path.open("ab") as file:
                for _ in range(math.ceil(size / 20 / len(work))):
                    file.write(work)
                if turn == 10:
                    file.write(json.dumps(request).encode() + b"\n")
            if with_hooks:
                project.hook("Stop", **hook)

    def resume(client: Client, name: str) -> None:
        said = client.call("lane.resume", role=name)["conversation"]
        assert [each["text"] for each in said["requests"]] == [CORRECTION] and said["last_answer"]

    (folder := bench.folder / "short").mkdir()
    (other_folder := bench.folder / "long").mkdir()
    short, long = Bench(folder, 5 * rounds), Bench(other_folder, 5 * rounds)
    try:
        session(short, "build", 1_000_000, with_hooks=True)
        session(long, "build", TRANSCRIPT_BYTES, with_hooks=True)
        with Client(short.root, env=short.env) as few, Client(long.root, env=long.env) as many:
            yield long.compare(
                "lane.resume, 200 MB transcript",
                1.5,
                lambda: resume(many, "build"),
                lambda: resume(few, "build"),
            )
            session(long, "unhooked", TRANSCRIPT_BYTES, with_hooks=False)
            seconds = timed(lambda: resume(many, "unhooked"))
            yield Figure("the first, if no hook ran", seconds, math.inf, "seconds")
        small, large = short.peak_memory(), long.peak_memory()
        detail = f"{large:.0f} MB against {small:.0f} MB"
        yield Figure("peak memory with those transcripts", large / small, 1.1, detail)
    finally:
        for project in (short, long):
            project.muscle("daemon", "stop")


def with_dirty_files(bench: Bench) -> Iterator[Figure]:
    def fill(first: int, last: int, size: int) -> None:
        for number in range(first, last):
            (folder := bench.root / f"src/{number // 100}").mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.txt").write_bytes(os.urandom(size))

    def with_git() -> None:
        rows = bench.run("git", "status", "--porcelain", "-z", "--untracked-files=all").split(b"\0")
        bench.run(
            "git", "hash-object", "--stdin-paths", stdin=b"".join(r[3:] + b"\n" for r in rows[:-1])
        )

    def resume() -> None:
        assert client.call("lane.resume", role="build")["drift"]["files"] >= 10_000

    fill(0, 10_000, 2000)
    with Client(bench.root, env=bench.env) as client:
        client.call("lane.create", role="build", objective="Measure")
        yield bench.compare("lane.resume, 10,000 dirty files", 2, resume, with_git)
        small = bench.peak_memory()
        fill(0, 100, 5_000_000)
        resume()
        yield Figure(
            "its peak memory, with 500 MB more",
            bench.peak_memory() / small,
            1.1,
            f"{bench.peak_memory():.0f} MB against {small:.0f} MB",
        )
        fill(0, 50_000, 200)
        client.call("lane.save", role="build", next="Measure again")
        resume()
        yield Figure(
            "the same, 50,000 files",
            bench.peak_memory() / small,
            1.5,
            f"{bench.peak_memory():.0f} MB against {small:.0f} MB",
        )
