"""Call `muscle-hook` as a coding agent does."""

import json
import subprocess

from tests.support.project import MUSCLE

HOOK = MUSCLE + "-hook"


def raw_hook(project, data, *arguments, env=None, cwd="/"):
    command = [MUSCLE, *arguments] if arguments else [HOOK]
    done = subprocess.run(
        command, input=data, cwd=cwd, env=project.env | (env or {}), capture_output=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout) if done.stdout else None


class Agent:
    def __init__(self, project, session="one", **fields):
        self.project, self.fields = (
            project,
            {"session_id": session, "cwd": str(project.root), **fields},
        )

    def send(self, event, env=None, **fields):
        payload = {"hook_event_name": event} | self.fields | fields
        return raw_hook(self.project, json.dumps(payload).encode(), env=env)

    def hears(self, event, **fields):
        if (output := self.send(event, **fields)) is None:
            return ""
        assert output.keys() == {"hookSpecificOutput"}  # Codex discards output with any other key.
        assert output["hookSpecificOutput"]["hookEventName"] == event
        return output["hookSpecificOutput"]["additionalContext"]

    def start(self, source="startup"):
        return self.hears("SessionStart", source=source)

    def prompt(self, words="Go on."):
        return self.hears("UserPromptSubmit", prompt=words)

    def intends(self, name, **fields):
        given = {"file_path": str(self.project.root / name)}
        return self.hears("PreToolUse", tool_name="Edit", tool_input=given, **fields)

    def write(self, name, content):
        path = self.project.root / name
        response = (
            {"type": "update", "originalFile": path.read_text()}
            if path.exists()
            else {"type": "create"}
        )
        self.project.write(name, content)
        given = {"file_path": str(path), "content": content}
        return self.hears(
            "PostToolUse", tool_name="Write", tool_input=given, tool_response=response
        )

    def edit(self, name, old, new):
        path = self.project.root / name
        self.project.write(name, path.read_text().replace(old, new, 1))
        given = {"file_path": str(path), "old_string": old, "new_string": new}
        return self.hears("PostToolUse", tool_name="Edit", tool_input=given)

    def stop(self, **fields):
        return self.send("Stop", **{"stop_hook_active": False} | fields)
