"""Whatever is wrong, a hook exits 0, and an event that it was given is not lost."""

import json
import os
import signal
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muscle_client.wire.project import locate
from muscle_daemon.hosts import payloads
from muscle_hooks.hook import find_state
from tests.hooks.test_events import trail
from tests.support.hooks import HOOK, Agent, raw_hook
from tests.support.project import BUG, tree, until


def test_bad_input(project, agent):
    start = {"hook_event_name": "PostToolUse", "cwd": str(project.root), "tool_name": "Write"}
    odd = [
        start | {"tool_input": value}
        for value in (None, 3, {"file_path": 7}, {"file_path": "\0\ud800"})
    ]
    for data in (
        b"",
        b"{",
        b"[]",
        b"\xff\x00",
        b"[" * 100_000,
        *(json.dumps(o).encode() for o in odd),
    ):
        assert raw_hook(project, data, cwd=project.root) is None
    assert agent.stop(transcript_path="/no/such/file", session_id=None) is None
    assert "Traceback" not in (project.root / ".muscle/logs/daemon.log").read_text()


def test_a_hook_works_from_a_subfolder(project, agent):
    project.write("src/deep/b.py", BUG)
    below = Agent(project, cwd=str(project.root / "src/deep"))
    said = below.hears("PostToolUse", tool_name="Write", tool_input={"file_path": "b.py"})
    assert "src/deep/b.py:2" in said


def test_stop_blocks_nothing_while_the_daemon_cannot_start(project):
    project.configure("hooks: {gate: block}")
    project.write("a.py", BUG)
    project.database.write_bytes(b"not a database" * 500)
    assert [Agent(project).stop(stop_hook_active=again) for again in (False, True)] == [None] * 2
    until(lambda: project.daemon().get("problem", {}).get("code") == "DATABASE_CORRUPT")


def test_kept_events_that_cannot_be_read_are_dropped(project):
    folder = project.write(".muscle/events/deep.json", "[" * 100_000).parent
    (folder / "endless.json").symlink_to("/dev/zero")
    assert project.json("status")["initialized"] and not os.listdir(folder)


def test_input_that_never_ends(project):
    with subprocess.Popen([HOOK], stdin=subprocess.PIPE, env=project.env) as hook:
        assert hook.wait(30) == 0


def test_a_huge_payload(project, agent):
    project.write("b.py", BUG)
    given = {"file_path": str(project.root / "b.py"), "content": "é" * 3_000_000}
    assert "b.py:2" in agent.hears("PostToolUse", tool_name="Write", tool_input=given)


def test_every_payload_of_the_real_hosts(project, agent, test_data):
    project.write("app.py", "x = 2\n")
    project.write("new.py", "y = lost\n")
    heard = []
    for path in sorted(test_data.glob("fixtures/host-payloads/c*/*.json")):
        data = path.read_text().replace("/home/dev/project", str(project.root)).encode()
        # Whether a brief has a finding to name depends on the job that an earlier Stop queued.
        if raw_hook(project, data) is not None and not path.name.startswith("SessionStart"):
            heard.append((path.parent.name, path.name.partition(".")[0]))
    assert heard == [
        (host, event) for host in ("claude", "codex") for event in ("PostToolUse", "Stop")
    ]


@pytest.mark.parametrize("how", ["uninitialised", "disable", "settings", "inside", "cloned"])
def test_silence(make_project, how):
    project = make_project(init=how != "uninitialised")
    if how == "cloned":
        project.git("add", "-f", ".muscle")
    elif how in ("disable", "settings"):
        project.run(*(["disable"] if how == "disable" else ["settings", "hooks", "--disable"]))
    project.env |= {"MUSCLE_NO_HOOKS": "1"} if how == "inside" else {}
    agent = Agent(project)
    assert (
        agent.start() == agent.write("b.py", BUG) == agent.prompt() == "" and agent.stop() is None
    )
    if how in ("disable", "settings"):
        assert trail(project) == []
    else:
        assert not project.daemon()["running"] and not (project.root / ".muscle/events").exists()


def test_broken_settings_are_shown_to_the_user_once(project, agent):
    project.configure("hooks: [")
    assert "Hooks are off" in agent.send("SessionStart")["systemMessage"]
    assert agent.prompt() == ""


def test_with_the_daemon_down(project):
    project.commit({"old.py": BUG})
    project.review()
    project.run("daemon", "stop")
    agent = Agent(project)
    assert "old.py:2" in agent.start()
    until(lambda: project.daemon()["running"] and len(trail(project)) == 2)
    project.kill_daemon()
    assert agent.write("b.py", BUG + "# A private matter.\n") == ""
    assert not any(b"private" in data for data in tree(project.root / ".muscle/events").values())
    until(lambda: project.daemon()["running"] and len(trail(project)) == 3)
    assert "b.py:2" in agent.prompt() and agent.prompt() == ""


@pytest.mark.long
@pytest.mark.parametrize("then", [signal.SIGCONT, signal.SIGKILL])
def test_with_the_daemon_frozen(project, agent, then):
    os.kill(pid := project.daemon()["pid"], signal.SIGSTOP)
    try:
        assert agent.write("b.py", BUG) == ""
        until(lambda: list(project.root.glob(".muscle/events/*.json")))
    finally:
        os.kill(pid, then)
    until(lambda: project.spawn("status").communicate() and trail(project))
    assert agent.prompt().count("b.py:2") == 1
    assert [event["action"] for event in trail(project)].count("hook_after_edit") == 1


def test_a_full_queue_holds_up_no_hook(project, agent, model):
    model.gate.clear()
    for name in "abcd":
        project.write(f"{name}.py", f"{name} = 1\n")
        project.review(f"{name}.py", "--shadow")
    assert "e.py:2" in agent.write("e.py", BUG) and "e.py:2" in agent.stop()["systemMessage"]


def test_the_original_s_command_line(project, agent):
    project.write("sub/b.py", BUG)
    project.review()
    options = ["_host-hook", "--platform", "codex", "--event", "session_start"]
    assert "sub/b.py" in str(raw_hook(project, b"", *options, cwd=project.root / "sub"))
    assert raw_hook(project, b"", "_host-hook", "--no-such-option") is None


def test_the_hook_finds_the_project_that_commands_find(project, make_project, tmp_path):
    project.commit({"sub/a.py": ""})
    project.git("worktree", "add", "-q", "--detach", tmp_path / "linked")
    project.git("clone", "-q", "--bare", ".", tmp_path / "bare.git")
    project.git("-C", tmp_path / "bare.git", "worktree", "add", "-q", "--detach", tmp_path / "work")
    project.write(tmp_path / "bare.git/.muscle/project_memory.db", "")
    plain = make_project("plain", git=False)
    plain.write("deep/a.py", "")
    (tmp_path / ".git").mkdir()
    (project.root / "sub/.git").mkdir()
    for folder in (
        project.root / "sub",
        tmp_path / "linked/sub",
        tmp_path / "work",
        plain.root / "deep",
    ):
        found = locate(str(folder))
        assert find_state(str(folder)) == (found.checkout, found.state)
    assert find_state(str(make_project("project/nested", init=False).root)) is None


PATCH_LINES = [
    "*** Update File: a",
    "*** Add File: b",
    "*** Move to: c",
    "@@",
    "+x",
    "-y",
    " z",
    "",
    "***",
]


@given(st.lists(st.sampled_from(PATCH_LINES)).map("\n".join), st.text("xyz\n"))
def test_any_patch_can_be_read(patch, text):
    payload = {
        "hook_event_name": "PostToolUse",
        "tool_name": "apply_patch",
        "tool_input": {"command": patch},
    }
    event = payloads.read(payload, {}, "/p")
    assert len(event.edits if event else []) == patch.count("File: ")
    for edit in event.edits if event else []:
        assert edit.path[:3] == "/p/" and set(edit.before(text) or "") <= set("xyz\n")
