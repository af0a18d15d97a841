"""Write a session's transcript as each host does, and call the hooks that go with it."""

import json
from datetime import datetime, timezone

from tests.support.hooks import Agent


class Session(Agent):
    def __init__(self, project, session="one", path=None):
        self.path = path or project.home / f".claude/projects/shop/{session}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        super().__init__(project, session, transcript_path=str(self.path))

    def append(self, **row):
        at = datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row | {"timestamp": at}, ensure_ascii=False) + "\n")

    def is_told(self, words):
        heard = self.prompt(words)
        self.typed(words)
        return heard


class ClaudeSession(Session):
    def typed(self, content, **fields):
        self.append(type="user", message={"role": "user", "content": content}, **fields)

    def answers(self, text):
        self._says({"type": "text", "text": text})

    def plans(self, **steps):
        todos = [{"content": step, "status": state} for step, state in steps.items()]
        self._says({"type": "tool_use", "name": "TodoWrite", "input": {"todos": todos}})

    def reads(self, text, **fields):
        self.typed([{"type": "tool_result", "content": text, **fields}])

    def _says(self, block):
        self.append(type="assistant", message={"role": "assistant", "content": [block]})


class CodexSession(Session):
    def typed(self, text):
        self._item("UserMessage", {"type": "text", "text": text})

    def answers(self, text):
        self._item("AgentMessage", {"type": "Text", "text": text})

    def plans(self, **steps):
        plan = [{"step": step, "status": state} for step, state in steps.items()]
        call = {"type": "function_call", "name": "update_plan"}
        self.append(type="response_item", payload=call | {"arguments": json.dumps({"plan": plan})})

    def reads(self, text):
        injected = {"type": "message", "role": "user", "content": [{"type": "text", "text": text}]}
        self.append(type="response_item", payload=injected)

    def _item(self, kind, block):
        item = {"type": kind, "content": [block]}
        self.append(type="event_msg", payload={"type": "item_completed", "item": item})
