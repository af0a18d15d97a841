"""When hooks speak of what a change breaks, and what the user is shown at Stop."""

import os
import shutil
import time

import pytest

from tests.daemon.changes.test_stage import BILL, BROKEN, RATES, TEST
from tests.support.hooks import Agent
from tests.support.project import BUG, until

FIXED_BILL = BILL.replace("(3)", "(3, 'utc')")


@pytest.fixture
def agent(project, agent):
    project.commit({"rates.py": RATES, "bill.py": BILL, "tax.py": BILL})
    agent.start()
    return agent


def runs(agent, command, output="", status=0):
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    if status:
        return agent.hears("PostToolUseFailure", **call, error=f"Exit code {status}\n{output}")
    return agent.hears("PostToolUse", **call, tool_response={"stdout": output})


def heard(agent, said=""):
    """Return what an edit's hook said, or else what comes with a later event."""
    return said or until(lambda: runs(agent, "ls"))


def at_stop(agent):
    """Return the answer at Stop. On a busy machine, the check may end only after the first."""
    agent.project.review("--changed", "--no-linters", "--no-db")
    return agent.stop() or {}


def test_a_refactoring_hears_of_its_callers_once_and_is_checked_again_at_stop(project, agent):
    said = heard(agent, agent.write("rates.py", BROKEN))
    assert "bill.py:3" in said and "tax.py:3" in said
    assert agent.write("bill.py", FIXED_BILL) == agent.prompt() == ""
    line = at_stop(agent)
    assert line.keys() == {"systemMessage"} and "\n" not in line["systemMessage"]
    assert "no longer fits its callers" in line["systemMessage"]
    assert not at_stop(agent)
    agent.write("tax.py", FIXED_BILL)
    assert not at_stop(agent)


def test_what_a_slow_check_finds_comes_with_a_later_event(project, agent):
    assert agent.edit("rates.py", "return day", "return str(day).reversed()") == ""
    assert "reversed" in heard(agent)
    assert runs(agent, "ls") == ""


def test_stop_sees_edits_made_through_the_shell_even_if_committed(project, agent):
    project.write("rates.py", BROKEN)
    project.git("commit", "-qam", "Add zones")
    project.review("--base", "HEAD^", "--no-linters", "--no-db")
    assert "rates.py:1" in agent.stop()["systemMessage"]
    assert "bill.py:3" in heard(agent, agent.prompt())


def test_the_gate_blocks_once_and_its_finding_can_be_dismissed(project, agent):
    project.run("settings", "hooks", "--gate")
    (project.root / "rates.py").unlink()
    blocked = at_stop(agent)
    [finding] = project.json("findings", "list")["findings"]
    assert blocked["decision"] == "block" and finding["id"] in blocked["reason"]
    project.run("findings", "dismiss", finding["id"], "--reason", "It comes back later.")
    assert not at_stop(agent)


def with_a_slow_git(project, seconds):
    """Return an environment whose git takes this long for every call in the next few seconds."""
    until_then = int(time.time() + seconds) + 1
    wait = f'while [ "$(date +%s)" -lt {until_then} ]; do sleep 0.1; done'
    shim = project.home / "bin/git"
    shim.parent.mkdir()
    shim.write_text(f'#!/bin/sh\n{wait}\nexec {shutil.which("git")} "$@"\n')
    shim.chmod(0o755)
    return {"PATH": f"{shim.parent}:{project.env['PATH']}"}


def test_the_gate_waits_for_a_check_that_outlasts_a_hooks_usual_time(project, agent):
    project.run("settings", "hooks", "--gate")
    project.write("rates.py", BROKEN)
    assert agent.stop(env=with_a_slow_git(project, 2))["decision"] == "block"


@pytest.mark.slow
def test_a_gate_that_could_not_check_says_so(project, agent):
    project.run("settings", "hooks", "--gate")
    project.write("rates.py", BROKEN)
    said = agent.stop(env=with_a_slow_git(project, 14))
    assert said.keys() == {"systemMessage"} and "in time" in said["systemMessage"]


def test_a_finding_about_a_discarded_change_is_closed_by_any_review(project, agent):
    project.write("rates.py", BROKEN)
    assert project.review("--changed")["issues"]
    project.review()
    assert project.json("findings", "list")["findings"]
    project.git("checkout", "rates.py")
    project.review()
    assert project.json("findings", "list")["findings"] == []


def test_one_rule_does_not_fill_the_brief(project, agent):
    mutable = "def f(items=[]):\n    return items\n"
    project.commit({f"b{n}.py": BUG for n in range(6)} | {"m.py": mutable})
    project.review()
    brief = Agent(project, "two").start()
    assert brief.count("Undefined name") == 2 and "m.py" in brief and "And 4 more" in brief


def test_what_the_user_changed_before_the_session_is_not_the_agents(project, agent):
    project.write("rates.py", BROKEN)
    os.utime(project.root / "rates.py", (1, 1))
    other = Agent(project, "two")
    other.start()
    other.write("new.py", "def tax():\n    return 1\n")
    assert not at_stop(other)


def test_the_users_line_also_names_what_an_analyzer_found(project, agent):
    agent.write("cart.py", BUG)
    assert "cart.py:2" in at_stop(agent)["systemMessage"]


def test_stop_states_a_test_run_that_failed_or_predates_the_last_edit(project, agent):
    agent.write("test_rates.py", TEST)
    assert not at_stop(agent)
    runs(agent, "pytest -q", "1 failed", status=1)
    assert at_stop(agent)["systemMessage"] == "[muscle] The last test run failed."
    runs(agent, "pytest -q | tail -1", "1 passed in 0.1s")
    agent.write("notes.md", "Done.\n")
    assert not at_stop(agent)
    agent.edit("rates.py", "return day", "return +day")
    runs(agent, "ruff check .")
    assert "predates the last edit" in at_stop(agent)["systemMessage"]
