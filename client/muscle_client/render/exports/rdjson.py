"""Write a review in reviewdog's format, with messages escaped as it posts them as Markdown."""

import json
from typing import Any

from muscle_client.render.exports import items
from muscle_client.render.exports.markdown import inert

_LEVELS = ("ERROR", "WARNING", "INFO")


def document(report: dict[str, Any]) -> str:
    diagnostics = [_diagnostic(finding) for finding in items.standing(report)]
    diagnostics += [
        {"message": inert(f"Not reviewed: {gap}"), "severity": "ERROR", "location": {}}
        for gap in items.gaps(report)
    ]
    return json.dumps({"source": {"name": "muscle"}, "diagnostics": diagnostics}, indent=2)


def _diagnostic(finding: dict[str, Any]) -> dict[str, Any]:
    lines = _lines(finding["line"], finding["end_line"])
    found: dict[str, Any] = {
        "message": "\n\n".join(map(inert, items.message(finding).split("\n"))),
        "location": {"path": finding["file"], "range": lines},
        "severity": _LEVELS[items.weight(finding)],
        "code": {"value": items.rule_of(finding)},
    }
    if fix := items.replacement(finding):
        found["suggestions"] = [{"range": _lines(fix.first, fix.last), "text": fix.text}]
    return found


def _lines(first: int, last: int) -> dict[str, Any]:
    return {"start": {"line": first}, "end": {"line": last}}
