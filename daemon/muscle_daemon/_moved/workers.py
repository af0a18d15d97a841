"""Adapters for the released entry points of workers, which took and gave JSON."""

import json
import sys
from collections.abc import Mapping
from typing import Any

from muscle_daemon.benchmarks import worker as benchmarks
from muscle_daemon.context_packs import worker as context_packs
from muscle_daemon.filters import worker as filters
from muscle_daemon.fixes import worker as fixes
from muscle_daemon.lessons import worker as lessons


def rank_answer(request: Mapping[str, Any]) -> dict[str, Any]:
    return context_packs.rank(**request)


def filter_answer(request: dict[str, Any]) -> Any:
    if request["task"] == "test":
        return filters.test(request["filters"])
    failed = request.get("failed", False)
    return filters.apply(request["filters"], request["command"], request["files"], failed)


def lessons_main() -> None:
    request = json.load(sys.stdin)
    mining = "fixes" in request
    json.dump(lessons.mine_all(**request) if mining else lessons.survey(**request), sys.stdout)


def benchmarks_main() -> None:
    texts = [(row["language"], row["text"]) for row in json.load(sys.stdin)]
    json.dump(benchmarks.faults_in(texts), sys.stdout)


def fixes_main() -> None:
    texts = [(row["language"], row["text"], row["lines"]) for row in json.load(sys.stdin)]
    rows = [
        parsed._asdict()
        | {"sites": [[site._asdict() for site in group] for group in parsed.sites]}
        | {"entries": [site._asdict() for site in parsed.entries]}
        for parsed in fixes.examine_all(texts)
    ]
    json.dump(rows, sys.stdout)
