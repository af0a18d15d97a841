"""`init` offers the steps to a working set-up, and takes only those that the user agrees to."""

import pytest

from tests.support.hooks import Agent
from tests.support.terminal import on_a_terminal

GATE = "muscle settings set hooks.gate block+fix"
MODEL = "muscle settings set model.provider claude --user"


@pytest.fixture
def shop(uninitialised):
    """A project with history, on a machine whose only host is a Claude Code that fails."""
    uninitialised.commit({"a.py": "a = 1\n"})
    uninitialised.commit({"a.py": "a = 2\n"})
    program = uninitialised.write("../bin/claude", "#!/bin/sh\necho broken >&2; exit 1\n")
    program.chmod(0o755)
    uninitialised.hide_hosts()
    uninitialised.env["PATH"] += f":{program.parent}"
    uninitialised.env.pop("MUSCLE_PROVIDER", None)
    return uninitialised


def left(project):
    return [step["command"] for step in project.json("init")["steps"]]


def test_without_a_terminal_it_names_the_steps_and_takes_none(shop):
    steps = [
        "muscle plugin install --host claude",
        MODEL,
        GATE,
        "muscle learn --limit 10 --provider claude",
    ]
    text = shop.run("init").stdout
    assert all(step in text for step in steps) and "63,000 tokens" in text
    assert left(shop) == steps and MODEL in shop.json("status")["model"]["hint"]


def test_on_a_terminal_a_step_that_fails_does_not_stop_the_others(shop):
    shown = str(on_a_terminal(shop, "init", typed="y\ny\nn\nn\n"))
    assert "broken" in shown and f"Later: {GATE}" in shown
    assert shop.json("status")["model"]["provider"] == "claude"
    assert left(shop) == ["muscle plugin install --host claude", GATE, "muscle learn --limit 10"]


def test_with_no_host_there_is_nothing_to_ask(shop):
    shop.hide_hosts()
    assert left(shop) == []


def test_status_says_whether_hooks_have_fired(project):
    assert "none has fired" in project.run("status").stdout
    Agent(project, turn_id="t").start()
    assert "fired in Codex" in project.run("status").stdout


def test_status_says_what_came_of_the_findings(project):
    assert "none caught yet" in project.run("status").stdout
    project.commit({"a.py": "print(lost)\n", "b.py": "print(gone)\n"})
    project.review()
    project.commit({"a.py": "print(1)\n"})
    project.review()
    assert "2 caught: 1 fixed, 1 still open" in project.run("status").stdout
