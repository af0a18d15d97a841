"""Estimate the list of skills that a host sends to its model, and warn when it does not fit.

The figures were measured with Claude Code 2.1.358 and Codex 0.177.3.
"""

import contextlib
import math
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from muscle_client.wire.decoding import read_text
from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.encoding import parse_untrusted_json
from muscle_daemon.domain.record import Record
from muscle_daemon.hosts.archive import config_folder
from muscle_daemon.publishing.skills import pages
from muscle_daemon.publishing.skills.pages import PAGE
from muscle_daemon.publishing.skills.tools import TOOLS

_CLAUDE_OWN, _CODEX_OWN = 6450, 220
# Claude Code gives 1% of the context window, at 4 characters a token, or 3 with its 1M models.
_FRACTION, _SMALL_WINDOW, _LARGE_WINDOW = 0.01, 800_000, 3_000_000
_LONGEST_ENTRY = 1536
_FIXED_BUDGET = "SLASH_COMMAND_TOOL_CHAR_BUDGET"
# Codex gives 2% of its default model's 272,000 tokens, at 4 bytes a token.
_CODEX_BUDGET = 21_760

Heads = Mapping[str, Mapping[str, Any]]
"""This maps the names of skills to their front matter."""


class SkillBudget(Record):
    tool: str
    characters: int = Field(description="The estimated size of its whole list of skills.")
    budget: int = Field(description="For Claude Code, with a 200k context unless it is set up.")
    largest_budget: int = Field(description="For Claude Code, with a 1M context.")
    shares: dict[str, int] = Field(description="The characters, by where the skills are from.")


def size_of(name: str, head: Mapping[str, Any], longest: int = _LONGEST_ENTRY) -> int:
    """Count the characters that a skill adds to Claude Code's list, where wide ones count twice."""
    if head.get("disable-model-invocation") in (True, "true") or head.get("paths"):
        return 0
    about = " - ".join(str(head[k]).strip() for k in ("description", "when_to_use") if head.get(k))
    line = f"- {name}: {about[:longest]}\n" if about else f"- {name}\n"
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line)


def measure(checkout: str, caller: Caller, new: Heads, tools: Sequence[str]) -> list[SkillBudget]:
    """Measure each host among `tools`, as it will be once the `new` skills are installed."""
    hosts = {"claude": _claude, "codex": _codex}
    return [hosts[tool](Path(checkout), caller, new) for tool in hosts if tool in tools]


def warnings(budgets: Sequence[SkillBudget]) -> list[str]:
    return [_warning(each) for each in budgets if each.characters > each.budget]


def _warning(used: SkillBudget) -> str:
    shares = ", ".join(f"{size:,} {owner}" for owner, size in used.shares.items() if size)
    size = (
        f"{TOOLS[used.tool].title}'s list of skills comes to about {used.characters:,} characters"
    )
    fewer = "Choose fewer with --group or --skill, or take some out with `muscle skills remove`"
    over = f"over its budget of {used.budget:,}"
    if used.tool == "codex":
        return f"{size} ({shares}), {over}, so it leaves skills out. {fewer}."
    if used.budget == used.largest_budget:
        loss = "It then lists some skills by name alone"
    elif used.characters > used.largest_budget:
        over += f" with a 200k context and {used.largest_budget:,} with 1M"
        loss = "It then lists some skills by name alone"
    else:
        over += f" with a 200k context, though within {used.largest_budget:,} with 1M"
        loss = "With 200k it lists some skills by name alone"
    more = f"set {_FIXED_BUDGET} to {math.ceil(used.characters * 1.05 / 1000) * 1000}"
    return f"{size} ({shares}), {over}. {loss}. {fewer}, or {more} under `env` in its settings."


def _claude(checkout: Path, caller: Caller, new: Heads) -> SkillBudget:
    config, own = Path(config_folder("claude", caller)), checkout / ".claude"
    settings: dict[str, Any] = {}
    for path in (config / "settings.json", own / "settings.json", own / "settings.local.json"):
        for key, value in _json_object(path).items():
            settings[key] = _table(settings, key) | value if isinstance(value, dict) else value
    longest = int(_positive(settings.get("skillListingMaxDescChars")) or _LONGEST_ENTRY)

    def total(heads: Heads) -> int:
        modes = {name: _table(settings, "skillOverrides").get(name) for name in heads}
        return sum(
            size_of(name, {} if mode == "name-only" else heads[name], longest)
            for name, mode in modes.items()
            if mode not in ("off", "user-invocable-only")
        )

    project = {name: head for name, head in _claude_skills(own) if name not in new}
    personal = {n: head for n, head in _claude_skills(config) if n not in new and n not in project}
    shares = {
        "these skills": total(new),
        "the project's others": total(project),
        "your personal ones": total(personal),
        "plugins": total(dict(_claude_plugins(config, settings))),
        "built in": _CLAUDE_OWN,
    }
    small, large = _claude_budgets(settings, {**caller.env, **_table(settings, "env")})
    return _budget("claude", shares, small, large)


def _claude_budgets(settings: Mapping[str, Any], env: Mapping[str, Any]) -> tuple[int, int]:
    if fixed := int(_positive(env.get(_FIXED_BUDGET))):
        return fixed, fixed
    fraction = min(1, _positive(settings.get("skillListingBudgetFraction")) or _FRACTION)
    small, large = round(_SMALL_WINDOW * fraction), round(_LARGE_WINDOW * fraction)
    is_large = "[1m]" in str(env.get("ANTHROPIC_MODEL") or settings.get("model")).lower()
    return large if is_large else small, large


def _claude_skills(folder: Path, prefix: str = "") -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield the commands and skills in one of Claude Code's folders, as both are in its list."""
    for path in folder.glob("commands/**/*.md"):
        yield prefix + path.stem, _head(path)
    for path in folder.glob(f"skills/*/{PAGE}"):
        yield prefix + path.parent.name, _head(path)


def _claude_plugins(
    config: Path, settings: Mapping[str, Any]
) -> Iterator[tuple[str, Mapping[str, Any]]]:
    installed = _table(_json_object(config / "plugins/installed_plugins.json"), "plugins")
    for plugin, is_enabled in _table(settings, "enabledPlugins").items():
        with contextlib.suppress(LookupError, TypeError, ValueError):
            if is_enabled:
                folder = Path(installed[plugin][0]["installPath"])
                yield from _claude_skills(folder, f"{plugin.partition('@')[0]}:")


def _codex(checkout: Path, caller: Caller, new: Heads) -> SkillBudget:
    config = Path(config_folder("codex", caller))
    home, shared = Path(caller.env.get("HOME") or "/nonexistent"), TOOLS["codex"].skills
    project = _codex_names(checkout / shared, checkout / ".codex/skills")
    shares = {
        "these skills": _codex_size(list(new)),
        "the project's others": _codex_size([name for name in project if name not in new]),
        "your personal ones": _codex_size(_codex_names(home / shared, config / "skills")),
        "plugins": _codex_size(_codex_names(*config.glob("plugins/cache/*/*/*/skills"))),
        "built in": _CODEX_OWN,
    }
    return _budget("codex", shares, _CODEX_BUDGET, _CODEX_BUDGET)


def _codex_names(*folders: Path) -> list[str]:
    found = (path.parent for folder in folders for path in folder.glob(f"**/{PAGE}"))
    return [f.name for f in found if f.parent.name != ".system" and not _is_hidden_from_codex(f)]


def _is_hidden_from_codex(folder: Path) -> bool:
    return "allow_implicit_invocation: false" in _text(folder / "agents/openai.yaml")


def _codex_size(names: Sequence[str]) -> int:
    # Codex lists no descriptions, and counts each line in whole tokens.
    return sum(math.ceil(len(f"- {n}: (file: r0/{n}/{PAGE})\n") / 4) * 4 for n in names)


def _budget(tool: str, shares: dict[str, int], budget: int, largest: int) -> SkillBudget:
    size = sum(shares.values())
    return SkillBudget(
        tool=tool, characters=size, budget=budget, largest_budget=largest, shares=shares
    )


def _head(path: Path) -> Mapping[str, Any]:
    text = _text(path)
    try:
        return pages.mended(text.encode()).head
    except ValueError:
        # Claude Code describes a page that has no description by its first line.
        return {"description": text.strip().partition("\n")[0].lstrip("# ")[:100]}


def _text(path: Path) -> str:
    """Read one of the host's files. One that cannot be read adds nothing to an estimate."""
    try:
        return read_text(str(path), regular=True)
    except MuscleError:
        return ""


def _json_object(path: Path) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        if isinstance(document := parse_untrusted_json(_text(path)), dict):
            return document
    return {}


def _table(document: Mapping[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := document.get(key), dict) else {}


def _positive(value: Any) -> float:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if 0 < (number := float(value)) < math.inf:
            return number
    return 0
