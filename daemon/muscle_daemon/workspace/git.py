"""Run git commands that read a checkout without changing anything in it."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import Project, git_environment, is_within, resolve
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.text import one_line
from muscle_daemon.system import process

# `core.fsmonitor` would let the repository's configuration name a program for git to run.
_SAFE_CONFIG = ("-c", "core.fsmonitor=false", "-c", "core.splitIndex=false", "-c", "gc.auto=0")


@dataclass(frozen=True)
class Git:
    root: str
    env: Mapping[str, str] = field(repr=False)

    @classmethod
    def of(cls, project: Project, caller: Caller) -> "Git":
        env = git_environment(caller.env)
        # During `git commit -a` or `git commit FILE`, what is staged is in a temporary index.
        if project.git_dir and (index := caller.env.get("GIT_INDEX_FILE")):
            index = resolve(project.checkout, index)
            if is_within(index, project.git_dir) and os.path.isfile(index):
                env["GIT_INDEX_FILE"] = index
        return cls(project.checkout, env | {"LC_ALL": "C"})

    def using(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    @property
    def program(self) -> str | None:
        return process.find_program("git", self.env)

    @property
    def command(self) -> list[str]:
        """Return the start of every command line."""
        if (program := self.program) is None:
            hint = "Install git and try again."
            raise MuscleError("GIT_MISSING", "git is not on your PATH.", hint)
        return [program, *_SAFE_CONFIG]

    async def attempt(self, *arguments: str, stdin: bytes = b"") -> process.Completed:
        try:
            command = [*self.command, *arguments]
            return await process.run(command, cwd=self.root, env=self.env, stdin=stdin)
        except process.ProcessError as error:
            raise git_failed(str(error)) from error

    async def run(self, *arguments: str, stdin: bytes = b"", accept: int = 0) -> bytes:
        done = await self.attempt(*arguments, stdin=stdin)
        if done.status not in (0, accept):
            raise git_failed(done.complaint)
        return done.stdout

    async def line(self, *arguments: str) -> str | None:
        """Run a git query and return the line that it prints, or None if git has no answer."""
        done = await self.attempt(*arguments)
        if done.status > 1:
            raise git_failed(done.complaint)
        return None if done.status else os.fsdecode(done.stdout).strip()

    async def fields(self, *arguments: str, stdin: bytes = b"") -> list[str]:
        return os.fsdecode(await self.run(*arguments, stdin=stdin)).split("\0")[:-1]


def nul_separated(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def git_failed(cause: str) -> MuscleError:
    hint = "Check that `git status` works in this checkout."
    return MuscleError("GIT_FAILED", f"git failed: {one_line(cause, 300)}", hint)
