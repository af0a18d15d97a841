"""The opening of an MCP session, which `muscle mcp` answers before it has loaded the SDK."""

import json
import subprocess
import sys

import pytest

from tests.support.project import MUSCLE

pytestmark = pytest.mark.cold

SDK_ALONE = [sys.executable, "-c", "from muscle_client.mcp.server import serve; serve()"]
CLIENT = {"name": "test", "version": "0"}
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}
INITIALIZED = {"method": "notifications/initialized"}
CALL = {"name": "command", "arguments": {"name": "trust"}}  # It is refused without a daemon.


def request(method, **params):
    return {"id": method, "method": method, "params": params}


def initialize(version):
    return request("initialize", protocolVersion=version, capabilities={}, clientInfo=CLIENT)


DISCOVER = request("server/discover", _meta=META)
USUAL = {
    "initialize": [initialize("2025-06-18"), INITIALIZED, request("tools/list")],
    "discover": [DISCOVER, request("tools/list", _meta=META)],
}
SESSIONS = {
    "initialize": [*USUAL["initialize"], request("tools/call", **CALL), request("tools/list")],
    "discover": [*USUAL["discover"], request("tools/call", **CALL, _meta=META)],
    "no listing": [initialize("2025-11-25"), INITIALIZED, request("tools/call", **CALL)],
    "unknown version": [initialize("1999-01-01"), INITIALIZED, request("tools/list")],
    "both openings": [DISCOVER, initialize("2025-06-18"), request("tools/list")],
    "bad params": [request("initialize", protocolVersion=1), *USUAL["initialize"]],
}


def converse(project, command, messages, **env):
    """Send each message in turn. Returns the answers, whatever came after them, and the status."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=project.root, env=project.env | env, **pipes) as server:
        answers = []
        for message in messages:
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()
            if "id" in message:
                answers.append(json.loads(server.stdout.readline()))
        server.stdin.close()
        return answers, server.stdout.read(), server.wait(60)


@pytest.mark.parametrize("name", USUAL)
def test_the_tools_are_listed_before_the_sdk_is_imported(uninitialised, tmp_path, name):
    (tmp_path / "mcp.py").write_text("raise SystemExit(42)")
    (_, listing), _, status = converse(
        uninitialised, [MUSCLE, "mcp"], USUAL[name], PYTHONPATH=str(tmp_path)
    )
    assert {"review", "tasks_next"} <= {tool["name"] for tool in listing["result"]["tools"]}
    assert status == 42


@pytest.mark.slow
@pytest.mark.parametrize("name", SESSIONS)
def test_a_host_gets_exactly_what_the_sdk_alone_would_send(uninitialised, name):
    answers, rest, status = converse(uninitialised, [MUSCLE, "mcp"], SESSIONS[name])
    assert (rest, status) == (b"", 0)
    assert answers == converse(uninitialised, SDK_ALONE, SESSIONS[name])[0]
