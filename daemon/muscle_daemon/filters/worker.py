"""Run filters in a separate process, so that a regex that never ends cannot block the daemon."""

import contextlib
import json
import signal
from collections.abc import Iterator, Sequence
from typing import Any

from muscle_daemon.filters import cutting
from muscle_daemon.filters.cutting import Rule

_SECONDS = 2
_BYTES_A_SECOND = 500_000


class _RegexTimeoutError(Exception):
    pass


def test(rules: Sequence[Rule]) -> list[list[str]]:
    return [_run_tests(rule) for rule in rules]


def apply(
    rules: Sequence[Rule], command: str, files: Sequence[str], failed: bool
) -> dict[str, Any]:
    """Find the first filter that matches the command, and shorten the files' text with it."""
    try:
        for index, rule in enumerate(rules):
            with _cpu_limit(rule, 0):
                found = cutting.matches(rule, command)
            if found:
                return {"index": index} | (_cut_files(rule, files, failed) if files else {})
    except _RegexTimeoutError as error:
        return {"error": str(error)}
    return {"index": None}


def _cut_files(rule: Rule, files: Sequence[str], failed: bool) -> dict[str, Any]:
    streams = []
    for path in files:
        with open(path, "rb") as file:
            streams.append(file.read().decode(errors="backslashreplace"))
    with _cpu_limit(rule, sum(map(len, streams))):
        cut = cutting.cut(rule, streams, failed=failed)
    touched = [not all(kept) for kept in cut.kept]
    return {
        "streams": cut.shown(),
        "lines": cut.total,
        "removed": cut.removed,
        "first_cut": touched.index(True) if any(touched) and cut.message is None else 0,
    }


def _run_tests(rule: Rule) -> list[str]:
    faults = []
    try:
        with _cpu_limit(rule, 0):
            for number, test in enumerate(rule["tests"], 1):
                cut = cutting.cut(rule, [test["input"]], failed=test["exit_code"] != 0)
                got = cut.shown(marked=False)[0].strip("\n")
                faults += [f"test {test['name'] or number}: {text}" for text in _faults(test, got)]
    except _RegexTimeoutError as error:
        faults.append(str(error))
    return faults


def _faults(test: dict[str, Any], got: str) -> Iterator[str]:
    if test["expected"] is not None and got != (wanted := test["expected"].strip("\n")):
        yield f"expected {_quoted(wanted)}, got {_quoted(got)}"
    for text in test["expected_contains"]:
        if text not in got:
            yield f"{_quoted(text)} is missing from {_quoted(got)}"
    for text in test["expected_not_contains"]:
        if text in got:
            yield f"{_quoted(text)} is still there"


def _quoted(text: str) -> str:
    return json.dumps(text[:200] + "…" if len(text) > 200 else text, ensure_ascii=False)


@contextlib.contextmanager
def _cpu_limit(rule: Rule, size: int) -> Iterator[None]:
    """Stop a slow regex. The limit is on CPU time, so a busy machine does not trip it."""
    seconds = _SECONDS + size // _BYTES_A_SECOND

    def stop(*_: object) -> None:
        raise _RegexTimeoutError(f"a regex of `{rule['name']}` was stopped after {seconds} seconds")

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
