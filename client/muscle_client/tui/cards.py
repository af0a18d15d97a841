"""Draw the detail of a row. Strings are wrapped in `Text`, so they are never read as markup."""

import textwrap
from collections.abc import Iterable

from rich.console import Group, RenderableType
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from muscle_client.render import project, review, terminal
from muscle_client.render.views import render
from muscle_client.tui.view import Item

SHADES = {
    **dict.fromkeys(["CRITICAL", "HIGH", "failed", "interrupted", "rejected"], "red"),
    **dict.fromkeys(["MEDIUM", "cancelled", "unverified", "incomplete", "stale"], "yellow"),
    **dict.fromkeys(["succeeded", "passed", "complete", "applied", "published", "fixed"], "green"),
    **dict.fromkeys(["LOW", "INFO", "running", "queued"], "cyan"),
    "lead": "blue",
    "regressed": "bold red",
}


def word(state: str) -> Text:
    return Text(state, SHADES.get(state, ""))


def as_printed(method: str, result: Item) -> Text:
    with terminal.unwrapped():
        return Text.from_ansi(render(method, result))


def record(item: Item) -> RenderableType:
    return facts(
        (name.replace("_", " ").capitalize(), project.shown(v)) for name, v in item.items()
    )


def facts(rows: Iterable[tuple[str, str]]) -> RenderableType:
    grid = _grid(gap=2)
    for label, value in rows:
        grid.add_row(Text(label, "dim"), Text(value))
    return grid


def finding(item: Item) -> RenderableType:
    shade = SHADES[item["severity"]]
    about = Text.assemble(
        (item["severity"], f"bold {shade}"),
        " ",
        word(item["state"]),
        (f" {item['rule'] or item['source']} {item['id']}", "dim"),
    )
    place = Text(terminal.one_line(review.place_of(item)), "cyan")
    if not item["current"]:
        place.append(" as it was when found", "yellow")
    opinion = item["second_opinion"]
    notes = {
        "Dismissed": item["reason"],
        "Second opinion": opinion
        and f"{opinion['verdict']}. {opinion['trigger'] or opinion['reason']}",
        "Fix": item["suggestion"],
        "Lesson": item["lesson"],
    }
    parts: list[RenderableType] = [Text(item["title"], "bold"), about, place, ""]
    if item["frame"]:
        parts += [_code(item), ""]
    if item["description"]:
        parts.append(Text(item["description"]))
    parts += [Text.assemble((f"{k}: ", "bold"), text) for k, text in notes.items() if text]
    if origin := item["learned_from"]:
        source = f"Learned from {(origin['commit'] or 'an edit')[:8]}, “{origin['subject']}”"
        parts += _diff(source, origin["before"], origin["after"])
    if (change := item["change"]) and item["state"] == "fixed":
        parts += _diff("Fixed by", change["before"], change["after"])
    elif fix := item["fix"]:
        parts += _diff("Fix (not verified)", fix["old"], fix["new"])
    history = (
        f"{event['at'][:10]} {event['action'].removeprefix('finding_')}: {event['summary']}"
        for event in item["history"]
    )
    return Group(*parts, "", *(Text(line, "dim") for line in history))


def _code(item: Item) -> RenderableType:
    frame = item["frame"]
    code = textwrap.dedent("\n".join(frame["lines"]).expandtabs(4))
    return Syntax(
        code,
        Syntax.guess_lexer(item["file"]),
        theme="ansi_dark",
        line_numbers=True,
        start_line=frame["start"],
        highlight_lines=set(range(item["line"], item["end_line"] + 1)),
        word_wrap=True,
    )


def _diff(heading: str, old: str | None, new: str | None) -> list[RenderableType]:
    sides = (("-", old, "red"), ("+", new, "green"))
    grid = _grid(gap=1)
    for sign, code, shade in sides:
        for line in textwrap.dedent(code or "").splitlines():
            grid.add_row(sign, Text(line), style=shade)
    return ["", Text(heading + ":", "bold"), grid] if grid.rows else []


def _grid(gap: int) -> Table:
    """Make a two-column grid in which a long value wraps under itself, not under its label."""
    grid = Table.grid(padding=(0, gap))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    return grid
