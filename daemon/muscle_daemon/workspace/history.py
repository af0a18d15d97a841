"""Find where a checkout stands in git's history, and which commit changed a piece of code."""

import contextlib
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from muscle_client.wire.project import Project
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import shown_path
from muscle_daemon.workspace import content, sparse
from muscle_daemon.workspace.git import Git

# A search walks history, and one review can close thousands of findings.
_MOST_SEARCHES = 100
_MOST_EDITS = 40
_MOST_STASHES = 20
_MOST_MOVES = 200
_WRITTEN_BY_MUSCLE = (".muscle", ".claude", ".agents", "CLAUDE.md", "AGENTS.md")


class FileCommit(NamedTuple):
    id: str
    parents: list[str]
    subject: str


@dataclass
class History:
    git: Git
    head: str | None
    branch: str
    """When no branch is checked out, the checkout's path is used as the branch name."""
    _answers: dict[tuple[str, ...], str | None] = field(default_factory=dict)
    checkout: str = ""
    """This is the path of a linked worktree. It is empty for the main checkout, which may move."""
    git_dir: str | None = None
    read_at: float = field(default_factory=time.time)
    _files: dict[tuple[str, str], Source | None] = field(default_factory=dict)
    _renames: dict[str, dict[str, str]] = field(default_factory=dict)
    _left_out: dict[str, str] | None = None

    @classmethod
    async def of(cls, project: Project, git: Git) -> "History":
        if not project.git_dir:
            return cls(git, None, shown_path(project.checkout))
        done = await git.attempt("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")
        if done.status:  # There is no commit yet.
            head, name = None, await git.line("symbolic-ref", "--quiet", "HEAD") or ""
        else:
            head, name = os.fsdecode(done.stdout).split("\n")[:2]
        branch = shown_path(name.partition("refs/heads/")[2] or project.checkout)
        checkout = "" if project.checkout == project.home else shown_path(project.checkout)
        return cls(git, head, branch, checkout=checkout, git_dir=project.git_dir)

    @property
    def has_git(self) -> bool:
        return self.git_dir is not None

    async def knows(self, commit: str) -> bool:
        return await self._ask("cat-file", "-e", f"{commit}^{{commit}}") is not None

    async def file_at(self, commit: str | None, path: str) -> Source | None:
        await self.read_files([(commit, path)])
        return self._files.get((commit or "", path))

    async def read_files(self, wanted: Iterable[tuple[str | None, str]]) -> None:
        """Read the text files that these commits have at these paths, and keep for `file_at`."""
        keys = {(commit, path) for commit, path in wanted if commit and "\n" not in path}
        if not self.has_git or not (new := [key for key in keys if key not in self._files]):
            return
        names = os.fsencode("".join(f"{commit}:{path}\n" for commit, path in new))
        # A partial clone fails here if it cannot fetch a version, which then counts as unknown.
        listed = (await self.git.attempt("cat-file", "--batch-check", stdin=names)).stdout
        rows = [row.rsplit(" ", 2) for row in os.fsdecode(listed).split("\n")[:-1]]
        ids = {key: row[0] for key, row in zip(new, rows, strict=False) if row[1:2] == ["blob"]}
        blobs = await content.read_blobs(self.git, set(ids.values()), content.LARGEST_FILE)
        for key in new:
            data = blobs.get(ids.get(key, ""))
            found = content.from_bytes(key[1], data) if isinstance(data, bytes) else None
            self._files[key] = found.source(key[1]) if found else None

    async def edits(self, path: str, since: str | None, tip: str | None = None) -> list[FileCommit]:
        """List the latest commits that edited a file, after `since` and up to `tip` or HEAD."""
        if not (tip := tip or self.head) or tip == since:
            return []
        options = ("--format=%H %P%x00%s", "--full-history")
        span = (f"-{_MOST_EDITS}", "--ignore-missing", tip, *([f"^{since}"] if since else []))
        question = ("log", *options, *span, "--", path)
        if question not in self._answers and self._searches > _MOST_SEARCHES:
            return []
        rows = (row.partition("\0") for row in (await self._ask(*question) or "").split("\n")[:-1])
        found = [FileCommit(ids.split()[0], ids.split()[1:], subject) for ids, _, subject in rows]
        await self.read_files((each, path) for c in found for each in (c.id, *c.parents))
        return found

    async def new_name(self, path: str, since: str | None) -> str | None:
        """Return the name that git knows a file by, if it was renamed after a commit."""
        last = self.head
        if not await self.file_at(last, path):
            removals = await self.edits(path, since) if since else []
            last = next((parent for commit in removals for parent in commit.parents), None)
        if last and last not in self._renames:
            options = ("--cached", "--find-renames", "--diff-filter=R", "--name-status", "-z")
            fields = (await self._ask("diff-index", *options, last, "--") or "").split("\0")
            self._renames[last] = dict(zip(fields[1::3], fields[2::3], strict=False))
        return self._renames[last].get(path) if last else None

    async def stashes(self, since: float) -> list[str]:
        """List the commits that hold what was stashed after a time, untracked files included."""
        options = ("--walk-reflogs", f"-{_MOST_STASHES}")
        log = await self._ask("log", *options, "--format=%ct %H %P", "refs/stash", "--") or ""
        rows = (row.split() for row in log.splitlines())
        return [each for row in rows if int(row[0]) >= int(since) for each in (row[1], *row[4:])]

    async def has_only_committed_since(self, commit: str | None) -> bool:
        """Tell whether nothing but commits made in this checkout has moved HEAD on from one."""
        if commit == self.head:
            return True
        options = ("--walk-reflogs", f"-{_MOST_MOVES}")
        log = await self._ask("log", *options, "--format=%H %gs", "HEAD", "--") or ""
        moves = [row.partition(" ")[::2] for row in log.splitlines()]
        for (reached, how), (left, _) in zip(moves, [*moves[1:], (None, "")], strict=False):
            if reached != left and not how.startswith(("commit:", "commit (amend", "commit (init")):
                return False
            if left == commit:
                return True
        return False

    async def has_uncommitted_work(self) -> bool:
        """Tell whether any file differs from HEAD, other than muscle's own and the hosts' pages."""
        listed = await self._ask("status", "--porcelain", "--no-renames", "-z")
        tops = (row[3:].partition("/")[0] for row in (listed or "").split("\0") if row)
        return listed is None or any(top not in _WRITTEN_BY_MUSCLE for top in tops)

    def has_written_since(self, moment: float) -> bool:
        """Tell whether git may have written files since a time, as it then updates its index."""
        return self.index_time() > moment

    def index_time(self) -> float:
        with contextlib.suppress(OSError):
            return os.stat(f"{self.git_dir}/index").st_mtime if self.has_git else 0
        return 0

    async def left_out(self) -> dict[str, str]:
        """Return the files that a sparse checkout leaves out, with the ids of their contents."""
        if self._left_out is None:
            self._left_out = await sparse.left_out(self.git) if self.has_git else {}
        return self._left_out

    @property
    def _searches(self) -> int:
        return sum(question[0] == "log" for question in self._answers)

    async def includes(self, commit: str | None) -> bool:
        if commit is None or self.head is None:
            return False
        if commit == self.head:
            return True
        return await self._ask("merge-base", "--is-ancestor", commit, self.head) is not None

    async def has(self, commit: str | None, path: str, code: str) -> bool:
        if not commit:
            return False
        return code in (await self._ask("cat-file", "blob", f"{commit}:{path}") or "")

    async def commit_that_moved(
        self, since: str | None, path: str, code: str
    ) -> tuple[str, str] | None:
        """Return the id and subject of the last commit after `since` to add or remove `code`."""
        if not code or self._searches > _MOST_SEARCHES:
            return None
        return await self._latest(since, path, f"-S{code}")

    async def commit_that_edited(self, since: str | None, path: str) -> tuple[str, str] | None:
        """Return the last commit after `since` to edit a file, or None if the file is dirty."""
        if self.head in (None, since) or await self._ask("status", "--porcelain", "--", path) != "":
            return None
        return await self._latest(since, path)

    async def _latest(self, since: str | None, path: str, *filters: str) -> tuple[str, str] | None:
        if self.head is None or self.head == since:
            return None
        span = f"{since}..{self.head}" if since else self.head
        options = ("-1", "--format=%H %s", *filters)
        output = await self._ask("log", *options, span, "--", path) or ""
        commit, _, subject = output.partition(" ")
        return (commit, subject.strip()) if commit else None

    async def _ask(self, *question: str) -> str | None:
        if question not in self._answers:
            done = await self.git.attempt(*question)
            self._answers[question] = None if done.status else done.stdout.decode(errors="replace")
        return self._answers[question]
