"""Write a review as Markdown, for a pull request's comment or a CI job's summary."""

from typing import Any

from muscle_client.render import review
from muscle_client.render.exports import items
from muscle_client.render.terminal import escaped, one_line
from muscle_client.wire import markdown

_LISTED_GAPS = 20


def document(report: dict[str, Any]) -> str:
    verdict, coverage = items.conclusion(report)
    blocks = ["## muscle review", inert(verdict)]
    if gaps := items.gaps(report):
        rows = [f"- {inert(gap)}" for gap in gaps[:_LISTED_GAPS]]
        if len(gaps) > _LISTED_GAPS:
            rows.append(f"- And {len(gaps) - _LISTED_GAPS:,} more.")
        blocks += ["### Not reviewed", "\n".join(rows)]
    for finding in items.standing(report):
        blocks += _finding(finding)
    return "\n\n".join([*blocks, "---", inert(coverage)])


def inert(text: str) -> str:
    return markdown.inert(escaped(text))


def _finding(finding: dict[str, Any]) -> list[str]:
    place = (review.place_of(finding), items.rule_of(finding), finding["id"])
    blocks = [
        f"### {items.label(finding)}: {inert(finding['title'])}",
        " · ".join(markdown.span(one_line(part)) for part in place),
        fenced(finding["quote"], ""),
        *map(inert, items.explanation(finding)),
    ]
    if fix := finding["fix"]:
        sides = (("-", fix["old"]), ("+", fix["new"]))
        rows = [sign + row for sign, text in sides for row in text.splitlines()]
        blocks += ["Suggested, and not verified:", fenced("\n".join(rows), "diff")]
    return blocks


def fenced(text: str, language: str) -> str:
    return markdown.fenced(escaped(text), language)
