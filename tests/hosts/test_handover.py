"""One Lane, from the real Codex to the real Claude Code and back. The model is scripted."""

import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor

from tests.support.project import until

LANE = {"role": "build", "lane": "A"}
TRUSTING = ["-s", "workspace-write", "--dangerously-bypass-hook-trust"]


def take_over(host, project, *steps):
    """The script cannot copy a token out of a result, so it is given the one that it would see."""
    token = project.json("lane", "resume", "build", "A")["review_token"]
    calls = [host.tool("lane_resume", **LANE), host.tool("lane_claim", **LANE, token=token)]
    brief, claimed = host.results(host.converse(*calls, *steps)[-1])[:2]
    assert token in brief and '"claimed": true' in claimed.replace('":true', '": true')
    return brief


def test_codex_then_claude_then_codex(project, codex, claude):
    project.commit({"src/cart.py": "total = 0\n"})
    for host in (codex, claude):
        host.install()
    codex.converse(
        codex.tool("lane_create", **LANE, objective="Ship the cart", scope=["src/**"]),
        codex.tool("lane_save", **LANE, decision=["Prices are in cents"], next="Add tax"),
        codex.write("src/tax.py", "rate = 1\n"),
        codex.shell("python3 -m unittest no_such_tests"),
    )
    first = project.json("lane", "resume", "build", "A")
    assert first["unsaved"]["files"] == ["src/tax.py"] and first["context"]["tokens"] == 2
    assert [check["outcome"] for check in first["unsaved"]["checks"]] == ["failed"]

    steps = (
        claude.write("src/ship.py", "fee = 2\n"),
        claude.tool("lane_save", **LANE, completed=["Fees"]),
    )
    brief = take_over(claude, project, *steps)
    assert all(words in brief for words in ("Prices are in cents", "Add tax", "src/tax.py"))
    assert (project.root / "src/ship.py").exists()

    late = (
        # The history of a resumed session already names the MCP server, which is still starting.
        codex.shell("sleep 8"),
        codex.tool("lane_save", **LANE, completed=["Too late"]),
        codex.write("src/late.py", "x = 1\n"),
    )
    last = codex.converse(*late, options=[*TRUSTING, "resume", first["writer"]])[-1]
    save, edit = codex.results(last)[-2:]
    assert "STALE_WRITER" in save and "no longer yours" in edit
    assert not (project.root / "src/late.py").exists()

    assert "Fees" in take_over(codex, project, codex.tool("lane_save", **LANE, completed=["Tax"]))
    history = project.json("lane", "history", "build", "A")
    assert len({version["writer"] for version in history["versions"]}) == 3
    assert (
        "Too late" in json.dumps(history["attempts"])
        and history["attempts"][0]["writer"] == first["writer"]
    )
    shown = project.json("lane", "show", "build", "A")
    assert shown["role"] == "build" and shown["checkpoint"]["completed"] == ["Fees", "Tax"]


def test_a_correction_outlives_a_killed_claude(project, codex, claude):
    correction = "Return 400, not 414, and leave the README alone."
    project.commit({"README.md": "URLs\n"})
    for host in (codex, claude):
        host.install()
    claude.approve("lane_create")
    claude.env["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
    plan = {"objective": "Refuse long URLs", "next": "Return 414, and say so in the README"}
    claude.converse(claude.tool("lane_create", **LANE, **plan), prompt="Limit the URLs.")
    steps = [
        {"name": "ToolSearch", "input": {"query": "select:TaskCreate"}},
        {"name": "TaskCreate", "input": {"subject": "Change the status", "description": "To 400"}},
        {"name": "Bash", "input": {"command": "sleep 1; kill -9 $CLAUDE_PID"}},
    ]
    command = [*claude.command(correction, ["--continue"]), "Bash"]
    claude.run(*command, script=steps, status=256 - signal.SIGKILL)

    first = "\n".join(codex.ours(codex.converse(prompt="Continue.")[0]))
    assert first.index(correction) < first.index(plan["next"])
    assert "Change the status" in first and "Limit the URLs" not in first
    token = re.search(r"--token (\w+)", first)[1]
    brief = codex.results(codex.converse(codex.tool("lane_claim", **LANE, token=token))[-1])[0]
    assert correction in brief and "STALE" not in brief


def test_a_directive_reaches_a_running_agent(project, host):
    project.commit({"src/cart.py": "total = 0\n"})
    host.install()
    host.approve("lane_create")
    # The user sends it while the agent is at work, between two of its steps.
    started = project.root / "src/tax.py"
    wait = "while [ ! -e sent ]; do sleep 0.1; done"
    shell = {"name": "Bash", "input": {"command": wait}}
    steps = [
        host.tool("lane_create", **LANE, objective="Ship the cart"),
        host.write("src/tax.py", "rate = 1\n"),
        shell if host.name == "claude" else host.shell(wait),
        host.write("src/fee.py", "fee = 1\n"),
    ]
    with ThreadPoolExecutor() as pool:
        command = host.command("Go on.", ()) + (["Bash"] if host.name == "claude" else [])
        running = pool.submit(host.run, *command, script=steps)
        until(lambda: started.exists() or running.done(), 100)
        project.run("directives", "send", "build", "Keep prices in cents", "--lane", "A")
        project.write("sent", "")
        running.result()
    assert host.text(host.requests()[-1]).count("Keep prices in cents") == 1
