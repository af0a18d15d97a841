"""Read what compilers and linters report."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

from muscle_daemon.domain.evaluation import Problem, Replacement
from muscle_daemon.languages.tooling.tool import Output, ParsedOutput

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
    """Parse output that has one problem on each line, in a form such as `file:line: message`."""
    parsed = ParsedOutput()
    for line in output.text.split("\n"):
        found = next(filter(None, (pattern.match(line[:2000]) for pattern in _PATTERNS)), None)
        if found and found["level"] != "note":
            message, rule = found["message"], found["rule"]
            if trailing := _TRAILING_RULE.search(message):
                message, rule = message[: trailing.start()], trailing[1]
            warning = (found["level"] or "").lower() == "warning"
            problem = Problem(found["file"], int(found["line"]), message, rule or None, warning)
            parsed.problems.append(problem)
    return parsed


def sarif(output: Output) -> ParsedOutput:
    text = output.file("out.sarif") or output.stdout
    document = next((v for v in values(text.removeprefix("\ufeff")) if "runs" in v), None)
    if document is None:
        raise ValueError("it wrote no SARIF")
    runs = document["runs"]
    for call in (call for run in runs for call in run.get("invocations") or []):
        if call.get("executionSuccessful") is False and not any(run.get("results") for run in runs):
            raise ValueError("its SARIF says that it did not run to the end")
    return ParsedOutput([problem for run in runs for problem in _sarif_run(run)])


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
    """Yield each JSON object that starts a line, ignoring any other text around it."""
    decoder, end = json.JSONDecoder(), 0
    for start in re.finditer(r"(?m)^\{", text):
        if start.start() >= end:
            try:
                value, end = decoder.raw_decode(text, start.start())
            except (ValueError, RecursionError):
                continue
            yield value


def ruff_rewrite(row: Any) -> tuple[Replacement, ...]:
    if not (fix := row.get("fix")) or fix.get("applicability") != "safe" or row.get("cell"):
        return ()
    edits = ((edit["location"], edit["end_location"], edit["content"]) for edit in fix["edits"])
    return tuple(
        Replacement(start["row"], start["column"], end["row"], end["column"], text or "")
        for start, end, text in edits
    )
