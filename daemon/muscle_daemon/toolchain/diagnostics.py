"""Read what compilers and linters report."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

from muscle_daemon.analyzers.rewrites import ruff_rewrite
from muscle_daemon.domain.evaluation import Problem, Replacement
from muscle_daemon.toolchain.tool import Output, ParsedOutput

_LINES = (
    # tsc, then Maven, then the form of gcc, go, javac and most linters.
    r"(?P<file>[^\s(][^(\n]*)\((?P<line>\d+),\d+\): (?P<level>error|warning) (?P<rule>TS\d+): ",
    r"\[(?P<level>ERROR|WARNING)\] (?P<file>\S.*?\.\w+):\[(?P<line>\d+),\d+\] (?P<rule>)",
    r"(?:vet: )?(?P<file>[^\s:][^:\n]*\.\w+):(?P<line>\d+)(?::\d+)?: "
    r"(?:(?:fatal )?(?P<level>error|warning|note): )?(?:(?P<rule>[A-Z]{1,4}\d{3,4}) )?",
)
_PATTERNS = [re.compile(start + r"(?P<message>\S.*)") for start in _LINES]
_TRAILING_RULE = re.compile(r"\s+\[([-\w=+]+)\]$")


def lines(output: Output) -> ParsedOutput:
    """One problem on each line, after its place."""
    reading = ParsedOutput()
    for line in output.text.split("\n"):
        found = next(filter(None, (pattern.match(line[:2000]) for pattern in _PATTERNS)), None)
        if found and found["level"] != "note":
            message, rule = found["message"], found["rule"]
            if trailing := _TRAILING_RULE.search(message):
                message, rule = message[: trailing.start()], trailing[1]
            warning = (found["level"] or "").lower() == "warning"
            problem = Problem(found["file"], int(found["line"]), message, rule or None, warning)
            reading.problems.append(problem)
    return reading


def ruff(output: Output) -> ParsedOutput:
    def problem(row: Any) -> Problem:
        first, last = row["location"]["row"], row["end_location"]["row"]
        about = row["filename"], first, row["message"], row["code"] or "invalid-syntax"
        return Problem(*about, False, last, ruff_rewrite(row))

    return ParsedOutput([problem(row) for row in json.loads(output.stdout)])


def pyright(output: Output) -> ParsedOutput:
    return ParsedOutput(
        [
            Problem(
                row["file"],
                row.get("range", {}).get("start", {}).get("line", 0) + 1,
                row["message"],
                row.get("rule"),
                row["severity"] != "error",
            )
            for row in [*values(output.stdout)][-1]["generalDiagnostics"]
            if row["severity"] != "information"
        ]
    )


def eslint(output: Output) -> ParsedOutput:
    return ParsedOutput(
        [
            Problem(
                file["filePath"],
                row.get("line") or 1,
                row["message"],
                row.get("ruleId"),
                row["severity"] < 2,
                row.get("endLine") or 0,
                _eslint_rewrite(file.get("source"), row.get("fix")),
            )
            for file in json.loads(output.file("eslint.json"))
            for row in file["messages"]
        ]
    )


def _eslint_rewrite(source: str | None, fix: Any) -> tuple[Replacement, ...]:
    if not source or not fix:
        return ()
    units = source.removeprefix("\ufeff").encode("utf-16-le", "surrogatepass")

    def place(offset: int) -> tuple[int, int]:
        before = units[: 2 * max(offset, 0)].decode("utf-16-le", "replace")
        return before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1

    return (Replacement(*place(fix["range"][0]), *place(fix["range"][1]), fix["text"]),)


def go_vet(output: Output) -> ParsedOutput:
    reading = lines(output)  # What does not compile is not reported as JSON.
    for packages in values(output.text):
        for analyzer, rows in (pair for found in packages.values() for pair in found.items()):
            for row in rows if isinstance(rows, list) else []:
                file, line, _ = row["posn"].rsplit(":", 2)
                reading.problems.append(Problem(file, int(line), row["message"], analyzer))
    return reading


def cargo(output: Output) -> ParsedOutput:
    reading = ParsedOutput()
    for row in values(output.stdout):
        note = row.get("message") if row.get("reason") == "compiler-message" else None
        spans = [span for span in note["spans"] if span["is_primary"]] if note else []
        if note and spans:
            file, first, last = (spans[0][k] for k in ("file_name", "line_start", "line_end"))
            rule, warning = (note.get("code") or {}).get("code"), note["level"] != "error"
            rewrite = next(filter(None, (_rustc_rewrite(c, file) for c in note["children"])), ())
            problem = Problem(file, first, note["message"], rule, warning, last, rewrite)
            reading.problems.append(problem)
    return reading


def _rustc_rewrite(child: Any, file: str) -> tuple[Replacement, ...]:
    spans = child["spans"]
    sure = all(
        span.get("suggestion_applicability") == "MachineApplicable" and span["file_name"] == file
        for span in spans
    )
    keys = ("line_start", "column_start", "line_end", "column_end", "suggested_replacement")
    return tuple(Replacement(*map(span.get, keys)) for span in spans if sure)


def sarif(output: Output) -> ParsedOutput:
    text = output.file("out.sarif") or output.stdout
    document = next((v for v in values(text.removeprefix("\ufeff")) if "runs" in v), None)
    if document is None:
        raise ValueError("it wrote no SARIF")
    for call in (call for run in document["runs"] for call in run.get("invocations") or []):
        if call.get("executionSuccessful") is False and not any(
            run.get("results") for run in document["runs"]
        ):
            raise ValueError("its SARIF says that it did not run to the end")
    return ParsedOutput([problem for run in document["runs"] for problem in _sarif_run(run)])


def _sarif_run(run: Any) -> Iterator[Problem]:
    listed = run.get("tool", {}).get("driver", {}).get("rules") or []
    rules = {rule.get("id"): rule for rule in listed}
    for row in run.get("results") or []:
        index = row.get("ruleIndex", -1)
        rule = rules.get(row.get("ruleId")) or (listed[index] if 0 <= index < len(listed) else {})
        level = row.get("level") or rule.get("defaultConfiguration", {}).get("level", "warning")
        if row.get("suppressions") or row.get("kind", "fail") != "fail" or level == "none":
            continue
        place = (row.get("locations") or [{}])[0].get("physicalLocation", {})
        region, message = place.get("region", {}), row.get("message", {})
        template = rule.get("messageStrings", {}).get(message.get("id"), {})
        words = message.get("text") or template.get("text") or message.get("markdown") or ""
        for number, argument in enumerate(message.get("arguments") or []):
            words = words.replace(f"{{{number}}}", str(argument))
        yield Problem(
            _sarif_path(run, place.get("artifactLocation", {})),
            int(region.get("startLine") or 1),
            str(words or rule.get("shortDescription", {}).get("text") or "No message."),
            str(row.get("ruleId") or rule.get("id") or "") or None,
            level != "error",
            int(region.get("endLine") or 0),
        )


def _sarif_path(run: Any, location: Any) -> str:
    if "uri" not in location and "index" in location:
        location = run["artifacts"][location["index"]]["location"]
    base = (run.get("originalUriBaseIds") or {}).get(location.get("uriBaseId"), {}).get("uri", "")
    uri = str(location.get("uri", ""))
    uri = uri if uri.startswith(("file:", "/")) else base + uri
    return unquote(urlsplit(uri).path if uri.startswith("file:") else uri)


def values(text: str) -> Iterator[Any]:
    """Each JSON object that starts a line, whatever else is printed around it."""
    decoder, end = json.JSONDecoder(), 0
    for start in re.finditer(r"(?m)^\{", text):
        if start.start() >= end:
            try:
                value, end = decoder.raw_decode(text, start.start())
            except (ValueError, RecursionError):
                continue
            yield value
