"""What the project tells those who work on it: CLAUDE.md, AGENTS.md, and instructions by path."""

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
        """Those of the root come first, so that requests share as long a start as they can."""
        above = {name for path in paths for name in _beside(path) if name in self.files}
        texts: dict[str, str] = {}
        for name in sorted(above, key=lambda name: (name.count("/"), name)):
            texts.setdefault(self.files[name], name)  # One is often a copy of the other.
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
    """With `base`, as they were in that commit: a branch does not write its own review's rules."""
    files = {}
    for name in sorted({name for path in paths for name in _beside(path)} & tree.paths.keys()):
        with contextlib.suppress(RefusedError):
            if base:
                data = await tree.ask_git("cat-file", "blob", f"{base}:{name}")
                text = tree.mask_file(name, (decode(data) or "")[:_LONGEST]).text
            else:
                text = "\n".join(await tree.lines(name))
            # What muscle published is sent as lessons, and changes too often for a cache's key.
            text = skipping.without_our_block(text).removeprefix("@AGENTS.md")
            if settings.guideline_bytes and text.strip():
                files[name] = quoted(text)
    instructions = {glob: quoted(tree.mask(text)) for glob, text in settings.instructions.items()}
    return Guidelines(files, instructions, settings.guideline_bytes)


def quoted(text: str) -> str:
    """So that no line of it can pass for a heading of ours."""
    lines = plain(text.replace("\r\n", "\n"), _LONGEST).split("\n")
    return "\n".join(f"> {line.rstrip()}" for line in lines if line.strip())


def _beside(path: str) -> list[str]:
    folders = globs.folders_above(path)
    return [f"{folder}/{name}".lstrip("/") for folder in folders for name in HOST_FILES]
