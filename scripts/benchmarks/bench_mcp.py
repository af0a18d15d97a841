"""Measure how soon `muscle mcp` lists its tools, as Codex waits only a second for them."""

import argparse
import functools
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench_kit import Bench, Figure

_META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "0"},
}
OPENINGS: dict[str, list[dict[str, Any]]] = {
    "initialize": [
        {"id": 0, "method": "initialize", "params": _HELLO},
        {"method": "notifications/initialized"},
        {"id": 1, "method": "tools/list"},
    ],
    "server/discover": [
        {"id": 0, "method": "server/discover", "params": {"_meta": _META}},
        {"id": 1, "method": "tools/list", "params": {"_meta": _META}},
    ],
}


def suite(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    for name, messages in OPENINGS.items():
        yield bench.compare(
            f"MCP tools after {name}",
            2,
            functools.partial(list_tools, bench, messages),
            lambda: bench.run(sys.executable, "-c", "import click"),
        )


def list_tools(bench: Bench, messages: list[dict[str, Any]]) -> None:
    """Start the server, and kill it once it has listed its tools."""
    command = [str(Path(sys.executable).with_name("muscle")), "mcp"]
    with subprocess.Popen(
        command, cwd=bench.root, env=bench.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:
        assert server.stdin and server.stdout
        for message in messages:
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()
            if "id" in message:
                result = json.loads(server.stdout.readline())["result"]
        server.kill()
    assert result["tools"]
