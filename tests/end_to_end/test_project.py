import json
import os

from tests.support.project import BUG, is_alive, tree, until
from tests.support.terminal import on_a_terminal


def test_init_writes_only_its_folder_and_is_safe_to_repeat(uninitialised):
    project = uninitialised
    project.commit({"a.py": BUG})
    assert project.json(
        "init", "--non-interactive", "--related-mode", "off", "--pack-mode", "auto"
    )["created"]
    project.review()
    config = (project.root / ".muscle/config.yaml").read_bytes()
    assert project.json("init")["created"] is False
    assert (project.root / ".muscle/config.yaml").read_bytes() == config
    status = project.json("status")
    assert (status["related_project_mode"], status["model_pack_mode"], status["reviews"]) == (
        "off",
        "auto",
        1,
    )
    assert project.git("status", "--porcelain", "-uall").split() == [
        "??",
        ".muscle/.gitignore",
        "??",
        ".muscle/config.yaml",
    ]
    assert tree(project.home) == {}
    assert "settings api-key" in project.error("init", "--api-key", "dummy")["hint"]


def test_racing_inits_make_one_database(uninitialised):
    clients = [uninitialised.spawn("init", "--json") for _ in range(4)]
    assert sorted(json.loads(client.communicate()[0])["created"] for client in clients) == [
        False
    ] * 3 + [True]


def test_uninstall_asks_on_a_terminal(uninitialised):
    uninitialised.run("init")
    assert on_a_terminal(uninitialised, "uninstall", typed="n\n")[0] == 130
    assert uninitialised.database.exists()
    assert on_a_terminal(uninitialised, "uninstall", typed="y\n")[0] == 0
    assert not (uninitialised.root / ".muscle").exists()


def test_cloned_settings_do_not_make_a_project_initialised(project, make_project):
    project.configure("review: {fail_on: high}")
    project.commit({"a.py": BUG})
    clone = make_project("clone", git=False, init=False)
    clone.git("clone", "-q", project.root, ".")
    assert clone.review(status=1)["stored"] is False
    assert (
        clone.error("enable")["code"] == clone.error("daemon", "start")["code"] == "NOT_INITIALISED"
    )
    clone.run("init")
    assert clone.git("status", "--porcelain") == ""


def test_a_linked_state_folder_is_not_followed(project, make_project):
    other = make_project("other", init=False)
    (other.root / ".muscle").symlink_to(project.root / ".muscle")
    assert other.json("status")["initialized"] is False
    assert other.error("init")["code"] == "STATE_NOT_A_FOLDER"
    other.run("uninstall", "--force")
    assert project.database.exists()


def test_disable_stops_recording_and_background_work(project, model):
    project.write("a.py", BUG)
    model.gate.clear()
    project.review("--shadow")
    project.run("disable")
    model.gate.set()
    assert project.json("status")["job_counts"] == {"cancelled": 1}
    assert project.error("review", "--shadow", status=4)["code"] == "PROJECT_DISABLED"
    report = project.review()
    assert report["issues"] and not report["stored"]
    project.run("enable")
    assert project.review()["stored"]


def test_uninstall_leaves_the_user_s_files_and_other_projects(uninitialised, make_project):
    project, other = uninitialised, make_project("other")
    project.commit({"a.py": BUG, "CLAUDE.md": "# Mine\n", ".gitignore": "*.log\n"})
    project.run("settings", "api-key", "-k", "dummy")
    before = tree(project.root.parent)
    for _ in range(2):
        project.run("init")
    pid = project.json("daemon", "start")["pid"]
    assert project.error("uninstall")["code"] == "CONFIRMATION_REQUIRED"
    project.run("uninstall", "--yes")
    until(lambda: not is_alive(pid))
    assert tree(project.root.parent) == before and other.database.exists()


def test_uninstall_keeps_what_it_is_told_to_and_what_is_not_its_own(project):
    project.run("uninstall", "--force", "--keep-data", "--keep-config")
    assert sorted(os.listdir(project.root / ".muscle")) == [
        ".gitignore",
        "config.yaml",
        "project_memory.db",
    ]
    project.commit()
    project.write(".muscle/notes.md", "Mine")
    kept = project.json("uninstall", "--force")["kept"]
    assert kept == [".muscle/.gitignore", ".muscle/config.yaml", ".muscle/notes.md"]


def test_doctor_only_observes_and_says_what_to_do(project):
    before = tree(project.root)
    checks = project.json("doctor")["checks"]
    assert {check["status"] for check in checks} <= {"ok", "info"}
    assert tree(project.root) == before and not project.daemon()["running"]
    (project.root / ".muscle/.gitignore").unlink()
    env = {"MUSCLE_PROVIDER": "anthropic"}
    bad = {
        c["key"]: c["hint"]
        for c in project.json("doctor", status=1, env=env)["checks"]
        if c["status"] in ("warn", "fail")
    }
    assert bad.keys() == {"state_ignored", "provider_endpoint"} and all(bad.values())


def test_doctor_leaves_a_clone_with_committed_settings_as_it_was(uninitialised):
    uninitialised.commit({".muscle/config.yaml": "review: {severity: high}\n"})
    uninitialised.run("doctor")
    assert [path.name for path in (uninitialised.root / ".muscle").iterdir()] == ["config.yaml"]
