"""Load a project's guidelines for the model: CLAUDE.md, AGENTS.md, and instructions by path."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from muscle_client.wire.decoding import decode
from muscle_daemon.domain import globs
from muscle_daemon.domain.memory import HOST_FILES
from muscle_daemon.domain.text import one_line, plain
from muscle_daemon.domain.tool import RefusedError, clipped
from muscle_daemon.system.settings import ReviewSettings
from muscle_daemon.workspace import skipping
from muscle_daemon.workspace.tree import Tree

_LONGEST = 200_000
_INSTRUCTION_BYTES = 6000


class Guidelines(NamedTuple):
    files: Mapping[str, str]
    instructions: Mapping[str, str]
    room: int

    def of(self, paths: Sequence[str]) -> str:
        """Return the guidelines for some paths, the root's first so that prompts share a prefix."""
        above = {name for path in paths for name in _guideline_paths(path) if name in self.files}
        texts: dict[str, str] = {}
        for name in sorted(above, key=lambda name: (name.count("/"), name)):
            texts.setdefault(self.files[name], name)  # AGENTS.md is often a copy of CLAUDE.md.
        shares, room = {}, self.room
        for index, text in enumerate(sorted(texts, key=len)):
            shares[text] = min(len(text.encode()), room // (len(texts) - index))
            room -= shares[text]
        parts = [f"From {name}:\n{clipped(text, shares[text])}" for text, name in texts.items()]
        by_path = [
            f"For {one_line(glob, 200)}:\n{text}"
            for glob, text in self.instructions.items()
            if any(globs.matches(glob, path) for path in paths)
        ]
        return "\n".join(filter(None, [*parts, clipped("\n".join(by_path), _INSTRUCTION_BYTES)]))


async def load(
    tree: Tree, paths: Collection[str], settings: ReviewSettings, base: str | None
) -> Guidelines:
    """Load guidelines, from the `base` commit if given so a branch cannot set its own rules."""
    files = {}
    wanted = {name for path in paths for name in _guideline_paths(path)}
    for name in sorted(wanted & tree.paths.keys()):
        with contextlib.suppress(RefusedError):
            if base:
                data = await tree.ask_git("cat-file", "blob", f"{base}:{name}")
                text = tree.mask_file(name, (decode(data) or "")[:_LONGEST]).text
            else:
                text = "\n".join(await tree.lines(name))
            # muscle's own block is sent as guidance, and changes too often for a cache key.
            text = skipping.without_our_block(text).removeprefix("@AGENTS.md")
            if settings.guideline_bytes and text.strip():
                files[name] = quoted(text)
    instructions = {glob: quoted(tree.mask(text)) for glob, text in settings.instructions.items()}
    return Guidelines(files, instructions, settings.guideline_bytes)


def quoted(text: str) -> str:
    """Prefix every line with `>`, so that none can pass for one of the prompt's own headings."""
    lines = plain(text.replace("\r\n", "\n"), _LONGEST).split("\n")
    return "\n".join(f"> {line.rstrip()}" for line in lines if line.strip())


def _guideline_paths(path: str) -> list[str]:
    folders = globs.folders_above(path)
    return [f"{folder}/{name}".lstrip("/") for folder in folders for name in HOST_FILES]
