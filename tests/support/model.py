"""A scripted model server on loopback. It shows how muscle behaves, not how a model reviews."""

import contextlib
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Raw(NamedTuple):
    """A response to send as it is."""

    status: int
    body: object
    headers: tuple = ()


class Streamed(NamedTuple):
    """A response to send piece by piece. Each piece is bytes, or a pause in seconds."""

    pieces: list
    content_type: str = "text/event-stream; charset=utf-8"


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    @property
    def system(self):
        return self.body.get("system") or self.body["messages"][0]["content"]

    @property
    def refutes(self):
        return "### CLAIMS" in self.prompt

    @property
    def claims(self):
        return re.split(r"(?m)^Claim \d+, in ", self.section("CLAIMS"))[1:]

    def section(self, title):
        found = re.search(rf"(?ms)^### {title}\n(.*?)(?=\n\n### |\Z)", self.prompt)
        return found[1] if found else ""

    @property
    def files(self):
        return re.findall(r"(?m)^### FILE (.*)", self.prompt)


def claim(file, line, quote, **more):
    words = {"title": "Wrong result", "description": "It goes wrong."}
    return (
        {"file": file, "line": line, "quote": quote, "severity": "high", "category": "correctness"}
        | words
        | more
    )


def verdict(word, trigger="", reason="The code shows it.", claims=1):
    one = {"verdict": word, "trigger": trigger, "reason": reason}
    return json.dumps({"verdicts": [one] * claims})


def completion(text, finish="stop", **message):
    choice = {"message": {"content": text, **message}, "finish_reason": finish}
    return Raw(200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}})


def error(status, message, headers=(), **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers)


class ScriptedModel:
    """`script` is a list of claims, a reply's text, a response, or a function that gives one."""

    def __init__(self, tls=None):
        self.script = []
        self.requests = []
        self.gate = threading.Event()
        """Requests wait while this is clear."""
        self.gate.set()
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
                model.requests.append(request)
                model.gate.wait()
                if isinstance(response := model.answer(request), Streamed):
                    with contextlib.suppress(OSError):
                        self.stream(response)
                    return
                status, answer, headers = response
                data = answer.encode() if isinstance(answer, str) else json.dumps(answer).encode()
                with contextlib.suppress(OSError):
                    self.send_response(status)
                    for name, value in [*headers, ("content-length", str(len(data)))]:
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(data)

            def stream(self, response):
                self.send_response(200)
                self.send_header("content-type", response.content_type)
                self.end_headers()
                for piece in response.pieces:
                    if isinstance(piece, bytes):
                        self.wfile.write(piece)
                    else:
                        time.sleep(piece)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    @property
    def env(self):
        address = {"MUSCLE_PROVIDER": "openai", "MUSCLE_BASE_URL": self.url + "/v1"}
        return address | {"MUSCLE_MODEL": "scripted", "MUSCLE_API_KEY": "dummy-key-for-tests"}

    def in_turn(self, *answers):
        """Give these answers one after another, and the last one from then on."""
        first = len(self.requests) + 1
        self.script = lambda _: answers[min(len(self.requests) - first, len(answers) - 1)]

    def answer(self, request):
        answer = self.script(request) if callable(self.script) else self.script
        if isinstance(answer, Raw | Streamed):
            return answer
        text = answer if isinstance(answer, str) else json.dumps({"findings": answer})
        path = request.path.partition("?")[0]
        if path == "/api/chat":
            counts = {"prompt_eval_count": 100, "eval_count": 10}
            return Raw(200, {"message": {"content": text}, "done": True} | counts)
        if not path.endswith("/messages"):
            return completion(text)
        content = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}]
        usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 10}
        return Raw(200, {"content": content, "stop_reason": "end_turn", "usage": usage})

    def close(self):
        self.gate.set()
        self._server.shutdown()
        self._server.server_close()
