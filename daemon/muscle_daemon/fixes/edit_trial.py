"""Test the user's edits in two copies of the project, and put the evidence into their verdict."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from muscle_daemon.domain.evaluation import CheckResult
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.fixing import Verdict
from muscle_daemon.fixes import (
    closing,
    guards,
    proof,
    proposals,
    regression_tests,
    verifier,
    vouching,
)
from muscle_daemon.fixes.comparison import failures, key, shown_names
from muscle_daemon.fixes.environment import CheckEnvironment
from muscle_daemon.fixes.patch import FileChange, unified
from muscle_daemon.fixes.sides import Outcome, Sides
from muscle_daemon.fixes.verifier import TestedChange
from muscle_daemon.languages import is_test, language_of
from muscle_daemon.languages.tooling.test_results import UNLOADABLE
from muscle_daemon.languages.tooling.tool import Tool
from muscle_daemon.models.session import ModelSession
from muscle_daemon.workspace import editing

_GENERATOR_INPUT = re.compile(r"\.(?:proto|thrift|capnp|fbs|pyx|pxd|pxi|g4|pegjs|peggy|templ|y)$")


@dataclass
class EditTrial:
    sides: Sides
    verdict: Verdict
    findings: list[Finding]
    edits: Sequence[FileChange]
    """These are all the changed files. A link or a binary file has no text on either side."""
    code_changed: Sequence[str]
    """Lists the files in which more than comments and layout changed."""

    @cached_property
    def judges(self) -> list[FileChange]:
        """List the changes to files that decide what passes."""
        edited = (change for change in self.edits if change.before != change.after)
        return [c for c in edited if guards.is_check_file(c.path) and not self._is_product(c)]

    @cached_property
    def texts(self) -> dict[str, str]:
        return {change.path: change.after or "" for change in self._code}

    @cached_property
    def subject(self) -> TestedChange:
        subject = TestedChange(self.verdict, self.findings)
        for change in self._code:
            subject.locate(change.path, change.before or "", change.after or "")
        return subject

    @cached_property
    def _code(self) -> list[FileChange]:
        """List the changes that a passing test has to run."""
        return [
            change
            for change in self.edits
            if change.after and change.path in self.code_changed
            if language_of(change.path).kind == "code"
            if not guards.holds_tests(change) and not guards.is_check_settings(change.path)
        ]

    async def compare(self, *, is_quick: bool) -> Outcome:
        """Run the checks on both sides, and fail the change if it makes anything worse."""
        verdict = self.verdict
        outcome = await self.sides.compare(self.subject, self.edits, self.texts, is_quick=is_quick)
        baseline, found = outcome.baseline.results, outcome.found
        remaining, unchecked = verifier.still_reported(self.findings, baseline, found.results)
        for reason in found.worse + [f"{f.source} still reports it: {f.title}" for f in remaining]:
            verdict.fail(reason)
            return outcome
        for finding in unchecked:
            verdict.doubt(f"{finding.source} did not run, so {finding.id} was not checked again")
        if not self.sides.new.tests and self.sides.new.subsets:
            verdict.doubt(f"no test runs the changed code in {shown_names(self.texts)}")
        verifier.accept([self.subject], found, outcome.probe)
        self._doubt_stale_code()
        if not all(map(guards.only_adds_tests, self.judges)):
            await self._rerun_old_checks(outcome)
        if any(map(guards.edits_inline_tests, self.edits)):
            verdict.doubt("it edits doctests or inline tests, which then cannot vouch for it")
        return outcome

    async def prove(self, outcome: Outcome) -> None:
        """Look for proof among the tests that were failing, and those that the change adds."""
        old, new, results = self.sides.old, self.sides.new, outcome.found.results
        if self.verdict.verification != "passed":
            return
        tests = [change for change in self.judges if is_test(change.path) and change.after]
        is_a_fix = any(change not in self.judges for change in self.edits)
        with old.holding(_versions(new, tests)):
            if tests and self.subject.lines:
                self.subject.mended |= await self._new_tests_that_fail(outcome)

            async def without(names: set[str]) -> list[CheckResult]:
                return await old.again(names, results)

            if is_a_fix:
                await proof.confirm([self.subject], self.texts, results, without, self._new)
            if self.verdict.proven:
                await self._note_unreached_findings(results)

    async def prove_by_model(
        self,
        outcome: Outcome,
        session: ModelSession,
        shown: Mapping[str, FileChange],
        secrets: frozenset[str],
    ) -> None:
        old, new, finding = self.sides.old, self.sides.new, self.findings[0]
        if finding.file not in shown:
            return
        diff = "".join(unified(c.path, c.before or "", c.after or "") for c in shown.values())
        files, lines = new.bench.selection.files, (shown[finding.file].before or "").split("\n")
        example = regression_tests.example_for(new.root, files, finding.file, secrets)
        answer = await proposals.test(session, finding, lines, diff, example)
        if test := regression_tests.test_in(answer, new.root, secrets, self.verdict):
            failing, change = failures(outcome.baseline.results), (self.subject, self.texts)
            await regression_tests.try_test(test, (old, new), {}, failing, self.verdict, change)

    async def vouch(self, outcome: Outcome) -> None:
        kinds = (language_of(path).kind for path in self.code_changed)
        # A change to tests or to comments alone has no other code for tests to run.
        if self.subject.lines or any(kind not in ("code", "prose") for kind in kinds):
            failing, results = outcome.found.failing, outcome.found.results
            await vouching.judge_reach([self.subject], self.texts, failing, self._new, results)

    async def _new(self) -> CheckEnvironment:
        return self.sides.new

    async def _note_unreached_findings(self, results: Sequence[CheckResult]) -> None:
        """Run the proof on the old code, to see if it gets to findings that were left as they are.

        If it does not, it proves a fix of some other bug in their function.
        """
        old, edits = self.sides.old, {change.path: change for change in self._code}
        places = {}
        for finding in (f for f in self.findings if f.file in edits and f.quote):
            path, before, after = edits[finding.file]
            first = finding.quote.partition("\n")[0]
            lines = [n for n, text in enumerate((before or "").split("\n"), 1) if first in text]
            if lines and finding.quote in (after or "") and not closing.is_checked_again(finding):
                line = min((abs(number - finding.line), number) for number in lines)[1]
                places[finding.id] = TestedChange(self.verdict, [], {path: [line]})
        if places:
            texts = {path: edits[path].before or "" for p in places.values() for path in p.lines}
            probe = await old.watch(texts, list(places.values()))
            await old.again(set(self.verdict.proven_by), results, probe)
            self.subject.unreached = {
                name
                for index, (name, place) in enumerate(places.items())
                if probe.read(index, place.lines).missed
            }

    def _is_product(self, change: FileChange) -> bool:
        """Tell whether code lies in a folder that only has the name of a folder of tests."""
        path, site = change.path, self.sides.new.bench.site
        if language_of(path).kind != "code" or guards.is_check_settings(path):
            return False
        parts = path.split("/")
        folders = ("/".join(parts[:depth]) + "/" for depth in range(1, len(parts)))
        top = next(filter(guards.is_check_file, folders), path)
        beside = (each for each in self.sides.new.bench.selection.files if each.startswith(top))
        texts = (FileChange(each, None, site.text("", each)) for each in beside)
        return not guards.holds_tests(change) and not any(map(guards.holds_tests, texts))

    def _doubt_stale_code(self) -> None:
        """Doubt a change that the tests can only see after a step which muscle does not take."""
        new, paths = self.sides.new, [change.path for change in self.edits]
        for tool in new.tests:
            for folder in (f for f in tool.copies if any(p.startswith(f"{f}/") for p in paths)):
                self.verdict.doubt(
                    f"the tests in {tool.key[2]} use an installed or prebuilt copy of {folder}"
                )
        inputs = [path for path in paths if _GENERATOR_INPUT.search(path)]
        if (
            inputs
            and not new.settings.checks.compile
            and not any(tool.builds for tool in new.tools)
        ):
            self.verdict.doubt(
                f"code is generated from {shown_names(inputs)}; name the command in checks.compile"
            )

    async def _rerun_old_checks(self, outcome: Outcome) -> None:
        """Run the new code with the old tests and tool settings, which edits cannot have bent."""
        new, baseline, verdict = self.sides.new, outcome.baseline.results, self.verdict
        added = {os.path.basename(c.path) for c in self.judges if c.before is None}
        # A parser that is given each file by name would only complain that the new ones are gone.
        unfit = {
            tool.key
            for tool in new.planned
            if tool.kind == "compile" and added & set(map(os.path.basename, tool.command))
        }
        baseline = [result for result in baseline if key(result.run) not in unfit]
        with new.holding(_versions(self.sides.old, self.judges)):
            held = new.compared(
                baseline, await new.run([t for t in new.planned if t.key not in unfit])
            )
        edited = shown_names([c.path for c in self.judges if not guards.only_adds_tests(c)])
        owed = outcome.found.mended - held.mended
        if remaining := verifier.still_reported(self.findings, baseline, held.results)[0]:
            verdict.fail(
                f"it silences {remaining[0].source} in {edited} instead of fixing the code"
            )
        elif held.worse or owed:
            reason = held.worse[0] if held.worse else f"{shown_names(owed)} would still fail"
            verdict.doubt(f"it passes only with its edits to {edited}; without them {reason}")

    async def _new_tests_that_fail(self, outcome: Outcome) -> set[str]:
        """Run the change's tests on the old code, which must be holding them."""
        old, found, baseline = self.sides.old, outcome.found, outcome.baseline.results
        known = {name for result in baseline for name in result.tests}
        new = {name for result in found.results for name in result.passes} - known
        # An edit to an old test keeps its name, and so may be in any test of its file.
        tools = (
            old.only(new, found.results) if all(map(guards.only_adds_tests, self.judges)) else None
        )
        failed = failures(await old.run(tools or self._tests_of_the_same_run()))
        return {
            n for n in failed - failures(baseline) - found.failing if not n.endswith(UNLOADABLE)
        }

    def _tests_of_the_same_run(self) -> list[Tool]:
        """Narrow the old side's tests as the new side's were, if that names no path of a copy."""
        subsets = self.sides.new.subsets
        chosen = {key: each.tool.choice for key, each in subsets.items() if each.tool}
        tests = (t for t in self.sides.old.tests if t.key not in subsets or t.key in chosen)
        return [replace(tool, choice=chosen.get(tool.key)) for tool in tests]


def _versions(env: CheckEnvironment, changes: Sequence[FileChange]) -> dict[str, bytes | None]:
    return {change.path: editing.read(env.root, change.path) for change in changes}
