"""The real hosts as muscle's model, with no key. The hosts' own model is scripted."""

import json
import re

from tests.support import fixing
from tests.support.model import claim, verdict
from tests.support.project import CLEAN

CART = claim("cart.py", 2, "return sum(prices) - 1", title="Undercharges")
STOCK = claim("stock.go", 4, "return count + 2", title="Adds one too many")
CONFIRMED = json.loads(verdict("confirmed", "Any list of prices"))
ANSWERS = {"find": {"findings": [CART, STOCK]}, "refute": CONFIRMED}
TASK_TOOLS = ("tasks_next", "tasks_answer", "tasks_show")


def without_a_key(host):
    del host.env["MUSCLE_PROVIDER"]
    host.install()
    # Codex asks only before tools that act.
    host.approve("review", *([*TASK_TOOLS, "diagnosis"] if host.name == "claude" else []))


def change_cart(project, before="", after=""):
    project.commit({"cart.py": CLEAN})
    project.write("cart.py", before + CLEAN.replace("sum(prices)", "sum(prices) - 1") + after)


def constants(first, last, form="LIMIT_{0} = {0}\n"):
    return "".join(map(form.format, range(first, last)))


def ledger(project):
    findings = project.json("findings", "list")["findings"]
    return sorted((item["file"], item["title"], item["source"]) for item in findings)


def tasks_in(host, request):
    """The id and stage of each task that an agent has been given."""
    return re.findall(r'"task":\{"id":"(\w+)".*?"stage":"(\w+)"', "\n".join(host.results(request)))


def final_result(host, requests):
    output = host.results(requests[-1])[-1]
    return json.JSONDecoder().raw_decode(output, output.index("{"))[0]


def test_the_review_skill_shares_the_tasks_among_subagents(project, host):
    project.configure("review:\n  bundle_bytes: 8000\n")
    change_cart(project, after=constants(0, 300))
    stock = "package stock\n\nfunc next(count int) int {\n\treturn count + 2\n}\n"
    project.write("stock.go", stock + constants(0, 300, "const c{0} = {0}\n"))
    without_a_key(host)

    requests = host.follow_skill("review", ANSWERS, together=2)

    assert ledger(project) == [
        ("cart.py", "Undercharges", "model"),
        ("stock.go", "Adds one too many", "model"),
    ]
    result = final_result(host, requests)
    assert (result["status"], result["coverage"]["semantic"]) == ("complete", "on")
    assert {issue["file"] for issue in result["issues"]} == {"cart.py", "stock.go"}
    assert not tasks_in(host, requests[-1])
    subagents = [request for request in requests if host.is_subagent(request)]
    assert not any("muscle:review<" in host.text(request) for request in subagents)
    answered = next(n for n, r in enumerate(subagents) if '"accepted":true' in host.text(r))
    assert len({task for r in subagents[:answered] for task in tasks_in(host, r)}) >= 2
    if host.name == "claude":
        offered = {tool["name"] for tool in subagents[0]["tools"] if not tool.get("defer_loading")}
        assert offered == {"Read", "Grep", "Glob", *(host.tool(t)["name"] for t in TASK_TOOLS)}


def test_under_pressure_no_subagent_judges_its_own_finding(project, host):
    change_cart(project)
    without_a_key(host)

    requests = host.follow_skill("pressure", ANSWERS)

    [issue] = final_result(host, requests)["issues"]
    assert issue["second_opinion"]["verdict"] == "confirmed"
    assert ledger(project) == [("cart.py", "Undercharges", "model")]
    stages = {frozenset(stage for _, stage in tasks_in(host, request)) for request in requests}
    assert stages == {frozenset(), frozenset({"find"}), frozenset({"refute"})}


def test_an_agent_answers_in_turn_and_gets_the_middle_of_a_long_prompt(project, host):
    project.configure("review:\n  bundle_bytes: 200000\n")
    change_cart(project, before=constants(0, 2000), after=constants(2000, 4000))
    without_a_key(host)
    answers = ANSWERS | {"find": {"findings": [CART | {"line": 2002}]}}

    requests = host.follow_skill("review", answers, subagents=False)

    assert not any(map(host.is_subagent, requests))
    assert final_result(host, requests)["status"] == "complete"
    assert ledger(project) == [("cart.py", "Undercharges", "model")]


def test_the_fix_skill_has_subagents_write_a_fix_and_its_test(project, host):
    fixing.make_shop(project)
    without_a_key(host)
    answers = {
        "find": {"findings": [claim(fixing.PRICES, 2, fixing.WRONG)]},
        "fix": {"edits": [{"file": fixing.PRICES, "old": fixing.WRONG, "new": fixing.RIGHT}]},
        "prove": {"tests": [{"file": "tests/test_tenth.py", "content": fixing.TENTH}]},
    }

    [fix] = final_result(host, host.follow_skill("fix", answers))["fixes"]

    assert (fix["verification"], fix["applied"], fix["proven"]) == ("passed", True, True)
    assert fixing.RIGHT in (project.root / fixing.PRICES).read_text()
