"""The fence, the journal, and ownership through `/clear` and compaction."""

import json
import time

import pytest

from tests.support.hooks import Agent
from tests.support.project import until


@pytest.fixture
def lane(project, agent):
    def run(command, *arguments, writer="one"):
        return project.json("lane", command, "build", "A", "--writer", writer, *arguments)

    project.commit({"src/a.py": "a = 1\n"})
    run("create", "--objective", "Ship the cart", "--scope", "src", "--next", "Add tax")
    return run


def refusal(agent, name):
    given = {"file_path": str(agent.project.root / name)}
    output = (agent.send("PreToolUse", tool_name="Write", tool_input=given) or {}).get(
        "hookSpecificOutput", {}
    )
    return (
        output["permissionDecisionReason"] if output.get("permissionDecision") == "deny" else None
    )


def test_a_scope_is_its_writer_s(project, agent, lane):
    other = Agent(project, "two")
    assert "build A (active)" in other.start()
    assert "`one`" in refusal(other, "src/new/logo.png") and "lane resume build A" in refusal(
        other, "src/a.py"
    )
    assert refusal(agent, "src/a.py") is refusal(other, "docs/a.md") is None
    move = "*** Begin Patch\n*** Update File: src/a.py\n*** Move to: b.py\n*** End Patch\n"
    assert "deny" in str(
        other.send("PreToolUse", tool_name="apply_patch", tool_input={"command": move})
    )
    lane("claim", "--token", lane("resume")["review_token"], writer="two")
    assert "no longer yours" in refusal(agent, "src/a.py") and refusal(other, "src/a.py") is None
    project.run("daemon", "stop")
    assert refusal(agent, "src/a.py") is None  # With no daemon to answer, it stays open.
    lane("release", writer="two")
    assert refusal(agent, "src/a.py") is None


def test_a_superseded_writer_of_a_lane_without_a_scope(project, agent):
    project.run("lane", "create", "ops", "--objective", "Tidy", "--writer", "one")
    assert refusal(Agent(project, "bystander"), "a.py") is None
    token = project.json("lane", "resume", "ops")["review_token"]
    project.run("lane", "claim", "ops", "--token", token)
    assert refusal(agent, "a.py")
    project.run("lane", "create", "ops", "own", "--objective", "Other work", "--writer", "one")
    assert refusal(agent, "a.py") is None


def test_an_idle_writer_s_scope_only_warns(project, lane):
    project.run("settings", "set", "lanes.idle_seconds", "0.01")
    time.sleep(0.02)
    assert (
        "idle" in (other := Agent(project, "two")).intends("src/a.py")
        and other.intends("src/b.py") == ""
    )
    assert (
        "idle"
        in project.run("lane", "create", "qa", "--objective", "Test", "--scope", "src").stderr
    )


@pytest.mark.parametrize("link", ["process", "end"])
def test_ownership_follows_clear(project, agent, lane, link):
    ours, theirs = ({"CLAUDE_PID": pid} if link == "process" else {} for pid in ("1", "2"))
    agent.send("SessionStart", env=ours, source="startup")
    assert "You write" not in str(
        Agent(project, "stranger").send("SessionStart", env=theirs, source="clear")
    )
    if link == "end":
        agent.send("SessionEnd", reason="clear")
    cleared = Agent(project, "after")
    assert "Add tax" in str(cleared.send("SessionStart", env=ours, source="clear"))
    assert refusal(cleared, "src/a.py") is None and lane("resume")["writer"] == "after"
    assert lane("save", "--completed", "By its MCP server, which kept the old id")["saved"]


def test_work_after_the_last_save_survives_a_crash(project, agent, lane):
    def shell(event, command, **fields):
        agent.send(event, tool_name="Bash", tool_input={"command": command}, **fields)

    agent.prompt()
    shell("PostToolUseFailure", "cd src && python -m pytest -q 2>&1", error="Exit code 1\nF")
    agent.write("src/b.py", "b = 1\n")
    for command in ("npm test", "pytest | tail", "cat pytest.ini", "ls"):
        shell("PostToolUse", command)
    Agent(project, "two").write("docs.md", "Not the writer's.\n")
    agent.send("PreCompact", trigger="auto")
    assert "src/b.py" in (brief := agent.start("compact")) and "Ship the cart" in brief
    project.run("status")
    project.kill_daemon()
    unsaved = lane("resume", writer="two")["unsaved"]
    assert (unsaved["files"], unsaved["requests"]) == (["src/b.py"], 1) and "src/b.py" in unsaved[
        "snapshot"
    ]
    outcomes = [(check["outcome"], check["stale"]) for check in unsaved["checks"]]
    assert outcomes == [("failed", True), ("passed", False), ("unknown", False)]
    assert lane("save", "--completed", "b")["source_gaps"] == [{"version": 2, "requests": 1}]
    assert lane("resume")["unsaved"]["files"] == []


def test_context_is_reported_only_when_known(project, agent, lane):
    agent.stop(transcript_path="/no/such/file")
    assert lane("resume")["context"] is None
    usage = {"input_tokens": 50, "cache_read_input_tokens": 800, "output_tokens": 10}
    row = json.dumps({"type": "assistant", "message": {"model": "m", "usage": usage}})
    path = str(project.write("../transcript.jsonl", f'{row}\n{{"usage": torn'))
    agent.stop(transcript_path=path)
    assert [lane("resume")["context"][key] for key in ("tokens", "percent")] == [860, None]
    agent.stop(transcript_path=path, context_window={"context_window_size": 1000})
    assert (
        lane("resume")["state"] == "active"
        and "86% full" in agent.prompt()
        and agent.prompt() == ""
    )


def test_two_sessions_cleared_at_once_are_not_mixed_up(project, agent, lane):
    other = Agent(project, "other")
    for session in (agent, other):
        session.send("SessionStart", source="startup")
    for session in (agent, other):
        session.send("SessionEnd", reason="clear")
    assert "You write" not in str(Agent(project, "other-2").send("SessionStart", source="clear"))
    assert lane("resume")["writer"] == "one"


def test_clearing_twice_keeps_the_lane(project, agent, lane):
    for name in ("second", "third"):
        agent.send("SessionEnd", reason="clear")
        agent = Agent(project, name)
        agent.send("SessionStart", source="clear")
    assert lane("resume")["writer"] == "third"


def test_continuing_and_closing_hide_nothing(project, agent, lane):
    step = "Step. " * 500 + "Do not deploy."
    lane("save", "--next", step, "--verification", "Tests pass")
    agent.write("src/b.py", "b = 1\n")
    failure = {"tool_name": "Bash", "tool_input": {"command": "pytest"}, "error": "Exit code 1"}
    agent.send("PostToolUseFailure", **failure)
    until(lambda: lane("resume")["unsaved"]["checks"])
    lane("continue")
    successor = ("build", "A-2", "--writer", "one")
    brief = project.json("lane", "resume", *successor)
    assert brief["unsaved"]["files"] == brief["drift"]["changed"] == ["src/b.py"]
    assert brief["stale_evidence"] and brief["source_gaps"] == [{"version": 1, "requests": 0}]
    assert project.json("lane", "show", "build", "A-2")["checkpoint"]["next_action"] == [step]
    project.run("lane", "save", "build", "A-2", "--completed", "Not the writer", status=4)
    project.run("lane", "close", *successor, "--no-checks", "--scope", "srcc/**", status=2)
    unverified = str(project.json("lane", "close", *successor, "--no-checks")["receipt"])
    assert "`pytest` failed" in unverified and "A save was refused" in unverified


def test_braces_in_a_scope(project, agent):
    scope = ("--scope", "lib/{a,b/{c,d}}/**", "--scope", "{{name}}")
    made = project.json("lane", "create", "qa", "Q", "--objective", "Test", *scope)
    assert made["scopes"] == ["lib/a/**", "lib/b/c/**", "lib/b/d/**", "{{name}}"]
    assert refusal(agent, "lib/b/d/x.py") and not refusal(agent, "lib/b/x.py")


@pytest.mark.parametrize("ending", [["release"], ["close", "--no-checks"]])
def test_a_writer_that_has_left_fences_no_newcomer_and_the_user_can_end_its_lane(
    project, agent, lane, ending
):
    command, other = ["lane", ending[0], "build", "A", *ending[1:]], Agent(project, "two")
    agent.send("SessionEnd", reason="other")
    project.run("daemon", "restart")
    assert refusal(other, "src/a.py") is None
    agent.start("resume")
    assert project.error(*command, status=4)["code"] == "STALE_WRITER"
    assert refusal(other, "src/a.py")
    agent.send("SessionEnd", reason="other")
    assert project.error(*command, "--writer", "two", status=4)["code"] == "STALE_WRITER"
    assert project.json(*command)["state"] in ("released", "closed")
