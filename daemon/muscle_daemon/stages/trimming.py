"""Fit guidelines into their room, keeping the parts that matter most to a review."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from muscle_daemon.domain.text import one_line
from muscle_daemon.domain.tool import clipped

_HEADING = re.compile(r"> (#{1,6}) +(.*)")
_REVIEW = re.compile(r"(?i)review")
_CONVENTIONS = re.compile(
    r"(?i)convention|rule|guideline|standard|style|invariant|pitfall|gotcha|mistake|securit|error"
    r"|important|critical|never|don't|do not|practice|pattern|principle|constraint"
)
_CHORES = re.compile(
    r"(?i)command|install|set ?up|getting started|build|run|deploy|releas|structure|overview"
    r"|director|layout|environment|commit|workflow|tool|depend"
)
_RULE = re.compile(r"(?i)\b(?:never|always|must|avoid|do not|don't|should|prefer|review\w*)\b")
_PART_BYTES = 600
_NOTE_BYTES = 160
_MOST_NAMED = 5


class Trimmed(NamedTuple):
    text: str
    cut: str
    """This names the sections that were cut in whole or in part. It is empty if none was."""


class _Part(NamedTuple):
    file: str
    position: int
    headings: tuple[str, ...]
    text: str


def fit(texts: Mapping[str, str], room: int) -> dict[str, Trimmed]:
    """Trim quoted Markdown files, given by name, to about `room` bytes in all."""
    if sum(len(text.encode()) for text in texts.values()) <= room:
        return {name: Trimmed(text, "") for name, text in texts.items()}
    parts = {name: _parts(name, text) for name, text in texts.items()}
    kept: dict[_Part, str] = {}
    room -= min(room // 4, _NOTE_BYTES * len(texts))
    # Among equals, the start of each file comes before the end of any.
    every = [part for own in parts.values() for part in own]
    for part in sorted(every, key=lambda part: (-_worth(part), part.position)):
        if (size := len(part.text.encode()) + 1) <= room:
            kept[part], room = part.text, room - size
        elif not kept:
            kept[part], room = clipped(part.text, room), 0
    return {name: _assembled(own, kept) for name, own in parts.items()}


def _parts(name: str, text: str) -> list[_Part]:
    """Split a file at its headings, and long sections between their lines."""
    parts: list[_Part] = []
    levels: dict[int, str] = {}
    in_code = False
    for line in text.split("\n"):
        in_code ^= line.lstrip("> ").startswith("```")
        if heading := None if in_code else _HEADING.match(line):
            levels = {level: title for level, title in levels.items() if level < len(heading[1])}
            levels[len(heading[1])] = heading[2]
        if heading or not parts or len(parts[-1].text) + len(line) > _PART_BYTES:
            parts.append(_Part(name, len(parts), tuple(levels.values()), line))
        else:
            parts[-1] = parts[-1]._replace(text=f"{parts[-1].text}\n{line}")
    return parts


def _worth(part: _Part) -> int:
    # A document's title is above every section, so it tells nothing about any one of them.
    titles = " ".join(part.headings[1:] or part.headings)
    if _REVIEW.search(f"{part.file} {titles}"):
        return 10
    by_title = 3 if _CONVENTIONS.search(titles) else -2 if _CHORES.search(titles) else 0
    return by_title + min(4, len(_RULE.findall(part.text))) + 2 * bool(_REVIEW.search(part.text))


def _assembled(parts: list[_Part], kept: Mapping[_Part, str]) -> Trimmed:
    lost = [part for part in parts if kept.get(part) != part.text]
    titles = [*dict.fromkeys(part.headings[-1] for part in lost if part.headings)]
    cut = ", ".join(one_line(title, 40) for title in titles[:_MOST_NAMED])
    if titles[_MOST_NAMED:]:
        cut += f" and {len(titles) - _MOST_NAMED} more sections"
    if lost and not cut:
        cut = f"{sum(part.text.count(chr(10)) + 1 for part in lost):,} lines"
    rows = [kept[part] for part in parts if part in kept]
    return Trimmed("\n".join([*rows, f"[cut: {cut}]"] if cut else rows), cut)
