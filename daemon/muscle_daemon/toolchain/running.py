"""Run tools concurrently, and turn the output of each into a check result."""

import contextlib
import functools
import itertools
import json
import logging
import os
import re
import shlex
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

import anyio

from muscle_client.wire.project import is_within
from muscle_daemon.domain.evaluation import CheckResult, CheckRun, Outcome, Problem
from muscle_daemon.domain.globs import folders_above
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.languages.tooling import fail_fast
from muscle_daemon.languages.tooling.tool import (
    OUT,
    Output,
    ParsedOutput,
    Selection,
    Tool,
    ToolSite,
)
from muscle_daemon.system import recording
from muscle_daemon.system.masking import mask, mask_each
from muscle_daemon.system.process import ProcessError
from muscle_daemon.system.recording import EXCERPT_LENGTH, Recording
from muscle_daemon.system.scratch import put, scratch_folder
from muscle_daemon.system.tasks import gather
from muscle_daemon.toolchain import python_path

_LOG = logging.getLogger(__name__)
_AT_ONCE = max(3, os.cpu_count() or 1)


@dataclass
class ToolRunner:
    """Runs a project's tools in one checkout or worktree, any number of times."""

    site: ToolSite
    selection: Selection
    timeout: float
    output_folder: str
    secrets: frozenset[str] = field(repr=False)
    progress: Callable[[int, int], None] = lambda done, total: None
    test_runs: int = 0
    record: python_path.Recording = ""
    """This says when pytest should record which tests run which functions."""
    known_secrets: Callable[[], Awaitable[frozenset[str]]] | None = None
    """This function finds more secrets to mask. It is called before the first run."""
    allows_colour: bool = False
    """This is true if the caller has not set NO_COLOR, which a test may notice."""

    async def run(
        self,
        tools: Sequence[Tool],
        *,
        marks: python_path.Marks | None = None,
        timeout: float | None = None,
    ) -> list[CheckResult]:
        """Run tools and return their results in order. `python_path` explains `marks`."""
        turns: defaultdict[object, anyio.Lock] = defaultdict(anyio.Lock)
        slots, finished = anyio.Semaphore(_AT_ONCE), itertools.count(1)
        self.test_runs += any(tool.kind == "test" and not tool.skip for tool in tools)
        self.progress(0, len(tools))

        async def one(tool: Tool) -> CheckResult:
            async with turns[tool.turn or id(tool)], slots:
                # A compiler's time depends on its cache, so an earlier run sets no limit for it.
                limit = timeout if timeout and tool.kind == "test" else self.timeout
                result = await self._run_tool(tool, marks, min(limit, self.timeout))
            self.progress(next(finished), len(tools))
            return result

        if tools:
            await self.all_secrets()
        results = {id(tool): await one(tool) for tool in tools if tool.builds}
        others = [tool for tool in tools if not tool.builds]
        done = await gather(functools.partial(one, tool) for tool in others)
        results |= dict(zip(map(id, others), done, strict=True))
        return [results[id(tool)] for tool in tools]

    async def all_secrets(self) -> frozenset[str]:
        if find := self.known_secrets:
            self.secrets, self.known_secrets = self.secrets | await find(), None
        return self.secrets

    async def _run_tool(
        self, tool: Tool, marks: python_path.Marks | None, timeout: float
    ) -> CheckResult:
        site, folder = self.site, shown_path(tool.folder) or "."
        shown = one_line(mask(_shown_command(tool.command), self.secrets), 300)
        run = CheckRun(
            name=tool.name, kind=tool.kind, folder=folder, command=shown, status="skipped"
        )
        if tool.skip:
            run.reason, run.hint = tool.skip
            return CheckResult(run)
        async with scratch_folder(site.scratch) as parent:
            os.mkdir(out := os.path.join(parent, "out"))
            env = {**site.env, **{name: text.replace(OUT, out) for name, text in tool.env.items()}}
            if tool.kind == "test":
                if self.allows_colour:
                    env.pop("NO_COLOR", None)
                reports = out if tool.choice or marks or self.record else None
                env = python_path.environment(
                    env, site.root, site.homes, marks, reports, self.record
                )
            if tool.choice:
                wanted, names = tool.choice
                put(parent, "choice.json", json.dumps({"wanted": wanted, "names": list(names)}))
                env["MUSCLE_PYTEST_CHOICE"] = os.path.join(parent, "choice.json")
            command, cwd = [part.replace(OUT, out) for part in tool.command], site.path(tool.folder)
            started = time.time()
            try:
                done = await recording.record(
                    command, cwd=cwd, env=env, folder=parent, timeout=timeout
                )
            except ProcessError as error:
                run.status, run.reason = "error", one_line(str(error), 300)
                return CheckResult(run)
            output = Output(done.status or 0, done.stdout, done.stderr, out, cwd, started)
            return await anyio.to_thread.run_sync(self._result_of, tool, run, done, output)

    def _result_of(self, tool: Tool, run: CheckRun, done: Recording, output: Output) -> CheckResult:
        run.exit_status, run.seconds, parsed = done.status, done.seconds, ParsedOutput()
        if done.stopped:
            run.status, run.reason = "error", f"it {done.stopped}"
            run.hint = "checks.timeout_seconds sets the limit." if "finish" in run.reason else None
        elif done.status and tool.absent and re.search(tool.absent[0], done.text):
            run.reason, run.hint = "it is not installed", tool.absent[1]
        elif done.status in (126, 127):
            run.status, run.reason = "error", "its program is missing, or cannot be run"
        else:
            try:
                parsed = tool.read(output)
                self._set_status(tool, run, parsed)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                cause = one_line(mask(str(error), self.secrets), 200)
                ending = f" (exit status {done.status})" if done.status else ""
                unread = f"its output could not be read{ending}"
                run.status, run.reason = "error", cause if type(error) is ValueError else unread
        # A linter's raw JSON is of no use to a reader once its problems have been parsed.
        is_useful = tool.kind == "test" or not parsed.problems
        if run.status == "error" or (run.status == "failed" and is_useful):
            run.output = recording.excerpt(done.text, EXCERPT_LENGTH, self.secrets)
        if done.text.strip():
            run.output_file = self._save_output(run, done.text)
        partial = run.status == "failed" and (tool.bails or fail_fast.says_it_stopped(done.text))
        # After a failed build, the tests run what an earlier one left.
        is_stale = tool.builds and run.status != "passed" and (tool.bails or not parsed.problems)
        partial = (partial and tool.kind == "test") or is_stale
        usage = python_path.usage_in(output.out)
        return CheckResult(
            run,
            self._cleaned(parsed.problems),
            self._with_masked_names(parsed.tests),
            partial,
            set(mask_each(list(python_path.excused_in(output.out)), self.secrets)),
            [each._replace(tests=mask_each(each.tests, self.secrets)) for each in usage],
        )

    def _cleaned(self, problems: Sequence[Problem]) -> list[Problem]:
        """Take secrets and the path of a copy out of what problems say."""
        messages = [each.message.replace(f"{self.site.root}/", "") for each in problems]
        names = mask_each([each.test or "" for each in problems], self.secrets)
        rows = zip(problems, mask_each(messages, self.secrets), names, strict=True)
        return [each._replace(message=message, test=name or None) for each, message, name in rows]

    def _with_masked_names(self, tests: Mapping[str, Outcome]) -> dict[str, Outcome]:
        masked = ParsedOutput()
        for name, outcome in zip(mask_each(list(tests), self.secrets), tests.values(), strict=True):
            masked.add_test(name, outcome)
        return masked.tests

    def _set_status(self, tool: Tool, run: CheckRun, parsed: ParsedOutput) -> None:
        placed = [self._placed(problem, tool.folder) for problem in dict.fromkeys(parsed.problems)]
        target = self.selection.target
        parsed.problems = [
            p for p in placed if p.test or not p.file or not target or is_within(p.file, target)
        ]
        run.outside_target, run.tests = len(placed) - len(parsed.problems), parsed.counts
        errors = any(not problem.warning for problem in parsed.problems)
        elsewhere = run.outside_target and not errors
        if tool.kind == "test":
            counts = parsed.counts
            if counts and not counts.passed + counts.failed and run.exit_status in (0, 5):
                run.reason = "all its tests were skipped" if counts.skipped else "it found no tests"
                return
            failed = bool(run.exit_status or (counts and counts.failed))
        else:
            failed = bool(run.exit_status and not elsewhere) or (tool.sets_verdict and errors)
        run.status = "failed" if failed else "passed"
        if not failed and not tool.sets_verdict:  # The tool tolerated these problems.
            parsed.problems = [problem._replace(warning=True) for problem in parsed.problems]

    def _placed(self, problem: Problem, folder: str) -> Problem:
        """Make a problem's path relative to the root, or empty if it is no project file."""
        root, name = self.site.root, problem.file
        # Cargo gives paths relative to the workspace, wherever it is run.
        for start in reversed(folders_above(folder + "/") if name else []):
            with contextlib.suppress(ValueError):
                path = os.path.realpath(os.path.join(root, start, name))
                if is_within(path, root) and os.path.isfile(path):
                    return problem._replace(file=os.path.relpath(path, root))
        # Go's and Java's tests give only a file's name.
        alike = [file for file in self.selection.files if name and file.endswith("/" + name)]
        if len(alike) == 1:
            return problem._replace(file=alike[0])
        prefix = f"{name}: " if name and not problem.test else ""
        return problem._replace(file="", message=prefix + problem.message)

    def _save_output(self, run: CheckRun, text: str) -> str | None:
        name = re.sub(r"\W+", "-", run.label)[:80]
        names = (f"{name}-{n}.log" if n > 1 else f"{name}.log" for n in itertools.count(1))
        name = next(n for n in names if not os.path.exists(os.path.join(self.output_folder, n)))
        try:
            return shown_path(recording.keep(self.output_folder, name, text, self.secrets))
        except OSError as error:
            _LOG.warning("The output of %s was not kept: %s", run.name, error)
            return None


def _shown_command(command: Sequence[str]) -> str:
    """Format a command without muscle's own report options, so that a person can rerun it."""
    if command[:2] == ["/bin/sh", "-c"]:
        return shown_path(command[2].replace(OUT, "$TMPDIR"))
    parts = ["…" if "\n" in part else part for part in command if OUT not in part]
    return shown_path(shlex.join(parts))
