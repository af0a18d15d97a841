"""Survey a source's skills and their groups, and pick out those that the user chose."""

import contextlib
import difflib
import itertools
import os
import posixpath
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from muscle_client.wire.decoding import read_text
from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.encoding import parse_untrusted_json
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.hosts import plugin_bundle
from muscle_daemon.publishing.skills import folders
from muscle_daemon.publishing.skills.pages import InvalidSkillError, Page
from muscle_daemon.publishing.skills.receipts import Skill

UNGROUPED = "ungrouped"

_CONTAINERS = ("skills", "skill", "plugins")
_MOST_FOUND = 10_000
_SEE_LIST = "--list shows the source's groups and skills."


class Problem(NamedTuple):
    code: str
    reason: str
    hint: str


@dataclass(eq=False)
class Candidate:
    path: str
    folder: str
    """This is the path from the source's root, fit for printing. The root itself is `.`."""
    groups: list[str]
    name: str
    page: Page | None = None
    skill: Skill | None = None
    """Only a skill that was chosen has its files read."""
    mends: list[str] = field(default_factory=list)
    problem: Problem | None = None
    renamed: bool = False


class Choice(NamedTuple):
    skills: Sequence[str] = ()
    groups: Sequence[str] = ()
    excluded: Sequence[str] = ()


def survey(root: str, ignored: Collection[str]) -> list[Candidate]:
    """Read the SKILL.md of every skill under `root`, except in the `ignored` folders."""
    paths = list(itertools.islice(folders.search(root), _MOST_FOUND + 1))
    if len(paths) > _MOST_FOUND:
        message = f"It holds more than {_MOST_FOUND:,} skills."
        raise MuscleError("TOO_LARGE", message, "Name a folder inside it.")
    if not paths:
        raise folders.no_skills_error()
    plugins = _plugins_by_folder(root)
    paths = [path for path in paths if path not in ignored and not _is_stale(path, root)] or paths
    originals = {path: folders.original_of(path) for path in paths}
    aliases = {path: real for path, real in originals.items() if real != path and real in originals}
    by_path = {path: _candidate(path, root, plugins) for path in paths if path not in aliases}
    for alias, real in aliases.items():
        # Links make a skill a member of further groups. Hidden ones only serve some tool.
        if real in by_path and not _is_hidden(folder := _folder_of(alias, root)):
            groups = dict.fromkeys([*by_path[real].groups, *_groups_of(folder, plugins)])
            by_path[real].groups = [group for group in groups if group != UNGROUPED] or [UNGROUPED]
    found = list(by_path.values())
    for rivals in by_name(found).values():
        # A page that was copied from another skill often keeps that skill's name.
        if len({c.page.data for c in rivals if c.page}) > 1:
            bases = {c: folders.slug(os.path.basename(c.path)) for c in rivals}
            for candidate, base in bases.items():
                if len(set(bases.values())) > 1 and candidate.path != root:
                    candidate.name = base if base not in ("", *_CONTAINERS) else candidate.name
    return found


def by_name(candidates: Iterable[Candidate]) -> dict[str, list[Candidate]]:
    """Gather skills of one name. Copies for other tools, and translations, come last in each."""
    named: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        named.setdefault(candidate.name, []).append(candidate)
    for rivals in named.values():
        rivals.sort(key=lambda c: (_is_hidden(c.folder), c.folder.count("/")))
    return named


def load(candidate: Candidate, root: str) -> None:
    """Read a candidate's files, or note why it cannot be installed."""
    if candidate.page is None:
        return
    try:
        read = folders.read(candidate.path, root, candidate.page, candidate.name)
        candidate.skill, candidate.mends = read
    except InvalidSkillError as error:
        candidate.problem = _invalid(error)


def choose(found: Sequence[Candidate], choice: Choice) -> list[Candidate]:
    """Return the skills in the chosen groups and those chosen by name, or all if none is chosen."""
    chosen = set() if choice.skills or choice.groups else set(found)
    for word in choice.groups:
        if not (members := [c for c in found if in_group(c.groups, word)]):
            raise _not_found("group", word, found)
        chosen.update(members)
    for word in choice.skills:
        if not (matches := called(found, word)):
            raise _not_found("skill", word, found)
        if chosen.isdisjoint(matches):
            chosen.update(matches)
    for word in choice.excluded:
        if not (unwanted := called(found, word) + [c for c in found if in_group(c.groups, word)]):
            raise _not_found("skill or group", word, found)
        chosen.difference_update(unwanted)
    return [candidate for candidate in found if candidate in chosen]


def called(found: Sequence[Candidate], word: str) -> list[Candidate]:
    """Find skills by their folder, by `GROUP/NAME` or name, or else by the end of their folder."""
    word = _normalised(word)
    named = [c for c in found if word in (c.name, *(f"{g}/{c.name}".lower() for g in c.groups))]
    return (
        [c for c in found if c.folder.lower() == word]
        or named
        or [c for c in found if c.path.lower().endswith(f"/{word}")]
    )


def in_group(groups: Iterable[str], word: str) -> bool:
    """Tell whether `word` names one of the groups, a group around it, or the last part of it."""
    wanted = _group_of(_normalised(word).split("/"))
    return any(f"/{wanted or _normalised(word)}/" in f"/{group.lower()}/" for group in groups)


def words(values: Iterable[str]) -> list[str]:
    """Split the values of a repeatable option, each of which may be a list with commas."""
    return [word.strip() for value in values for word in value.strip(", ").split(",")]


def did_you_mean(word: str, known: Collection[str]) -> str:
    """Suggest up to three names that are close to a mistyped one, or that contain it."""
    word = _normalised(word)[:100]
    near = difflib.get_close_matches(word, known, cutoff=0.6)
    near += sorted(name for name in known if word and word in name and name not in near)
    return f"Did you mean {one_line(' or '.join(near[:3]), 300)}? " if near else ""


def group_names(groups: Iterable[str]) -> set[str]:
    return {name for group in groups for name in (group, *group.split("/"))}


def _not_found(kind: str, word: str, found: Sequence[Candidate]) -> MuscleError:
    groups = group_names(group for c in found for group in c.groups)
    names = {c.name for c in found}
    if kind == "skill" and word in groups:
        hint = f"It is a group: use --group {one_line(word, 80)}."
    elif kind == "group" and word in names:
        hint = f"It is a skill: use --skill {word}."
    else:
        known = {"skill": names, "group": groups}.get(kind, names | groups)
        hint = did_you_mean(word, known) + _SEE_LIST
    code = "GROUP_NOT_FOUND" if kind == "group" else "SKILL_NOT_FOUND"
    return MuscleError(code, f"It holds no {kind} named `{one_line(word, 80)}`.", hint)


def _candidate(path: str, root: str, plugins: dict[str, list[str]]) -> Candidate:
    folder, name = _folder_of(path, root), folders.slug(os.path.basename(path))
    candidate = Candidate(path, folder, _groups_of(folder, plugins), name)
    try:
        candidate.page = folders.read_page(path, root)
        candidate.name = folders.name_for(path, root, candidate.page)
    except InvalidSkillError as error:
        candidate.problem = _invalid(error)
    return candidate


def _invalid(error: InvalidSkillError) -> Problem:
    return Problem("INVALID_SKILL", one_line(shown_path(str(error)), 300), error.hint)


def _folder_of(path: str, root: str) -> str:
    return one_line(shown_path(os.path.relpath(path, root)), 1000)


def _is_hidden(folder: str) -> bool:
    return folder != "." and "/." in f"/{folder}"


def _is_stale(path: str, root: str) -> bool:
    """Tell whether this is a link in some tool's hidden folder to a page that has since moved."""
    is_broken = os.path.islink(page := f"{path}/{folders.PAGE}") and not os.path.exists(page)
    return is_broken and _is_hidden(_folder_of(path, root))


def _groups_of(folder: str, plugins: dict[str, list[str]]) -> list[str]:
    groups = [own] if (own := _group_of(folder.split("/")[:-1])) else []
    groups += [name for name in plugins.get(folder, []) if not in_group(groups, name)]
    return groups or [UNGROUPED]


def _group_of(parts: Iterable[str]) -> str:
    return "/".join(part for part in parts if part.lower() not in _CONTAINERS)


def _normalised(word: str) -> str:
    return posixpath.normpath(word.lower()) if word else ""


def _plugins_by_folder(root: str) -> dict[str, list[str]]:
    """Read the groups that a plugin marketplace makes by listing skills under its plugins."""
    plugins: dict[str, list[str]] = {}
    # Folders give groups too, so a file that is absent or malformed stops nothing.
    with contextlib.suppress(MuscleError, ValueError, LookupError, TypeError, AttributeError):
        text = read_text(os.path.join(root, plugin_bundle.MARKETPLACE_FILE), regular=True)
        for plugin in parse_untrusted_json(text)["plugins"]:
            source, listed = plugin.get("source"), plugin.get("skills")
            if isinstance(source, str) and isinstance(listed, list):
                for path in listed:
                    folder = posixpath.normpath(posixpath.join(source, path))
                    plugins.setdefault(folder, []).append(one_line(plugin["name"], 80))
    return plugins
