"""Two users of one checkout."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support.project import BUG, MUSCLE, places

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("setpriv"), reason="needs root, to become another user"
)


@pytest.fixture
def guest(project):
    """Runs muscle under a uid of its own, which may open all files, as Python's may be root's."""
    uid = 200_000 + os.getpid() % 60_000
    rights = ["--clear-groups", "--securebits=+no_setuid_fixup"]
    rights += ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
    become = ["setpriv", f"--reuid={uid}", f"--regid={uid}", *rights]
    if subprocess.run([*become, "true"], capture_output=True).returncode:
        pytest.skip("root may not become another user here")
    project.commit({"a.py": BUG})
    project.git("config", "--global", "safe.directory", project.root)

    def run(*arguments, status=0):
        env = project.env | {"PYTHONDONTWRITEBYTECODE": "1"}
        command = [*become, MUSCLE, *arguments, "--json"]
        done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, timeout=120)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)

    run.uid = uid
    yield run
    shutil.rmtree(f"/tmp/muscle-{uid}", ignore_errors=True)


def test_a_second_user_is_told_whose_daemon_it_is(project, guest):
    pid = project.json("daemon", "start")["pid"]
    for command in (["review"], ["findings", "list"], ["daemon", "restart", "--force"]):
        error = guest(*command, status=5)["error"]
        assert error["code"] == "OTHER_USERS_DAEMON" and "user root" in error["message"]
        assert "--no-db" in error["hint"] and "restart" not in error["hint"]
    assert guest("daemon", "status")["problem"]["code"] == "OTHER_USERS_DAEMON"
    assert places(guest("review", "--no-db")) == [("a.py", 2)]
    assert project.daemon()["pid"] == pid


def test_the_owner_is_told_of_a_guest_s_daemon(project, guest):
    project.run("daemon", "start")
    project.stop()
    guest("daemon", "start")
    try:
        assert f"user {guest.uid}," in project.error("status", status=5)["message"]
        assert places(project.review("--no-db")) == [("a.py", 2)]
    finally:
        guest("daemon", "stop")
    assert project.review()["stored"]
