"""Write a review as workflow commands, which GitHub Actions turns into annotations."""

from typing import Any

from muscle_client.render.exports import items
from muscle_client.render.terminal import escaped

_LEVELS = ("error", "warning", "notice")
_IN_DATA = {ord(char): f"%{ord(char):02X}" for char in "%\r\n"}
_IN_PROPERTIES = _IN_DATA | {ord(char): f"%{ord(char):02X}" for char in ":,"}


def document(report: dict[str, Any]) -> str:
    # GitHub shows only the first ten of each level, so what did not run comes first.
    lines = []
    if gaps := items.gaps(report):
        lines.append(_command("error", "\n".join(gaps[:20]), title="muscle: incomplete"))
    lines += map(_annotation, items.standing(report))
    lines += [_command("notice", "\n".join(items.conclusion(report)), title="muscle")]
    return "\n".join(lines)


def _annotation(finding: dict[str, Any]) -> str:
    text = items.message(finding)
    if fix := items.replacement(finding):
        text += f"\nLines {fix.first} to {fix.last} could be (not verified):\n{escaped(fix.text)}"
    return _command(
        _LEVELS[items.weight(finding)],
        text,
        file=finding["file"],
        line=finding["line"],
        endLine=finding["end_line"],
        title=f"muscle: {items.rule_of(finding)} ({finding['id']})",
    )


def _command(name: str, text: str, **properties: object) -> str:
    pairs = (f"{k}={escaped(str(v)).translate(_IN_PROPERTIES)}" for k, v in properties.items())
    return f"::{name} {','.join(pairs)}::{text.translate(_IN_DATA)}"
