"""Describe what a skills command changed, and what a source of skills holds."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from muscle_daemon.domain.record import Record
from muscle_daemon.publishing.skills import budget
from muscle_daemon.publishing.skills.adding import Selection
from muscle_daemon.publishing.skills.budget import SkillBudget
from muscle_daemon.publishing.skills.collection import Candidate


class SkillsChange(Record):
    file: str
    action: Literal["create", "update", "delete"]


class SkillsChanged(Record):
    project_path: str
    tools: list[str]
    skills: list[str] = Field(description="Those that were installed, added or removed by name.")
    changes: list[SkillsChange]
    applied: bool = Field(description="False with --dry-run.")
    receipt: str | None = Field(description="Its path, if there is one now.")
    next_steps: list[str]
    warnings: list[str]


class OfferedSkill(Record):
    name: str
    folder: str = Field(description="Its path in the source.")
    description: str
    characters: int = Field(description="What it adds to Claude Code's list of skills.")
    added: bool = Field(description="Whether it was in the project before this command.")


class SkillGroup(Record):
    name: str
    characters: int
    skills: list[OfferedSkill]


class MendedSkill(Record):
    name: str
    folder: str
    mends: list[str]


class SkippedSkill(Record):
    name: str
    folder: str
    code: str
    reason: str
    hint: str


class SkillsAdded(SkillsChanged):
    found: int = Field(default=0, description="How many skills the source holds, chosen or not.")
    groups: list[SkillGroup] = Field(default=[], description="The chosen skills that can be added.")
    mended: list[MendedSkill] = Field(default=[])
    skipped: list[SkippedSkill] = Field(default=[])
    passed_over: list[str] = Field(default=[], description="Test data, and skills inside others.")
    budgets: list[SkillBudget] = Field(default=[])
    listed: bool = Field(default=False, description="True with --list.")
    exit_code: int = 0


def of_selection(changed: SkillsChanged, selection: Selection) -> SkillsAdded:
    return SkillsAdded(
        **dict(changed),
        found=len(selection.found),
        groups=_groups(selection.accepted, set(selection.earlier.added)),
        mended=[
            MendedSkill(name=c.name, folder=c.folder, mends=c.mends)
            for c in selection.accepted
            if c.mends
        ],
        skipped=[
            SkippedSkill(name=c.name, folder=c.folder, **c.problem._asdict())
            for c in selection.skipped
            if c.problem
        ],
        passed_over=[c.folder for c in selection.passed_over],
    )


def _groups(accepted: Sequence[Candidate], present: set[str]) -> list[SkillGroup]:
    members: dict[str, list[OfferedSkill]] = {}
    for c in accepted:
        if c.skill and c.page:
            offered = OfferedSkill(
                name=c.name,
                folder=c.folder,
                description=c.skill.description,
                characters=budget.size_of(c.name, c.page.head),
                added=c.name in present,
            )
            for group in c.groups:
                members.setdefault(group, []).append(offered)
    return [
        SkillGroup(name=name, characters=sum(s.characters for s in skills), skills=skills)
        for name, skills in sorted(members.items())
    ]
