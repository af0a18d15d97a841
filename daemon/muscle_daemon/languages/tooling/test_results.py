"""Parse test runners' output into each test's outcome, under names that are stable across runs."""

import contextlib
import glob
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from xml.etree import ElementTree

from muscle_client.wire.files import read_or_empty
from muscle_daemon.domain.evaluation import Counts, Outcome, Problem
from muscle_daemon.domain.text import without_colours
from muscle_daemon.languages.tooling import diagnostics
from muscle_daemon.languages.tooling.tool import Output, ParsedOutput

JUNIT_NAME = "junit.xml"
JEST_NAME = "jest.json"
UNLOADABLE = " (does not load)"
"""This suffix is added to the name of a file or package whose tests could not even start."""

_PLACE = re.compile(
    r"([^\s:'\"(]+\.(?:py|go|rs|java|rb|php|[cm]?[jt]sx?|cs|c|cc|cpp|cxx))(?::|\", line )(\d+)"
)
_OUTCOMES: dict[str, Outcome] = {
    **dict.fromkeys(["ok", "pass", "passed", "✔", "✓"], "passed"),
    **dict.fromkeys(
        ["fail", "failed", "error", "not ok", "✖", "✕", "unexpected success"], "failed"
    ),
}
_UNITTEST = r"(?m)^(?P<name>\w+ \([\w.]+\))(?:\n.*?)? \.\.\. (?P<word>ok|skipped|expected failure)"
_NAMED = (
    r"(?m)^test (?P<name>.+?)(?: \(line \d+\))?(?: - [\w ]+)? \.\.\. (?P<word>ok|FAILED|ignored)",
    r"(?m)^ *--- (?P<word>PASS|FAIL|SKIP): (?P<name>\S+)",
    r"(?m)^ *(?P<word>ok|not ok) \d+ (?:- )?(?P<name>.*?)(?P<skip> # (?i:SKIP|TODO).*)?$",
    r"(?m)^\((?P<word>pass|fail|skip|todo)\) (?P<name>.+?)(?: \[[\d.]+m?s\])?$",
    r"(?m)^ *(?P<word>[✔✖\ufe63]) (?P<name>.+?) \([\d.]+ms\)(?P<skip> # .*)?$",
)
_FAILURES = (
    r"(?m)^(?:FAIL|ERROR): (\w+ \([\w.]+\).*)",  # unittest
    r"(?m)^(?:FAILED|ERROR) (\S+\.py\S*)",  # pytest
    r"(?m)^ +● (?!Console)(.+)",  # jest
    r"(?m)^ FAIL  (.+)",  # vitest
    r"(?m)^  \d+\) ((?:.+\n){,8}?.+):\n",  # mocha
)
_SUMMARY = re.compile(
    r"(?m)^(?: *Tests:? +\d.*|=* ?\d+ (?:passed|failed).* in [\d.]+s.*"
    r"| +\d+ (?:passing|failing|pending).*)"
)


def any_runner(output: Output) -> ParsedOutput:
    """Parse the output of an unknown test runner, trying each known format in turn."""
    if reports := output.file(JUNIT_NAME):
        return _junit([reports])
    with contextlib.suppress(ValueError, LookupError):
        return _jest(output)
    if '"Action":' in output.stdout:
        return go(output)
    return _printed(output.text)


def pytest(output: Output) -> ParsedOutput:
    if not output.status and not output.file(JUNIT_NAME):
        raise ValueError("it ended before it had reported on its tests")
    return any_runner(output)


def not_built(output: Output) -> ParsedOutput:
    """Account for a command that builds tests and then runs them, and that wrote no report."""
    parsed = ParsedOutput(counts=Counts())
    if output.status:
        cause = re.search(r"(?im)^.*\b(?:error\b|undefined reference).*", output.text)
        words = cause[0] if cause else output.text[-2000:]
        add(parsed, f"the build{UNLOADABLE}", "failed", words, "")
    return parsed


def reports(pattern: str) -> Callable[[Output], ParsedOutput]:
    """Make a parser for a build tool that writes JUnit reports to paths matching `pattern`."""

    def read(output: Output) -> ParsedOutput:
        found = glob.glob(os.path.join(glob.escape(output.cwd), pattern), recursive=True)
        fresh = [path for path in sorted(found) if os.path.getmtime(path) >= output.started - 0.05]
        parsed = _junit(map(read_or_empty, fresh))
        parsed.counts = parsed.counts or Counts()
        return parsed

    return read


def go(output: Output) -> ParsedOutput:
    parsed, output_lines = ParsedOutput(counts=Counts()), defaultdict(list)
    for row in diagnostics.values(output.stdout):
        package, test, action = row.get("Package", ""), row.get("Test"), row.get("Action")
        if action == "output":
            output_lines[package, test].append(row["Output"])
        elif test and action in ("pass", "fail", "skip"):
            lines = output_lines.pop((package, test), [])
            text = "".join(line for line in lines if line[:3] not in "===---")
            add(parsed, f"{package}.{test}", _OUTCOMES.get(action, "skipped"), text, text)
        elif action == "fail" and not any(
            name.startswith(package + ".") and outcome == "failed"
            for name, outcome in parsed.tests.items()
        ):
            add(
                parsed,
                package + UNLOADABLE,
                "failed",
                "".join(output_lines[package, None][-20:]),
                "",
            )
    return parsed


def _junit(texts: Iterable[str]) -> ParsedOutput:
    parsed = ParsedOutput()
    for text in texts:
        try:
            document = ElementTree.fromstring(text.encode(errors="replace"))
        except ElementTree.ParseError as error:
            raise ValueError(f"its report is not XML ({error})") from None
        parsed.counts = parsed.counts or Counts()
        for case in document.iter("testcase"):
            name = "::".join(dict.fromkeys(filter(None, map(case.get, ("classname", "name")))))
            faults = (child for child in case if child.tag in ("failure", "error"))
            fault = next(faults, None)
            for _ in faults:  # Subtests, each of which may be a new failure.
                parsed.add_test(name, "failed")
            if fault is None:
                parsed.add_test(name, "passed" if case.find("skipped") is None else "skipped")
                continue
            message, trace = fault.get("message") or "", fault.text or ""
            if message == "collection failure":
                name, message = name + UNLOADABLE, trace.strip().rpartition("\n")[2].lstrip("E ")
            own = [line for line in trace.split("\n") if line.startswith(case.get("file") or "\0")]
            file, first_line = case.get("file"), int(case.get("line") or 0) + 1
            start = f"{file}:{first_line}" if file else ""
            add(parsed, name, "failed", message or trace, "\n".join([*own[:1], start, trace]))
    return parsed


def _jest(output: Output) -> ParsedOutput:
    parsed = ParsedOutput(counts=Counts())
    for file in json.loads(output.file(JEST_NAME))["testResults"]:
        path, cases = os.path.relpath(file["name"], output.cwd), file["assertionResults"]
        for case in cases:
            trace = without_colours("\n".join(case.get("failureMessages") or []))
            own = re.search(rf"{re.escape(file['name'])}:(\d+)", trace)
            name, outcome = f"{path}::{case['fullName'].strip()}", _OUTCOMES.get(case["status"])
            message = trace.partition("\n    at ")[0]
            add(parsed, name, outcome or "skipped", message, f"{path}:{own[1] if own else 1}")
        if file["status"] == "failed" and all(case["status"] != "failed" for case in cases):
            add(
                parsed,
                path + UNLOADABLE,
                "failed",
                without_colours(file.get("message") or ""),
                f"{path}:1",
            )
    return parsed


def _printed(text: str) -> ParsedOutput:
    parsed, text = ParsedOutput(), text.partition("\n✖ failing tests:")[0]
    for pattern in (_UNITTEST, *_NAMED):
        for found in re.finditer(pattern, text):
            outcome = (
                None if found.groupdict().get("skip") else _OUTCOMES.get(found["word"].lower())
            )
            detail = _detail(text, found) if outcome == "failed" else ""
            add(parsed, found["name"], outcome or "skipped", detail, detail)
    for pattern in _FAILURES:
        for found in re.finditer(pattern, text):
            if (name := " ".join(found[1].split())) not in parsed.tests:
                detail = _detail(text, found)
                suffix = UNLOADABLE if "_FailedTest" in name else ""
                add(parsed, name + suffix, "failed", detail, detail)
    parsed.counts = _counted(text, len(parsed.problems)) or parsed.counts
    return parsed


def _counted(text: str, failed: int) -> Counts | None:
    if ran := re.findall(r"(?m)^Ran (\d+) tests? in ", text):
        skipped = sum(map(int, re.findall(r"(?m)^(?:OK|FAILED) \(.*skipped=(\d+)", text)))
        passed = max(0, sum(map(int, ran)) - failed - skipped)
        return Counts(passed=passed, failed=failed, skipped=skipped)
    if summary := " ".join(_SUMMARY.findall(text)):
        kinds = {"passed": "pass", "failed": "fail", "skipped": "skip|pending"}
        numbers = {k: re.findall(rf"(\d+) (?:{word})", summary) for k, word in kinds.items()}
        return Counts(**{kind: sum(map(int, found)) for kind, found in numbers.items()})
    announced = re.findall(r"(?m)^(?:running|\S tests) (\d+)(?: tests?)?$", text)
    return Counts() if set(announced) == {"0"} else None


def _detail(text: str, found: re.Match[str]) -> str:
    """Extract the text that a test runner printed about one failure."""
    heading = f"---- {found.groupdict().get('name')} stdout ----\n"
    start = text.find(heading) + len(heading) if heading in text else found.end()
    section = re.split(
        r"\n(?:={20,}|-{4} |\s*(?:not )?ok \d|Ran \d|\n\n)", text[start : start + 3000]
    )
    return section[0].strip("-\n ")


def outcome_of(word: str) -> Outcome:
    return _OUTCOMES.get(word, "skipped")


def add(parsed: ParsedOutput, name: str, outcome: Outcome, message: str, trace: str) -> None:
    """Record a test's outcome, and for a failure the first place that `trace` names."""
    parsed.add_test(name, outcome)
    if outcome == "failed":
        places = _PLACE.finditer(trace[:20_000])
        place = next((p for p in places if "node_modules" not in p[1]), None)
        file, line = (place[1].removeprefix("//"), int(place[2])) if place else ("", 0)
        parsed.problems.append(Problem(file, line, message.strip()[:4000] or "Failed.", test=name))
