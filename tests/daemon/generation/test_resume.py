"""Sessions that are killed, stopped or cancelled."""

import json
import shutil

import pytest

from muscle_daemon.generation.files import OutputFolder, WritePermissions, digest_of
from tests.daemon.generation.replies import (
    FAILING,
    GOOD,
    MENDED,
    PASSING,
    RUN,
    TEST,
    WRONG,
    reply,
    section,
    strategies,
)
from tests.support.project import is_alive, tree, until

pytestmark = pytest.mark.slow

# Its first run says where it is, and hangs.
HANGS_ONCE = """\
import os
import time


def test_waits():
    if not os.path.exists("../pid"):
        with open("../pid", "w") as file:
            file.write(str(os.getpid()))
        time.sleep(600)
"""


def hanging_test(project):
    path = project.root / "pid"
    return int(until(lambda: path.exists() and path.read_text()))


def meta(project, name):
    return json.loads((project.root / ".muscle/sessions" / name / "meta.json").read_text())


def test_killed_while_the_model_thinks(project, model):
    model.script = lambda _: model.gate.clear() or FAILING
    with project.spawn(*RUN, "--json") as client:
        until(lambda: len(model.requests) == 2)
        assert project.json("history")["sessions"][0]["status"] == "running"
        project.kill_daemon()
        assert json.loads(client.communicate()[0])["error"]["code"] == "JOB_INTERRUPTED"
    [session] = project.json("history")["sessions"]
    name = session["session_id"]
    assert (session["status"], session["total_iterations"]) == ("interrupted", 1)
    assert meta(project, name) == session
    shutil.rmtree(project.root / ".muscle/sessions")

    model.script = MENDED
    model.gate.set()
    report = project.json("resume", name, cwd=project.root / "out")
    assert (strategies(report), report["total_tokens"]) == (["generate", "repair"], 220)
    assert len(model.requests) == 3
    assert section(model.requests[2], "PROBLEMS") == section(model.requests[1], "PROBLEMS")
    assert meta(project, name)["status"] == "success"


@pytest.mark.parametrize("how", ["kill", "stop", "abort"])
def test_ended_during_the_checks_it_asks_nothing_again(project, model, how):
    model.in_turn(FAILING, reply({"calc.py": GOOD, "test_waits.py": HANGS_ONCE}))
    name = project.json(*RUN, "--shadow")["job_id"]
    pid = hanging_test(project)
    assert project.error(*RUN, status=4)["code"] == "CHECKOUT_BUSY"
    {
        "kill": project.kill_daemon,
        "stop": project.stop,
        "abort": lambda: project.run("abort", name),
    }[how]()
    until(lambda: not is_alive(pid))
    shown = project.json("history", name)
    assert shown["status"] == ("aborted" if how == "abort" else "interrupted")
    assert shown["resumable"] and shown["iterations"][1]["problem_count"] is None
    assert "not checked" in project.run("history", name).stdout
    report = project.json("resume", name)
    assert (report["status"], report["total_iterations"], len(model.requests)) == ("success", 2, 2)
    assert project.json("kb", "stats")["total"] == 1


def test_a_stored_reply_is_written_on_resumption(project, model):
    """A backup that cannot be kept stops the session between two files of one reply."""
    project.write("out/calc.py", WRONG)
    model.gate.clear()
    model.script = reply({"test_calc.py": TEST, "calc.py": GOOD})
    name = project.json(*RUN, "--shadow")["job_id"]
    until(lambda: model.requests)
    obstacle = project.write(f".muscle/sessions/{name}/backups", "")
    model.gate.set()
    assert project.json("probe", "--wait")["jobs"][0]["error"]["code"] == "WRITE_FAILED"
    assert tree(project.root / "out") == {"calc.py": WRONG.encode(), "test_calc.py": TEST.encode()}
    assert project.json("history", name)["status"] == "error"
    project.kill_daemon()
    obstacle.unlink()
    actions = [file["action"] for file in project.json("resume", name)["artifacts"]]
    assert (actions, len(model.requests)) == (["modified", "created"], 1)
    assert not (obstacle.parent / "reply").exists()


def test_a_plan_yields_to_an_edit_made_after_it(tmp_path):
    (root := tmp_path.resolve() / "out").mkdir()
    (root / "a").write_text("old")
    desk = OutputFolder(str(root), str(tmp_path / "session"))
    items = [{"path": name, "content": "ours"} for name in "abc"]
    planned, _ = desk.plan(items, WritePermissions({}, {"a": digest_of(b"old")}, frozenset()))
    for name in "ab":
        (root / name).write_text("theirs")
    done, refused = desk.apply(planned)
    assert ([c.path for c in done], [r.path for r in refused]) == (["c"], ["a", "b"])
    assert tree(root) == {"a": b"theirs", "b": b"theirs", "c": b"ours"}


def test_history_is_newest_first_and_outlives_the_jobs(project, model):
    model.script = reply({})
    names = [project.json(*RUN, "-n", "1", status=3)["session_id"] for _ in range(3)]
    project.query("DELETE FROM jobs")
    assert [s["session_id"] for s in project.json("history")["sessions"]] == names[::-1]
    assert names[2] in project.run("history", "-n", "1").stdout
    assert not project.json("history", names[0])["resumable"]


def test_a_linked_sessions_folder_is_not_followed(project, model, tmp_path):
    (project.root / ".muscle/sessions").symlink_to(tmp_path)
    model.script = PASSING
    assert "symbolic link" in project.error(*RUN, status=4)["message"]
    assert not model.requests
