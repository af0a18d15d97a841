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

# Codex waits one second for MCP servers, and offers a slower one's tools in a later request.
_SERVER_READY = b"muscle reviews this project"
_PAUSE = {"type": "function_call", "name": "exec_command", "arguments": '{"cmd": "sleep 1"}'}

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_PR_CAP_AMBIENT, _CLEAR_ALL = 47, 4


def claude_events(step, number):
    if step is None:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
    else:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step["input"])}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted"}
    message |= {"content": [], "usage": {"input_tokens": 1, "output_tokens": 1}}
    stop = {"stop_reason": "tool_use" if step else "end_turn"}
    return [
        ("message_start", {"message": message}),
        ("content_block_start", {"index": 0, "content_block": block}),
        ("content_block_delta", {"index": 0, "delta": delta}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": stop, "usage": {"output_tokens": 1}}),
        ("message_stop", {}),
    ]


def codex_events(step, number):
    text = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
    text["content"] = [{"type": "output_text", "text": "done"}]
    response = {"id": f"resp_{number}"}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    item = step | {"call_id": f"{'pause' if step is _PAUSE else 'call'}_{number}"} if step else text
    return [
        ("response.created", {"response": response}),
        ("response.output_item.done", {"item": item}),
        ("response.completed", {"response": response | {"usage": usage}}),
    ]


def serve(steps, record):
    numbers = itertools.count()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            path = self.path.partition("?")[0]
            if path not in ("/v1/messages", "/v1/responses"):
                return self.send_error(404)
            request, step = json.loads(body), None
            # Claude Code also makes side requests, which offer no tools.
            if path == "/v1/responses" or request.get("tools"):
                if steps and "namespace" in steps[0] and _SERVER_READY not in body:
                    step = _PAUSE
                else:
                    with open(record, "a") as file:
                        file.write(json.dumps(request) + "\n")
                    step = steps.pop(0) if steps else None
            events = claude_events if path == "/v1/messages" else codex_events
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for kind, data in events(step, next(numbers)):
                text = f"event: {kind}\ndata: {json.dumps(data | {'type': kind})}\n\n"
                self.wfile.write(text.encode())
            return None

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def main():
    steps, record, *command = sys.argv[1:]
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    # A user who is not root needed capabilities for that. Codex's sandbox refuses to inherit them.
    ctypes.CDLL(None).prctl(_PR_CAP_AMBIENT, *map(ctypes.c_ulong, (_CLEAR_ALL, 0, 0, 0)))
    serve(json.loads(steps), record)
    os._exit(subprocess.run(command).returncode)


if __name__ == "__main__":
    main()
