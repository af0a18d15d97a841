"""Other projects and their lessons."""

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
        state = "gone" if each["missing"] else "stale" if each["stale"] else None
        marks = ", ".join(filter(None, [state, each["linked"] and f"linked: {each['linked']}"]))
        name, path = styled(one_line(each["name"]), "bold"), one_line(each["project_path"])
        lines.append(
            f"{each['score']:4.0%}  {name}  {styled(path, 'cyan')}" + f"  ({marks})" * bool(marks)
        )
        lines += [*(f"      {one_line(reason)}" for reason in each["reasons"]), ""]
    lines = lines or [
        "No related projects. A project is known once `muscle memory related` has run in it."
    ]
    lines += ["There are more; raise --limit."] * result["more"]
    if number := result["unrelated"]:
        lines.append(f"Not shown: {count(number, 'project')} with no language in common.")
    if number := result["hidden_stale"]:
        lines.append(f"Not shown: {count(number, 'stale project')}; see --include-stale.")
    if best := next((p for p in result["projects"] if not p["linked"] and not p["missing"]), None):
        path = one_line(shlex.quote(best["project_path"]))
        lines.append(
            f"Nothing was imported. To do so: muscle memory import-project --project {path}"
        )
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
    return [
        f"{path} is in the catalog, which holds {count(result['catalog_size'], 'project')}.",
        *record([fact for fact in facts if fact[1]]),
        *_pruned(result),
    ]


def imported(result: Result) -> list[str]:
    found = result["lessons"]
    rows = [[each["id"], _sort(each), each["scope"], each["text"]] for each in found]
    lines = [*listing(["ID", "KIND", "SCOPE", "LESSON"], rows[:_LESSONS_SHOWN]), ""] * bool(rows)
    verb = "Imported" if result["applied"] else "Would import"
    others = {"known": "here already", "archived": "archived here", "withdrawn": "withdrawn there"}
    rest = "".join(f"; {result[key]:,} {words}" for key, words in others.items() if result[key])
    lines.append(
        f"{verb} {count(len(rows), 'lesson')} from {one_line(result['project_path'])}{rest}."
    )
    lines += [
        f"Left out {count(number, 'rule')} that {_LEFT_OUT.get(why, why)}."
        for why, number in result["left_out"].items()
    ]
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
    rows = [
        [
            link["project_path"],
            link["mode"],
            link["synced_at"] + " (behind)" * link["behind"],
            shown(link["lesson_counts"]),
        ]
        for link in result["links"]
    ]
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
    rows = [
        [
            each["id"],
            _state(each),
            each["recommendation"] or "",
            _sort(each),
            _evidence(each),
            each["text"],
        ]
        for each in found
    ]
    due = dict.fromkeys(each["recommendation"] for each in found if each["recommendation"])
    return [
        *listing(["ID", "STATE", "DUE", "KIND", "EVIDENCE HERE", "LESSON"], rows),
        *["There are more; raise --limit."] * result["more"],
        *(f"To {step} one: muscle memory {step}-lesson ID" for step in due),
    ]


def decided(result: Result) -> list[str]:
    sequel = {
        "provisional": "It takes findings in this project to validate it.",
        "validated": f"To make it a rule: muscle memory promote-lesson {result['id']}",
        "doubted": "It is no longer used.",
        "promoted": f"It is now rule {result['promoted_rule_id']}"
        + (", and its hits are findings." if result["check"] else "."),
        "archived": "No import brings it back.",
    }
    return [
        f"Lesson {result['id']} is {_state(result)} ({result['evidence']}): {result['text']}",
        sequel[result["state"]],
        *updated(result["files"]),
    ]


def _sort(lesson: Result) -> str:
    return "check" if lesson["check"] else "rule"


def _state(lesson: Result) -> str:
    colour = _COLOURS.get(lesson["state"])
    return styled(lesson["state"], colour) if colour else str(lesson["state"])


def _evidence(lesson: Result) -> str:
    tries = {"lead": lesson["support"]["leads"], "prompt": lesson["prompts"]}
    return "; ".join([lesson["evidence"], *(count(n, noun) for noun, n in tries.items() if n)])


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
