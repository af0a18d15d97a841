"""Operations load on first use, while other requests are being answered."""

import json
import os
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from muscle_daemon.runtime import index
from muscle_daemon.runtime.operation import OPERATIONS
from tests.support.project import BUG, CLEAN


def test_an_operation_is_not_run_before_its_whole_module_has(tmp_path, monkeypatch):
    stage = types.SimpleNamespace(halfway=threading.Event(), go_on=threading.Event())
    (tmp_path / "slow_api.py").write_text(
        "import stage\n"
        "from muscle_daemon.runtime.operation import OPERATIONS\n"
        "OPERATIONS['slow'] = 'declared'\n"
        "stage.halfway.set()\n"
        "stage.go_on.wait(60)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "stage", stage)
    monkeypatch.setitem(OPERATIONS, "slow", None)
    monkeypatch.setitem(index.modules(), "slow", "slow_api")
    with ThreadPoolExecutor() as threads:
        first = threads.submit(index.declared, "slow")
        assert stage.halfway.wait(60)
        second = threads.submit(index.declared, "slow")
        threading.Event().wait(0.1)
        early = index.ready("slow"), second.done()
        stage.go_on.set()
    assert early == (None, False)
    assert first.result() == second.result() == index.ready("slow") == "declared"


@pytest.mark.parametrize("subject", ["lessons", "fixes", "filters"])
def test_a_worker_that_starts_often_loads_no_heavy_library(subject):
    script = f"import sys, muscle_daemon.{subject}.worker; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pydantic", "sqlalchemy", "anyio"} & set(loaded)


@pytest.mark.cold
@pytest.mark.parametrize("scope", [{"target": "a.py"}, {"changed": True}, {"staged": True}])
def test_a_plain_review_without_init_never_opens_its_database(uninitialised, scope):
    uninitialised.commit({"a.py": CLEAN})
    uninitialised.write("a.py", BUG)
    uninitialised.git("add", "a.py")
    with uninitialised.client() as client:
        assert [f["rule"] for f in client.call("review", **scope)["issues"]] == ["F821"]
        folder = os.path.dirname(client.call("daemon.status")["socket"])
        assert os.path.getsize(f"{folder}/project_memory.db") == 0
        client.call("probe")
        assert os.path.getsize(f"{folder}/project_memory.db") > 0


@pytest.mark.cold
@pytest.mark.parametrize("with_a_rule", [False, True])
def test_a_first_review_says_the_same_with_and_without_init(make_project, with_a_rule):
    rule = {"id": "no-sum", "language": "python", "rule": {"pattern": "sum($$$)"}}
    rule |= {"severity": "hint", "metadata": {"muscle": {"lead": True}}}
    files = {".muscle/rules/sum.yml": json.dumps(rule)} if with_a_rule else {}
    files |= {"lib.py": "def f(a):\n    return a\n", "use.py": "from lib import f\n\nf(1)\n"}
    said = []
    for project in (make_project("plain", init=False), make_project("initialised")):
        project.commit(files)
        project.write("lib.py", "def f(a, b, c=[]):\n    return a + b\n")
        project.write("a.py", f"{BUG}\n\n{BUG.replace('total', 'again')}x = y  # noqa: F821\n")
        report = project.review(".", "--changed")
        said.append([{**f, "since": None} for f in report["issues"] + report["leads"]])
        assert bool(report["leads"]) == with_a_rule and report["coverage"]["suppressed"] == 1
    assert said[0] == said[1] and {f["source"] for f in said[0]} >= {"ruff", "change"}


@pytest.mark.cold
@pytest.mark.parametrize(("option", "status"), [("--help", 0), ("--no-such-option", 2)])
def test_a_daemon_that_was_started_ahead_in_vain_leaves_nothing(uninitialised, option, status):
    uninitialised.run("review", option, status=status)
    processes = subprocess.check_output(["ps", "-A", "-ww", "-o", "args="], text=True)
    assert f"muscle_daemon {uninitialised.root} " not in processes
