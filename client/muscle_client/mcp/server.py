"""Serve muscle's MCP tools on standard input and output."""

import asyncio
import concurrent.futures
import contextlib
import functools
import io
import json
import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from muscle_client.client import Client, working_folder
from muscle_client.mcp import bounds, essentials, handshake, tools
from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import locate
from muscle_client.wire.version import VERSION

_SHUTDOWN_SECONDS = 2

Context = ServerRequestContext[Any]


def serve(unread: Sequence[bytes] = (), *, few: bool = False) -> None:
    """Serve until the host leaves, starting with the lines that `handshake.answer` returned."""
    asyncio.run(_serve(unread, few))
    # Calls that were under way get a moment to abort their jobs.
    for thread in threading.enumerate():
        if thread.name == __name__:
            thread.join(_SHUTDOWN_SECONDS)


class _Input(io.TextIOWrapper):
    """Standard input, preceded by the lines that the handshake has taken from it."""

    def __init__(self, unread: Sequence[bytes]) -> None:
        super().__init__(sys.stdin.buffer, encoding="utf-8", errors="replace")
        self._unread = [line.decode(errors="replace") for line in unread]

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        return self._unread.pop(0) if self._unread else super().readline(size)


class _Output(io.TextIOWrapper):
    """Standard output, without the SDK's answer to the request that the handshake has answered."""

    def __init__(self) -> None:
        super().__init__(sys.stdout.buffer, encoding="utf-8")

    def write(self, line: str, /) -> int:
        if handshake.REPLAY_ID in line and json.loads(line).get("id") == handshake.REPLAY_ID:
            return len(line)
        return super().write(line)


async def _serve(unread: Sequence[bytes], few: bool) -> None:
    server = Server(
        handshake.NAME,
        version=VERSION,
        instructions=handshake.INSTRUCTIONS,
        on_list_tools=functools.partial(_list_tools, few),
        on_call_tool=_call_tool,
    )
    stdin, stdout = anyio.wrap_file(_Input(unread)), anyio.wrap_file(_Output())
    async with stdio_server(stdin, stdout) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _list_tools(
    few: bool, _: Context, __: types.PaginatedRequestParams | None
) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[types.Tool.model_validate(t) for t in tools.listed(few=few)]
    )


async def _call_tool(context: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
    try:
        result, failed = await _run(context, call.name, call.arguments or {}), False
    except MuscleError as error:
        details = {"code": error.code, "message": error.message, "hint": error.hint}
        result, failed = {"error": details}, True
    text = bounds.bounded(result)
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text)],
        structured_content=json.loads(text),
        is_error=failed,
    )


async def _run(context: Context, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    checkout = locate(working_folder(".")).checkout
    operation, params = tools.request(tool, arguments, checkout)
    opening = context.session.client_params
    is_for_a_model = opening is not None and opening.client_info.name in essentials.HOSTS
    loop, cancel = asyncio.get_running_loop(), threading.Event()
    events: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()

    def post(event: dict[str, Any] | None) -> None:
        with contextlib.suppress(RuntimeError):  # The host has gone, and the loop with it.
            loop.call_soon_threadsafe(events.put_nowait, event)

    def work() -> dict[str, Any]:
        # A client for each call: calls overlap, and the project may be initialised between two.
        notices: list[str] = []
        target = params.get("target") if isinstance(params.get("target"), str) else None
        with Client(checkout, target=target, env=_env(context), notify=notices.append) as client:
            result = client.call(operation, on_progress=post, cancel=cancel, **params)
        if is_for_a_model:
            result = essentials.of(operation, result)
        return result | ({"warnings": notices + result.get("warnings", [])} if notices else {})

    outcome = _in_thread(work)
    outcome.add_done_callback(lambda _: post(None))
    try:
        while event := await events.get():
            # Each stage counts from zero, but MCP's progress may only rise.
            await context.session.report_progress(event["sequence"], message=_stage(event))
    finally:
        cancel.set()
    return outcome.result()


def _in_thread(work: Callable[[], dict[str, Any]]) -> "concurrent.futures.Future[dict[str, Any]]":
    """Run `work` in a daemon thread, as a pool would keep the server alive while a call waits."""
    outcome: concurrent.futures.Future[dict[str, Any]] = concurrent.futures.Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name=__name__, daemon=True).start()
    return outcome


def _env(context: Context) -> dict[str, str]:
    """Build a call's environment, adding the session id that Codex sends with each call.

    Claude Code puts its session id in the server's environment itself.
    """
    session = dict(context.meta or {}).get("sessionId")
    env = dict(os.environ) | {"MUSCLE_VIA_MCP": "1"}
    return env | ({"CODEX_SESSION_ID": session} if isinstance(session, str) else {})


def _stage(event: dict[str, Any]) -> str:
    count = f" {event['done']}/{event['total']}" if event["total"] else ""
    return f"{event['stage'] or event['state']}{count}"
