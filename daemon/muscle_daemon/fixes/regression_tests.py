"""Have the model write a test for a fix, and run it in a worktree without the fix and with it."""

import difflib
import os
from collections.abc import Mapping, Sequence

from muscle_client.wire.decoding import decode
from muscle_daemon.domain.evaluation import CheckResult
from muscle_daemon.domain.fixing import RegressionTest, Verdict
from muscle_daemon.domain.text import plain
from muscle_daemon.fixes import comparison, proof, proposals
from muscle_daemon.fixes.comparison import compare, shown_names
from muscle_daemon.fixes.environment import CheckEnvironment
from muscle_daemon.fixes.verifier import TestedChange
from muscle_daemon.languages import is_test, language_of
from muscle_daemon.languages.tooling.test_results import UNLOADABLE
from muscle_daemon.models.session import Answer
from muscle_daemon.system.masking import MASK, mask
from muscle_daemon.system.secrets import is_secret_file
from muscle_daemon.workspace import editing
from muscle_daemon.workspace.editing import EditError


def example_for(
    root: str, files: Sequence[str], path: str, secrets: frozenset[str]
) -> tuple[str, str] | None:
    """Return the path and masked text of the test file whose name is most like `path`'s."""
    language, name = language_of(path).name, os.path.basename(path)
    tests = [
        file
        for file in files
        if is_test(file) and language_of(file).name == language and not is_secret_file(file)
        if not file.endswith(("__init__.py", "conftest.py"))
    ]
    closest = max(
        tests[:5000],
        key=lambda file: difflib.SequenceMatcher(None, name, os.path.basename(file)).ratio(),
        default=None,
    )
    try:
        text = decode(editing.read(root, closest) or b"") if closest else None
    except EditError:
        return None
    return (closest, mask(text[:50_000], secrets)) if closest and text else None


def test_in(
    answer: Answer, root: str, secrets: frozenset[str], verdict: Verdict
) -> RegressionTest | None:
    row = proposals.fields(answer.items[0], "file", "content") if answer.items else None
    if answer.failure or not row:
        why = f": {answer.failure.reason}" if answer.failure else ""
        verdict.notes.append(f"The model gave no regression test{why}.")
        return None
    path, text = row[0].strip().removeprefix("./"), row[1]
    try:
        is_new = editing.read(root, path) is None
    except EditError:
        is_new = False
    fits = is_new and is_test(path) and language_of(path).kind == "code"
    if not fits or MASK in text or plain(mask(text, secrets), 50_000) != text:
        verdict.notes.append("The model's regression test was not a plain new file of tests.")
        return None
    return RegressionTest(file=path, content=text)


async def try_test(
    test: RegressionTest,
    labs: tuple[CheckEnvironment, CheckEnvironment],
    fixed: Mapping[str, bytes],
    failing: set[str],
    verdict: Verdict,
    change: tuple[TestedChange, Mapping[str, str]] | None = None,
) -> None:
    """Run a new test twice in the first worktree as it is, and twice in the second with `fixed`.

    `failing` names tests that already failed, since a runner may not be able to leave them out.
    `change` gives the changed lines and their texts, which the test must be seen to run.
    """
    subject, texts = change or (TestedChange(verdict, []), {})
    probe = await labs[1].watch(texts, [subject])

    async def run(side: int, *, is_marked: bool = False) -> list[CheckResult]:
        env = labs[side]
        with env.holding({**(fixed if side else {}), test.file: test.content.encode()}):
            tools = await env.tests_for(test.file)
            return await (env.run_marked(tools, probe) if is_marked else env.run(tools))

    def failed(results: list[CheckResult]) -> set[str]:
        # A test that does not load has shown nothing about the code.
        return {n for n in comparison.failures(results) - failing if not n.endswith(UNLOADABLE)}

    before, after = await run(0), await run(1)
    if failed(after):
        verdict.doubt(f"the model's own regression test still fails: {shown_names(failed(after))}")
        return
    if shown := failed(before) & compare(before, after).mended:
        shown &= compare(await run(0), await run(1, is_marked=True)).mended
    if proof.record(subject, shown, probe.read(0, subject.lines)):
        verdict.regression_test = test
    else:
        verdict.notes.append("The model's regression test did not tell the two versions apart.")
