"""Extract what every export format says about a finding, or about an incomplete review."""

from typing import Any, NamedTuple

from muscle_client.render import review
from muscle_client.render.terminal import escaped, unstyled


class Replacement(NamedTuple):
    """A suggested edit of whole lines, which avoids each format's own way of counting columns."""

    first: int
    last: int
    text: str


def standing(report: dict[str, Any]) -> list[dict[str, Any]]:
    """List a review's findings and then its leads, except those whose fix has been applied."""
    applied = {fix["finding"] for fix in report["fixes"] if fix["applied"]}
    return [
        item | {"replacement": report.get("replacements", {}).get(item["id"])}
        for item in report["issues"] + report["leads"]
        if item["id"] not in applied
    ]


def rule_of(finding: dict[str, Any]) -> str:
    return str(finding["rule"] or f"{finding['source']}-{finding['category']}")


def weight(finding: dict[str, Any]) -> int:
    """Rank a finding as 0 for an error, 1 for a warning or 2 for a note."""
    weights = {"CRITICAL": 0, "HIGH": 0, "MEDIUM": 1}
    return 2 if finding["state"] == "lead" else weights.get(finding["severity"], 2)


def label(finding: dict[str, Any]) -> str:
    return "Lead" if finding["state"] == "lead" else str(finding["severity"].title())


def explanation(finding: dict[str, Any]) -> list[str]:
    advice = finding["suggestion"] and f"Fix: {finding['suggestion']}"
    also = [f"Also put as: {title}" for title in finding.get("also_said", [])]
    opinion = finding.get("second_opinion")
    if opinion and opinion["verdict"] == "confirmed":
        opinion = f"Trigger: {opinion['trigger']}"
    elif opinion:
        opinion = f"{opinion['verdict'].capitalize()}: {opinion['reason']}"
    return [escaped(text) for text in (finding["description"], *also, opinion, advice) if text]


def message(finding: dict[str, Any]) -> str:
    cell = [f"In {escaped(review.place_of(finding))}."] if finding.get("cell") else []
    title = f"{label(finding)}: {escaped(finding['title'])}"
    return "\n".join([title, *cell, *explanation(finding)])


def replacement(finding: dict[str, Any]) -> Replacement | None:
    span = finding["replacement"]
    return Replacement(span["line"], span["end_line"], span["text"]) if span else None


def gaps(report: dict[str, Any]) -> list[str]:
    """List the reasons why a review is incomplete. An incomplete review has at least one."""
    found = [f"{gap['file']}: {gap['reason']}" for gap in report["coverage"]["failed"]]
    if report["status"] == "incomplete" and not found:
        found = report["warnings"] or [report["coverage"]["semantic_reason"] or "part of it"]
    return [escaped(text) for text in found]


def conclusion(report: dict[str, Any]) -> list[str]:
    return [unstyled(line) for line in review.conclusion(escaped(report))]
