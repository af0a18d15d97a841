"""Imported transcripts, and the chances that they show were missed."""

from collections.abc import Callable
from typing import Any

from muscle_client.render.terminal import count, listing, one_line, styled, table

_COLOURS = {"high": "bold red", "medium": "yellow", "low": "cyan"}
_COLUMNS = {
    "RESPONSES": "responses",
    "INPUT": "input_tokens",
    "CACHE READ": "cache_read_tokens",
    "CACHE WRITE": "cache_write_tokens",
    "OUTPUT": "output_tokens",
    "TOTAL": "total_tokens",
}
_MOST_SHOWN = 15


def imported(result: dict[str, Any]) -> list[str]:
    days, usage = count(result["since_days"], "day"), result["usage"]
    if not result["files"] and not usage:
        places = " or ".join(map(one_line, result["searched"]))
        return [f"No transcript of this project from the last {days} was found in {places}."]
    lines = [
        f"Read {count(result['bytes_read'], 'byte')} from {result['files_read']:,} of "
        f"{count(result['files'], 'transcript')}: {count(result['new_responses'], 'new response')}."
        if result["files_read"]
        else f"Nothing is new in {count(result['files'], 'transcript')}."
    ]
    if result["unreadable_rows"]:
        lines.append(
            styled(f"{count(result['unreadable_rows'], 'row')} could not be read.", "yellow")
        )
    if usage:
        widths = {
            key: max(len(title), *(len(f"{each[key]:,}") for each in usage))
            for title, key in _COLUMNS.items()
        }
        header = ["PROVIDER", "MODEL", *(title.rjust(widths[k]) for title, k in _COLUMNS.items())]
        rows = [
            [each["provider"], each["model"], *(f"{each[k]:>{w},}" for k, w in widths.items())]
            for each in usage
        ]
        total = (
            f"{count(result['total_tokens'], 'token')} in the last {days}, as the hosts counted."
        )
        lines += ["", *listing(header, rows), "", total]
    return [*lines, styled("Next: muscle discover", "dim")]


def discovered(result: dict[str, Any]) -> list[str]:
    summary, days = result["summary"], count(result["since_days"], "day")
    if result["hint"]:
        return [f"No session from the last {days} has been imported. {result['hint']}"]
    shown = result["opportunities"][:_MOST_SHOWN]
    lines = [line for each in shown for line in _opportunity(each)]
    total = summary["opportunity_count"]
    found = (
        "No failing loop, unchecked edit or huge output" if not total else count(total, "chance")
    )
    lines.append(
        f"{styled(found, 'bold')}{' to help' * bool(total)} in "
        f"{count(summary['imported_turns_scanned'], 'response')} over the last {days}."
    )
    if total > len(shown):
        lines.append(
            f"These are the {len(shown)} gravest; --json has {len(result['opportunities'])}."
        )
    if result["imported_at"]:
        note = f"Last read {_moment(result['imported_at'])} UTC. To update: muscle optimize import"
        lines.append(styled(note, "dim"))
    return lines


def _opportunity(each: dict[str, Any]) -> list[str]:
    rows = [
        [
            styled(f"{_moment(seen['at'])}  {seen['provider']} {seen['session'][-8:]}", "dim"),
            seen["text"] + (styled(f"  {seen['bytes']:,} bytes", "dim") if seen["bytes"] else ""),
        ]
        for seen in each["evidence"]
    ]
    earlier = each["count"] - len(rows)
    severity = styled(each["severity"].upper(), _COLOURS[each["severity"]])
    return [
        f"{severity} {one_line(each['message'])}",
        *[styled(f"  ... {earlier:,} earlier", "dim")] * bool(earlier),
        *(f"  {row}" for row in table(rows)),
        f"  Try: {styled(one_line(each['command']), 'bold')}",
        *([f"  {each['note']}"] if each["note"] else []),
        "",
    ]


def _moment(stamp: str) -> str:
    return stamp[:16].replace("T", " ")


RENDERERS: dict[str, Callable[[dict[str, Any]], list[str]]] = {
    "discover": discovered,
    "optimize.import": imported,
}
