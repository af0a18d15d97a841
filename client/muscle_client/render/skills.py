"""Render the list of skills, and what installing or removing them changed."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from muscle_client.render import memory
from muscle_client.render.terminal import (
    count,
    footnote,
    indented,
    listing,
    one_line,
    paragraph,
    section,
    shortened,
    styled,
    table,
)

Result = dict[str, Any]

_DONE = {"create": "Created", "update": "Updated", "delete": "Deleted"}
_IN_A_SKILL = re.compile(r"((?:.*?/)?skills/)[^/]+/")
# Past these numbers, names and files are counted, and a listing shows only its groups.
_MOST_NAMES, _MOST_FILES, _MOST_MENDS, _MOST_LISTED = 5, 40, 12, 100


def listed(result: Result) -> list[str]:
    lines = [styled("From this project's mistakes", "bold")]
    lines += memory.specialists({"skills": result["skills"]})
    rows = [[s["name"], s["description"].partition(". ")[0]] for s in result["library"]]
    lines += ["", styled("muscle's library", "bold"), *table(rows)]
    if added := result["added"]:
        rows = [
            [s["name"], ", ".join(s["tools"]), f"{s['origin']} {(s['commit'] or '')[:8]}"]
            for s in added
        ]
        lines += ["", styled("Added", "bold"), *listing(["NAME", "TOOLS", "FROM"], rows)]
    if not result["installed"]:
        return [*lines, "", "`muscle skills install --tool TOOL` gives a coding tool the library."]
    rows = [[t["tool"], t["skills_folder"], ", ".join(t["files"])] for t in result["installed"]]
    lines += ["", styled("Installed", "bold"), *listing(["TOOL", "SKILLS", "OTHER FILES"], rows)]
    faults = [f"{one_line(name)} is {s}." for s in ("changed", "missing") for name in result[s]]
    return lines + ([""] if faults else []) + [styled(fault, "yellow") for fault in faults]


def installed(result: Result) -> list[str]:
    if not result["changes"]:
        return _report(result, "Up to date for {tools} in {place}.", "")
    done = "Installed for {tools} in {place}."
    return _report(result, done, "Would install for {tools} in {place}.")


def uninstalled(result: Result) -> list[str]:
    if not result["tools"]:
        return _report(result, "Nothing to uninstall in {place}.", "")
    return _report(result, "Uninstalled for {tools}.", "Would uninstall for {tools}.")


def added(result: Result) -> list[str]:
    if result.get("listed"):
        lines = _offer(result)
    elif not result["skills"]:
        lines = ["No skill is chosen, so nothing was added."]
    elif not result["changes"]:
        lines = _report(result, "Up to date for {tools}: {skills}.", "")
    else:
        lines = _report(result, "Added {skills} for {tools}.", "Would add {skills} for {tools}.")
        if len(result["skills"]) > _MOST_NAMES:
            lines += ["", *_names_by_group(result.get("groups", []))]
    return lines + _remarks(result)


def removed(result: Result) -> list[str]:
    return _report(result, "Removed {skills} from {tools}.", "Would remove {skills} from {tools}.")


def _offer(result: Result) -> list[str]:
    """List a source's groups, with their skills unless that would be too long to read."""
    groups, rows = result["groups"], []
    in_full = len(result["skills"]) <= _MOST_LISTED or len(groups) == 1
    for group in groups:
        size, number = f"{group['characters']:6,}", count(len(group["skills"]), "skill")
        rows.append([styled(group["name"], "bold"), size, number])
        for skill in group["skills"] if in_full else []:
            about = ("(added) " if skill["added"] else "") + skill["description"]
            rows.append([f"  {skill['name']}", f"{skill['characters']:6,}", shortened(about, 50)])
    lines = [f"{count(result['found'], 'skill')} found, {len(result['skills']):,} listed."]
    if not rows:
        return lines
    notes = ["SIZE is the characters that it adds to Claude Code's list of skills."]
    notes += [
        f"With these, that list comes to about {used['characters']:,}; "
        f"its budget is {used['budget']:,}."
        for used in result["budgets"]
        if used["tool"] == "claude"
    ]
    notes.append("Choose with --group NAME, --skill NAME and --exclude NAME.")
    if not in_full:
        notes.append("--list --group NAME shows a group's skills.")
    return [*lines, "", *listing(["GROUP", "  SIZE", ""], rows), "", *footnote(" ".join(notes))]


def _names_by_group(groups: list[Result]) -> list[str]:
    names = {g["name"]: ", ".join(skill["name"] for skill in g["skills"]) for g in groups}
    return [line for group in names for line in paragraph(f"{group}: {names[group]}", "  ")]


def _remarks(result: Result) -> list[str]:
    """Say what was mended and what was left out, with skills that share a cause on one line."""
    mended, skipped = result.get("mended", []), result.get("skipped", [])
    mends = _by_cause((skill["name"], mend) for skill in mended for mend in skill["mends"])
    if (more := len(mends) - _MOST_MENDS) > 1:
        mends[_MOST_MENDS:] = [f"And {more:,} more, which --json lists."]
    causes = _by_cause(
        (s["name"] if s["folder"] == "." else s["folder"], f"{s['reason']}. {s['hint']}")
        for s in skipped
    )
    passed_over = [", ".join(result["passed_over"])] if result.get("passed_over") else []
    done = result["applied"]
    sections = {
        f"{'Mended' if done else 'To mend'} in the copies ({len(mended):,})": mends,
        f"{'Skipped' if done else 'To skip'} ({len(skipped):,})": causes,
        "Test data or parts of other skills, which only --skill adds by themselves": passed_over,
    }
    return [
        line
        for title, texts in sections.items()
        for line in section(title, indented(row for text in texts for row in paragraph(text, "")))
    ]


def _by_cause(pairs: Iterable[tuple[str, str]]) -> list[str]:
    names: dict[str, list[str]] = {}
    for name, cause in pairs:
        names.setdefault(cause, []).append(name)
    return [f"{', '.join(each)}: {cause}" for cause, each in names.items()]


def _report(result: Result, done: str, planned: str) -> list[str]:
    names = result["skills"]
    headline = (done if result["applied"] else planned or done).format(
        tools=", ".join(result["tools"]),
        skills=", ".join(names) if len(names) <= _MOST_NAMES else count(len(names), "skill"),
        place=one_line(result["project_path"]),
    )
    # What was done is summed up by folder. What would be done is listed in full, if it is short.
    summed = result["applied"] or len(result["changes"]) > _MOST_FILES
    groups: Counter[tuple[str, str]] = Counter()
    for change in result["changes"]:
        folder = _IN_A_SKILL.match(change["file"]) if summed else None
        groups[change["action"], folder[1] if folder else change["file"]] += 1
    rows = []
    for (action, name), number in groups.items():
        verb = _DONE[action] if result["applied"] else action
        what = f"{count(number, 'file')} in {name}" if name.endswith("/") else name
        rows.append([f"  {verb}", what])
    steps = [one_line(step) for step in result["next_steps"]] if result["applied"] else []
    return [headline, *table(rows), *([""] if steps else []), *steps]


RENDERERS = {
    "skills.add": added,
    "skills.install": installed,
    "skills.list": listed,
    "skills.remove": removed,
    "skills.uninstall": uninstalled,
}
