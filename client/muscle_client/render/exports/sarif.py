"""Write a review as SARIF 2.1.0, in the form that GitHub's code scanning reads."""

import json
import re
from typing import Any
from urllib.parse import quote

from muscle_client.render.exports import items
from muscle_client.wire.version import VERSION

_LEVELS = ("error", "warning", "note")
_SCORES = {"CRITICAL": "9.5", "HIGH": "8.0", "MEDIUM": "5.5", "LOW": "2.0", "INFO": "0.1"}


def document(report: dict[str, Any]) -> str:
    findings, rules = items.standing(report), dict[str, dict[str, Any]]()
    for finding in findings:  # The most severe comes first, and sets its rule's severity.
        rules.setdefault(items.rule_of(finding), _rule(finding))
    invocation = {
        "executionSuccessful": report["status"] != "incomplete",
        "toolExecutionNotifications": [
            *({"level": "error", "message": _message(gap)} for gap in items.gaps(report)),
            {"level": "note", "message": _message(" ".join(items.conclusion(report)))},
        ],
    }
    run = {
        "tool": {"driver": {"name": "muscle", "version": VERSION, "rules": list(rules.values())}},
        "invocations": [invocation],
        "results": [_result(finding) for finding in findings],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule(finding: dict[str, Any]) -> dict[str, Any]:
    properties: dict[str, Any] = {"tags": [finding["category"]]}
    if finding["category"] == "security" and finding["state"] != "lead":
        properties["security-severity"] = _SCORES[finding["severity"]]
    return {"id": items.rule_of(finding), "properties": properties}


def _result(finding: dict[str, Any]) -> dict[str, Any]:
    file = {"uri": quote(finding["file"], errors="replace"), "uriBaseId": "%SRCROOT%"}
    region = {"startLine": finding["line"], "endLine": finding["end_line"]}
    result = {
        "ruleId": items.rule_of(finding),
        "level": _LEVELS[items.weight(finding)],
        "message": _message(items.message(finding)),
        "locations": [{"physicalLocation": {"artifactLocation": file, "region": region}}],
        "partialFingerprints": {"muscleFindingId/v1": finding["id"]},
        "properties": {key: finding[key] for key in ("severity", "source", "state")},
    }
    if fix := items.replacement(finding):
        change = {
            "deletedRegion": {"startLine": fix.first, "endLine": fix.last},
            "insertedContent": {"text": fix.text},
        }
        changes = [{"artifactLocation": file, "replacements": [change]}]
        description = {"text": "A suggestion, which has not been verified."}
        result["fixes"] = [{"description": description, "artifactChanges": changes}]
    return result


def _message(text: str) -> dict[str, str]:
    """Build a SARIF message, escaping what would be read as a link or a `{0}` placeholder."""
    text = re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", text)}
