"""A client that speaks to `muscle mcp` as the hosts do."""

import itertools
import json
import subprocess

import pytest


class Session:
    def __init__(self, process):
        self.process, self.ids, self.notifications = process, itertools.count(), []
        self.meta = {}

    def write(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
        self.process.stdin.flush()

    def send(self, method, **params):
        params["_meta"] = self.meta | params.get("_meta", {})
        self.write(id=(number := next(self.ids)), method=method, params=params)
        return number

    def ask(self, method, **params):
        number = self.send(method, **params)
        while (message := json.loads(self.process.stdout.readline())).get("id") != number:
            self.notifications.append(message)
        return message["result"]

    def call(self, tool, /, failed=False, meta=None, **arguments):
        result = self.ask("tools/call", name=tool, arguments=arguments, _meta=meta or {})
        assert result["isError"] == failed, result
        assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        return result["structuredContent"]


@pytest.fixture
def connect():
    started = []

    def start(project, older_host=False, options=()):
        started.append(process := project.spawn("mcp", *options, stdin=subprocess.PIPE))
        session, client = Session(process), {"name": "test", "version": "0"}
        if older_host:
            session.ask(
                "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client
            )
            session.write(method="notifications/initialized")
            return session
        session.meta = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": client,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
        assert "Paths count from" in session.ask("server/discover")["instructions"]
        return session

    yield start
    for process in started:
        try:
            _, stderr = process.communicate(timeout=30)
        finally:
            process.kill()
        assert process.returncode == 0 and "Traceback" not in stderr, stderr
