"""Warn of what valid skills can do besides instruct, and of what they need but will not find."""

import posixpath
import re
from collections.abc import Collection, Sequence

from muscle_daemon.domain.text import one_line
from muscle_daemon.publishing.skills.pages import PAGE, parts_of
from muscle_daemon.publishing.skills.receipts import Skill

_PLURALS = {"has": "have", "approves": "approve", "runs": "run"}
_OUTWARD_LINK = re.compile(r"\]\((\.\./[^)\s#]+)")


def capabilities_of(skill: Skill) -> list[str]:
    """List what a skill can do besides instruct, such as run scripts, for the user to review."""
    head, body = parts_of(skill.files[PAGE].data)
    scripts = any(f.executable or name.startswith("scripts/") for name, f in skill.files.items())
    found = {
        "has scripts": scripts,
        "approves tools in advance": "allowed-tools" in head,
        "has hooks": "hooks" in head,
        "runs commands as it loads": bool(re.search(r"(?m)(?:^|\s)!`|^```!", body)),
    }
    return [power for power, present in found.items() if present]


def about(skills: Sequence[Skill], present: Collection[str]) -> list[str]:
    """Return one warning for each kind. `present` names all the added skills, earlier ones too."""
    able: dict[str, list[str]] = {}
    for skill in skills:
        for power in capabilities_of(skill):
            able.setdefault(power, []).append(skill.name)
    warnings = [_power_warning(power, names) for power, names in able.items()]
    if names := [s.name for s in skills if b"CLAUDE_PLUGIN_ROOT" in s.files[PAGE].data]:
        warnings.append(
            f"CLAUDE_PLUGIN_ROOT is set only in a plugin, but is named in {', '.join(names)}. "
            "If a step needs it, install the collection as a plugin instead."
        )
    if links := [f"{s.name} ({link})" for s in skills if (link := _dead_link(s, present))]:
        warnings.append(
            f"Links lead to files that are not installed, in {', '.join(links)}. "
            "If one leads into another skill, add that too."
        )
    return warnings


def _power_warning(power: str, names: Sequence[str]) -> str:
    if len(names) == 1:
        return f"{names[0]} {power}. Read it before an agent uses it."
    verb, _, rest = power.replace("it loads", "they load").partition(" ")
    subject = f"{len(names)} skills {_PLURALS[verb]} {rest}"
    return f"{subject}: {', '.join(names)}. Read them before an agent uses them."


def _dead_link(skill: Skill, present: Collection[str]) -> str | None:
    for link in _OUTWARD_LINK.findall(parts_of(skill.files[PAGE].data)[1]):
        if posixpath.normpath(f"{skill.name}/{link}").partition("/")[0] not in present:
            return one_line(link, 80)
    return None
