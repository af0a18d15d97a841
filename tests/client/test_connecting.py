"""A daemon whose queue of connections is full is busy, not gone."""

import itertools
import json
import os
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from muscle_client.wire import connection
from muscle_client.wire.address import address_of, listen
from muscle_hooks import hook

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a full queue refuses the call")


def ask_as_a_command(state):
    if line := connection.try_connect(address_of(state).socket):
        try:
            return line.call("status", {}, 60)["output"]
        finally:
            line.close()
    return None


def ask_as_a_hook(state):
    result = hook._ask(state, b"{}\n", hook.time.monotonic() + 60, patient=True)
    return result and result["output"]


@pytest.fixture
def crowded(tmp_path):
    """A listening socket at a daemon's address, and how many dead calls fill its queue."""
    path = address_of(str(tmp_path)).socket
    with listen(path) as listener:
        listener.settimeout(60)
        for queued in itertools.count():
            with socket.socket(socket.AF_UNIX) as stream:
                stream.setblocking(False)
                if stream.connect_ex(path):
                    yield listener, queued
                    break
    os.unlink(path)


def set_clock(monkeypatch, **functions):
    clock = SimpleNamespace(**{"monotonic": time.monotonic} | functions)
    for module in (connection, hook):
        monkeypatch.setattr(module, "time", clock)


@pytest.mark.parametrize("ask", [ask_as_a_command, ask_as_a_hook])
def test_a_caller_waits_for_room(crowded, ask, tmp_path, monkeypatch):
    listener, queued = crowded

    def answer():
        with listener.accept()[0] as peer:
            peer.recv(1000)
            peer.sendall(json.dumps({"result": {"output": "heard"}}).encode() + b"\n")

    def catch_up(_seconds):
        for _ in range(queued):
            listener.accept()[0].close()
        pool.submit(answer)

    set_clock(monkeypatch, sleep=catch_up)
    with ThreadPoolExecutor(1) as pool:
        assert ask(str(tmp_path)) == "heard"


@pytest.mark.parametrize("ask", [ask_as_a_command, ask_as_a_hook])
def test_but_not_for_ever(crowded, ask, tmp_path, monkeypatch):
    slept = []
    set_clock(monkeypatch, sleep=slept.append, monotonic=lambda: len(slept))
    assert ask(str(tmp_path)) is None
    assert 0 < len(slept) <= 60
