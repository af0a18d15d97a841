"""Write a review as Markdown, for a pull request's comment or a CI job's summary."""

import re
from typing import Any

from muscle_client.render.exports import items
from muscle_client.render.terminal import escaped, one_line

_LISTED_GAPS = 20
_MARKUP = re.compile(
    r"(?<![`\\])`(?P<code>[^`]+)`(?!`)"
    # GitHub links these even when they are escaped, but not inside a code span.
    r"|(?P<link>\S*(?:://|www\.|@\w|#\d)\S*)"
    r"|[\\`*_\[\]<>&|~#$]"
)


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
    """Escape text as one line that keeps code spans but has no link, image, mention or HTML.

    The line cannot start a block, such as a list, either.
    """
    line = _MARKUP.sub(_escape_match, " ".join(escaped(text).split()))
    return re.sub(r"^(\d*)([-+=.)])(?=[-+= ]|$)", r"\1\\\2", line)


def _escape_match(found: re.Match[str]) -> str:
    if found["link"]:  # Two code spans must not touch, or their backticks would pair differently.
        space = " " if found.string.endswith("`", 0, found.start()) else ""
        return space + _span(found["link"])
    return found[0] if found["code"] else "\\" + found[0]


def _finding(finding: dict[str, Any]) -> list[str]:
    place = (f"{finding['file']}:{finding['line']}", items.rule_of(finding), finding["id"])
    blocks = [
        f"### {items.label(finding)}: {inert(finding['title'])}",
        " · ".join(_span(one_line(part)) for part in place),
        fenced(finding["quote"], ""),
        *map(inert, items.explanation(finding)),
    ]
    if fix := finding["fix"]:
        sides = (("-", fix["old"]), ("+", fix["new"]))
        rows = [sign + row for sign, text in sides for row in text.splitlines()]
        blocks += ["Suggested, and not verified:", fenced("\n".join(rows), "diff")]
    return blocks


def _span(text: str) -> str:
    ticks = _backtick_fence(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def fenced(text: str, language: str) -> str:
    fence = _backtick_fence(text, 3)
    return f"{fence}{language}\n{escaped(text)}\n{fence}"


def _backtick_fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
