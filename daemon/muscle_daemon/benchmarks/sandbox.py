"""Run muscle's own operations in a throwaway project that has a database of its own."""

import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import anyio
from sqlalchemy import Connection, select

from muscle_client.wire.project import Project, git_environment, locate, without_repository
from muscle_daemon.benchmarks.cases import PlantedCommit
from muscle_daemon.domain.caller import Caller
from muscle_daemon.jobs.job import Job
from muscle_daemon.models import usage
from muscle_daemon.models.agent import NewTask
from muscle_daemon.runtime.request import Request
from muscle_daemon.runtime.services import Services
from muscle_daemon.store import schema
from muscle_daemon.store.database import Database
from muscle_daemon.store.tables import model_calls
from muscle_daemon.system.configuration import Configuration
from muscle_daemon.system.home import home_of
from muscle_daemon.system.scratch import scratch_folder
from muscle_daemon.system.settings import Settings, build
from muscle_daemon.workspace.content import FileCache
from muscle_daemon.workspace.git import Git

Perform = Callable[[Request, Job, dict[str, Any]], Awaitable[dict[str, Any]]]
"""A function of this type runs the job's operation with the given parameters, to completion."""

_MODEL_DEPENDENT_SIZES = ("bundle_bytes", "context_bytes")


@dataclass(frozen=True)
class SandboxOwner:
    """The owner of a sandbox is the caller whose model it uses and whose job pays for that."""

    request: Request
    job: Job
    settings: Settings
    perform: Perform


@dataclass(frozen=True)
class _SandboxRequest(Request):
    settings: Settings
    owner: SandboxOwner

    async def park(self, job: Job, task: NewTask) -> str:
        return await self.owner.request.park(self.owner.job, task)

    def configuration(self, *, trust_project: bool = False) -> Configuration:
        return Configuration(self.settings, {}, [])


@dataclass(frozen=True)
class Sandbox:
    sponsor: SandboxOwner
    services: Services
    settings: Settings
    home: str

    async def run(self, name: str, *, with_model: bool = False, **params: Any) -> dict[str, Any]:
        """Run an operation. It sees the caller's home folder and keys only if `with_model`."""
        outer, project = self.sponsor.request.caller, self.services.project
        env = without_repository(outer.env)
        if not with_model:
            env |= {"MUSCLE_PROVIDER": "none", "MUSCLE_HOME": self.home}
        elif home := home_of(outer):
            env["MUSCLE_HOME"] = home
        # Use a fresh file cache, as the files change faster than their modification times show.
        services = replace(self.services, files=FileCache())
        caller = Caller(
            project.checkout, project.checkout, env, outer.provider if with_model else None
        )
        job = Job(name, project.checkout, params, "", self.sponsor.job.background, None)
        request = _SandboxRequest(services, project, caller, self.settings, self.sponsor)
        try:
            return await self.sponsor.perform(request, job, params)
        finally:
            with anyio.CancelScope(shield=True):
                await self._charge(job)

    async def _charge(self, job: Job) -> None:
        """Record the job's model calls as the owner's spending, whether or not it succeeded."""
        payer = self.sponsor.job
        query = select(*(model_calls.c[name] for name in usage.ModelCall._fields))
        calls = await self.services.database.read(
            lambda connection: connection.execute(query.filter_by(job_id=job.id)).all()
        )

        def record(connection: Connection) -> None:
            for call in calls:
                usage.record(connection, payer.id, usage.ModelCall(*call))

        if calls and payer.stored:
            await self.sponsor.request.database.write(record)


@contextlib.asynccontextmanager
async def open_sandbox(
    sponsor: SandboxOwner, root: str, *, lends: bool = False
) -> AsyncIterator[Sandbox]:
    """Create a sandbox for `root`, with its state elsewhere, as `root/.muscle` is untrusted.

    If the sandbox `lends` rules to another, its state is put in `root`, as by `init`, to be found.
    """
    outer = sponsor.request.services
    async with scratch_folder(outer.address.scratch) as folder:
        folder, found = os.path.realpath(folder), locate(root)
        project = Project(root, root if lends else folder, found.git_dir, found.common_dir)
        os.mkdir(project.state)
        create = schema.create if lends else schema.create_throwaway
        await anyio.to_thread.run_sync(create, project.database)
        with contextlib.closing(Database(project.database, throwaway=not lends)) as database:
            services = Services(
                project,
                False,
                outer.address,
                outer.log,
                database,
                outer.runner,
                outer.stop,
                outer.background,
                outer.callbacks,
                providers=outer.providers,  # Rate limits hold for the caller's other jobs too.
            )
            settings = _benchmark_settings(sponsor.settings)
            yield Sandbox(sponsor, services, settings, os.path.join(folder, "home"))


def _benchmark_settings(callers: Settings) -> Settings:
    """Return default settings, so that scores are comparable, but with the caller's model."""
    sizes = {f"review.{name}": getattr(callers.review, name) for name in _MODEL_DEPENDENT_SIZES}
    defaults = build(sizes | {"publish.enabled": False, "review.linters": False})
    return defaults.model_copy(update={"model": callers.model.model_copy(deep=True)})


@contextlib.asynccontextmanager
async def repository(request: Request, commits: Sequence[PlantedCommit]) -> AsyncIterator[Git]:
    """Create a temporary repository with these commits on `main`, and none checked out."""
    async with scratch_folder(request.services.address.scratch) as folder:
        os.mkdir(root := os.path.join(os.path.realpath(folder), "project"))
        unconfigured = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        git = Git(root, git_environment(request.caller.env) | unconfigured)
        await git.run("init", "--quiet", "--template=")
        await git.run("symbolic-ref", "HEAD", "refs/heads/unborn")
        await git.run("fast-import", "--quiet", stdin=b"".join(map(_fast_import_commands, commits)))
        yield git


def _fast_import_commands(commit: PlantedCommit) -> bytes:
    def data(text: str) -> bytes:
        return b"data %d\n%s\n" % (len(text.encode()), text.encode())

    head = b"commit refs/heads/main\ncommitter muscle <> 1700000000 +0000\n" + data(commit.subject)
    files = (b"M 644 inline %s\n%s" % (p.encode(), data(text)) for p, text in commit.tree.items())
    return head + b"deleteall\n" + b"".join(files)
