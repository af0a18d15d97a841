"""Show git history to a model: commits, blame and masked diffs.

git's own patches are never used. Both versions of a file are read whole and masked, and only then
compared, so a hunk in the middle of a private key shows nothing, and no diff driver runs.
"""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

import anyio
from pydantic import Field

from muscle_client.wire.decoding import decode
from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import Project
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.source import Hunk
from muscle_daemon.domain.text import one_line, split_lines
from muscle_daemon.domain.tool import RefusedError
from muscle_daemon.workspace import hunks, listing, notebooks, scope
from muscle_daemon.workspace.content import read_blobs
from muscle_daemon.workspace.git import nul_separated
from muscle_daemon.workspace.tree import Tree, shown, why_withheld

_LOG = ("log", "-z")
_BLAMED = re.compile(rb"(?m)^([0-9a-f]{40,64}) \d+ (\d+) (\d+)$")
_MOST_FILES = 20
_MARGIN = 3


class PastCommit(Record):
    commit: str
    date: str
    subject: str

    def __str__(self) -> str:
        return f"{self.commit[:12]} {self.date} {self.subject}"


class FileDiff(Record):
    file: str
    rows: list[str] = Field(description="`12|kept`, `13+|added`, `-|removed`, or a `[remark]`.")


class _Change(NamedTuple):
    path: str
    old_path: str
    old_blob: str | None
    blob: str | None
    on_disk: bool = False
    remark: str | None = None
    """The remark says why the file's text is not shown."""


class Past:
    def __init__(self, project: Project, tree: Tree, head: str, scratch: str) -> None:
        self.head = head
        self.boundary = set[str]()
        """The boundary holds the commits of a shallow clone whose parents are missing."""
        self._project = project
        self._tree = tree
        self._scratch = scratch

    @classmethod
    async def of(cls, project: Project, tree: Tree, head: str, scratch: str) -> "Past":
        past = cls(project, tree, head, scratch)
        past.boundary = await scope.shallow_ends(tree.git, head, "--all")
        return past

    async def find(self, revision: str) -> PastCommit:
        try:
            commit = await scope.commit_named(self._tree.git, revision.strip())
        except MuscleError as error:
            raise RefusedError(error.message) from None
        return (await self.described([commit]))[0]

    async def described(self, commits: Sequence[str]) -> list[PastCommit]:
        """Return the date and subject of each commit. The commits must be given as full ids."""
        return await self._log("--no-walk=unsorted", *commits, "--") if commits else []

    async def latest(self, commits: Sequence[str]) -> str:
        """Return the newest of the commits, going by ancestry since a rebase equalises dates."""
        tips = await self._tree.ask_git("merge-base", "--independent", *commits)
        return (await self._log("-1", *tips.decode().split(), "--"))[0].commit

    async def message(self, commit: str) -> list[str]:
        text = await self._tree.ask_git(*_LOG, "-1", "--format=%B", commit, "--")
        return split_lines(self._tree.mask(text.decode(errors="replace").strip("\0\n")[:100_000]))

    async def log(self, paths: Sequence[str], most: int) -> list[PastCommit]:
        """Return the latest commits that changed any of the paths, or any file if given none."""
        return await self._log(f"--max-count={most}", self.head, "--", *filter(None, paths))

    async def pickaxe(self, text: str, path: str, most: int) -> list[PastCommit]:
        """Return the latest commits that added or removed `text` in code that a model may see."""
        found: list[PastCommit] = []
        span = (f"--max-count={4 * most}", self.head, "--", path or ".")
        for commit in await self._log(f"-S{text}", *span):
            changes = await self._changes(commit.commit, path, f"-S{text}")
            sides = await self._texts(changes)
            if any(s[0].count(text) != s[1].count(text) for s in sides.values() if s):
                found.append(commit)
            if len(found) == most:
                break
        return found

    async def blame(self, path: str, first: int, last: int) -> dict[int, PastCommit | None]:
        """Map each line to the last commit that changed it, or to None if it is uncommitted."""
        await self._tree.lines(path)  # This raises if the file may not be read.
        options = ("--incremental", f"-L{first},{last}")
        rows = _BLAMED.findall(await self._tree.ask_git("blame", *options, "--", path))
        ids = sorted({commit.decode() for commit, _, _ in rows if commit.strip(b"0")})
        commits = {commit.commit: commit for commit in await self.described(ids)}
        return {
            number: commits.get(commit.decode())
            for commit, start, count in sorted(rows, key=lambda row: int(row[1]))
            for number in range(int(start), int(start) + int(count))
        }

    async def diff(self, commit: str, path: str = "") -> list[FileDiff]:
        """Return the masked diff of a commit against its first parent."""
        if commit in self.boundary:
            raise RefusedError("This clone is shallow and ends there, so its change is unknown.")
        return await self._compared(await self._changes(commit, path))

    async def uncommitted(self, folder: str, first: Sequence[str]) -> list[FileDiff]:
        """Return the uncommitted diffs of the files in `first`, then of those under `folder`."""
        whole, focus = scope.Scope("changed", "", self.head), scope.Scope("folder", folder)
        entries = await listing.list_entries(self._project, self._tree.git, whole, self._scratch)
        changes = [
            _Change(e.path, e.old_path or e.path, e.old_blob, None, True, e.skip or e.problem)
            for e in sorted(entries, key=lambda e: (e.path not in first, e.old_blob is None))
            if e.path in first or focus.holds(e.path)
        ]
        return await self._compared([_mark_withheld(change) for change in changes])

    async def _log(self, *arguments: str) -> list[PastCommit]:
        output = await self._tree.ask_git(*_LOG, "--format=%H %cs %s", *arguments)
        rows = [row.split(" ", 2) for row in output.decode(errors="replace").split("\0")[:-1]]
        return [
            PastCommit(commit=sha, date=date, subject=one_line(self._tree.mask(text[:20_000]), 160))
            for sha, date, text in rows
        ]

    async def _changes(self, commit: str, path: str, *filters: str) -> list[_Change]:
        parent = await self._tree.git.line("rev-parse", "--quiet", "--verify", f"{commit}^")
        options = ("-r", "-z", "--raw", "--no-abbrev", "--no-commit-id", "-M", "--no-textconv")
        sides = (parent or "--root", commit, "--", path or ".")
        output = await self._tree.ask_git("diff-tree", *options, *filters, *sides)
        fields, changes = iter(os.fsdecode(output).split("\0")[:-1]), []
        for header in fields:
            *modes, old_blob, blob, status = header.lstrip(":").split()
            old_path = next(fields)
            new_path = next(fields) if status[0] == "R" else old_path
            old, new = (name if name.strip("0") else None for name in (old_blob, blob))
            regular = all(mode.startswith(("100", "000")) for mode in modes)
            remark = None if regular else "symbolic link or submodule"
            changes.append(_mark_withheld(_Change(new_path, old_path, old, new, remark=remark)))
        ignored = await self._ignored([c.path for c in changes if c.path not in self._tree.paths])
        return [c._replace(remark="git ignores it") if c.path in ignored else c for c in changes]

    async def _ignored(self, paths: Sequence[str]) -> set[str]:
        """Return the paths that git now ignores, such as files once committed by mistake."""
        root = self._tree.git.root
        # git will not say for a path that is now behind a link, so that counts as ignored.
        linked = {p for p in paths if os.path.realpath(d := os.path.dirname(f"{root}/{p}")) != d}
        if not (asked := [f"./{path}" for path in paths if path not in linked]):
            return linked
        git = self._tree.git.using(GIT_LITERAL_PATHSPECS="0")
        command = ("check-ignore", "-z", "--no-index", "--stdin")
        found = os.fsdecode(await git.run(*command, stdin=nul_separated(asked), accept=1)).split(
            "\0"
        )
        return linked | {path.removeprefix("./") for path in found}

    async def _texts(self, changes: Sequence[_Change]) -> dict[_Change, tuple[str, str] | None]:
        """Map the first few changes that may be shown to their masked (old, new) texts.

        A change maps to None if either version is binary, too large or missing.
        """
        changes = [change for change in changes if not change.remark][:_MOST_FILES]
        wanted = {blob for change in changes for blob in (change.old_blob, change.blob) if blob}
        blobs = await read_blobs(self._tree.git, wanted, self._tree.most_bytes)

        def stored(path: str, blob: str | None) -> str | None:
            data = blobs.get(blob) if blob else b""
            text = decode(data) if isinstance(data, bytes) else None
            return text and notebooks.code_only(path, text)

        def masked(change: _Change) -> tuple[str, str] | None:
            try:
                on_disk = self._tree.text_of(change.path) if change.on_disk else None
            except RefusedError:
                return None
            new = on_disk if change.on_disk else stored(change.path, change.blob)
            if new is None or (old := stored(change.old_path, change.old_blob)) is None:
                return None
            # A secret that either version gives away is hidden in both.
            known = self._tree.mask_file(change.path, new).values
            before = self._tree.mask_file(change.old_path, old, known)
            return before.text, self._tree.mask_file(change.path, new, before.values).text

        return await anyio.to_thread.run_sync(lambda: {c: masked(c) for c in changes})

    async def _compared(self, changes: Sequence[_Change]) -> list[FileDiff]:
        sides = await self._texts(changes)
        texts = {change: pair for change, pair in sides.items() if pair}
        compared = await hunks.compare(self._tree.git, list(texts.values()), self._scratch)
        found, diffs = dict(zip(texts, compared, strict=True)), []
        for change in changes:
            if change in texts:
                old, new = map(split_lines, texts[change])
                rows = _diff_rows(old, new, found[change]) or ["[no visible line changed]"]
            elif change in sides or change.remark:
                rows = [f"[not shown: {change.remark or 'binary, too large or unreadable'}]"]
            else:
                rows = ["[cut: too many files]"]
            if change.old_path != change.path:
                rows.insert(0, f"[was {one_line(change.old_path, 400)}]")
            diffs.append(FileDiff(file=one_line(change.path, 400), rows=rows))
        return diffs


def diff_text(diffs: Sequence[FileDiff]) -> str:
    return "\n".join(row for diff in diffs for row in (f"FILE {diff.file}", *diff.rows))


def _mark_withheld(change: _Change) -> _Change:
    reason = why_withheld(change.path) or why_withheld(change.old_path)
    return change._replace(remark=reason or change.remark)


def _diff_rows(old: Sequence[str], new: Sequence[str], changed: Sequence[Hunk]) -> list[str]:
    gone = {h.start: old[h.old_start - 1 : h.old_start - 1 + h.removed] for h in changed}
    added = {hunk.start + offset for hunk in changed for offset in range(hunk.added)}
    near = {n for h in changed for n in range(h.start - _MARGIN, h.start + h.added + _MARGIN)}
    rows: list[str] = []
    for number in sorted(n for n in near if 0 < n <= len(new) + 1):
        if rows and number - 1 not in near:
            rows.append("[...]")
        rows += [f"-|{shown(line)}" for line in gone.get(number, [])]
        if number <= len(new):
            rows.append(f"{number}{'+' if number in added else ''}|{shown(new[number - 1])}")
    return rows
