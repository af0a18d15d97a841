"""Install, add, remove and uninstall. Each changes the receipt, and then the files to match."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_client.wire.project import Project, locate, resolve
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.text import one_line
from muscle_daemon.publishing.skills import (
    applying,
    blocks,
    collection,
    planning,
    receipts,
    tool_files,
)
from muscle_daemon.publishing.skills.formats import jsonc, reading_list, toml
from muscle_daemon.publishing.skills.formats.text import Format
from muscle_daemon.publishing.skills.planning import InstallPlan
from muscle_daemon.publishing.skills.receipts import InstallReceipt, Kind, SkillSource
from muscle_daemon.publishing.skills.sources import FetchedSkills, Provenance
from muscle_daemon.publishing.skills.tool_files import Wants
from muscle_daemon.publishing.skills.tools import TOOLS
from muscle_daemon.runtime.request import Request

_FORMATS: Mapping[Kind, Format] = {
    "file": planning.WHOLE,
    "seed": planning.WHOLE,
    "block": blocks.FORMAT,
    "json": jsonc.FORMAT,
    "toml": toml.FORMAT,
    "yaml": reading_list.FORMAT,
}
_HOSTS = ["claude", "codex"]
_NAMED_OBSTACLES = 3

Step = Callable[[InstallReceipt], Wants]
"""A step updates a receipt's tools and skills, and returns the files each affected owner needs."""


class InstallResult(NamedTuple):
    plan: InstallPlan
    tools: list[str]
    place: str | None


def located(request: Request, target: str) -> Project:
    request.require_inside(target)
    # The path is made absolute, so that a folder without git or `init` is its own project.
    return locate(request.caller.cwd, resolve(request.caller.cwd, target))


def run(
    project: Project, caller: Caller, step: Step, *, dry_run: bool, keep_changed: bool | None
) -> InstallResult:
    """Plan and apply one step. `keep_changed` is None for a command that lacks that option."""
    with receipts.locked(project.checkout):
        place = receipts.place(project, caller)
        earlier = receipts.load(place)
        plan = InstallPlan(project.checkout, _FORMATS, earlier.model_copy(deep=True))
        wanted = step(plan.receipt)
        planning.settle(plan, wanted)
        if plan.obstacles and not keep_changed:
            raise _obstacle_error(plan.obstacles, can_keep=keep_changed is not None)
        if not dry_run:
            applying.apply(plan, place, earlier)
    affected = _ordered([_tool_of(owner) for owner in wanted])
    return InstallResult(plan, affected, place if place and os.path.exists(place) else None)


def survey(project: Project, caller: Caller) -> tuple[InstallReceipt, dict[str, str]]:
    """Return the receipt, and each installed file that is now `missing` or `changed`."""
    receipt = receipts.load(receipts.place(project, caller))
    receipt.files = {n: e for n, e in receipt.files.items() if e.owners != [blocks.PUBLISHING]}
    return receipt, planning.faults(InstallPlan(project.checkout, _FORMATS, receipt))


def cloned(project: Project, caller: Caller) -> list[str]:
    """List the folders that hold muscle's own skills although no installed tool uses them."""
    used = {TOOLS[name].skills for name in receipts.load(receipts.place(project, caller)).tools}
    return [
        folder
        for folder in sorted({tool.skills for tool in TOOLS.values()} - used)
        if os.path.isdir(os.path.join(project.checkout, folder, "muscle-verify"))
    ]


def files_of(receipt: InstallReceipt, tool: str) -> list[str]:
    return [name for name, e in receipt.files.items() if tool in map(_tool_of, e.owners)]


def install(checkout: str, names: Sequence[str], block: str, *, has_lessons: bool) -> Step:
    def step(receipt: InstallReceipt) -> Wants:
        receipt.tools = _ordered([*receipt.tools, *names])
        wanted = {
            name: tool_files.of_tool(checkout, TOOLS[name], block, has_lessons=has_lessons)
            for name in names
        }
        for added in receipt.added.values():
            added.tools = _ordered([*added.tools, *names]) if added.everywhere else added.tools
            for name in set(names) & set(added.tools):
                wanted |= tool_files.of_skill(name, added.skill)
        return _with_index(receipt, wanted)

    return step


def uninstall(names: Sequence[str], *, published_too: bool = False) -> Step:
    def step(receipt: InstallReceipt) -> Wants:
        owners = [*receipt.tools, *(o for entry in receipt.files.values() for o in entry.owners)]
        receipt.tools = [name for name in receipt.tools if name not in names]
        for added in list(receipt.added.values()):
            added.tools = [name for name in added.tools if name not in names]
            if not added.tools:
                del receipt.added[added.skill.name]
        return {owner: [] for owner in owners if published_too or _tool_of(owner) in names}

    return step


def add(source: FetchedSkills, names: Sequence[str]) -> Step:
    """Add skills to the tools in `names`, or else to all installed, or else to the two hosts."""

    def step(receipt: InstallReceipt) -> Wants:
        wanted: Wants = {}
        for skill in source.skills:
            known = receipt.added.get(skill.name)
            place = source.provenance.get(skill.name, Provenance(source.origin, source.commit))
            _require_free(skill.name, known, place.origin)
            held = known.tools if known else []
            tools = _ordered([*held, *(names or receipt.tools or held or _HOSTS)])
            receipt.added[skill.name] = SkillSource(
                skill=skill,
                **place._asdict(),
                tools=tools,
                everywhere=not names or bool(known and known.everywhere),
            )
            for name in tools:
                wanted |= tool_files.of_skill(name, skill)
        return _with_index(receipt, wanted)

    return step


def remove(name: str, *others: str) -> Step:
    def step(receipt: InstallReceipt) -> Wants:
        wanted: Wants = {}
        for each in dict.fromkeys([name, *others]):
            if each not in receipt.added:
                message = f"No skill named {one_line(each, 80)} was added here."
                hint = "See `muscle skills list`. muscle's own go with `muscle skills uninstall`."
                near = collection.did_you_mean(each, receipt.added)
                raise MuscleError("SKILL_NOT_FOUND", message, near + hint)
            wanted |= {f"{tool}/{each}": [] for tool in receipt.added.pop(each).tools}
        return _with_index(receipt, wanted)

    return step


def added_from(receipt: InstallReceipt, origins: Sequence[str], groups: Sequence[str]) -> list[str]:
    """Name the added skills from one of `origins` and in one of `groups`. None given means any."""
    added = {n: s for n, s in receipt.added.items() if not origins or s.origin in origins}
    if origins and not added:
        known = ", ".join(sorted({s.origin for s in receipt.added.values()})) or "nowhere"
        message = f"No skill was added here from {one_line(origins[0], 500)}."
        raise MuscleError("SOURCE_NOT_FOUND", message, f"Skills were added from {known}.")
    names = [] if groups else list(added)
    for word in groups:
        if not (members := [n for n, s in added.items() if collection.in_group(s.groups, word)]):
            present = collection.group_names(g for s in added.values() for g in s.groups)
            message = f"No skill of a group named `{one_line(word, 80)}` was added here."
            hint = f"The groups are: {', '.join(sorted(present)) or 'none'}."
            raise MuscleError("GROUP_NOT_FOUND", message, hint)
        names += members
    return names


def _require_free(name: str, known: SkillSource | None, origin: str) -> None:
    if name.startswith("muscle-"):
        message = f"{name} cannot be added: names that start with `muscle-` are muscle's own."
        raise MuscleError("SKILL_NAME_TAKEN", message, "Rename the skill.", EXIT_REFUSED)
    if known and known.origin != origin:
        message = f"A skill named {name} was added from {known.origin}."
        hint = f"Run `muscle skills remove {name}` first."
        raise MuscleError("SKILL_NAME_TAKEN", message, hint, EXIT_REFUSED)


def _with_index(receipt: InstallReceipt, wanted: Wants) -> Wants:
    return wanted | tool_files.of_aider(receipt) if "aider" in map(_tool_of, wanted) else wanted


def _obstacle_error(obstacles: Mapping[str, str], *, can_keep: bool) -> MuscleError:
    causes = [f"{name}: {why}." for name, why in obstacles.items()]
    more = len(causes) - _NAMED_OBSTACLES
    message = " ".join(["Nothing was written.", *causes[:_NAMED_OBSTACLES]])
    if more > 0:
        message += f" And {more:,} more."
    keep = " Or add --keep-changed, to leave it as it is and do the rest." if can_keep else ""
    hint = f"Correct the file or move it aside, then try again.{keep}"
    return MuscleError("FILE_CHANGED", one_line(message, 2000), hint, EXIT_REFUSED)


def _tool_of(owner: str) -> str:
    return owner.partition("/")[0]


def _ordered(names: Sequence[str]) -> list[str]:
    return [name for name in TOOLS if name in names]
