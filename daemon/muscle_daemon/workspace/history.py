"""Find where a checkout stands in git's history, and which commit changed a piece of code."""

import os
from dataclasses import dataclass, field

from muscle_client.wire.files import read_or_empty
from muscle_client.wire.project import Project
from muscle_daemon.domain.text import shown_path
from muscle_daemon.workspace.git import Git

# A search walks history, and one review can close thousands of findings.
_MOST_SEARCHES = 100


@dataclass
class History:
    git: Git
    head: str | None
    branch: str
    """When no branch is checked out, the checkout's path is used as the branch name."""
    _answers: dict[tuple[str, ...], str | None] = field(default_factory=dict)

    @classmethod
    async def of(cls, project: Project, git: Git) -> "History":
        if not project.git_dir:
            return cls(git, None, shown_path(project.checkout))
        pointer = read_or_empty(os.path.join(project.git_dir, "HEAD"))
        branch = pointer.partition("refs/heads/")[2].strip() or project.checkout
        head = await git.line("rev-parse", "--quiet", "--verify", "HEAD")
        return cls(git, head, shown_path(branch))

    async def includes(self, commit: str | None) -> bool:
        if commit is None or self.head is None:
            return False
        return await self._ask("merge-base", "--is-ancestor", commit, self.head) is not None

    async def has(self, commit: str | None, path: str, code: str) -> bool:
        if not commit:
            return False
        return code in (await self._ask("cat-file", "blob", f"{commit}:{path}") or "")

    async def commit_that_moved(
        self, since: str | None, path: str, code: str
    ) -> tuple[str, str] | None:
        """Return the id and subject of the last commit after `since` to add or remove `code`."""
        searches = sum(question[0] == "log" for question in self._answers)
        if not code or searches > _MOST_SEARCHES:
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
        options = ("-1", "--format=%H %s", "--no-show-signature", "--no-textconv", *filters)
        output = await self._ask("log", *options, span, "--", path) or ""
        commit, _, subject = output.partition(" ")
        return (commit, subject.strip()) if commit else None

    async def _ask(self, *question: str) -> str | None:
        if question not in self._answers:
            done = await self.git.attempt(*question)
            self._answers[question] = None if done.status else done.stdout.decode(errors="replace")
        return self._answers[question]
