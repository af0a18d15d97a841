"""Walk two worktrees through random git histories, and compare muscle with what really happened."""

import itertools
import json
import subprocess
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    rule,
    run_state_machine_as_test,
)

from muscle_client import Client
from tests.support.model import claim

# An analyzer finds the first bug, and an agent records the second. A fix writes new code.
FORMS = {
    "a.py": {
        "bug": "return sum(prcies)",
        "old": "return sum(prices)",
        "fix": "return sum(prices or [])",
    },
    "b.py": {
        "bug": "return prices[len(prices)]",
        "old": "return prices[0]",
        "fix": "return prices[-1]",
    },
}
FILES, TREES = st.sampled_from(sorted(FORMS)), st.sampled_from([0, 1])
BRANCHES = st.sampled_from(["main", "side", "spare"])
GAP = "\n".join(f"PAD_{number} = {number}" for number in range(14))


def text_of(name, form, stamp=0):
    return f"def pick(prices):\n    {FORMS[name][form]}\n\n\n{GAP}\nSTAMP = {stamp}\n"


class Histories(RuleBasedStateMachine):
    def __init__(self, project, met):
        super().__init__()
        self.met = met
        self.project, self.stamps = project, itertools.count(1)
        self.roots = [project.root, project.root.with_name(f"{project.root.name}-side")]
        self.mended_by_hand = set()

    @initialize(first=st.sampled_from(["bug", "old"]))
    def begin(self, first):
        self.project.commit({name: text_of(name, first) for name in FORMS})
        self.project.git("branch", "spare")
        self.project.git("worktree", "add", "-qb", "side", self.roots[1])
        self.review(0)

    def teardown(self):
        self.project.stop()

    def git(self, tree, *arguments):
        command = ["git", *arguments]
        options = {"cwd": self.roots[tree], "env": self.project.env, "text": True}
        done = subprocess.run(command, capture_output=True, **options)
        return None if done.returncode else done.stdout

    def form(self, name, text):
        return next(form for form, line in FORMS[name].items() if f"{line}\n" in text)

    def form_on_disk(self, tree, name):
        return self.form(name, (self.roots[tree] / name).read_text())

    def commits(self, tree, name):
        """List the forms that each commit in HEAD's history left, and those of its parents."""
        rows = (row.split() for row in self.git(tree, "rev-list", "--parents", "HEAD").splitlines())
        forms = [
            [self.form(name, self.git(tree, "show", f"{c}:{name}")) for c in row] for row in rows
        ]
        return [(own, parents) for own, *parents in forms]

    def is_mended(self, tree, name):
        """Tell whether somebody's edit or commit is why a checkout lacks a bug."""
        form, last = self.form_on_disk(tree, name), self.commits(tree, name)[0][0]
        is_edited = (tree, name) in self.mended_by_hand or last == "bug" or form == "fix" != last
        return form != "bug" and (is_edited or self.has_a_committed_fix(tree, name))

    def has_a_committed_fix(self, tree, name):
        return any(
            (own != "bug" and "bug" in parents) or (own == "fix" and "fix" not in parents)
            for own, parents in self.commits(tree, name)
        )

    @rule(
        tree=TREES,
        name=FILES,
        form=st.sampled_from(["bug", "bug", "fix", "old"]),
        look=st.booleans(),
    )
    def edit(self, tree, name, form, look):
        path, was = self.roots[tree] / name, self.form_on_disk(tree, name)
        path.write_text(path.read_text().replace(FORMS[name][was], FORMS[name][form]))
        if was != form != "bug":
            self.mended_by_hand.add((tree, name))
        if look:
            self.review(tree)

    @rule(tree=TREES, name=FILES, look=st.booleans(), keep=st.booleans())
    def mend_or_break(self, tree, name, look, keep):
        self.edit(tree, name, "fix" if self.form_on_disk(tree, name) == "bug" else "bug", look)
        if keep:
            self.commit(tree, "-qam")
            self.review(tree)

    @rule(tree=TREES, name=FILES)
    def edit_elsewhere(self, tree, name):
        text = text_of(name, self.form_on_disk(tree, name), next(self.stamps))
        (self.roots[tree] / name).write_text(text)

    @rule(tree=TREES, how=st.sampled_from(["-qam", "-qam", "--amend -qam"]))
    def commit(self, tree, how):
        if "amend" not in how or self.git(tree, "rev-parse", "-q", "--verify", "HEAD^"):
            self.git(tree, "commit", *how.split(), f"Change {next(self.stamps)}")

    @rule(tree=TREES, command=st.sampled_from(["stash", "checkout .", "reset --hard"]))
    def put_away(self, tree, command):
        self.git(tree, *command.split())

    @rule(tree=TREES)
    def pop(self, tree):
        if (
            not self.git(tree, "status", "--porcelain", "-uno")
            and self.git(tree, "stash", "pop") is None
        ):
            self.git(tree, "reset", "--hard")

    @rule(tree=TREES, branch=BRANCHES)
    def switch(self, tree, branch):
        self.git(tree, "switch", branch)

    @rule(tree=TREES, branch=BRANCHES, how=st.sampled_from(["merge", "rebase"]))
    def join(self, tree, branch, how):
        if self.git(tree, how, "-Xtheirs", branch) is None:
            self.git(tree, how, "--abort")

    @rule()
    def replace_the_worktree(self):
        self.project.git("worktree", "remove", "--force", self.roots[1])
        self.review(0)
        self.project.git("worktree", "add", "-q", "--detach", self.roots[1])
        self.mended_by_hand = {pair for pair in self.mended_by_hand if pair[0] == 0}

    @rule(tree=TREES)
    def review(self, tree):
        with Client(self.roots[tree], env=self.project.env) as client:
            earlier = client.call("findings.list", state="all")["findings"]
            # An agent's finding stays open until the edit that mended it has been checked.
            is_unchecked = self.is_mended(tree, "b.py")
            self.check(tree, [f for f in earlier if f["file"] == "a.py" or not is_unchecked])
            if self.form_on_disk(tree, "b.py") == "bug":
                claims = [claim("b.py", 2, FORMS["b.py"]["bug"])]
                client.call("findings.add", content=json.dumps({"findings": claims}))
            report = client.call("review", linters=False)
            listed = client.call("findings.list", state="all")["findings"]
        buggy = [name for name in FORMS if self.form_on_disk(tree, name) == "bug"]
        assert sorted(finding["file"] for finding in report["issues"]) == buggy
        assert sorted(f["file"] for f in listed if f["state"] in ("open", "regressed")) == buggy
        self.check(tree, report["issues"] + listed)
        for name in (finding["file"] for finding in listed if finding["id"] in report["fixed"]):
            assert self.is_mended(tree, name)
        self.mended_by_hand -= {(tree, name) for name in FORMS}

    def check(self, tree, findings):
        assert len({finding["id"] for finding in findings}) <= len(FORMS)
        self.met.update(finding["state"] for finding in findings)
        for finding in findings:
            has_it = self.form_on_disk(tree, finding["file"]) == "bug"
            assert has_it == (finding["state"] in ("open", "regressed")), finding
            if finding["state"] == "regressed":
                assert self.has_a_committed_fix(tree, finding["file"]), finding


@pytest.mark.long
@pytest.mark.parametrize("runs", [2, pytest.param(25, marks=pytest.mark.slow)])
def test_no_history_gives_a_false_fix_or_regression(make_project, runs):
    met = Counter()
    names = (f"project-{number}" for number in itertools.count())
    chosen = settings(
        max_examples=runs,
        stateful_step_count=40,
        suppress_health_check=list(HealthCheck),
        phases=["generate"],
    )
    run_state_machine_as_test(lambda: Histories(make_project(next(names)), met), settings=chosen)
    assert met.keys() >= ({"open", "fixed", "absent", "regressed"} if runs > 2 else {"open"}), met
