"""A throwaway project in which muscle's own commands run, with a memory of its own."""

import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import anyio

from muscle_client.wire.project import Project, git_environment, locate, without_repository
from muscle_daemon.domain.caller import Caller
from muscle_daemon.evaluation.cases import Commit
from muscle_daemon.jobs.job import Job
from muscle_daemon.models.budget import Cap
from muscle_daemon.models.endpoint import Endpoint
from muscle_daemon.models.session import Session
from muscle_daemon.store import schema
from muscle_daemon.store.database import Database
from muscle_daemon.system import settings as known_settings
from muscle_daemon.system.configuration import Configuration
from muscle_daemon.system.scratch import scratch_folder
from muscle_daemon.system.settings import ModelSettings, Settings
from muscle_daemon.workflows.services import Request, Services
from muscle_daemon.workspace.git import Git

Perform = Callable[[Request, str, dict[str, Any]], Awaitable[dict[str, Any]]]
"""Runs an operation by name, to its end."""

_FIT_TO_THE_MODEL = ("bundle_bytes", "context_bytes")


@dataclass(frozen=True)
class Sponsor:
    """The caller's side of a sandbox: whose model it asks, and whose job pays."""

    request: Request
    job: Job
    settings: Settings
    perform: Perform


@dataclass(frozen=True)
class _Inside(Request):
    sponsor: Sponsor

    def configuration(self, *, trust_project: bool = False) -> Configuration:
        """The defaults, so that scores can be compared, with the caller's model."""
        theirs = self.sponsor.settings
        sizes = {f"review.{name}": getattr(theirs.review, name) for name in _FIT_TO_THE_MODEL}
        ours = known_settings.build(sizes | {"publish.enabled": False, "review.linters": False})
        return Configuration(ours.model_copy(update={"model": theirs.model}), {}, [])

    def session(
        self, endpoint: Endpoint, settings: ModelSettings, job: Job, cap: Cap | None = None
    ) -> Session:
        return self.sponsor.request.session(endpoint, settings, self.sponsor.job, cap)


@dataclass(frozen=True)
class Sandbox:
    sponsor: Sponsor
    services: Services
    home: str

    async def run(self, name: str, *, with_model: bool = False, **params: Any) -> dict[str, Any]:
        """Only a command `with_model` sees the caller's own folder, where the keys are."""
        project, env = self.services.project, without_repository(self.sponsor.request.caller.env)
        if not with_model:
            env |= {"MUSCLE_PROVIDER": "none", "MUSCLE_HOME": self.home}
        elif chosen := env.get("MUSCLE_HOME"):
            env["MUSCLE_HOME"] = os.path.join(self.sponsor.request.caller.cwd, chosen)
        caller = Caller(project.checkout, project.checkout, env)
        # What was read is forgotten too, as the files change faster than their times do.
        services = replace(self.services, files=type(self.services.files)())
        return await self.sponsor.perform(
            _Inside(services, project, caller, self.sponsor), name, params
        )


@contextlib.asynccontextmanager
async def around(sponsor: Sponsor, root: str) -> AsyncIterator[Sandbox]:
    """Its state lies outside `root`, whose own `.muscle` may be anything."""
    outer = sponsor.request.services
    async with scratch_folder(outer.address.scratch) as folder:
        folder, found = os.path.realpath(folder), locate(root)
        project = Project(root, folder, found.git_dir, found.common_dir)
        os.mkdir(project.state)
        await anyio.to_thread.run_sync(schema.create_throwaway, project.database)
        with contextlib.closing(Database(project.database, throwaway=True)) as database:
            services = Services(
                project,
                False,
                outer.address,
                outer.log,
                database,
                outer.runner,
                outer.stop,
                outer.errands,
            )
            yield Sandbox(sponsor, services, os.path.join(folder, "home"))


@contextlib.asynccontextmanager
async def repository(request: Request, commits: Sequence[Commit]) -> AsyncIterator[Git]:
    """With these commits in a row on `main`, and none checked out."""
    async with scratch_folder(request.services.address.scratch) as folder:
        os.mkdir(root := os.path.join(os.path.realpath(folder), "project"))
        unconfigured = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        git = Git(root, git_environment(request.caller.env) | unconfigured)
        await git.run("init", "--quiet", "--template=")
        await git.run("symbolic-ref", "HEAD", "refs/heads/unborn")
        await git.run("fast-import", "--quiet", stdin=b"".join(map(_imported, commits)))
        yield git


def _imported(commit: Commit) -> bytes:
    def data(text: str) -> bytes:
        return b"data %d\n%s\n" % (len(text.encode()), text.encode())

    head = b"commit refs/heads/main\ncommitter muscle <> 1700000000 +0000\n" + data(commit.subject)
    files = (b"M 644 inline %s\n%s" % (p.encode(), data(text)) for p, text in commit.tree.items())
    return head + b"deleteall\n" + b"".join(files)
