"""Build the dashboard's HTML page from the result of the daemon's `overview` operation."""

from importlib import resources
from typing import Any

from muscle_client.dashboard import chart
from muscle_client.dashboard.markup import Html, prose, table, tag
from muscle_client.render.cost import cost_of
from muscle_client.render.terminal import count

MARK = '<!doctype html>\n<meta name="generator" content="muscle">'
"""Every dashboard file starts with this text, which shows that it is safe to overwrite."""

_HEAD = """
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""
_RULES_UNFOLDED = 10
_ORIGINS = {
    "user": "Written by you",
    "imported": "Imported",
    "model": "The model's findings",
    "agent": "An agent's findings",
}


def document(data: dict[str, Any]) -> str:
    style = (resources.files(__package__) / "style.css").read_text("utf-8")
    sections = {
        "Findings over time": _trend(data),
        "Where bugs recur": _hotspots(data),
        "Lanes and directives": _lanes(data),
        "Spend": _spend(data["spend"]),
        "Rules": _rules(data),
    }
    subtitle = f"What muscle remembered on {data['at'][:10]}, {data['at'][11:16]} UTC"
    body = tag(
        "body",
        tag("h1", data["project"]),
        tag("p", subtitle, class_="faint"),
        _tiles(data),
        *(tag("section", tag("h2", title), *parts) for title, parts in sections.items()),
        lang="en",
    )
    title = tag("title", data["project"], " - muscle")
    return f"{MARK}{_HEAD}{title}\n<style>\n{style}</style>\n{body}\n"


def _tiles(data: dict[str, Any]) -> Html:
    states, spend = data["findings"], data["spend"]["total"]
    figures = {
        "open": states.get("open", 0) + states.get("regressed", 0),
        "came back": states.get("regressed", 0),
        "fixed": states.get("fixed", 0),
        "dismissed": states.get("dismissed", 0),
        "active rules": data["rule_counts"].get("active", 0),
        "tokens spent": spend["total_tokens"],
    }
    tiles = (
        tag("div", tag("strong", f"{number:,}"), tag("span", name, class_="faint"))
        for name, number in figures.items()
    )
    return tag("div", *tiles, class_="tiles")


def _trend(data: dict[str, Any]) -> list[Html]:
    if not data["days"]:
        empty = "No finding is on record. `muscle review` looks for them."
        return [tag("p", prose(empty), class_="faint")]
    return [chart.steps(data["days"], data["at"][:10])]


def _hotspots(data: dict[str, Any]) -> list[Html]:
    names = ("findings", "open", "fixed", "returns")
    rows = ([tag("code", each["file"]), *map(each.get, names)] for each in data["hotspots"])
    header = ["File", "#Findings", "#Open", "#Fixed", "#Came back"]
    return [table(header, rows, "No file has had more than one finding.")]


def _rules(data: dict[str, Any]) -> list[Html]:
    def row(rule: dict[str, Any]) -> list[object]:
        where = tag("small", f"{rule['id']} · {rule['scope']}")
        words = tag("div", prose(rule["text"]), where, class_="wide")
        status = "published" if rule["published"] else rule["status"]
        counts = (rule["evidence"][key] for key in ("places", "fixed", "regressions", "dismissed"))
        return [words, _origin(rule), status, *counts]

    header = ["Rule", "Origin", "Status", "#Found", "#Fixed", "#Came back", "#Dismissed"]
    empty = (
        "None yet. `muscle learn` draws them from past fixes, and `muscle rules add` takes yours."
    )
    first, others = data["rules"][:_RULES_UNFOLDED], data["rules"][_RULES_UNFOLDED:]
    parts = [table(header, map(row, first), empty)]
    if others:
        label = tag("summary", f"{len(others):,} more")
        parts.append(tag("details", label, table(header, map(row, others), empty)))
    if rest := sum(data["rule_counts"].values()) - len(data["rules"]):
        more = f"`muscle rules list --status all` has {count(rest, 'weaker one')} too."
        parts.append(tag("p", prose(more), class_="faint"))
    return parts


def _origin(rule: dict[str, Any]) -> Html:
    fixes = rule["check"]["origins"] if rule["check"] else []
    if rule.get("borrowed"):
        return tag("span", "Another project")
    if not fixes:
        return tag("span", _ORIGINS.get(rule["origin"], f"Findings of {rule['origin']}"))
    commit = fixes[0]["commit"][:8] if fixes[0]["commit"] else "an uncommitted fix"
    return tag("span", f"Learned from {commit}", tag("small", fixes[0]["subject"]))


def _lanes(data: dict[str, Any]) -> list[Html]:
    lanes = (
        [
            f"{lane['role']} {lane['lane']}",
            tag("span", lane["objective"]),
            lane["state"],
            (lane["saved_at"] or "")[:10],
            lane["version"],
        ]
        for lane in data["lanes"]
    )
    directives = (
        [
            each["id"],
            tag("span", each["text"], tag("small", each["outcome"] or "")),
            each["sender"],
            each["to"],
            each["state"],
        ]
        for each in data["directives"]
    )
    lane_header = ["Lane", "Objective", "State", "Saved", "#Version"]
    directive_header = ["Directive", "Message", "From", "To", "State"]
    return [
        table(lane_header, lanes, "No Lane. `muscle lane create` starts one."),
        table(directive_header, directives, "No directive has been sent."),
    ]


def _spend(spend: dict[str, Any]) -> list[Html]:
    def shares(title: str, key: str) -> Html:
        names = ("requests", "input_tokens", "output_tokens")
        rows = ([tag("span", s["name"]), *map(s.get, names), cost_of(s)] for s in spend[key])
        header = [title, "#Requests", "#Tokens in", "#Tokens out", "#Estimated cost"]
        return table(header, rows, "No model has been asked.")

    parts = [shares("Stage", "by_stage")]
    if spend["total"]["requests"]:
        parts += [shares("Model", "by_model"), tag("p", spend["method"], class_="faint")]
    return parts
