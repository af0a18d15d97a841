import json
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from muscle_client import link
from muscle_client.wire import launch, version
from muscle_client.wire.errors import MuscleError
from tests.support.project import BUG, is_alive, tree, until

pytestmark = pytest.mark.cold

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def starts(project):
    return (project.root / ".muscle/logs/daemon.log").read_text().count("started as process")


@pytest.mark.long
def test_fifty_clients_from_cold_share_one_daemon(project):
    clients = [project.spawn("status", "--json") for _ in range(50)]
    answers = [json.loads(client.communicate(timeout=120)[0]) for client in clients]
    assert [answer["initialized"] for answer in answers] == [True] * 50
    assert starts(project) == 1


def test_start_stop_restart_and_logs(project):
    assert project.json("daemon", "status")["running"] is False
    assert not (project.root / ".muscle/logs").exists()
    first = project.json("daemon", "start")
    assert project.json("daemon", "status")["pid"] == first["pid"]
    assert stat.S_IMODE(os.stat(os.path.dirname(first["socket"])).st_mode) == 0o700
    second = project.json("daemon", "restart")
    assert second["pid"] != first["pid"]
    assert project.json("daemon", "stop")["stopped"] is True
    until(lambda: not is_alive(second["pid"]))
    assert not os.path.exists(second["socket"])
    assert project.json("daemon", "stop")["stopped"] is False
    assert "Stopping" in project.run("daemon", "logs", "-n", 1).stdout


@pytest.mark.long
def test_an_idle_daemon_exits_and_calls_no_model(project, model):
    project.configure("daemon: {idle_seconds: 0.5}")
    pid = project.json("daemon", "start")["pid"]
    until(lambda: not project.daemon()["running"] and not is_alive(pid))
    assert model.requests == []
    assert project.json("status")["initialized"]


@pytest.mark.long
def test_a_daemon_with_work_is_not_idle(project, model):
    project.configure("daemon: {idle_seconds: 0.1}")
    project.write("a.py", BUG)
    model.gate.clear()
    job = project.review("--shadow")["job_id"]
    until(lambda: project.daemon()["uptime_seconds"] > 3)
    model.gate.set()
    assert project.json("probe", "-j", job, "--wait")["jobs"][0]["state"] == "succeeded"


def test_a_long_path_with_spaces_and_accents(make_project):
    project = make_project("dossier à l'été? 100%#" + "x" * 200)
    project.write("a.py", BUG)
    assert project.review()["stored"]


def test_the_address_ignores_the_temporary_folder_variables(project, tmp_path):
    first = project.json("daemon", "start", env={"TMPDIR": str(tmp_path)})
    assert (
        project.json("daemon", "status", env={"XDG_RUNTIME_DIR": str(tmp_path)})["pid"]
        == first["pid"]
    )


def test_the_project_s_own_modules_are_never_imported(uninitialised):
    for name in ("anyio", "json", "muscle_daemon", "sitecustomize"):
        uninitialised.write(f"{name}.py", "raise SystemExit(9)\n")
    assert uninitialised.review()["status"] == "complete"


@pytest.mark.long
def test_an_uninitialised_project_is_left_as_it_was(uninitialised):
    uninitialised.commit({"a.py": "x = 1\n", "b.py": BUG})
    (uninitialised.root / "b.py").rename(uninitialised.root / "c.py")
    os.utime(uninitialised.root / "a.py", (1, 1))
    before = tree(uninitialised.root.parent)
    assert uninitialised.review()["stored"] is False
    assert uninitialised.review("--changed")["issues"] == []
    assert uninitialised.json("status")["initialized"] is False
    uninitialised.run("doctor")
    assert tree(uninitialised.root.parent) == before


def test_a_private_daemon_ends_with_its_client(uninitialised):
    script = "import muscle_client as m; c = m.Client(); s = c.call('daemon.status')\n"
    script += "print(s['pid'], s['socket'], flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=uninitialised.root,
        env=uninitialised.env,
        text=True,
        **pipes,
    ) as client:
        pid, path = client.stdout.readline().split()
        assert is_alive(pid)
        client.kill()
    until(lambda: not is_alive(pid))
    assert not os.path.exists(os.path.dirname(path))


@pytest.mark.long
@linux
def test_connections_leak_no_descriptors(project):
    pid = project.json("daemon", "start")["pid"]
    project.rpc("status")
    before = len(os.listdir(f"/proc/{pid}/fd"))
    for number in range(5000):
        with socket.socket(socket.AF_UNIX) as stream:
            stream.connect(project.address.socket)
            stream.sendall(
                [b"", b'{"half', b'{"jsonrpc":"2.0","id":1,"method":"daemon.status"}\n'][number % 3]
            )
    assert project.rpc("status")["result"]
    until(lambda: len(os.listdir(f"/proc/{pid}/fd")) <= before)


@linux
def test_the_daemon_keeps_nothing_of_its_first_caller(project):
    pid = project.json("daemon", "start", env={"MINIMAX_API_KEY": "dummy-first-key"})["pid"]
    assert b"dummy-first-key" not in Path(f"/proc/{pid}/environ").read_bytes()
    assert project.json("status")["model"]["name"] is None


@pytest.mark.long
def test_old_and_new_clients_in_turn_restart_once_and_lose_no_job(project, model, monkeypatch):
    project.write("a.py", BUG)
    model.gate.clear()
    job = project.review("--shadow")["job_id"]
    first, notices = project.daemon()["pid"], []

    def new_client():
        # The daemon that a newer client starts is as new as it is.
        with monkeypatch.context() as patch, project.client(notify=notices.append) as client:
            patch.setattr(link, "is_newer_than", lambda *_: project.daemon()["pid"] == first)
            return client.call("probe", job_id=job)["jobs"][0]["state"]

    assert new_client() == "running" and "busy" in notices.pop()
    model.gate.set()
    project.json("probe", "--wait")
    for _ in range(50):
        assert new_client() == "succeeded"
        with monkeypatch.context() as patch, project.client(notify=notices.append) as client:
            patch.setattr(version, "VERSION", "0.0.1")
            assert client.call("status")["initialized"]
    assert starts(project) == 2
    assert len(notices) == 1 and "Restarted" in notices[0]


@pytest.mark.parametrize(
    ("theirs", "newer"), [("0.0.9", True), (version.VERSION, False), ("0.10.0", False)]
)
def test_versions_compare_by_number(theirs, newer):
    assert version.is_newer_than(theirs, version.build_time()) is newer


def test_a_denied_socket_is_reported_and_starts_no_second_daemon(project, monkeypatch):
    pid = project.json("daemon", "start")["pid"]

    def deny(*_):
        raise PermissionError(1, "Operation not permitted")

    with monkeypatch.context() as patch, project.client() as client:
        patch.setattr(socket.socket, "connect", deny)
        with pytest.raises(MuscleError, match="sandbox") as refused:
            client.call("status")
    assert (refused.value.code, refused.value.exit_code) == ("SOCKET_DENIED", 5)
    assert project.daemon()["pid"] == pid and starts(project) == 1


def test_a_failed_start_is_recorded_shown_and_not_repeated_at_once(project, monkeypatch, tmp_path):
    count = tmp_path / "count"
    crash = f"open({str(count)!r}, 'a').write('x'); import a_missing_library"
    with monkeypatch.context() as patch:
        patch.setattr(launch, "python_command", lambda _: ([sys.executable, "-c", crash], {}))
        patch.setattr("time.time", lambda: 2e9)
        for _ in range(3):
            with project.client() as client, pytest.raises(MuscleError, match="a_missing_library"):
                client.call("status")
    assert count.read_text() == "x"
    assert project.error("status", status=5)["code"] == "DAEMON_START_FAILED"
    assert "a_missing_library" in project.run("doctor", status=1).stdout
    assert "a_missing_library" in project.run("daemon", "logs").stdout
    assert project.json("daemon", "start")["running"]


def test_a_removed_socket_is_bound_again(project):
    status = project.json("daemon", "start")
    os.unlink(status["socket"])
    assert project.json("status")["initialized"]
    assert project.daemon()["pid"] == status["pid"]


def test_a_moved_project_gets_a_new_daemon(project):
    project.write("a.py", BUG)
    project.review()
    pid = project.daemon()["pid"]
    project.root = project.root.rename(project.root.with_name("moved"))
    status = project.json("status")
    assert (status["project_path"], status["reviews"]) == (str(project.root), 1)
    until(lambda: not is_alive(pid))


def test_deleting_the_state_ends_the_daemon(project):
    pid = project.json("daemon", "start")["pid"]
    shutil.rmtree(project.root / ".muscle")
    until(lambda: not is_alive(pid))
    assert not (project.root / ".muscle").exists()


@pytest.mark.long
def test_a_frozen_daemon_can_be_replaced(project):
    pid = project.json("daemon", "start")["pid"]
    os.kill(pid, signal.SIGSTOP)
    assert project.json("daemon", "restart", "--force")["pid"] != pid
    assert not is_alive(pid)


def test_the_log_rotates(project):
    project.write(".muscle/logs/daemon.log", "old line\n" * 200_000)
    project.run("daemon", "start")
    assert (project.root / ".muscle/logs/daemon.log").stat().st_size < 1000
    assert project.json("daemon", "logs", "-n", 2)["lines"][0] == "old line"
