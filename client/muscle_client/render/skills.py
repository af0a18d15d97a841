"""Render the list of skills, and what installing or removing them changed."""

import re
from collections import Counter
from typing import Any

from muscle_client.render import memory
from muscle_client.render.terminal import count, listing, one_line, styled, table

Result = dict[str, Any]

_DONE = {"create": "Created", "update": "Updated", "delete": "Deleted"}
_IN_A_SKILL = re.compile(r"((?:.*?/)?skills/)[^/]+/")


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
    return _report(result, "Added {skills} for {tools}.", "Would add {skills} for {tools}.")


def removed(result: Result) -> list[str]:
    return _report(result, "Removed {skills} from {tools}.", "Would remove {skills} from {tools}.")


def _report(result: Result, done: str, planned: str) -> list[str]:
    headline = (done if result["applied"] else planned or done).format(
        tools=", ".join(result["tools"]),
        skills=", ".join(result["skills"]),
        place=one_line(result["project_path"]),
    )
    # What was done is summed up by folder. What would be done is listed in full.
    groups: Counter[tuple[str, str]] = Counter()
    for change in result["changes"]:
        folder = _IN_A_SKILL.match(change["file"]) if result["applied"] else None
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
