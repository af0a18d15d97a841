"""Measure how much a review sends to a scripted model, and how long the review then takes."""

import argparse
import functools
import json
import os
import re
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from bench_kit import Bench, Figure, timed

LATENCY = 2.0
CONCURRENCY = 4
NOTHING = json.dumps({"choices": [{"message": {"content": '{"findings": []}'}}]}).encode()


class Model(ThreadingHTTPServer):
    latency = 0.0

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.bodies: list[bytes] = []


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        self.server.bodies.append(self.rfile.read(int(self.headers["content-length"])))
        time.sleep(self.server.latency)
        self.send_response(200)
        self.send_header("content-length", str(len(NOTHING)))
        self.end_headers()
        self.wfile.write(NOTHING)

    def log_message(self, *_: Any) -> None:
        pass


def suite(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    copy_tracked(options.project or Path(__file__).parents[2], bench.root)
    # The guidelines exceed their size limit, so that the requests are as large as they can be.
    (bench.root / "CLAUDE.md").write_text("Keep each function to one job, and test it.\n" * 200)
    bench.run("git", "add", "-A")
    bench.muscle("settings", "set", "review.linters", "false")
    bench.muscle("review")
    with Model() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{model.server_port}/v1"
        bench.env |= {"MUSCLE_BASE_URL": address, "MUSCLE_MODEL": "scripted"}
        try:
            yield from measure(bench, model)
        finally:
            model.shutdown()


def measure(bench: Bench, model: Model) -> Iterator[Figure]:
    review = functools.partial(bench.muscle, "review", "--intensity", "minimal")
    assert review()["status"] == "complete"
    prompts = [json.loads(body)["messages"][-1]["content"] for body in model.bodies]
    paths = {path for text in prompts for path in re.findall(r"(?m)^### FILE (.*)", text)}
    source, alone = sum((bench.root / path).stat().st_size for path in paths), len(prompts)
    code = sum(
        len(json.dumps(t[t.index("### FILE ") :], ensure_ascii=False).encode()) for t in prompts
    )
    detail = f"of {source:,} bytes in {len(paths)} files and {alone} requests"
    yield Figure("request bytes, the code alone", code / source, 1.4, detail)
    yield Figure("request bytes in all", sum(map(len, model.bodies)) / source, 2, detail)

    costs = []
    for path in sorted(path for path in paths if path.endswith((".py", ".ts", ".go")))[::10]:
        lines = (bench.root / path).read_bytes().split(b"\n")
        lines[len(lines) // 2] += b"  "
        (bench.root / path).write_bytes(b"\n".join(lines))
        costs.append(review()["coverage"]["model_requests"])
    yield Figure(
        "requests after a one-line change", max(costs), 1, f"the most of {len(costs)} edits"
    )

    bench.env["MUSCLE_MODEL"], model.latency = "for eight", 0.1
    model.bodies.clear()
    with ThreadPoolExecutor(8) as pool:
        assert all(r["status"] == "complete" for r in pool.map(lambda _: review(), range(8)))
    detail = f"{len(model.bodies)} requests against {alone}"
    yield Figure("8 identical reviews at once", len(model.bodies) / alone, 1, detail)

    bench.env["MUSCLE_MODEL"], model.latency = "slow", LATENCY
    model.bodies.clear()
    seconds, ideal = timed(review), len(model.bodies) * LATENCY / CONCURRENCY
    yield Figure(
        "wall time with a slow model",
        seconds / ideal,
        1.2,
        f"{seconds:.1f} s against {ideal:.1f} s",
    )


def copy_tracked(source: Path, root: Path) -> None:
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=source).split(b"\0")
    for name in map(os.fsdecode, filter(None, names)):
        if (source / name).is_file():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / name, root / name)
