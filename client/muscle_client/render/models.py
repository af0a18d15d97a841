"""Render which model is in use, and its model packs."""

from collections.abc import Callable
from typing import Any

from muscle_client.render.project import record, shown
from muscle_client.render.terminal import count, listing, one_line, paragraph, styled

_SOURCES = {"manual": "your choice", "label": "from its label", "pack alias": "an alias in a pack"}


def _identity(known: dict[str, Any]) -> str:
    if not known["canonical_model_key"]:
        return "unknown; `muscle model select` names it" if known["label"] else "unknown"
    doubt = ", which that server does not prove" if known["confidence"] == "medium" else ""
    return f"{known['canonical_model_key']} ({_SOURCES[known['source']]}{doubt})"


def _status(result: dict[str, Any]) -> list[str]:
    where = f" at {result['endpoint']}" if result["endpoint"] else ""
    rows = [
        ("Model", result["label"] + where if result["label"] else "none is set up"),
        ("Canonical", _identity(result)),
        ("Packs", shown(result["packs"])),
    ]
    for name in result["suggested_packs"]:
        rows.append(("Suggested", f"muscle model packs install --pack-id {name}"))
    rows.append(("Modes", f"related {result['related_mode']}, packs {result['pack_mode']}"))
    others = [
        [o["label"], shown(o["stages"]), _identity(o), shown(o["packs"])] for o in result["others"]
    ]
    if not others:
        return record(rows)
    return [*record(rows), "", *listing(["ALSO", "FOR", "CANONICAL", "PACKS"], others)]


def _history(result: dict[str, Any]) -> list[str]:
    names = ("created_at", "label", "endpoint", "canonical_model_key", "source")
    rows = [[shown(each[name]) for name in names] for each in result["identities"]]
    header = ["WHEN", "LABEL", "AT", "CANONICAL", "SOURCE"]
    return listing(header, rows, "No model was used or chosen yet.")


def _listed(result: dict[str, Any]) -> list[str]:
    rows = []
    for pack in result["packs"]:
        state = "installed" if pack["installed"] else "available"
        if pack["active"]:
            state = "in use"
        about = pack["id"], pack["canonical_model_key"], pack["version"]
        rows.append([*about, str(len(pack["lessons"])), state, pack["origin"]["place"] or "muscle"])
    return listing(["PACK", "FOR", "VERSION", "LESSONS", "STATE", "FROM"], rows)


def _bullets(texts: list[str]) -> list[str]:
    return [row for text in texts for row in paragraph(f"- {text}", "  ")]


def _changed(result: dict[str, Any]) -> list[str]:
    packs, lines = {pack["id"]: pack for pack in result["packs"]}, []
    for name, outcome in result["outcomes"].items():
        lines.append(styled(f"{name}: {outcome}.", "bold"))
        if outcome in ("installed", "updated"):
            lines.append(f"{packs[name]['canonical_model_key']} will be told:")
            lines += _bullets(packs[name]["lessons"])
    return lines


def _exported(result: dict[str, Any]) -> list[str]:
    def removed(lesson: dict[str, Any]) -> str:
        return f" (taken out: {', '.join(lesson['removed'])})" if lesson["removed"] else ""

    lessons = count(len(result["lessons"]), "lesson")
    lines = [styled(f"{lessons} would leave, for {result['canonical_model_key']}:", "bold")]
    lines += _bullets([each["text"] + removed(each) for each in result["lessons"]])
    lines += [f"Left out {each['rule']}: {each['reason']}" for each in result["rejected"]]
    path = one_line(result["bundle_path"])
    lines += ["", f"Written to {path}. Nothing has left this machine. Read it, then:"]
    return [*lines, f"  muscle model packs submit --bundle-path {path} --repo OWNER/NAME"]


def _submitted(result: dict[str, Any]) -> list[str]:
    pushed = f"Pushed {count(result['lessons'], 'lesson')} to the branch {result['branch']}."
    return [pushed, result["pull_request"] or styled("No pull request was opened.", "bold red")]


RENDERERS: dict[str, Callable[[dict[str, Any]], list[str]]] = {
    "model.history": _history,
    "model.packs.export-candidate": _exported,
    "model.packs.install": _changed,
    "model.packs.list": _listed,
    "model.packs.remove": _changed,
    "model.packs.submit": _submitted,
    "model.packs.update": _changed,
    "model.select": _status,
    "model.status": _status,
    "settings.model": _status,
}
