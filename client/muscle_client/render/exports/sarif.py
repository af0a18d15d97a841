"""Write a review as SARIF 2.1.0, in the form that GitHub's code scanning reads."""

import json
import re
from typing import Any
from urllib.parse import quote

from muscle_client.render.exports import items
from muscle_client.render.terminal import escaped
from muscle_client.wire.version import VERSION

# GitHub takes 1,024 characters, and escaping can double a text.
_LONGEST_DESCRIPTION = 500
_USUAL_HELP = (
    "Mend the code, or dismiss the finding with `muscle findings dismiss ID --reason TEXT`."
)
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
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding) for finding in findings],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule(finding: dict[str, Any]) -> dict[str, Any]:
    properties: dict[str, Any] = {"tags": [finding["category"]]}
    if finding["category"] == "security" and finding["state"] != "lead":
        properties["security-severity"] = _SCORES[finding["severity"]]
    title = description = f"A {finding['category']} problem that a reviewer has reported"
    if finding["rule"]:  # Otherwise the findings of a rule share nothing but their category.
        title = escaped(finding["title"])
        description = escaped(finding["question"] or finding["description"]) or title
    advice = escaped(finding["suggestion"] or "") if finding["rule"] else ""
    return {
        "id": items.rule_of(finding),
        "shortDescription": _message(title[:_LONGEST_DESCRIPTION]),
        "fullDescription": _message(description[:_LONGEST_DESCRIPTION]),
        "help": _message(advice or _USUAL_HELP),
        "defaultConfiguration": {"level": _LEVELS[items.weight(finding)]},
        "properties": properties,
    }


def _region(finding: dict[str, Any]) -> dict[str, int]:
    """Span a finding's lines, from the first character of code to the end of the last line."""
    frame = finding["frame"] or {"start": 1, "lines": []}
    lines = dict(enumerate(frame["lines"], frame["start"]))
    first, last = lines.get(finding["line"], ""), lines.get(finding["end_line"], "")
    return {
        "startLine": finding["line"],
        "startColumn": len(first) - len(first.lstrip()) + 1 if first.strip() else 1,
        "endLine": finding["end_line"],
        "endColumn": len(last) + 1,
    }


def _result(finding: dict[str, Any]) -> dict[str, Any]:
    file = {"uri": quote(finding["file"], errors="replace"), "uriBaseId": "%SRCROOT%"}
    region = _region(finding)
    # GitHub reads no other fingerprint than `primaryLocationLineHash`.
    fingerprints = {
        "primaryLocationLineHash": f"{finding['id']}:1",
        "muscleFindingId/v1": finding["id"],
    }
    result = {
        "ruleId": items.rule_of(finding),
        "level": _LEVELS[items.weight(finding)],
        "message": _message(items.message(finding)),
        "locations": [{"physicalLocation": {"artifactLocation": file, "region": region}}],
        "partialFingerprints": fingerprints,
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
