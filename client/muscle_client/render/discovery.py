"""Render imported transcripts, and the places in them where muscle could have helped."""

from collections.abc import Callable
from typing import Any

from muscle_client.render.terminal import count, indented, listing, one_line, styled, table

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
    transcripts = count(result["files"], "transcript")
    if result["files_read"]:
        read = f"Read {count(result['bytes_read'], 'byte')} from {result['files_read']:,}"
        lines = [f"{read} of {transcripts}: {count(result['new_responses'], 'new response')}."]
    else:
        lines = [f"Nothing is new in {transcripts}."]
    if unreadable := result["unreadable_rows"]:
        lines.append(styled(f"{count(unreadable, 'row')} could not be read.", "yellow"))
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
        tokens = count(result["total_tokens"], "token")
        total = f"{tokens} in the last {days}, as the hosts counted."
        lines += ["", *listing(header, rows), "", total]
    return [*lines, styled("Next: muscle discover", "dim")]


def discovered(result: dict[str, Any]) -> list[str]:
    summary, days = result["summary"], count(result["since_days"], "day")
    if result["hint"]:
        return [f"No session from the last {days} has been imported. {result['hint']}"]
    shown = result["opportunities"][:_MOST_SHOWN]
    lines = [line for each in shown for line in _opportunity(each)]
    if total := summary["opportunity_count"]:
        found = styled(count(total, "chance"), "bold") + " to help"
    else:
        found = styled("No failing loop, unchecked edit or huge output", "bold")
    responses = count(summary["imported_turns_scanned"], "response")
    lines.append(f"{found} in {responses} over the last {days}.")
    if total > len(shown):
        listed = len(result["opportunities"])
        lines.append(f"These are the {len(shown)} gravest; --json has {listed}.")
    if result["imported_at"]:
        when = _date_and_time(result["imported_at"])
        lines.append(styled(f"Last read {when} UTC. To update: muscle optimize import", "dim"))
    return lines


def _opportunity(each: dict[str, Any]) -> list[str]:
    rows = [
        [
            styled(
                f"{_date_and_time(seen['at'])}  {seen['provider']} {seen['session'][-8:]}", "dim"
            ),
            seen["text"] + (styled(f"  {seen['bytes']:,} bytes", "dim") if seen["bytes"] else ""),
        ]
        for seen in each["evidence"]
    ]
    severity = styled(each["severity"].upper(), _COLOURS[each["severity"]])
    lines = [f"{severity} {one_line(each['message'])}"]
    if earlier := each["count"] - len(rows):
        lines.append(styled(f"  ... {earlier:,} earlier", "dim"))
    lines += [*indented(table(rows)), f"  Try: {styled(one_line(each['command']), 'bold')}"]
    if each["note"]:
        lines.append(f"  {each['note']}")
    return [*lines, ""]


def _date_and_time(stamp: str) -> str:
    return stamp[:16].replace("T", " ")


RENDERERS: dict[str, Callable[[dict[str, Any]], list[str]]] = {
    "discover": discovered,
    "optimize.import": imported,
}
