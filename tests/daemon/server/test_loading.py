"""Operations load on first use, while other requests are being answered."""

import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from muscle_daemon.runtime import index
from muscle_daemon.runtime.operation import OPERATIONS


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
