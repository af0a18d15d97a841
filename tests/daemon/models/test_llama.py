"""Against a real llama.cpp server. Set MUSCLE_TEST_LLAMA_SERVER and MUSCLE_TEST_LLAMA_MODEL.

A small model proves the transport, and that invented findings are dropped. It proves no quality.
"""

import contextlib
import json
import os
import socket
import subprocess

import httpx
import pytest

from tests.support.project import reasons, until

CODE = "def total(orders):\n    return sum(orders[i] for i in range(len(orders) + 1))\n"


@pytest.fixture(scope="module")
def llama():
    program, weights = (os.environ.get(f"MUSCLE_TEST_LLAMA_{name}") for name in ("SERVER", "MODEL"))
    if not program or not weights:
        pytest.skip("needs MUSCLE_TEST_LLAMA_SERVER and MUSCLE_TEST_LLAMA_MODEL")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"

    def healthy():
        with contextlib.suppress(httpx.HTTPError):
            return httpx.get(url + "/health", trust_env=False).is_success

    command = [
        program,
        "-m",
        weights,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "-c",
        "2048",
        "-np",
        "1",
    ]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--seed", "1"], env={}, **quiet) as server:
        try:
            until(healthy)
            yield url
        finally:
            server.kill()


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_real_server(project, llama, provider):
    project.write("a.py", CODE)
    project.configure("model: {max_output_tokens: 400, concurrency: 1}")
    project.env |= {
        "MUSCLE_PROVIDER": provider,
        "MUSCLE_BASE_URL": llama + "/v1",
        "MUSCLE_MODEL": "local",
    }
    with project.spawn("review", "--json", "-s", "info") as client:
        report = json.loads(client.communicate()[0])
    calls = project.query("SELECT outcome, input_tokens, output_tokens FROM model_calls")
    print(provider, report["status"], calls, "dropped:", report["coverage"]["dropped_findings"])
    assert calls and all(read > 300 and written for _, read, written in calls)
    assert {outcome for outcome, *_ in calls} <= {"ok", "cut_off", "unreadable"}
    assert client.returncode == (3 if reasons(report, "failed") else 0)
    assert all(f["file"] == "a.py" and f["quote"] in CODE for f in report["issues"])
