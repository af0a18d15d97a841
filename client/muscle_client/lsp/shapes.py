"""Convert a finding into an LSP diagnostic, text edit or hover text."""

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
        """Return the range of these lines, counted from 1, without the indent unless `whole`."""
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
    """Describe a finding in Markdown, escaped so that its text makes no link, image or HTML."""
    returned = finding["state"] == "regressed" or finding["returned"]
    back = ", and it has come back" if returned else ""
    blocks = [f"**{items.label(finding)}{back}:** {markdown.inert(finding['title'])}"]
    blocks += map(markdown.inert, items.explanation(finding))
    if origin := finding["learned_from"]:
        place = f"{(origin['commit'] or 'uncommitted')[:11]} {origin['subject']}"
        sides = (("-", origin["before"]), ("+", origin["after"]))
        rows = [f"{sign} {row.strip()}" for sign, code in sides for row in code.split("\n")]
        blocks.append(markdown.inert(f"Learned from {place}:"))
        blocks.append(markdown.fenced("\n".join(rows), "diff"))
    elif finding["lesson"]:
        blocks.append(markdown.inert(f"This project's lesson: {finding['lesson']}"))
    if finding["stored"]:
        blocks.append(f"`muscle why {escaped(finding['id'])}`")
    return "\n\n".join(blocks)
