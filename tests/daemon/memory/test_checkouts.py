"""What is open is what a checkout holds, whatever another one, or git, has done."""

import json
import os

import pytest

from tests.support.hooks import Agent
from tests.support.model import claim
from tests.support.project import BUG, CLEAN, places, reasons, until

LOOP = (
    "def total(items):\n    n = 0\n    for i in range(len(items) - 1):\n        n += items[i]\n"
    "    return n\n"
)
MENDED = LOOP.replace(" - 1", "")
QUOTE = "for i in range(len(items) - 1):"


def states(project, **options):
    return [
        f["state"]
        for f in project.json("findings", "list", "--state", "all", **options)["findings"]
    ]


def record(project, **options):
    content = json.dumps({"findings": [claim("a.py", 3, QUOTE)]})
    return project.json("findings", "add", "--content", content, **options)["findings"][0]["id"]


@pytest.fixture
def side(project, tmp_path):
    def add():
        project.git("worktree", "add", "-q", path := tmp_path / "side")
        return path

    return add


@pytest.mark.long
@pytest.mark.parametrize("away", ["stash", "checkout .", "reset --hard", "stash -u"])
def test_what_git_takes_away_is_not_fixed_and_teaches_nothing(project, model, away):
    project.commit({"a.py": MENDED})
    name = "new.py" if away == "stash -u" else "a.py"
    project.write(name, LOOP)
    model.script = lambda request: [claim(name, 3, QUOTE)] * (QUOTE in request.prompt)
    project.review()
    project.git(*away.split())
    assert states(project) == ["absent"] and "Open findings" not in Agent(project).start()
    report = project.review()
    assert (report["fixed"], report["learned"], report["published"]) == ([], [], [])
    assert project.json("rules", "list")["rules"] == []
    project.write(name, LOOP)
    assert (
        states(project) == ["open"] == [finding["state"] for finding in project.review()["issues"]]
    )


def test_a_fix_holds_where_it_was_made_until_its_commit_arrives(project, side):
    project.commit({"a.py": BUG})
    there = side()
    [finding] = project.review()["issues"]
    (there / "a.py").write_text(CLEAN)
    assert project.review(cwd=there)["fixed"] == [finding["id"]]
    for _ in range(2):
        assert (states(project), states(project, cwd=there)) == (["open"], ["fixed"])
        assert [each["state"] for each in project.review()["issues"]] == ["open"]
        assert project.review(cwd=there)["fixed"] == []
    counts = project.json("status")["finding_counts"]
    assert (counts["open"], counts["fixed"]) == (1, 0)
    assert project.json("findings", "list", "--count", "-s", "high")["total"] == 1
    history = project.json("findings", "show", finding["id"])["history"]
    assert [event["action"] for event in history] == ["finding_found", "finding_fixed"]
    project.git("-C", there, "commit", "-qam", "Mend it")
    project.git("merge", "-q", "side")
    assert states(project) == ["fixed"] and project.review()["fixed"] == [finding["id"]]
    project.write("a.py", BUG)
    assert states(project) == ["regressed"] == [f["state"] for f in project.review()["issues"]]
    assert states(project, cwd=there) == ["fixed"]
    project.git("checkout", ".")
    assert project.review()["fixed"] == []
    assert project.json("findings", "show", finding["id"])["regressions"] == 0


def test_a_fix_in_a_deleted_worktree_is_forgotten(project, side):
    project.commit({"a.py": LOOP})
    finding, there = record(project), side()
    (there / "a.py").write_text(MENDED)
    assert project.review(cwd=there)["fixed"] == [finding]
    project.git("worktree", "remove", "--force", there)
    assert [each["state"] for each in project.review()["issues"]] == ["open"]
    assert project.json("rules", "list")["rules"][0]["evidence"]["fixed"] == 0
    assert not (project.root / "CLAUDE.md").exists()


def test_a_cause_far_from_its_finding_stays_in_its_own_worktree(project, side):
    text = "import os\n" + "x = 1\n" * 30 + "print(os.sep)\n"
    project.commit({"a.py": text})
    there = side()
    (there / "a.py").write_text(text.removeprefix("import os\n"))
    assert project.review(cwd=there)["issues"]
    assert states(project) == ["absent"] and "Open findings" not in Agent(project).start()


def test_a_look_at_another_branch_does_not_lose_the_fix(project):
    project.commit({"b.py": CLEAN})
    project.git("checkout", "-qb", "topic")
    project.write("a.py", BUG)
    [finding] = project.review()["issues"]
    project.commit()
    project.git("checkout", "-q", "main")
    assert project.review()["fixed"] == [] and states(project) == ["absent"]
    project.git("checkout", "-q", "topic")
    project.write("a.py", CLEAN)
    assert project.review()["fixed"] == [finding["id"]]
    project.commit()
    project.git("checkout", "-q", "main")
    project.write("a.py", "x = 1\n")
    assert states(project) == ["absent"]


def test_a_renamed_file_keeps_its_findings_before_any_review_reads_it(project, side):
    def listed(name, **options):
        return len(project.json("findings", "list", "--file", name, **options)["findings"])

    project.commit({"a.py": LOOP})
    record(project)
    there = side()
    project.git("mv", "a.py", "moved.py")
    assert (listed("moved.py"), listed("a.py")) == (1, 0)
    project.commit()
    project.write("b.py", CLEAN)
    assert listed("moved.py") == 1 and project.review("--changed")["fixed"] == []
    assert (listed("moved.py"), listed("a.py", cwd=there)) == (1, 1)


def test_a_fix_on_one_branch_makes_no_regression_of_the_others(project, side):
    wrap = "import textwrap\n\n\ndef wrap(text):\n    return textwrap.fill(text)\n"
    project.commit({"a.py": wrap})
    there = side()
    project.run(
        "learn",
        "--commit",
        project.commit({"a.py": wrap.replace("(text)\n", "(text, tabsize=4)\n")}),
    )
    assert project.review(cwd=there)["issues"] == []
    project.git("-C", there, "cherry-pick", "-x", "main")
    project.git("-C", there, "revert", "--no-edit", "HEAD")
    assert project.review(cwd=there)["issues"][0]["returned"]


def test_a_request_with_no_caller_is_about_the_main_checkout(project):
    project.commit({"a.py": CLEAN})
    project.write("a.py", BUG)
    project.review()
    project.git("checkout", ".")
    assert project.rpc("status")["result"]["finding_counts"]["absent"] == 1


def test_a_daemon_s_saved_brief_names_no_finding_that_may_be_gone(project):
    project.commit({"a.py": CLEAN})
    project.write("a.py", BUG)
    project.review()
    project.stop()
    project.git("checkout", ".")
    assert "prcies" not in Agent(project).start()
    until(lambda: project.daemon()["running"])


def test_a_sparse_checkout_fixes_nothing_and_hides_no_change(project):
    rule = "id: no-sleep\nlanguage: python\nseverity: error\nrule:\n  pattern: sleep($A)\n"
    project.commit({"a/x.py": CLEAN, "b/y.py": BUG, ".muscle/rules/sleep.yml": rule})
    project.review()
    project.git("checkout", "-qb", "topic")
    project.commit({"b/z.py": "from time import sleep\n\nsleep(1)\n"})
    project.git("sparse-checkout", "set", "a", ".muscle")
    report = project.review()
    assert report["fixed"] == [] and reasons(report)["b/y.py"] == "outside the sparse checkout"
    assert states(project) == ["open"]
    project.stop()
    project.git("sparse-checkout", "set", "a")
    assert places(project.review("--base", "main", "--fail-on", "high", status=1)) == [
        ("b/z.py", 3)
    ]


@pytest.mark.skipif(os.geteuid() == 0, reason="root reads every folder")
def test_an_unreadable_folder_fixes_nothing(project):
    project.commit({"b/y.py": BUG})
    project.review()
    (project.root / "b").chmod(0)
    try:
        assert project.review(status=3)["fixed"] == [] and states(project) == ["open"]
    finally:
        (project.root / "b").chmod(0o755)


def test_a_recorded_finding_gates_the_reviews_that_cover_its_code(project):
    project.commit({"b.py": CLEAN})
    project.write("a.py", LOOP)
    finding = record(project)
    project.git("add", "a.py")
    for scope in ([], ["--changed"], ["--staged"], ["a.py"]):
        assert [
            f["id"] for f in project.review(*scope, "--fail-on", "high", status=1)["issues"]
        ] == [finding]
    assert project.review("-s", "critical")["coverage"]["below_severity"] == 1
    project.commit()
    project.write("a.py", "LIMIT = 1\n\n\n" + LOOP)
    assert project.review("--changed")["issues"] == project.review("b.py")["issues"] == []
    project.write("a.py", LOOP.replace("items", "prices"))
    assert places(project.review()) == [("a.py", 3)]
    project.run("findings", "dismiss", finding, "-r", "The last is a sum.")
    assert project.review()["issues"] == []


def test_the_branch_is_what_git_says(project, tmp_path):
    project.commit({"a.py": BUG})
    project.git("checkout", "-qb", "topic")
    project.git("symbolic-ref", "refs/heads/alias", "refs/heads/topic")
    (project.root / ".git/HEAD").write_text("ref: refs/heads/alias\n")
    project.review()
    assert project.json("findings", "list")["findings"][0]["seen"]["branches"] == ["topic"]
