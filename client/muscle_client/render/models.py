"""A model's identity, and its packs."""

from collections.abc import Callable
from typing import Any

from muscle_client.render.project import record, shown
from muscle_client.render.terminal import count, listing, one_line, paragraph, styled

_HOW = {"manual": "your choice", "label": "from its label", "pack alias": "an alias in a pack"}


def _identity(known: dict[str, Any]) -> str:
    if not known["canonical_model_key"]:
        return "unknown" + "; `muscle model select` names it" * bool(known["label"])
    doubt = ", which that server does not prove" * (known["confidence"] == "medium")
    return f"{known['canonical_model_key']} ({_HOW[known['source']]}{doubt})"


def _status(result: dict[str, Any]) -> list[str]:
    where = f" at {result['endpoint']}" if result["endpoint"] else ""
    rows = [
        ("Model", result["label"] + where if result["label"] else "none is set up"),
        ("Canonical", _identity(result)),
        ("Packs", shown(result["packs"])),
        *(
            ("Suggested", f"muscle model packs install --pack-id {name}")
            for name in result["suggested_packs"]
        ),
        ("Modes", f"related {result['related_mode']}, packs {result['pack_mode']}"),
    ]
    others = [
        [o["label"], shown(o["stages"]), _identity(o), shown(o["packs"])] for o in result["others"]
    ]
    return record(rows) + (
        ["", *listing(["ALSO", "FOR", "CANONICAL", "PACKS"], others)] if others else []
    )


def _history(result: dict[str, Any]) -> list[str]:
    names = ("created_at", "label", "endpoint", "canonical_model_key", "source")
    rows = [[shown(each[name]) for name in names] for each in result["identities"]]
    return (
        listing(["WHEN", "LABEL", "AT", "CANONICAL", "SOURCE"], rows)
        if rows
        else ["No model was used or chosen yet."]
    )


def _listed(result: dict[str, Any]) -> list[str]:
    rows = [
        [
            *(pack[name] for name in ("id", "canonical_model_key", "version")),
            str(len(pack["lessons"])),
            "in use" if pack["active"] else "installed" if pack["installed"] else "available",
            pack["origin"]["place"] or "muscle",
        ]
        for pack in result["packs"]
    ]
    return listing(["PACK", "FOR", "VERSION", "LESSONS", "STATE", "FROM"], rows)


def _lessons(texts: list[str]) -> list[str]:
    return [row for text in texts for row in paragraph(f"- {text}", "  ")]


def _changed(result: dict[str, Any]) -> list[str]:
    packs, lines = {pack["id"]: pack for pack in result["packs"]}, []
    for name, outcome in result["outcomes"].items():
        lines.append(styled(f"{name}: {outcome}.", "bold"))
        if outcome in ("installed", "updated"):
            lines += [
                f"{packs[name]['canonical_model_key']} will be told:",
                *_lessons(packs[name]["lessons"]),
            ]
    return lines


def _exported(result: dict[str, Any]) -> list[str]:
    def removed(lesson: dict[str, Any]) -> str:
        return f" (taken out: {', '.join(lesson['removed'])})" * bool(lesson["removed"])

    lines = [
        styled(
            f"{count(len(result['lessons']), 'lesson')} would leave, for {result['canonical_model_key']}:",
            "bold",
        )
    ]
    lines += _lessons([each["text"] + removed(each) for each in result["lessons"]])
    lines += [f"Left out {each['rule']}: {each['reason']}" for each in result["rejected"]]
    path = one_line(result["bundle_path"])
    return [
        *lines,
        "",
        f"Written to {path}. Nothing has left this machine. Read it, then:",
        f"  muscle model packs submit --bundle-path {path} --repo OWNER/NAME",
    ]


def _submitted(result: dict[str, Any]) -> list[str]:
    pushed = f"Pushed {count(result['lessons'], 'lesson')} to {result['branch']} of {one_line(result['repository'])}."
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
