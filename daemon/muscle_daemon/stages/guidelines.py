"""Load a project's guidelines for the model, from the files in which its agents find theirs."""

import contextlib
import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from muscle_daemon.domain import globs
from muscle_daemon.domain.host_files import HOST_FILES
from muscle_daemon.domain.text import one_line, plain
from muscle_daemon.domain.tool import RefusedError, clipped
from muscle_daemon.stages import trimming
from muscle_daemon.system import yaml_text
from muscle_daemon.system.settings import ReviewSettings
from muscle_daemon.workspace import skipping
from muscle_daemon.workspace.tree import Tree

_LONGEST = 200_000
_INSTRUCTION_BYTES = 6000
_DEEPEST_IMPORT = 5
_MOST_FILES = 100
_NAMES = (*HOST_FILES, ".claude/CLAUDE.md")
_RULE_FILE = re.compile(r"(?:(.*)/)?\.claude/rules/.*\.md")
_FRONT_MATTER = re.compile(r"(?s)\A---\n(.*?)\n---(?:\n|\Z)")
_CODE = re.compile(r"(?s)```.*?```|`[^`\n]*`")
_IMPORT = re.compile(r"(?<![^\s(])@([\w./-]*\w)")


class Guidelines(NamedTuple):
    files: Mapping[str, str]
    instructions: Mapping[str, str]
    room: int
    applies_to: Mapping[str, Collection[str]] = {}
    """Maps rule files and imported files to their paths. Any other file applies to its folder."""

    def of(self, paths: Sequence[str]) -> str:
        return self.fitted(paths)[0]

    def fitted(self, paths: Sequence[str]) -> tuple[str, list[str]]:
        """Return the guidelines for some paths, and a warning for each file that had to be cut."""
        names = {name for path in paths for name in _guideline_paths(path) if name in self.files}
        names |= {name for name, own in self.applies_to.items() if any(p in own for p in paths)}
        texts: dict[str, str] = {}
        # The root's come first, so that prompts share a prefix.
        for name in sorted(names & self.files.keys(), key=lambda name: (name.count("/"), name)):
            texts.setdefault(self.files[name], name)  # AGENTS.md is often a copy of CLAUDE.md.
        kept = trimming.fit({name: text for text, name in texts.items()}, self.room)
        parts = [f"From {name}:\n{each.text}" for name, each in kept.items()]
        by_path = [
            f"For {one_line(glob, 200)}:\n{text}"
            for glob, text in self.instructions.items()
            if any(globs.matches(glob, path) for path in paths)
        ]
        warnings = [
            f"The model was not shown all of {name} (see review.guideline_bytes). Cut: {each.cut}."
            for name, each in kept.items()
            if each.cut
        ]
        parts.append(clipped("\n".join(by_path), _INSTRUCTION_BYTES))
        return "\n".join(filter(None, parts)), warnings


async def load(
    tree: Tree, paths: Collection[str], settings: ReviewSettings, base: str | None
) -> Guidelines:
    """Load guidelines, from the `base` commit if given so a branch cannot set its own rules."""
    instructions = {glob: quoted(tree.mask(text)) for glob, text in settings.instructions.items()}
    if not settings.guideline_bytes:
        return Guidelines({}, instructions, 0)
    if base:
        tree = await tree.at(base)
        tree.leave_out(settings.exclude)
    reach: dict[str, set[str]] = {}
    for path in paths:
        for name in filter(tree.paths.__contains__, _guideline_paths(path)):
            reach.setdefault(name, set()).add(path)
    for rule in filter(None, map(_RULE_FILE.fullmatch, tree.paths)):
        reach[rule[0]] = _covered(await _text(tree, rule[0]), rule[1] or "", paths)
    files: dict[str, str] = {}
    pending = [(name, own, 0) for name, own in sorted(reach.items()) if own]
    while pending and len(files) < _MOST_FILES:
        name, own, depth = pending.pop(0)
        text = _FRONT_MATTER.sub("", await _text(tree, name))
        for written in _IMPORT.findall(_CODE.sub("", text)) if depth < _DEEPEST_IMPORT else []:
            imported = posixpath.normpath(posixpath.join(posixpath.dirname(name), written))
            if imported in tree.paths:
                text = re.sub(rf"(?m)^@{re.escape(written)}[ \t]*$", "", text)
                if not own <= reach.setdefault(imported, set()):
                    reach[imported] |= own
                    pending.append((imported, own, depth + 1))
        if text.strip():
            files[name] = quoted(text)
    return Guidelines(files, instructions, settings.guideline_bytes, reach)


def quoted(text: str) -> str:
    """Prefix every line with `>`, so that none can pass for one of the prompt's own headings."""
    lines = plain(text.replace("\r\n", "\n"), _LONGEST).split("\n")
    return "\n".join(f"> {line.rstrip()}" for line in lines if line.strip())


def _guideline_paths(path: str) -> list[str]:
    folders = globs.folders_above(path)
    return [f"{folder}/{name}".lstrip("/") for folder in folders for name in _NAMES]


async def _text(tree: Tree, name: str) -> str:
    with contextlib.suppress(RefusedError):
        # muscle's own block is sent as guidance, and changes too often for a cache key.
        return skipping.without_our_block("\n".join(await tree.lines(name))[:_LONGEST])
    return ""


def _covered(rule: str, folder: str, paths: Collection[str]) -> set[str]:
    """Return the paths that a rule file is about, by its folder and its `paths:` front matter."""
    prefix = f"{folder}/".lstrip("/")
    inside = {path for path in paths if path.startswith(prefix)}
    if not (patterns := _patterns(rule)):
        return inside
    return {path for path in inside if globs.select(patterns, path[len(prefix) :])}


def _patterns(rule: str) -> list[str]:
    front = _FRONT_MATTER.match(rule)
    try:
        # Hosts accept a glob without quotes, though in YAML a leading `*` is an alias.
        fields = yaml_text.load(re.sub(r"(?m)(?<=[:-] )(\*.*)", r'"\1"', front[1])) if front else {}
    except yaml_text.InvalidYamlError:
        return []
    given = fields.get("paths") if isinstance(fields, dict) else None
    listed = globs.split(given) if isinstance(given, str) else given
    return [*map(str, listed)] if isinstance(listed, list) else []
