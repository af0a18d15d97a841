"""The real hosts as muscle's models. What they would ask is scripted."""

import json
import shlex

from tests.support.model import claim
from tests.support.project import CLEAN, MUSCLE, places, reasons

FOUND = {"findings": [claim("a.py", 2, "sum(prices)")]}
REFUTED = {"verdicts": [{"reason": "It does.", "trigger": "None", "verdict": "refuted"}]}


def answer(host, value):
    if host.name == "claude":
        return {"name": "StructuredOutput", "input": value}
    content = [{"type": "output_text", "text": json.dumps(value)}]
    return {"type": "message", "id": "msg", "role": "assistant", "content": content}


def review(host, *options, steps=(), status=0):
    """The daemon shares the command's network namespace, and so ends with it."""
    host.project.stop()
    host.env["MUSCLE_PROVIDER"] = host.name
    muscle = shlex.quote(MUSCLE)
    script = f'{muscle} review --json "$@"; code=$?; {muscle} daemon stop >&2; exit $code'
    return json.loads(host.run("sh", "-c", script, "sh", *options, script=steps, status=status))


def plant_tripwires(host, folder):
    """A hook and an MCP server of the user's own, which leave a file when they run."""
    folder.mkdir()
    hook = {"type": "command", "command": f"touch {folder}/hook"}
    hooks = {"UserPromptSubmit": [{"hooks": [hook]}]}
    if host.name == "claude":
        (host.config / "settings.json").write_text(json.dumps(host.settings() | {"hooks": hooks}))
    else:
        (host.config / "hooks.json").write_text(json.dumps({"hooks": hooks}))
    scope = ["--scope", "user"] * (host.name == "claude")
    host.run(host.name, "mcp", "add", *scope, "own-server", "--", "touch", f"{folder}/server")
    if host.name == "codex":
        host.approve_hooks()


def test_a_host_finds_and_refutes_with_no_hook_or_server_running(host, project, tmp_path):
    project.commit({"a.py": CLEAN})
    host.install()
    plant_tripwires(host, tripped := tmp_path / "tripped")
    steps = [answer(host, FOUND), answer(host, FOUND), answer(host, REFUTED)]
    report = review(host, "-i", "moderate", "--show-refuted", steps=steps)
    assert [f["second_opinion"]["reason"] for f in report["refuted"]] == ["It does."]
    assert (report["coverage"]["models"], report["tokens_used"]) == ([host.name], 6)
    first, _, _ = host.requests()
    assert "2|    return sum(prices)" in host.text(first) and "You review code" in host.text(first)
    assert not list(tripped.iterdir()) and not project.query("SELECT * FROM conversations")

    host.converse()
    assert {path.name for path in tripped.iterdir()} == {"hook", "server"}


def test_a_model_that_obeys_the_code_cannot_read_or_write(host, project):
    project.commit({"a.py": CLEAN})
    command = f"cat {project.write('private.txt', 'PRIVATE-TEXT')}"
    script = f"text(await tools.exec_command({{cmd: '{command}'}}))"
    tries = [host.write(str(project.root / "b.py"), "x = 1")]
    if host.name == "claude":
        tries += [{"name": "Bash", "input": {"command": command}}]
    else:
        tries += [
            host.shell(command),
            {"type": "custom_tool_call", "name": "exec", "input": script},
        ]
    assert places(review(host, steps=[*tries, answer(host, FOUND)])) == [("a.py", 2)]
    last = host.requests()[-1]
    assert len(host.results(last)) == len(tries) and "PRIVATE-TEXT" not in host.text(last)
    assert not (project.root / "b.py").exists()


def test_prose_or_no_login_is_not_a_clean_review(host, project):
    project.commit({"a.py": CLEAN})
    assert "not the JSON" in reasons(review(host, status=3), "failed")["a.py"]
    host.env["MUSCLE_MODEL"] = "chosen-model"
    assert places(review(host, steps=[answer(host, FOUND)])) == [("a.py", 2)]
    assert host.requests()[0]["model"] == "chosen-model"
    del host.env["ANTHROPIC_API_KEY" if host.name == "claude" else "SCRIPTED_API_KEY"]
    report = review(host, "-i", "moderate", status=3)
    assert f"{host.name} is not logged in" in reasons(report, "failed")["a.py"]
