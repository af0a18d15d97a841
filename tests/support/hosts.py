"""The real Claude Code and Codex, in a scratch home, with no network but the scripted model."""

import functools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from tests.support import host_model
from tests.support.project import MUSCLE

ROOT = Path(__file__).parents[2]

_APPROVED = ("findings_add", "lane_resume", "lane_claim", "lane_save")
_CODEX_CONFIG = f"""\
model_provider = "scripted"
check_for_update_on_startup = false
chatgpt_base_url = "{host_model.URL}/backend-api/"
analytics = {{ enabled = false }}
feedback = {{ enabled = false }}
features = {{ daemon_updates = false, remote_plugin = false, apps = false }}

[model_providers.scripted]
name = "scripted"
base_url = "{host_model.URL}/v1"
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


@functools.cache
def isolation():
    """The command that enters a new network namespace, or None if this user cannot."""
    # The user's id is kept, because the daemon checks it and its socket's folder is named for it.
    if unshare := shutil.which("unshare"):
        for options in ([], ["--map-current-user", "--keep-caps"]):
            command = [unshare, *options, "--net"]
            trial = [*command, sys.executable, host_model.__file__, "[]", os.devnull, "true"]
            if subprocess.run(trial, capture_output=True).returncode == 0:
                return command
    return None


class Host:
    name = None

    def __init__(self, project):
        self.project, self.muscle_program = project, MUSCLE
        # Only what the host needs is on PATH. muscle is not, as for a user with a virtualenv.
        programs, scratch = project.home.parent / "bin", project.home.parent / "tmp"
        for folder in (programs, scratch):
            folder.mkdir(exist_ok=True)
        for name in (self.name, "node", "git"):
            if not (programs / name).exists():
                (programs / name).symlink_to(shutil.which(name))
        # Codex makes no sandbox helpers in a home that is inside the temporary folder.
        self.env = project.env | {
            "PATH": f"{programs}:/usr/bin:/bin",
            "SHELL": "/bin/sh",
            "TMPDIR": str(scratch),
            "MUSCLE_PROVIDER": "none",
        }
        self._record = scratch / "requests.jsonl"

    def run(self, *command, script=(), model="host_model.py", status=0):
        self._record.write_text("")
        program = Path(__file__).with_name(model)
        with subprocess.Popen(
            [*isolation(), sys.executable, program, json.dumps(script), self._record, *command],
            cwd=self.project.root,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                stdout, stderr = process.communicate(timeout=120)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        assert process.returncode == status, stdout + stderr
        return stdout

    def muscle(self, *arguments, status=0):
        return json.loads(self.run(self.muscle_program, *arguments, "--json", status=status))

    def install(self):
        return self.muscle("plugin", "install", "--host", self.name)

    def doctor(self, status=0):
        return {check["key"]: check for check in self.muscle("doctor", status=status)["checks"]}

    def converse(self, *steps, prompt="Go on.", options=()):
        """Run one turn. Returns the requests that the model received."""
        self.run(*self.command(prompt, options), script=steps)
        return self.requests()

    def follow_skill(self, name, answers, *, together=1, subagents=True):
        """Run one turn in which the model does what a skill says. See `host_reviewer.py`."""
        script = {"answers": answers, "together": together, "subagents": subagents}
        command = self.command(f"{self.skill_prefix}muscle:{name}", ())
        self.run(*command, script=script, model="host_reviewer.py")
        return self.requests()

    def be_corrected(self, words, rule, lesson):
        """Run one turn in which the user corrects the model, and names no skill."""
        script = {"correction": rule, "answers": {"lesson": {"lessons": [lesson]}}, "together": 1}
        self.run(*self.command(words, ()), script=script, model="host_reviewer.py")

    def requests(self):
        return [json.loads(line) for line in self._record.read_text().splitlines()]

    def ours(self, request):
        """Everything in the conversation that carries the hooks' label."""
        return [text for text in _texts(request[self.conversation]) if "[muscle]" in text]

    @staticmethod
    def text(request):
        return "\n".join(_texts(request))


class Claude(Host):
    name, conversation, skill_prefix = "claude", "messages", "/"

    def __init__(self, project):
        super().__init__(project)
        self.config, self._approved = project.home / ".claude", list(_APPROVED)
        self.env |= {
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": host_model.URL,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def command(self, prompt, options):
        allowed = [
            "--allowedTools",
            ",".join(["Write", *(self.tool(name)["name"] for name in self._approved)]),
        ]
        return ["claude", "-p", prompt, "--permission-mode", "default", *options, *allowed]

    def approve(self, *tools):
        self._approved += tools

    def write(self, name, content):
        path = str(self.project.root / name)
        return {"name": "Write", "input": {"file_path": path, "content": content}}

    @staticmethod
    def tool(name, /, **arguments):
        return {"name": f"mcp__plugin_muscle_muscle__{name}", "input": arguments}

    @staticmethod
    def is_subagent(request):
        return "cc_is_subagent=true" in request["system"][0]["text"]

    @staticmethod
    def results(request):
        blocks = [b for m in request["messages"] for b in m["content"] if isinstance(b, dict)]
        return ["\n".join(_texts(b["content"])) for b in blocks if b["type"] == "tool_result"]

    def plugins(self):
        listed = json.loads(self.run("claude", "plugin", "list", "--json"))
        return sorted(entry["id"] for entry in listed if not entry["id"].endswith("@builtin"))

    def add_plugin(self, folder, name):
        self.run("claude", "plugin", "marketplace", "add", folder)
        self.run("claude", "plugin", "install", name)

    def settings(self):
        return json.loads((self.config / "settings.json").read_text())


class Codex(Host):
    name, conversation, skill_prefix = "codex", "input", "$"

    def __init__(self, project):
        super().__init__(project)
        self.config = project.home / ".codex"
        self.config.mkdir(exist_ok=True)
        (self.config / "config.toml").write_text(_CODEX_CONFIG)
        self.env |= {"SCRIPTED_API_KEY": "dummy"}

    def command(self, prompt, options):
        options = options or ["-s", "workspace-write", "--dangerously-bypass-hook-trust"]
        return ["codex", "exec", "--json", *options, prompt]

    def approve(self, *tools):
        server = 'plugins."muscle@muscle-marketplace".mcp_servers.muscle'
        with (self.config / "config.toml").open("a") as file:
            for name in tools:
                file.write(f'\n[{server}.tools.{name}]\napproval_mode = "approve"\n')

    def write(self, name, content):
        lines = "".join(f"+{line}\n" for line in content.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {name}\n{lines}*** End Patch\n"
        return {"type": "custom_tool_call", "name": "apply_patch", "input": patch}

    @staticmethod
    def shell(command):
        arguments = json.dumps({"cmd": command, "login": False})
        return {"type": "function_call", "name": "exec_command", "arguments": arguments}

    @staticmethod
    def tool(name, /, **arguments):
        call = {"type": "function_call", "namespace": "mcp__muscle", "name": name}
        return call | {"arguments": json.dumps(arguments)}

    @staticmethod
    def is_subagent(request):
        return request["client_metadata"]["thread_id"] != request["client_metadata"]["session_id"]

    @staticmethod
    def results(request):
        items = [item for item in request["input"] if item.get("type", "").endswith("_output")]
        items = [item for item in items if not item["call_id"].startswith("pause")]
        return ["\n".join(_texts(item["output"])) for item in items]

    def plugins(self):
        listed = json.loads(self.run("codex", "plugin", "list", "--json"))
        return sorted(entry["pluginId"] for entry in listed["installed"])

    def add_plugin(self, folder, name):
        self.run("codex", "plugin", "marketplace", "add", folder)
        self.run("codex", "plugin", "add", name)

    def settings(self):
        return (self.config / "config.toml").read_text()

    def approve_hooks(self):
        """Record in the scratch home what Codex records when its user approves them."""
        hello = {"clientInfo": {"name": "test", "version": "0"}}
        messages = [
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.project.root)]}},
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = [*isolation(), "codex", "app-server"]
        with subprocess.Popen(command, env=self.env, text=True, **pipes) as server:
            print(*map(json.dumps, messages), sep="\n", file=server.stdin, flush=True)
            answer = next(m for m in map(json.loads, server.stdout) if m.get("id") == 2)
        with (self.config / "config.toml").open("a") as file:
            for hook in answer["result"]["data"][0]["hooks"]:
                definition, _, content = hook["currentHash"].partition("/")
                file.write(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{definition}"\n')
                file.write(f'trusted_content_hash = "{content}"\n' * bool(content))


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
