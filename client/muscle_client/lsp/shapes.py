"""A finding as a diagnostic, an edit and a hover."""

import re
from collections.abc import Callable
from typing import Any

from lsprotocol import types

from muscle_client.render.exports import items, markdown
from muscle_client.render.terminal import escaped, one_line

Finding = dict[str, Any]

_SEVERITIES = (
    types.DiagnosticSeverity.Error,
    types.DiagnosticSeverity.Warning,
    types.DiagnosticSeverity.Information,
)
_LINE_END = re.compile(r"\r\n|\r|\n")


class Text:
    """One version of a buffer. `units` measures a string as the editor counts columns."""

    def __init__(self, source: str, units: Callable[[str], int]) -> None:
        # Not `splitlines`, which also breaks at form feeds and other marks that editors do not.
        self._lines = _LINE_END.split(source)
        self._units = units
        self._newline = found[0] if (found := _LINE_END.search(source)) else "\n"

    def span(self, first: int, last: int, *, whole: bool = False) -> types.Range:
        """Of these lines, counted from 1. Unless `whole`, without the indent."""
        start, end = (max(1, min(number, len(self._lines))) - 1 for number in (first, last))
        line = self._lines[start]
        before = line[: len(line) - len(line.lstrip("\ufeff" if whole else "\ufeff \t"))]
        return types.Range(
            types.Position(start, self._units(before)),
            types.Position(end, self._units(self._lines[end])),
        )

    def edit(self, replacement: dict[str, Any]) -> types.TextEdit:
        span = self.span(replacement["line"], replacement["end_line"], whole=True)
        return types.TextEdit(span, replacement["text"].replace("\n", self._newline))


def diagnostic(finding: Finding, text: Text) -> types.Diagnostic:
    lead = finding["state"] == "lead"
    return types.Diagnostic(
        range=text.span(finding["line"], finding["end_line"]),
        message="\n".join([one_line(finding["title"]), *items.explanation(finding)]),
        severity=types.DiagnosticSeverity.Hint if lead else _SEVERITIES[items.weight(finding)],
        code=items.rule_of(finding),
        source="muscle",
        data={"id": finding["id"]},
    )


def story(finding: Finding) -> str:
    """Markdown in which nothing from the code or a model can be a link, an image or HTML."""
    back = ", and it has come back" * (finding["state"] == "regressed" or finding["returned"])
    blocks = [f"**{items.label(finding)}{back}:** {markdown.inert(finding['title'])}"]
    blocks += map(markdown.inert, items.explanation(finding))
    if origin := finding["learned_from"]:
        place = f"{(origin['commit'] or 'uncommitted')[:11]} {origin['subject']}"
        sides = (("-", origin["before"]), ("+", origin["after"]))
        rows = [f"{sign} {row.strip()}" for sign, code in sides for row in code.split("\n")]
        blocks += [
            markdown.inert(f"Learned from {place}:"),
            markdown.fenced("\n".join(rows), "diff"),
        ]
    elif finding["lesson"]:
        blocks.append(markdown.inert(f"This project's lesson: {finding['lesson']}"))
    return "\n\n".join(blocks + [f"`muscle why {escaped(finding['id'])}`"] * finding["stored"])
