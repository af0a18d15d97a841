"""Read what CTest, Meson and the test programs of C and C++ report."""

import os
import re
from collections.abc import Iterator
from xml.etree import ElementTree

from muscle_daemon.domain.evaluation import Counts, Outcome
from muscle_daemon.languages.tooling import diagnostics, test_results
from muscle_daemon.languages.tooling.tool import Output, ParsedOutput

MESON_LOG = "testlog.json"

_GOOGLETEST = re.compile(r"(?m)^\[ RUN      \] (\S+)\n")
_UNITY = re.compile(r"(?m)^(?P<detail>\S+:\d+:(?P<name>\w+):(?P<word>PASS|FAIL|IGNORE)\b.*)")
_CTEST: dict[str, Outcome] = {"run": "passed", "fail": "failed"}
_MESON: dict[str, Outcome] = {"OK": "passed", "SKIP": "skipped", "EXPECTEDFAIL": "skipped"}


def ctest(output: Output) -> ParsedOutput:
    if not (report := output.file(test_results.JUNIT_NAME)):
        return test_results.not_built(output)
    parsed = ParsedOutput(counts=Counts())
    try:
        cases = ElementTree.fromstring(report.encode(errors="replace")).iter("testcase")
    except ElementTree.ParseError as error:
        raise ValueError(f"its report is not XML ({error})") from None
    for case in cases:
        # A test whose program is missing is written as skipped, though it fails the run.
        is_missing = case.find("skipped[@message='Unable to find executable']") is not None
        outcome = "failed" if is_missing else _CTEST.get(case.get("status", ""), "skipped")
        _add_program(parsed, case.get("name", ""), outcome, case.findtext("system-out") or "")
    return parsed


def meson(output: Output) -> ParsedOutput:
    if not (log := output.file(MESON_LOG)):
        return test_results.not_built(output)
    parsed = ParsedOutput(counts=Counts())
    for row in diagnostics.values(log):
        printed = f"{row.get('stdout') or ''}\n{row.get('stderr') or ''}"
        _add_program(parsed, row["name"], _MESON.get(row["result"], "failed"), printed)
    return parsed


def make(output: Output) -> ParsedOutput:
    parsed = ParsedOutput()
    for name, outcome, detail in _cases_in(output.text):
        test_results.add(parsed, name, outcome, detail, detail)
    return parsed if parsed.tests else test_results.any_runner(output)


def built_in(folder: str, output: Output) -> ParsedOutput:
    """Parse a compiler's output whose paths start from the build's `folder`."""
    problems = diagnostics.lines(output).problems
    placed = (p._replace(file=os.path.normpath(os.path.join(folder, p.file))) for p in problems)
    return ParsedOutput(list(placed))


def _add_program(parsed: ParsedOutput, name: str, outcome: Outcome, printed: str) -> None:
    """Record each case of a test program, so that none hides another, or else the program."""
    cases = list(_cases_in(printed)) if outcome != "skipped" else []
    if outcome == "passed" and any(own == "failed" for _, own, _ in cases):
        cases = []  # It is meant to fail, or its output is a sample.
    for case, own, detail in cases:
        test_results.add(parsed, name if case == name else f"{name}::{case}", own, detail, detail)
    if not cases or (outcome == "failed" and all(own != "failed" for _, own, _ in cases)):
        test_results.add(parsed, name, outcome, printed[-2000:], printed)


def _cases_in(text: str) -> Iterator[tuple[str, Outcome, str]]:
    """Yield the name, outcome and output of each case that GoogleTest or Unity has printed."""
    _, *parts = _GOOGLETEST.split(text)
    for name, printed in zip(parts[::2], parts[1::2], strict=True):
        # A case with no ending has crashed.
        end = re.search(rf"\[ +(OK|FAILED|SKIPPED) +\] {re.escape(name)}", printed)
        outcome = test_results.outcome_of(end[1].lower()) if end else "failed"
        yield name, outcome, printed[: end.start() if end else 2000]
    for found in _UNITY.finditer(text):
        yield found["name"], test_results.outcome_of(found["word"].lower()), found["detail"]
