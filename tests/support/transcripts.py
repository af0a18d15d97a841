"""Rows as Claude Code and Codex write them."""

import itertools
import json
import time
from datetime import datetime, timezone

_IDS = itertools.count()


def stamp(days_ago=0):
    moment = datetime.fromtimestamp(time.time() - days_ago * 86400, timezone.utc)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def write(path, rows, mode="wb"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode) as file:
        file.write(rows if isinstance(rows, bytes) else lines(rows))
    return path


class Claude:
    def __init__(self, cwd, session="session", days_ago=0):
        self.common = {"cwd": str(cwd), "sessionId": session, "timestamp": stamp(days_ago)}

    def start(self):
        return [{"type": "user", "message": {"content": "Hello"}} | self.common]

    def response(self, name, output, content=()):
        usage = {"input_tokens": 0, "output_tokens": output}
        message = {"id": name, "model": "opus", "usage": usage, "content": list(content)}
        return [{"type": "assistant", "message": message} | self.common]

    def call(self, tool, given, text="", failed=False):
        name = f"toolu_{next(_IDS)}"
        use = {"type": "tool_use", "id": name, "name": tool, "input": given}
        result = {"type": "tool_result", "tool_use_id": name, "content": text, "is_error": failed}
        answer = {"type": "user", "message": {"content": [result]}} | self.common
        return [*self.response(f"msg_{name}", 0, [use]), answer]

    def run(self, command, status=0, output=""):
        text = f"Exit code {status}\n" * bool(status) + output
        return self.call("Bash", {"command": command}, text, bool(status))

    def edit(self, path):
        return self.call("Edit", {"file_path": str(path)})


class Codex:
    def __init__(self, cwd, session="session", days_ago=0):
        self.cwd, self.session, self.at = str(cwd), session, stamp(days_ago)

    def row(self, kind, /, **payload):
        return [{"timestamp": self.at, "type": kind, "payload": payload}]

    def start(self):
        return self.row("session_meta", cwd=self.cwd, id=str(next(_IDS)), session_id=self.session)

    def response(self, name, output):
        usage = {"input_tokens": 0, "output_tokens": output}
        return self.row("token_usage_record", response_id=name, model="gpt", usage=usage)

    def item(self, **item):
        return self.row("event_msg", type="item_completed", item={"id": str(next(_IDS))} | item)

    def run(self, command, status=0, output=""):
        return self.item(
            type="CommandExecution",
            command=["/bin/bash", "-lc", command],
            cwd=f"file://{self.cwd}",
            exit_code=status,
            aggregated_output=output,
        )

    def edit(self, path):
        return self.item(type="FileChange", status="completed", changes={str(path): {}})


HOSTS = {"claude": Claude, "codex": Codex}


def folder(project, host):
    return project.home / {"claude": ".claude/projects/p", "codex": ".codex/sessions/2026/01"}[host]
