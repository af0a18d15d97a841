"""Plans, and the project's own linters in a review."""

import pytest

from tests.support.fixing import (
    PRICES,
    RIGHT,
    WRONG,
    fixing,
    outcomes,
    script,
    text,
    user_files,
)
from tests.support.model import claim
from tests.support.project import BUG

HARD = claim(
    PRICES,
    10,
    "def refund(price):",
    title="# Refunds\n```keep the tax",
    description="It loses tax.",
)


def test_a_plan_edits_nothing_and_stands_alone(uninitialised):
    uninitialised.write("a.py", BUG)
    uninitialised.run("review", "--mode", "plan", "--output", "../plan.md")
    plan = text(uninitialised, "../plan.md")
    assert plan.startswith("# Plan") and user_files(uninitialised) == {"a.py": BUG.encode()}
    assert all(part in plan for part in ("`a.py:2`", "2 |     return sum(prcies)", "muscle verify"))


@pytest.mark.long
def test_hybrid_fixes_the_easy_and_plans_the_rest(shop, model):
    script(
        model, [fixing(WRONG, f"# Off.\n    {RIGHT}"), HARD, fixing("cents // 100", "cents / 100")]
    )
    report = shop.review("--mode", "hybrid")
    assert outcomes(report) == [("passed", True), ("failed", False)]
    plan = report["plan"]
    assert text(shop, report["plan_file"]) == plan and "## Already fixed" in plan
    assert "2 findings" in plan and f"`{PRICES}:10`" in plan and "tried and failed" in plan
    assert "\n# Refunds" not in plan and plan.count("```") % 2 == 0
    assert not any('{"edits"' in r.prompt for r in model.requests)


@pytest.mark.long
def test_max_fixes(shop, model):
    script(model, [fixing(WRONG, RIGHT), fixing("cents // 100", "int(cents // 100)")])
    output = shop.run(
        "review", "--mode", "auto-fix", "-n", "1", "--fail-on", "high", status=1
    ).stdout
    assert "1 applied" in output and "--max-fixes was reached" in output


@pytest.mark.long
def test_chosen_linters_join_a_review_after_init(make_project):
    def rules(project, *arguments):
        return [issue["rule"] for issue in project.review(*arguments)["issues"]]

    clone, project = make_project("clone", init=False), make_project()
    for each in (clone, project):
        each.commit({"a.py": "import os\n" + BUG})
    assert rules(project) == ["F821"]
    for each in (clone, project):
        each.write("ruff.toml", "[lint]\nselect = ['F']\n")
    assert rules(clone) == rules(project, "--no-linters") == ["F821"]
    assert rules(project) == ["F821", "F401"]
    project.write("a.py", "import os\nimport sys\n" + BUG)
    assert [issue["line"] for issue in project.review("--changed")["issues"]] == [2]
    project.write("a.py", BUG)
    assert project.review("--no-linters")["fixed"] == []  # What did not run closes nothing.
    assert len(project.review()["fixed"]) == 2


def test_a_linter_that_breaks_is_named(project):
    project.write("a.py", "x = 1\n")
    project.write("ruff.toml", "no such = = key\n")
    assert "ruff gave no result" in project.review()["warnings"][0]
    assert project.review("--linters", status=3)["coverage"]["failed"][0]["stage"] == "linters"
