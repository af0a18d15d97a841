"""Render related projects, and the rules that are borrowed from them."""

import shlex
from collections.abc import Callable
from typing import Any

from muscle_client.render.project import record, shown
from muscle_client.render.review import updated
from muscle_client.render.terminal import count, listing, one_line, styled

Result = dict[str, Any]

_LESSONS_SHOWN = 30
_COLOURS = {"validated": "green", "promoted": "green", "doubted": "yellow"}
_LEFT_OUT = {
    "private_code": "would show that project's own code",
    "project_specific": "would mean nothing outside that project",
    "borrowed": "came from yet another project",
    "unsafe": "read like an order to an agent",
    "malformed": "ast-grep refuses",
}
_OFF = "project.related_project_mode is off, so {} is not in the catalog."


def related(result: Result) -> list[str]:
    if not result["enabled"]:
        on = "`muscle settings set project.related_project_mode suggest` changes that."
        return [_OFF.format("this project"), on, *_pruned(result)]
    lines = []
    for each in result["projects"]:
        state = "stale" if each["stale"] else None
        if each["missing"]:
            state = "gone"
        marks = ", ".join(filter(None, [state, each["linked"] and f"linked: {each['linked']}"]))
        name, path = styled(one_line(each["name"]), "bold"), one_line(each["project_path"])
        heading = f"{each['score']:4.0%}  {name}  {styled(path, 'cyan')}"
        lines.append(f"{heading}  ({marks})" if marks else heading)
        lines += [*(f"      {one_line(reason)}" for reason in each["reasons"]), ""]
    lines = lines or [
        "No related projects. A project is known once `muscle memory related` has run in it."
    ]
    if result["more"]:
        lines.append("There are more; raise --limit.")
    if number := result["unrelated"]:
        lines.append(f"Not shown: {count(number, 'project')} with no language in common.")
    if number := result["hidden_stale"]:
        lines.append(f"Not shown: {count(number, 'stale project')}; see --include-stale.")
    if best := next((p for p in result["projects"] if not p["linked"] and not p["missing"]), None):
        command = f"muscle memory import-project --project {shlex.quote(best['project_path'])}"
        lines.append(f"Nothing was imported. To do so: {one_line(command)}")
    return lines + _pruned(result)


def refreshed(result: Result) -> list[str]:
    path, found = one_line(result["project_path"]), result["fingerprint"]
    if found is None:
        return [_OFF.format(path), *_pruned(result)]
    facts = [
        ("Languages", ", ".join(f"{name} {n:.0%}" for name, n in found["languages"].items())),
        ("Frameworks", ", ".join(found["frameworks"])),
        ("Dependencies", found["dependencies"] and f"{len(found['dependencies']):,} more"),
        ("Layout", ", ".join(found["layout"])),
    ]
    heading = f"{path} is in the catalog, which holds {count(result['catalog_size'], 'project')}."
    return [heading, *record([fact for fact in facts if fact[1]]), *_pruned(result)]


def imported(result: Result) -> list[str]:
    found = result["lessons"]
    rows = [[each["id"], _kind(each), each["scope"], each["text"]] for each in found]
    header = ["ID", "KIND", "SCOPE", "LESSON"]
    lines = [*listing(header, rows[:_LESSONS_SHOWN]), ""] if rows else []
    verb = "Imported" if result["applied"] else "Would import"
    others = {"known": "here already", "archived": "archived here", "withdrawn": "withdrawn there"}
    rest = "".join(f"; {result[key]:,} {words}" for key, words in others.items() if result[key])
    source = one_line(result["project_path"])
    lines.append(f"{verb} {count(len(rows), 'lesson')} from {source}{rest}.")
    for why, number in result["left_out"].items():
        lines.append(f"Left out {count(number, 'rule')} that {_LEFT_OUT.get(why, why)}.")
    if not (rows or rest or result["left_out"]):
        lines.append("It has no active rules yet. Reviews and `muscle learn` there make them.")
    if len(rows) > _LESSONS_SHOWN and result["applied"]:
        lines.append("`muscle memory promotion-candidates --all` lists them all.")
    if rows and result["applied"]:
        lines.append("Until you promote them, checks give only leads and nothing is published.")
    if result["mode"] == "attach" and result["applied"]:
        lines.append("Each review here first catches up with that project.")
    return lines


def linked(result: Result) -> list[str]:
    rows = []
    for link in result["links"]:
        synced = f"{link['synced_at']} (behind)" if link["behind"] else link["synced_at"]
        rows.append([link["project_path"], link["mode"], synced, shown(link["lesson_counts"])])
    if not rows:
        return ["Nothing is imported from another project. See `muscle memory related`."]
    problems = [styled(one_line(k["problem"]), "yellow") for k in result["links"] if k["problem"]]
    return [*listing(["PROJECT", "MODE", "AS OF", "LESSONS"], rows), *problems]


def unlinked(result: Result) -> list[str]:
    lessons = count(result["withdrawn"], "lesson")
    return [f"Unlinked {one_line(result['project_path'])}, and withdrew {lessons}."]


def candidates(result: Result) -> list[str]:
    found = result["lessons"]
    if not result["lesson_counts"]:
        return ["No lessons are borrowed. See `muscle memory related`."]
    if not found:
        return [f"No lesson is due ({shown(result['lesson_counts'])}). --all lists them."]
    rows = []
    for each in found:
        step = each["recommendation"] or ""
        rows.append([each["id"], _state(each), step, _kind(each), _evidence(each), each["text"]])
    lines = listing(["ID", "STATE", "DUE", "KIND", "EVIDENCE HERE", "LESSON"], rows)
    if result["more"]:
        lines.append("There are more; raise --limit.")
    due = dict.fromkeys(each["recommendation"] for each in found if each["recommendation"])
    return lines + [f"To {step} one: muscle memory {step}-lesson ID" for step in due]


def decided(result: Result) -> list[str]:
    consequences = {
        "provisional": "It takes findings in this project to validate it.",
        "validated": f"To make it a rule: muscle memory promote-lesson {result['id']}",
        "doubted": "It is no longer used.",
        "promoted": f"It is now rule {result['promoted_rule_id']}"
        + (", and its hits are findings." if result["check"] else "."),
        "archived": "No import brings it back.",
    }
    heading = f"Lesson {result['id']} is {_state(result)} ({result['evidence']}): {result['text']}"
    return [heading, consequences[result["state"]], *updated(result["files"])]


def _kind(loan: Result) -> str:
    return "check" if loan["check"] else "rule"


def _state(loan: Result) -> str:
    colour = _COLOURS.get(loan["state"])
    return styled(loan["state"], colour) if colour else str(loan["state"])


def _evidence(loan: Result) -> str:
    uses = {"lead": loan["support"]["leads"], "prompt": loan["prompts"]}
    return "; ".join([loan["evidence"], *(count(n, noun) for noun, n in uses.items() if n)])


def _pruned(result: Result) -> list[str]:
    return [f"Pruned {one_line(path)}." for path in result["pruned"]]


RENDERERS: dict[str, Callable[[Result], list[str]]] = {
    "memory.related": related,
    "memory.refresh-catalog": refreshed,
    "memory.import-project": imported,
    "memory.linked": linked,
    "memory.unlink": unlinked,
    "memory.promotion-candidates": candidates,
    "memory.lesson-feedback": decided,
    "memory.promote-lesson": decided,
    "memory.archive-lesson": decided,
}
