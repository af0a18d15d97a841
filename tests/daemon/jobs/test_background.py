"""Work that nobody is waiting for: the queue, its daily cap, `watch` and git's hooks."""

import signal
import subprocess

import pytest

from tests.support.model import completion
from tests.support.project import BUG, CLEAN, tree, until


def jobs(project):
    return {job["id"]: job for job in project.json("probe", "-n", "100")["jobs"]}


def test_duplicates_merge_and_superseded_work_is_dropped(project, model):
    model.gate.clear()
    for name in "abc":
        project.write(f"{name}.py", f"{name} = 1\n")
    first, second, queued = (project.review(f"{n}.py", "--shadow")["job_id"] for n in "abc")
    until(lambda: len(model.requests) == 2)
    project.write("c.py", "c = 2\n")
    assert [project.review(f"{n}.py", "--shadow")["job_id"] for n in "ac"] == [first, queued]
    project.write("a.py", "a = 2\n")
    newer = project.review("a.py", "--shadow")["job_id"]
    model.gate.set()
    project.run("probe", "--wait")
    states = {job_id: job["state"] for job_id, job in jobs(project).items()}
    assert states == {first: "cancelled"} | dict.fromkeys([second, queued, newer], "succeeded")
    assert newer in jobs(project)[first]["error"]["message"]


def test_the_daily_cap_holds_across_restarts(project, model):
    def review(number, status=0):
        project.write("a.py", f"a = {number}\n")
        return project.review("--automatic", status=status)

    assert review(0)["coverage"]["semantic"] == "off"
    project.run("settings", "hooks", "--auto-review")
    project.run("settings", "set", "model.daily_tokens", "10")
    assert "used up" in review(1, status=3)["coverage"]["failed"][0]["reason"]
    project.run("settings", "set", "model.daily_tokens", "15000")
    model.script = completion('{"findings": []}')
    model.script.body["usage"] = {"prompt_tokens": 9000, "completion_tokens": 1000}
    for number in (1, 2):
        assert review(number)["tokens_used"] == 10_000
        project.kill_daemon()
    assert "used up" in review(3)["coverage"]["semantic_reason"]
    assert project.json("settings", "hooks")["spent_today"] == 20_000 and len(model.requests) == 2
    assert project.review()["tokens_used"] == 10_000  # What you ask for is not capped.
    yesterday = """'["2001-01-01", 99999]'"""
    project.query(f"UPDATE project_state SET value = {yesterday} WHERE key = 'automatic_spend'")
    assert review(4)["tokens_used"] == 10_000


def test_watch_reviews_each_save_once(project):
    project.commit({".gitignore": "build/\n", "src/a.py": CLEAN, "build/x.py": ""})

    def hears(words):
        assert any(words in line for line in watch.stderr)

    with project.spawn("watch") as watch:
        try:
            hears("Watching 2 folders")
            project.write("build/x.py", BUG)
            project.write("src/a.py", BUG)
            hears("src/a.py:2")
            (project.root / "new/deep").mkdir(parents=True)
            project.write("src/a.py", BUG)  # The same bytes.
            project.write("src/b.py", CLEAN)
            hears("src/b.py")
            project.write("new/deep/c.py", BUG)
            hears("new/deep/c.py:2")
            assert [job["kind"] for job in jobs(project).values()].count("review") == 3
        finally:
            watch.send_signal(signal.SIGINT)
            watch.communicate()
    assert watch.returncode == 130 and "running" not in [j["state"] for j in jobs(project).values()]


def commit(project, *arguments):
    project.git("add", "-A")
    command = ["git", "commit", "-qm", "change", *arguments]
    return subprocess.run(
        command, cwd=project.root, env=project.env, capture_output=True, text=True
    )


@pytest.mark.long
@pytest.mark.parametrize("removal", [["git-hooks", "uninstall"], ["uninstall", "--force"]])
def test_git_hooks_go_in_beside_the_user_s_and_come_out_cleanly(project, removal):
    own = project.write(".git/hooks/pre-commit", "#!/bin/sh\necho mine >&2\ntest ! -e veto\n")
    own.chmod(0o750)
    before = tree(project.root / ".git/hooks")
    for _ in range(2):
        project.run("git-hooks", "install", "--post-commit")
    project.write("a.py", BUG)
    refused = commit(project)
    assert (
        refused.returncode == 1 and refused.stderr.count("mine") == 1 and "a.py:2" in refused.stderr
    )
    project.write("a.py", CLEAN)
    project.write("veto", "")
    assert commit(project).returncode == 1
    (project.root / "veto").unlink()
    assert commit(project).returncode == 0
    assert "--commit" in project.json("probe", "--wait")["jobs"][0]["subject"]
    project.run("disable")
    project.write("a.py", BUG)
    assert commit(project).stderr == "mine\n"
    project.run(*removal)
    assert tree(project.root / ".git/hooks") == before and own.stat().st_mode & 0o777 == 0o750


def test_hooks_that_others_share_are_left_alone(project):
    project.git("config", "core.hooksPath", ".husky")
    assert "--staged" in project.error("git-hooks", "install", status=4)["hint"]
    assert not (project.root / ".husky").exists()
