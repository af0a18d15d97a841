"""The context of one request: the daemon's services, the caller and the caller's checkout."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from muscle_client.wire.address import runtime_folder
from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_client.wire.project import (
    OUTPUT_NAME,
    STATE_NAME,
    Project,
    is_within,
    resolve,
    tracked_state,
)
from muscle_daemon.domain.caller import Caller, host_session
from muscle_daemon.domain.text import shown_path
from muscle_daemon.models import allowance, budget, channel, routes, usage
from muscle_daemon.models import session as sessions
from muscle_daemon.models.endpoint import Endpoint, NoModel
from muscle_daemon.store import audit, state
from muscle_daemon.system import configuration, home
from muscle_daemon.system.masking import credentials_in, mask
from muscle_daemon.system.prompts import Prompts
from muscle_daemon.workspace.git import Git

if TYPE_CHECKING:
    from muscle_daemon.jobs.job import Job
    from muscle_daemon.models.agent import NewTask
    from muscle_daemon.runtime.services import Services
    from muscle_daemon.store.database import Database
    from muscle_daemon.system.configuration import Configuration
    from muscle_daemon.system.settings import ModelSettings


@dataclass
class _LatestCaller:
    path: str = os.defpath


@dataclass(frozen=True)
class Request:
    services: Services
    project: Project
    """The project as seen from the caller's checkout."""
    caller: Caller

    @property
    def git(self) -> Git:
        # A request may have no caller, and the system's own git may be too old for the repository.
        latest = self.services.state(_LatestCaller)
        latest.path = self.caller.env.get("PATH", latest.path)
        return Git.of(self.project, self.caller).using(PATH=latest.path)

    @property
    def database(self) -> Database:
        """The project's database, or the throwaway one of a private daemon. See also `memory`."""
        return self.services.database

    @functools.cached_property
    def prompts(self) -> Prompts:
        return Prompts(self.caller)

    @property
    def homes(self) -> tuple[str, ...]:
        """The folders where dependencies may be installed: this checkout, then the main one."""
        project = self.project
        main = [project.home] if project.home not in (project.checkout, project.common_dir) else []
        return (project.checkout, *main)

    @property
    def actor(self) -> audit.Actor:
        env = self.caller.env
        return "agent" if env.get("MUSCLE_VIA_MCP") or host_session(env) else "user"

    def secrets(self, model: Endpoint | NoModel | None = None) -> frozenset[str]:
        """Return the caller's keys to mask. Given a model, add its key and all stored keys."""
        known = set()
        if isinstance(model, Endpoint):
            known = {model.key, *home.read_table(self.caller, home.KEYS_NAME).values()}
        long_enough = {key for key in known if isinstance(key, str) and len(key) >= 8}
        return credentials_in(self.caller.env) | long_enough

    async def keeps_records(self, warnings: list[str], needed_by: str | None = None) -> bool:
        """Tell whether results are stored. If not, refuse the option that `needed_by` names."""
        if needed_by:
            self.require_initialised(needed_by)
        if self.services.private:
            return False
        if await self.database.read(state.is_enabled):
            return True
        if needed_by:
            message = f"muscle is disabled here, so {needed_by} cannot be used."
            raise MuscleError("PROJECT_DISABLED", message, "Run `muscle enable`.", EXIT_REFUSED)
        warnings.append("muscle is disabled here, so this is not stored. See `muscle enable`.")
        return False

    def configuration(self, *, trust_project: bool = False) -> Configuration:
        return configuration.load(self.project, self.caller, trust_project=trust_project)

    def session(
        self, endpoint: Endpoint, settings: ModelSettings, job: Job, cap: budget.Cap | None = None
    ) -> sessions.ModelSession:
        async def record(call: usage.ModelCall) -> None:
            # If this write fails, so will saving the job itself, and that error is reported.
            with contextlib.suppress(MuscleError):
                if job.stored:
                    await self.database.write(usage.record, job.id, call)

        async def advice(model: Endpoint, role: routes.Role) -> str:
            is_default = model == available.default
            return await self.services.callbacks.model_advice(self, job, model, role, is_default)

        available = routes.plan(self.caller, settings)
        services, automatic = self.services, job.params.get("automatic")
        policy = channel.CallPolicy(
            settings,
            self.caller.env,
            services.providers,
            services.address.scratch,
            job.background,
            record,
            allowance.Allowance(services.database, settings.daily_tokens) if automatic else None,
            budget.Budget(cap) if cap else None,
            advice,
            park=functools.partial(self.park, job) if job.stored and not automatic else None,
            checkout=self.project.checkout,
        )
        chains = available.chains
        if not any(endpoint in chain for chain in chains.values()):
            chains = {}  # An option chose this model, which overrules the settings.
        return sessions.ModelSession(endpoint, chains, policy, self.prompts)

    async def park(self, job: Job, task: NewTask) -> str:
        return await self.services.callbacks.park_task(self, job, task)

    @contextlib.asynccontextmanager
    async def model_session(
        self,
        model: Endpoint | NoModel | None,
        settings: ModelSettings,
        job: Job,
        cap: budget.Cap | None = None,
    ) -> AsyncIterator[sessions.ModelSession | None]:
        """Open a model session and close it afterwards. Yield None if there is no model."""
        session = self.session(model, settings, job, cap) if isinstance(model, Endpoint) else None
        try:
            yield session
        finally:
            if session:
                await session.close()

    def memory(self) -> Database:
        self.require_initialised("Memory")
        return self.services.database

    def output_folder(self, job: Job) -> str:
        """Return the folder for a job's full program output, which outlives a private daemon."""
        in_project = job.stored and not self.services.private
        parent = self.project.state if in_project else runtime_folder()
        return os.path.join(parent, OUTPUT_NAME, job.id)

    @contextlib.contextmanager
    def editing(self, job_id: str) -> Iterator[None]:
        """Reserve the checkout for one job, so that no job tests another's half-done edits."""
        editors, checkout = self.services.editors, self.project.checkout
        if checkout in editors:
            message = f"Job {editors[checkout]} is editing this checkout."
            hint = f"Wait for it, or run `muscle jobs cancel {editors[checkout]}`."
            raise MuscleError("CHECKOUT_BUSY", message, hint, EXIT_REFUSED)
        editors[checkout] = job_id
        try:
            yield
        finally:
            del editors[checkout]

    def masked(self, text: str) -> str:
        return mask(text, credentials_in(self.caller.env))

    async def tracked_names(self) -> set[str]:
        """Return the top-level names in `.muscle/` that git tracks."""
        project = self.project
        has_main_checkout = project.git_dir and project.home != project.common_dir
        if not has_main_checkout or not os.path.isdir(project.state):
            return set()
        paths = await self.git.fields("-C", project.home, "ls-files", "-z", "--", STATE_NAME)
        return {path.split("/")[1] for path in paths if "/" in path}

    def require_initialised(self, purpose: str) -> None:
        if self.services.private:
            self.refuse_tracked_state()
            message = f"{purpose} needs {shown_path(self.project.home)} to be initialised."
            raise MuscleError("NOT_INITIALISED", message, "Run `muscle init` there first.")

    def require_inside(self, target: str) -> None:
        """Refuse a `--target` that is outside the checkout. It serves only to pick the project."""
        path = resolve(self.caller.cwd, target)
        if not os.path.exists(path) or not is_within(path, self.project.checkout):
            message = f"{shown_path(path)} names nothing in this project."
            raise MuscleError("TARGET_NOT_FOUND", message, "Check --target.")

    def require_private(self, command: str) -> None:
        if not self.services.private:
            message = "The project's own daemon cannot replace the state that it runs on."
            hint = f"Run `muscle {command}`, or use the Python client."
            raise MuscleError("WRONG_DAEMON", message, hint)

    def refuse_tracked_state(self) -> None:
        if tracked := tracked_state(self.project, self.caller.env):
            message = f"git tracks {tracked[0]}, so it may be someone else's, and it is not used."
            hint = "If it is yours, untrack it with `git rm --cached`. If not, `git rm` it."
            raise MuscleError("TRACKED_STATE", message, hint, EXIT_REFUSED)


def from_checkout(request: Request, path: str) -> str:
    """Make a path relative to the checkout if it lies inside, and otherwise leave it as it is."""
    checkout = request.project.checkout
    return os.path.relpath(path, checkout) if is_within(path, checkout) else path
