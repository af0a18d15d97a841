"""One finding from the ledger, with no new review."""

import json

import pytest

from tests.support import fixing
from tests.support.fixing import PRICES, RIGHT, TENTH, WRONG, outcomes


def reported(project, old=WRONG, new=RIGHT):
    claims = json.dumps({"findings": [fixing.fixing(old, new)]})
    return project.json("findings", "add", "--content", claims)["findings"][0]["id"]


@pytest.mark.long
def test_an_agents_finding_is_fixed_where_its_code_now_is(project):
    fixing.make_shop(project)
    finding = reported(project)
    project.commit({PRICES: "# Prices.\n\n\n" + fixing.text(project), "tests/test_tenth.py": TENTH})
    shown = project.json("findings", "show", finding, "--context", "1")
    assert (shown["current"], shown["line"], len(shown["frame"]["lines"])) == (True, 5, 3)
    result = project.json("findings", "fix", finding[:6])
    assert outcomes(result) == [("passed", True)]
    assert project.json("fixes", "show", result["fixes"][0]["id"][:4])["finding"] == finding
    assert RIGHT in fixing.text(project)
    shown = project.json("findings", "show", finding, "--context", "1")
    assert (shown["state"], shown["current"]) == ("fixed", False)
    assert project.error("findings", "fix", finding)["code"] == "NOT_OPEN"
    assert project.error("findings", "confirm", finding)["code"] == "NOT_A_LEAD"


def test_only_a_fix_that_passed_exits_0(project):
    fixing.make_shop(project)
    finding, before = reported(project, new="return 0"), fixing.text(project)
    assert outcomes(project.json("findings", "fix", finding, status=1)) == [("failed", False)]
    assert fixing.text(project) == before
    project.write(PRICES, before.replace(WRONG, "return price"))
    assert "review the file again" in project.run("findings", "fix", finding, status=3).stdout


def test_with_nothing_to_try_no_job_is_started(project):
    project.write("a.py", "print(lost)\n")
    finding = project.review()["issues"][0]["id"]
    assert project.error("findings", "fix", finding, status=3)["code"] == "NO_MODEL"
    assert [job["kind"] for job in project.json("probe")["jobs"]] == ["review"]


@pytest.mark.long
def test_a_waiting_fix_that_is_tried_again_gets_the_new_verdict(project):
    fixing.make_shop(project)
    finding = reported(project)
    project.git("rm", "-rq", "tests")
    [first] = project.json("findings", "fix", finding, status=3)["fixes"]
    project.write(PRICES, "# Prices.\n" + fixing.text(project))
    project.json("findings", "fix", finding, status=3)

    def listed():
        return [(fix["id"], fix["state"]) for fix in project.json("fixes", "list")["fixes"]]

    assert listed() == [(first["id"], "waiting")]
    project.git("checkout", "-q", "HEAD", "--", "tests")
    assert outcomes(project.json("findings", "fix", finding)) == [("passed", True)]
    assert listed() == [(first["id"], "applied")]
    project.run("fixes", "undo", first["id"])
    assert WRONG in fixing.text(project)
