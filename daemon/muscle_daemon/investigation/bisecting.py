"""Find the first commit at which the user's command fails.

`git bisect` chooses the commits, in a copy in which nothing is run. Each step gets a fresh copy
of its own, so that nothing which one step builds, edits or deletes can decide the next.
"""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import anyio

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.domain.tool import RefusedError
from muscle_daemon.investigation import scripts
from muscle_daemon.investigation.evidence import abridged
from muscle_daemon.investigation.report import Bisection, BisectStep, Ending, Verdict
from muscle_daemon.jobs.job import Job
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import recording
from muscle_daemon.system.masking import mask
from muscle_daemon.system.process import ProcessError
from muscle_daemon.system.scratch import scratch_folder
from muscle_daemon.toolchain import python_path
from muscle_daemon.workspace import worktree
from muscle_daemon.workspace.past import Past
from muscle_daemon.workspace.scope import SHALLOW_HINT

_FARTHEST = 1024
_MOST_STEPS = 60
_MOST_CANDIDATES = 20
_OUTPUT_CHARACTERS = 3000
_SKIP = 125
_CANNOT_RUN = {126: "could not be executed", 127: "was not found"}


class BisectOptions(NamedTuple):
    command: str
    good: str | None
    """This is an ancestor of HEAD at which the command should pass, or None to look for one."""
    step_seconds: float


class _StoppedError(Exception):
    def __init__(self, ending: Ending, summary: str) -> None:
        super().__init__(summary)
        self.ending = ending


def step_environment(request: Request, root: str) -> Mapping[str, str]:
    """Build the whole environment of one bisect step, whose copy of the project is at `root`."""
    keep = request.configuration().settings.checks.keep_env
    env = recording.environment(request.caller.env, keep)
    return python_path.environment(env, root, request.homes)


async def run(
    request: Request, order: BisectOptions, past: Past, secrets: frozenset[str], job: Job
) -> Bisection:
    """Run the bisect. If it cannot finish, the result says why and blames no commit."""
    search = _Search(request, order, past, secrets, job)
    ending: Ending = "found"
    culprit = None
    try:
        culprit = await past.find(await search.first_bad())
        summary = f"The first bad commit is {culprit.commit[:12]}."
    except _StoppedError as stop:
        ending, summary = stop.ending, str(stop)
    except (MuscleError, ProcessError, RefusedError, OSError) as error:
        ending, summary = "unfinished", f"The bisect could not go on: {error}"
    diff = []
    if culprit:
        with contextlib.suppress(RefusedError, MuscleError):  # The diff is optional.
            diff = abridged(await past.diff(culprit.commit))
    return Bisection(
        command=one_line(mask(order.command, secrets), 1000),
        ending=ending,
        summary=one_line(mask(summary, secrets), 600),
        culprit=culprit,
        diff=diff,
        candidates=await past.described(search.candidates[:_MOST_CANDIDATES]),
        steps=search.steps,
        carried=sorted(map(shown_path, search.carried)),
        output=search.output,
    )


@dataclass
class _Search:
    request: Request
    options: BisectOptions
    past: Past
    secrets: frozenset[str]
    job: Job
    steps: list[BisectStep] = field(default_factory=list)
    candidates: list[str] = field(default_factory=list)
    carried: set[str] = field(default_factory=set)
    output: str = ""
    _scripts: list[scripts.Script] = field(default_factory=list)
    _last_output: str = ""

    async def first_bad(self) -> str:
        head = self.past.head
        self._scripts = await scripts.needed_by(self.options.command, self.request.git, head)
        verdict = await self._try(head)
        self.output = self._last_output
        if verdict == "good":
            raise _StoppedError(
                "head_passes",
                "The command passes at HEAD, so there is nothing to bisect. It must fail when the "
                "bug is there. Uncommitted changes are not in the copy that it runs in.",
            )
        if verdict == "skip":
            raise _StoppedError("cannot_run", f"HEAD cannot be tested: {self._why_skipped()}")
        given = self.options.good
        good = await self._confirm_good(given) if given else await self._find_good()
        culprit = await self._narrow(good)
        if culprit in self.past.boundary:
            summary = f"It fails at {culprit[:12]}, whose parents are missing. {SHALLOW_HINT}"
            raise _StoppedError("no_good_commit", summary)
        # One wrong answer leads a bisect to a wrong commit, so both sides are tested again.
        for commit, expected in ((culprit, "bad"), (self._commits_with("good")[-1], "good")):
            if await self._try(commit) != expected:
                raise _StoppedError(
                    "flaky",
                    f"The command gave different results at {commit[:12]}, so no commit is "
                    "blamed. Have it repeat the test, and fail if any run does.",
                )
        return culprit

    async def _confirm_good(self, good: str) -> str:
        verdict = await self._try(good)
        if verdict == "good":
            return good
        self.output = self._last_output
        if verdict == "skip":
            raise _StoppedError("cannot_run", f"--good cannot be tested: {self._why_skipped()}")
        summary = f"The command fails at {good[:12]} too. Name an older commit with --good."
        raise _StoppedError("good_fails", summary)

    async def _find_good(self) -> str:
        walk = ("rev-list", "--first-parent", f"--max-count={_FARTHEST + 1}", self.past.head, "--")
        ancestors = (await self.request.git.run(*walk)).decode().split()
        farthest = len(ancestors) - 1
        for back in sorted({min(2**n, farthest) for n in range(_FARTHEST.bit_length())} - {0}):
            if await self._try(ancestors[back]) == "good":
                return ancestors[back]
        if ancestors[-1] in self.past.boundary:
            advice = SHALLOW_HINT
        elif farthest == _FARTHEST:
            advice = "Name an older one with --good."
        else:
            advice = "That is all of history. If it did pass in between, name a commit with --good."
        summary = f"The command passes at none of the commits tried, up to {farthest:,} back."
        raise _StoppedError("no_good_commit", f"{summary} {advice}")

    async def _narrow(self, good: str) -> str:
        request, bad = self.request, self._commits_with("bad")[-1]
        scratch = request.services.address.scratch
        async with worktree.of_commit(request.project, request.git, scratch, bad) as copy:
            await copy.run("bisect", "start", "--no-checkout", bad, good, "--")
            if skipped := self._commits_with("skip"):
                await copy.run("bisect", "skip", *skipped, accept=2)
            while True:
                # Read the remaining commits from the graph, as git's messages vary by version.
                bad, goods = self._commits_with("bad")[-1], self._commits_with("good")
                left = (await copy.run("rev-list", bad, "--not", *goods, "--")).decode().split()
                if left == [bad]:
                    return bad
                if set(left) <= {bad, *self._commits_with("skip")}:
                    self.candidates = left
                    raise _StoppedError(
                        "ambiguous",
                        f"The first bad commit is one of {len(left)}. All but the latest of them "
                        "were skipped, as the command exited 125 or was stopped.",
                    )
                commit = (await copy.run("rev-parse", "BISECT_HEAD")).decode().strip()
                await copy.run("bisect", await self._try(commit), commit, accept=2)

    async def _try(self, commit: str) -> Verdict:
        if len(self.steps) >= _MOST_STEPS:
            summary = f"The bisect was given up after {_MOST_STEPS} steps. Narrow it with --good."
            raise _StoppedError("unfinished", summary)
        self.job.progress("bisect", len(self.steps))
        done = await self._record(commit)
        verdict = _verdict(done.status)
        log = await anyio.to_thread.run_sync(self._save_log, commit, done)
        self.steps.append(
            BisectStep(
                commit=commit, verdict=verdict, status=done.status, seconds=done.seconds, log=log
            )
        )
        if verdict != "stop":
            return verdict
        self.output, place = self._last_output, f"At {commit[:12]}, the command"
        if cause := _CANNOT_RUN.get(done.status or 0):
            advice = "It runs from the project's root, and can exit 125 to skip a commit."
            raise _StoppedError("cannot_run", f"{place} {cause} (exit {done.status}). {advice}")
        advice = "If a crash is the bug, end the command with `|| exit 1`."
        raise _StoppedError("cannot_run", f"{place} was killed (status {done.status}). {advice}")

    async def _record(self, commit: str) -> recording.Recording:
        request, scratch = self.request, self.request.services.address.scratch
        async with (
            worktree.of_commit(request.project, request.git, scratch, commit) as copy,
            scratch_folder(scratch) as folder,
        ):
            self.carried |= {s.path for s in self._scripts if scripts.put(s, copy.root)}
            command = scripts.relocated(self.options.command, request.project.checkout, copy.root)
            done = await recording.record(
                recording.shell(command),
                cwd=copy.root,
                env=step_environment(request, copy.root),
                folder=folder,
                timeout=self.options.step_seconds,
            )
        # The copy is deleted by now, so make paths relative, to point at the user's files.
        return done._replace(stdout=done.text.replace(copy.root + os.sep, ""), stderr="")

    def _save_log(self, commit: str, done: recording.Recording) -> str | None:
        text = done.text + (f"\n[the command {done.stopped}]" if done.stopped else "")
        self._last_output = recording.excerpt(text, _OUTPUT_CHARACTERS, self.secrets)
        if not text.strip():
            return None
        name = f"bisect-{len(self.steps) + 1:02}-{commit[:12]}.log"
        folder = self.request.output_folder(self.job)
        return shown_path(recording.keep(folder, name, text, self.secrets))

    def _commits_with(self, verdict: Verdict) -> list[str]:
        return [step.commit for step in self.steps if step.verdict == verdict]

    def _why_skipped(self) -> str:
        if self.steps[-1].status == _SKIP:
            return "the command exited 125 there."
        return (
            "the command was stopped there. Raise --bisect-timeout, or if a hang is the bug, "
            "put `timeout SECONDS` in front of the command."
        )


def _verdict(status: int | None) -> Verdict:
    if status is None or status == _SKIP:
        return "skip"
    if status == 0:
        return "good"
    return "bad" if 0 < status < _SKIP else "stop"
