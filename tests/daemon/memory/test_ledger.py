import json
import shutil

import pytest

from tests.support.model import claim
from tests.support.project import BUG, CLEAN, places

PADDED = "import os\n\nLIMIT = 3\n\n\n" + BUG + "\n\nprint(os.sep, LIMIT)\n"


def ledger(project):
    found = project.json("findings", "list", "--state", "all")["findings"]
    return sorted((finding["file"], finding["state"]) for finding in found)


def add(project, *claims, **options):
    return project.json(
        "findings", "add", "--file", "-", stdin=json.dumps({"findings": claims}), **options
    )


def test_new_only_adopts_old_debt_and_cannot_be_passed_by_trying_again(project):
    gate = ("--new-only", "--fail-on", "high")
    project.write("old.py", BUG)
    project.review()
    assert project.review(*gate)["coverage"]["known"] == 1
    project.write("new.py", BUG)
    for extra in ([], [], ["--no-db"]):
        assert places(project.review(*gate, *extra, status=1)) == [("new.py", 2)]
        project.review("--shadow")
        project.run("probe", "--wait")
    project.review()
    project.review(*gate)


def test_only_a_review_that_covered_a_finding_closes_it(project):
    project.commit({"a.py": BUG + "print(1)\n", "b.py": CLEAN})
    project.review()
    project.write("a.py", BUG + "print(2)\n")
    project.review("--changed")
    project.review("--severity", "critical")
    project.write("a.py", BUG + "def broken(:\n")
    project.review("--no-db")
    project.write("a.py", CLEAN)
    project.review("-t", "b.py")
    project.review("--no-db")
    project.git("add", "a.py")
    project.write("a.py", BUG)
    project.review("--staged")
    assert ledger(project) == [("a.py", "open")]
    project.write("a.py", CLEAN)
    [fixed] = project.review("--changed")["fixed"]
    assert project.json("findings", "show", fixed)["change"]["commit"] is None


def test_an_old_commit_neither_regresses_nor_closes(project):
    old = project.commit({"a.py": BUG})
    project.review()
    project.commit({"a.py": CLEAN})
    project.review()
    assert project.review("--commit", old)["issues"][0]["state"] == "open"
    assert ledger(project) == [("a.py", "fixed")]


def test_branches_do_not_fix_or_regress_each_other(project, tmp_path):
    project.commit({"a.py": BUG, "b.py": CLEAN})
    project.git("worktree", "add", "-q", topic := tmp_path / "topic")
    (topic / "b.py").write_text(BUG)
    (topic / "c.py").write_text(BUG + "\n")
    project.review(cwd=topic)
    project.commit({"a.py": CLEAN})
    project.review()
    here = [("a.py", "fixed"), ("b.py", "absent"), ("c.py", "absent")]
    assert ledger(project) == here
    assert {finding["state"] for finding in project.review(cwd=topic)["issues"]} == {"open"}
    assert len(project.json("findings", "list", cwd=topic)["findings"]) == 3
    assert ledger(project) == here and project.review()["fixed"] == []
    project.git("checkout", "-q", "-b", "later")
    project.commit({"a.py": BUG})
    assert project.review()["issues"][0]["state"] == "regressed"


@pytest.mark.parametrize("git", [True, False])
def test_a_finding_follows_a_renamed_and_edited_file(make_project, git):
    project = make_project(git=git)
    path = project.write("a.py", PADDED)
    [finding] = project.review()["issues"]
    path.unlink()
    project.write("pkg/b.py", "# Moved.\n" + PADDED)
    [moved] = project.review()["issues"]
    assert (moved["id"], moved["new"]) == (finding["id"], False)
    project.write("a.py", PADDED)
    assert len({each["id"] for each in project.review()["issues"]}) == 2


def test_code_moved_to_another_file_was_not_fixed_but_a_sibling_s_bug_is_its_own(project):
    project.commit({"a.py": PADDED, "b.py": "x = 1\n"})
    [finding] = project.review()["issues"]
    project.commit({"a.py": PADDED.replace(BUG, ""), "b.py": "x = 1\n\n\n" + BUG})
    assert [each["id"] for each in project.review()["issues"]] == [finding["id"]]
    project.commit({"b.py": "x = 1\n\n\n" + CLEAN, "c.py": BUG})
    project.review()
    assert ledger(project) == [("b.py", "fixed"), ("c.py", "open")]


def test_a_twin_does_not_inherit_a_dismissal(project):
    def function(name):
        return f"def {name}():\n    return eval(input())\n"

    project.write("a.py", function("old"))
    [old] = project.review()["issues"]
    project.run("findings", "dismiss", old["id"][:6], "--reason", "It is a console")
    project.write("a.py", function("new") + function("old"))
    assert places(project.review()) == [("a.py", 2)]
    project.run("findings", "reopen", old["id"])
    assert {f["line"]: f["id"] for f in project.review()["issues"]}[4] == old["id"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("names", "items"),
        lambda text: text.replace("eval(names)", "eval(\n        names,\n    )"),
    ],
)
def test_renaming_and_reformatting_are_no_fix(project, edit):
    text = "def top(names):\n    names = eval(names)\n    return names\n"
    project.write("a.py", text)
    [finding] = project.review()["issues"]
    project.write("a.py", "import os\n\n" + edit(text))
    report = project.review()
    assert ([each["id"] for each in report["issues"]], report["fixed"]) == ([finding["id"]], [])


def test_a_dismissal_does_not_hide_a_far_graver_bug_on_its_line(project):
    project.write("a.py", CLEAN)
    [minor] = add(project, claim("a.py", 2, "sum(prices)", title="Empty list", severity="medium"))[
        "findings"
    ]
    project.run("findings", "dismiss", minor["id"], "--reason", "Never empty")
    assert add(
        project, claim("a.py", 2, "sum(prices)", title="Generator is spent", severity="critical")
    )["findings"]


def test_silencing_and_deleting_are_not_fixes(project):
    project.write("a.py", BUG)
    project.write("b.py", "print(missing)\n")
    project.review()
    project.write("a.py", BUG.replace("prcies)", "prcies)  # noqa"))
    (project.root / "b.py").unlink()
    project.review()
    assert ledger(project) == [("a.py", "dismissed"), ("b.py", "fixed")]
    [rule] = project.json("rules", "list", "--status", "all")["rules"]
    assert (rule["status"], rule["evidence"]["fixed"], rule["evidence"]["dismissed"]) == (
        "stale",
        0,
        0,
    )
    project.write("a.py", BUG)
    assert places(project.review()) == [("a.py", 2)]


def test_a_model_s_silence_closes_a_finding_only_if_the_code_near_it_changed(project, model):
    text = "def mean(total, count):\n    return total / count\n" + "".join(
        f"x{n} = {n}\n" for n in range(40)
    )
    project.write("a.py", text)
    model.script = [claim("a.py", 2, "total / count")]
    project.review()
    model.script = []
    for edited in (
        text + "far = 1\n",
        text.replace("    return", "    # The mean.\n    return"),
    ):
        project.write("a.py", edited)
        assert len(project.review()["still_open"]) == 1
    project.write("a.py", text.replace("    return", "    count = count or 1\n    return"))
    project.review(env={"MUSCLE_PROVIDER": "none"})
    assert ledger(project) == [("a.py", "open")]
    [fixed] = project.review()["fixed"]
    assert project.json("findings", "show", fixed)["change"]["after"] == "count = count or 1"


def test_a_dismissal_does_not_hide_a_security_hole_on_the_same_line(project):
    project.write("a.py", CLEAN)
    [slow] = add(project, claim("a.py", 2, "sum(prices)", title="Slow", category="performance"))[
        "findings"
    ]
    project.run("findings", "dismiss", slow["id"], "--reason", "Small lists")
    assert (
        add(project, claim("a.py", 1, "prices):\n return sum", title="Not quick"))["dismissed"] == 1
    )
    assert add(project, claim("a.py", 2, "sum(prices)", title="Overflow", category="security"))[
        "findings"
    ]


def test_added_findings_are_placed_masked_and_closed_with_no_model(project, tmp_path):
    project.write("a.py", CLEAN)
    (tmp_path / "outside.py").write_text(CLEAN)
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
    result = add(
        project,
        claim("a.py", 9, "sum(prices)", description=token),
        claim("a.py", 2, "invented()"),
        claim("../outside.py", 2, "sum(prices)"),
        claim("a\0.py", 2, "sum(prices)"),
    )
    [finding] = result["findings"]
    assert (finding["line"], finding["description"], result["dropped_findings"]) == (
        2,
        "[MASKED]",
        3,
    )
    lost = json.dumps({"findings": [claim("a.py", 2, "invented()")]})
    assert project.json("findings", "add", "--content", lost, status=3)["findings"] == []
    for text in ("", "{", "[]"):
        assert project.error("findings", "add", "--file", "-", stdin=text)["code"] == "BAD_INPUT"
    assert project.review()["fixed"] == []
    project.write("a.py", CLEAN.replace("sum(prices)", "sum(prices or [])"))
    assert project.review()["fixed"] == [finding["id"]]


def test_filters_and_search(project):
    project.commit({"src/a.py": BUG, "src2/b.py": "eval(input())\n"})
    project.review()

    def files(*options):
        return [
            finding["file"] for finding in project.json("findings", "list", *options)["findings"]
        ]

    assert files() == ["src/a.py", "src2/b.py"]
    for options in (
        ["--file", "src"],
        ["-s", "high"],
        ["--rule", "F821"],
        ["-q", "undefined prc"],
        ["-n", 1],
        ["-q", "a.py"],
    ):
        assert files(*options) == ["src/a.py"]
    assert files("-c", "security") == files("--offset", 1) == ["src2/b.py"]
    for odd in ('"', "foo-bar", "it's", "NEAR(", "%", "* OR *"):
        assert files("-q", odd) == []
    assert project.error("findings", "show", "nothing")["code"] == "FINDING_NOT_FOUND"
    assert "--reason" in project.error("findings", "dismiss", "abcd")["message"]
    found = project.json("memory", "search", "undefined")
    assert len(found["findings"]) == len(found["rules"]) == 1


def test_memory_needs_init(uninitialised):
    assert uninitialised.error("findings", "list")["code"] == "NOT_INITIALISED"


def test_a_list_has_pages_a_count_and_no_kind_that_has_gone_quiet(project):
    project.write("a.py", "".join(f"def f{n}(x=[]):\n    return lost{n}\n" for n in range(5)))
    every = project.review()["issues"]
    page = project.json("findings", "list", "--offset", "4", "-n", "3", "--count")
    assert [f["id"] for f in page["findings"]] == [f["id"] for f in every[4:7]]
    assert (page["total"], page["more"]) == (10, True)
    for finding in [f for f in every if f["rule"] == "B006"][:3]:
        project.run("findings", "dismiss", finding["id"], "-r", "Never changed.")
    left = project.json("findings", "list", "--count")
    assert (left["total"], {f["rule"] for f in left["findings"]}) == (5, {"F821"})
    assert len(project.json("findings", "list", "--rule", "B006")["findings"]) == 2


def test_a_finding_is_followed_out_of_one_among_many_deleted_files(project):
    for number in range(60):
        project.write(f"old/m{number}.py", f"def f{number}():\n    return lost{number}\n")
    [before] = [f["id"] for f in project.review()["issues"] if f["file"] == "old/m7.py"]
    shutil.rmtree(project.root / "old")
    project.write("new.py", "# Moved.\ndef f7():\n    return lost7\n")
    assert [finding["id"] for finding in project.review("new.py")["issues"]] == [before]
    assert len(project.review()["fixed"]) == 59
