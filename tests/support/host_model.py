"""Run a program with no network but a scripted model that speaks both hosts' APIs.

    unshare -n python host_model.py STEPS RECORD PROGRAM [ARGUMENT...]

STEPS is a JSON list of what the model does in turn; after the last, it says "done". Each request
of the conversation is appended to the file RECORD, which so shows what a model would have seen.
"""

import ctypes
import fcntl
import itertools
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 8321  # Free, since the namespace is new.
URL = f"http://127.0.0.1:{PORT}"

# Codex waits one second for MCP servers, which an overloaded machine can miss. It then offers their
# tools in a later request.
PAUSE = {"type": "function_call", "name": "exec_command", "arguments": '{"cmd": "sleep 1"}'}
WAIT = {"type": "function_call", "namespace": "collaboration", "name": "wait_agent"}
WAIT["arguments"] = "{}"

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_PR_CAP_AMBIENT, _CLEAR_ALL = 47, 4


def claude_events(calls, number):
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted"}
    message |= {"content": [], "usage": {"input_tokens": 1, "output_tokens": 1}}
    yield "message_start", {"message": message}
    for index, call in enumerate(calls or [None]):
        if call is None:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
        else:
            block = {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": call["name"]}
            block["input"] = {}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call["input"])}
        yield "content_block_start", {"index": index, "content_block": block}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    yield "message_delta", {"delta": stop, "usage": {"output_tokens": 1}}
    yield "message_stop", {}


def codex_events(calls, number):
    text = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
    text["content"] = [{"type": "output_text", "text": "done"}]
    response = {"id": f"resp_{number}"}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    items = [
        call | {"call_id": f"{'pause' if call in (PAUSE, WAIT) else 'call'}_{number}_{index}"}
        for index, call in enumerate(calls)
    ]
    yield "response.created", {"response": response}
    for item in items or [text]:
        yield "response.output_item.done", {"item": item}
    yield "response.completed", {"response": response | {"usage": usage}}


def has_our_tools(request):
    return "muscle reviews this project" in json.dumps(request)


def in_turn(steps):
    def respond(request):
        if steps and "namespace" in steps[0] and not has_our_tools(request):
            return [PAUSE]
        return [steps.pop(0)] if steps else []

    return respond


def serve(respond, record):
    """Answer each request with the tool calls that `respond` returns for it, or else "done"."""
    numbers, recording = itertools.count(), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            path = self.path.partition("?")[0]
            if path not in ("/v1/messages", "/v1/responses"):
                return self.send_error(404)
            request, calls = json.loads(body), []
            # Claude Code also makes side requests, which offer no tools.
            if path == "/v1/responses" or request.get("tools"):
                calls = respond(request)
                if PAUSE not in calls:
                    with recording, open(record, "a") as file:
                        file.write(json.dumps(request) + "\n")
            events = claude_events if path == "/v1/messages" else codex_events
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for kind, data in events(calls, next(numbers)):
                text = f"event: {kind}\ndata: {json.dumps(data | {'type': kind})}\n\n"
                self.wfile.write(text.encode())
            return None

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def main(make_model):
    script, record, *command = sys.argv[1:]
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    # A user who is not root needed capabilities for that. Codex's sandbox refuses to inherit them.
    ctypes.CDLL(None).prctl(_PR_CAP_AMBIENT, *map(ctypes.c_ulong, (_CLEAR_ALL, 0, 0, 0)))
    serve(make_model(json.loads(script)), record)
    os._exit(subprocess.run(command).returncode)


if __name__ == "__main__":
    main(in_turn)
