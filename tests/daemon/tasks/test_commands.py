"""Each command that can use a model works through tasks."""

import json

import pytest

from tests.daemon.generation.replies import FAILING, GOOD, MENDED, RUN, strategies
from tests.daemon.investigation.scripting import SHOP, cause, causes, cite
from tests.support import fixing
from tests.support.agent import answer, finds, result_of, serve, start, take
from tests.support.fixing import PRICES, RIGHT, TENTH, WRONG, outcomes
from tests.support.model import claim
from tests.support.project import CLEAN

FOUND = claim(PRICES, 2, WRONG)
EDITS = {"edits": [{"file": PRICES, "old": WRONG, "new": RIGHT}]}
TESTS = {"tests": [{"file": "tests/test_tenth.py", "content": TENTH}]}


def reported(project, *claims):
    content = json.dumps({"findings": claims})
    return project.json("findings", "add", "--content", content)["findings"][0]["id"]


@pytest.fixture
def finding(project):
    fixing.make_shop(project)
    return reported(project, FOUND)


def test_a_finding_is_fixed_and_proven(project, finding):
    job = start(project, "findings", "fix", finding)
    assert start(project, "findings", "fix", finding) == job
    answer(project, take(project, job), EDITS)
    proof = take(project, job)
    # An agent may take long, or leave, so no fix is on trial in the checkout meanwhile.
    assert proof["stage"] == "prove" and WRONG in fixing.text(project)
    answer(project, proof, TESTS)
    assert take(project, job) is None
    result = result_of(project, job)
    assert outcomes(result) == [("passed", True)] and result["fixes"][0]["proven"]
    assert RIGHT in fixing.text(project)


def test_an_edit_made_while_a_fix_waits_is_kept(project, finding):
    job = start(project, "findings", "fix", finding)
    project.write(PRICES, mine := fixing.text(project) + "\n\nMINE = 1\n")
    serve(project, job, fix=EDITS, prove=TESTS)
    assert fixing.text(project) == mine
    assert not any(fix["applied"] for fix in result_of(project, job, status=3)["fixes"])


@pytest.mark.long
def test_a_review_that_fixes(project):
    fixing.make_shop(project)
    command = ("review", "-i", "minimal", "--mode", "auto-fix")
    outdated = start(project, *command)
    assert start(project, *command) == outdated
    project.write(PRICES, fixing.text(project) + "\n\nMINE = 1\n")
    job = start(project, *command)
    assert job != outdated
    serve(project, job, find=finds(FOUND), fix=EDITS, prove=TESTS)
    assert outcomes(result_of(project, job)) == [("passed", True)]


@pytest.mark.long
def test_verify_asks_for_a_test(project, finding):
    project.write(PRICES, fixing.text(project).replace(WRONG, RIGHT))
    job = start(project, "verify", "--finding", finding)
    assert start(project, "verify", "--finding", finding) == job
    serve(project, job, prove=TESTS)
    assert result_of(project, job)["regression_test"]["content"] == TENTH
    assert project.json("findings", "show", finding)["state"] == "fixed"


@pytest.mark.long
def test_verify_after_another_edit_does_not_join_the_older_job(project, finding):
    project.write(PRICES, fixing.text(project).replace(WRONG, RIGHT))
    job = start(project, "verify", "--finding", finding)
    project.write(PRICES, fixing.text(project).replace(RIGHT, "return 0"))
    result = project.json("verify", "--finding", finding, "--provider", "agent", status=1)
    assert result["verification"] == "failed" and take(project, job) is None
    assert project.json("findings", "show", finding)["state"] == "open"


@pytest.mark.long
def test_verify_does_not_pass_code_that_was_edited_while_it_waited(project, finding):
    project.write(PRICES, fixing.text(project).replace(WRONG, RIGHT))
    job = start(project, "verify", "--finding", finding)
    project.write(PRICES, fixing.text(project).replace(RIGHT, "return 0"))
    serve(project, job, prove=TESTS)
    assert result_of(project, job, status=3)["verification"] == "unverified"
    assert project.json("findings", "show", finding)["state"] == "open"


def test_lifeline(project):
    project.commit(SHOP)
    job = start(project, "lifeline", "-p", "KeyError in tax_rate")
    invented = cause(cite(quote="not in the file"), title="Invented")
    [task] = serve(project, job, investigate=causes(cause(), invented))
    assert "KeyError in tax_rate" in task["prompt"]
    assert [each["title"] for each in result_of(project, job)["causes"]] == ["Unknown region"]


@pytest.mark.long
def test_run(project):
    job, replies = start(project, *RUN), [MENDED, FAILING]
    assert start(project, *RUN) == job
    served = serve(project, job, generate=lambda _: replies.pop())
    assert "assert -1 == 3" in served[1]["prompt"]
    report = result_of(project, job)
    assert (report["status"], strategies(report)) == ("success", ["generate", "repair"])
    assert (project.root / "out/calc.py").read_text() == GOOD


def test_route(project):
    job = start(project, "route", "--task", "Deal with the receipts")
    opinion = {"tier": "architectural", "confidence": 0.9, "reason": "It spans services."}
    serve(project, job, route={"routes": [opinion]})
    result = result_of(project, job)
    assert (result["tier"], result["fallback"]) == ("architectural", False)


def test_rules_are_consolidated(project):
    titles = {"a.py": "File is never closed", "b.py": "Descriptor leaks"}
    project.commit(dict.fromkeys(titles, CLEAN))
    claims = [claim(name, 2, "sum(prices)", title=title) for name, title in titles.items()]
    serve(project, start(project, "review", "-i", "minimal"), find={"findings": claims})
    ids = [rule["id"] for rule in project.json("rules", "list")["rules"]]
    job = start(project, "rules", "consolidate")
    serve(project, job, consolidate={"changes": [{"ids": ids, "text": "A file is left open"}]})
    assert result_of(project, job)["merged"] == 1


@pytest.mark.slow
def test_a_benchmark_and_a_deep_review(project):
    project.commit({"a.py": CLEAN})
    job = start(project, "long-eval", "benchmark", "--suite", "neutral-baseline", "--limit", "1")
    assert serve(project, job, find={"findings": []})
    assert result_of(project, job)["not_run"] == []
    job = start(project, "long-eval", "run")
    assert serve(project, job, find={"findings": []})
    assert result_of(project, job)["status"] == "complete"
