"""Run git commands that read a checkout without changing anything in it."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import Project, git_environment, is_within, resolve
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.text import one_line
from muscle_daemon.system import process
from muscle_daemon.workspace.git_settings import OVERRIDES, with_plain_output

OLDEST_GIT = (2, 31)

_new_enough: set[str] = set()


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
        return cls(project.checkout, env)

    def using(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    def inside(self, folder: str) -> "Git":
        """Return a Git for the submodule or nested repository in this folder of the checkout."""
        own = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
        env = {name: value for name, value in self.env.items() if name not in own}
        return Git(os.path.join(self.root, folder), env)

    @property
    def program(self) -> str | None:
        return process.find_program("git", self.env)

    @property
    def command(self) -> list[str]:
        """Return the start of every command line."""
        if (program := self.program) is None:
            hint = "Install git and try again."
            raise MuscleError("GIT_MISSING", "git is not on your PATH.", hint)
        return [program, *OVERRIDES]

    async def attempt(self, *arguments: str, stdin: bytes = b"") -> process.Completed:
        done = await self._start(with_plain_output(arguments), stdin)
        # Asking for the version only after an error saves a process on the ordinary path.
        if done.status > 127 and self.program not in _new_enough:
            await self.checked_version()
        return done

    async def checked_version(self) -> str:
        """Return what `git --version` prints, or raise if that git is too old."""
        text = (await self._start(["--version"], b"")).stdout.decode(errors="replace").strip()
        found = re.search(r"(\d+)\.(\d+)", text)
        if found and (int(found[1]), int(found[2])) < OLDEST_GIT:
            oldest = ".".join(map(str, OLDEST_GIT))
            message = f"muscle needs git {oldest} or newer, and {self.program} is {found[0]}."
            raise MuscleError("GIT_TOO_OLD", message, "Put a newer git first on your PATH.")
        _new_enough.add(self.command[0])
        return text

    async def _start(self, arguments: list[str], stdin: bytes) -> process.Completed:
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
