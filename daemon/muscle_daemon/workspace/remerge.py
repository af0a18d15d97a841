"""Do a change's merges again, to get the tree that it would have if its author had written nothing.

`git merge-tree` would do most of this, but needs git 2.38, runs the repository's merge drivers and
leaves conflicts unresolved.
"""

import os
from dataclasses import dataclass, field

import anyio

from muscle_client.wire.decoding import decode
from muscle_daemon.system.scratch import put
from muscle_daemon.workspace import conflicts, content, raw_diff
from muscle_daemon.workspace.git import Git, git_failed
from muscle_daemon.workspace.merges import Side
from muscle_daemon.workspace.raw_diff import Difference, Version
from muscle_daemon.workspace.scope import Scope

_LARGEST = 5_000_000
_MOST_CONFLICTS = 127
"""`git merge-file` exits with the number of conflicts, up to this."""


@dataclass
class Remerge:
    git: Git
    """This must write its objects to a throwaway folder."""
    folder: str
    scope: Scope
    changes: list[Difference]
    """These lead from the scope's base to its result."""
    texts: dict[str, bytes] = field(default_factory=dict)
    """These are the merged files, by the ids of their blobs, which the repository lacks."""

    async def tree(self, base: str) -> str:
        index = self.git.using(GIT_INDEX_FILE=os.path.join(self.folder, "merged-index"))
        quietly = ("-c", "core.sparseCheckout=false", "-c", f"core.hooksPath={os.devnull}")
        await index.run(*quietly, "read-tree", base)
        for side in self.scope.merged:
            versions = await self._merge(base, side)
            rows = os.fsencode("".join(f"{v.mode} {v.id}\t{v.path}\0" for v in versions))
            await index.run(*quietly, "update-index", "-z", "--index-info", stdin=rows)
            base = (await index.run(*quietly, "write-tree", "--missing-ok")).decode().strip()
        return base

    async def _merge(self, tree: str, side: Side) -> list[Version]:
        """List the versions to put in a tree in order to merge a side into it."""
        fork = side.fork or await raw_diff.empty_tree(self.git)
        ours = {each.old.path: each.new for each in await raw_diff.between(self.git, fork, tree)}
        results = {each.new.path: each.new for each in self.changes}
        removed, added = [], []
        for _, old, theirs in await raw_diff.between(self.git, fork, side.tip):
            mine = ours.get(old.path, old)
            if mine == theirs:
                continue
            path = mine.path if theirs.path == old.path else theirs.path
            # Where both sides renamed a file, its author has picked one of the names.
            path = mine.path if path not in results and mine.path != old.path else path
            chosen = await self._version(old, mine, theirs, results.get(path))
            removed.append(mine._replace(mode="0"))
            if chosen.exists:
                added.append(chosen._replace(path=path))
        return removed + added

    async def _version(
        self, old: Version, mine: Version, theirs: Version, result: Version | None
    ) -> Version:
        if mine.id == old.id:
            return theirs
        # Without a result the file is as it was on our side, and no part of the change.
        if theirs.id in (old.id, mine.id) or result is None:
            return mine
        if not (mine.is_file and theirs.is_file and result.is_file):
            return theirs if theirs.mode == result.mode else mine
        texts = await self._read(mine, old, theirs, result)
        if texts is None:
            return theirs if theirs.id == result.id else mine
        data = (await self._merged_text(*texts)).encode()
        blob = (await self.git.run("hash-object", "-w", "--stdin", stdin=data)).decode().strip()
        self.texts[blob] = data
        return mine._replace(id=blob)

    async def _read(self, *versions: Version) -> list[str] | None:
        """Return the text of each version, or None if one is binary, too large or unreadable."""
        stored = {version.id for version in versions if version.id.strip("0")}
        blobs = await content.read_blobs(self.git, stored, _LARGEST)

        def text_of(version: Version) -> str | None:
            if not version.is_file:
                return ""
            if version.id in stored:
                data = blobs.get(version.id)
                return decode(data) if isinstance(data, bytes) else None
            try:
                with open(os.path.join(self.git.root, version.path), "rb") as file:
                    return decode(file.read(_LARGEST))
            except OSError:
                return None

        texts = await anyio.to_thread.run_sync(lambda: [*map(text_of, versions)])
        return None if None in texts else [text or "" for text in texts]

    async def _merged_text(self, ours: str, old: str, theirs: str, result: str) -> str:
        texts = {"ours": ours, "old": old, "theirs": theirs}
        for name, text in texts.items():
            put(self.folder, name, text if text[-1:] in ("", "\n") else text + "\n")
        paths = (os.path.join(self.folder, name) for name in texts)
        # Other styles keep only once the lines that both sides added, such as a closing brace.
        options = ("--stdout", "--quiet", "--diff3", f"--marker-size={conflicts.MARKER_SIZE}")
        done = await self.git.attempt("merge-file", *options, *paths)
        if not 0 <= done.status <= _MOST_CONFLICTS:
            raise git_failed(done.complaint)
        return await anyio.to_thread.run_sync(conflicts.resolved_like, done.stdout.decode(), result)
