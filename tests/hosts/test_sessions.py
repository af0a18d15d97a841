"""What reaches a model through the installed plugin. The model is scripted; the hosts are real."""

import pytest

from tests.support import agent
from tests.support.model import claim
from tests.support.project import BUG, CLEAN, MUSCLE


def fetching(name, arguments):
    return f"def {name}(client, url):\n    print('{name}')\n    return client.fetch({arguments})\n"


def test_the_brief_comes_first_and_a_repeated_mistake_is_pointed_out(project, host):
    project.commit({"feeds.py": fetching("feed", "url"), "cart.py": BUG})
    project.write("feeds.py", fetching("feed", "url, timeout=5"))
    project.git("commit", "-qam", "Fix a hang in feeds")
    lesson = {
        "mistake": "A fetch with no timeout can hang.",
        "language": "python",
        "trigger": {"pattern": "$_.fetch($URL)"},
        "question": "Can this call wait for ever?",
    }
    job = agent.start(project, "learn", "--commit", "HEAD")
    agent.serve(project, job, lesson={"lessons": [lesson]})
    project.run("rules", "add", "Keep prices in whole cents.")
    project.review()
    host.install()

    start, harmless, repeated = host.converse(
        host.write("news.py", fetching("news", "url, timeout=5")),
        host.write("pages.py", fetching("page", "url")),
    )[:3]

    [brief] = host.ours(start)
    assert "cart.py" in brief and "Keep prices in whole cents." in brief
    assert not any("news.py" in text or "pages.py" in text for text in host.ours(harmless))
    [warning] = [text for text in host.ours(repeated) if "pages.py:3" in text]
    assert lesson["mistake"] in warning and lesson["question"] in warning


def test_the_stop_gate_blocks_exactly_once(project, host):
    project.commit({"cart.py": CLEAN})
    project.review()
    host.install()
    assert len(host.converse(host.write("ungated.py", BUG))) == 2

    project.run("settings", "hooks", "--gate")
    # The model never mends the bug, so a gate that blocked again would add requests.
    _, first_stop, last = host.converse(host.write("totals.py", BUG))
    reasons = host.ours(last)[len(host.ours(first_stop)) :]
    assert reasons and all("totals.py" in reason for reason in reasons)


def test_the_hosts_own_review_feeds_memory_and_acting_needs_approval(project, host):
    project.commit({"cart.py": CLEAN})
    host.install()
    finding = claim("cart.py", 2, "return sum(prices)", title="Ignores quantities")

    *_, last = host.converse(host.tool("findings_add", findings=[finding]), host.tool("review"))

    [stored] = project.json("findings", "list")["findings"]
    added, refused = host.results(last)
    assert (stored["title"], stored["source"]) == ("Ignores quantities", "agent")
    assert stored["id"] in added
    assert "session_id" not in refused and project.json("status")["reviews"] == 0
    assert ("permission" if host.name == "claude" else "cancelled") in refused


@pytest.mark.parametrize("sandbox", ["workspace-write", "read-only"])
def test_in_codexs_sandbox_the_command_names_the_tool_that_works(project, codex, sandbox):
    project.commit({"cart.py": BUG})
    [bug] = project.review()["issues"]
    elsewhere = project.root.parent / "uninitialised"
    elsewhere.mkdir()
    codex.install()

    *_, last = codex.converse(
        codex.shell(f"{MUSCLE} findings list"),
        codex.shell(f"cd {elsewhere} && {MUSCLE} review"),
        codex.tool("findings_list"),
        options=["-s", sandbox],
    )

    listing, reviewing, listed = codex.results(last)
    assert "sockets is denied" in listing and "MCP tool `findings_list`" in listing
    assert "sockets is denied" in reviewing and "MCP tool `review`" in reviewing
    assert bug["id"] in listed


def test_few_skills_are_listed_and_a_hidden_one_can_be_invoked(host):
    host.install()
    [request] = host.converse(prompt=f"{host.skill_prefix}muscle:kb-stats")
    seen = host.text(request)
    assert "muscle kb stats --json" in seen
    assert "muscle:report-findings" in seen and "muscle:settings-show" not in seen
    if host.name == "claude":
        assert "muscle:rescue_agent" in seen and "muscle:verification_agent" in seen


def test_a_model_gets_rules_without_their_bookkeeping(project, host):
    for number in range(10):
        project.run("rules", "add", f"Keep the prices of shop {number} in cents")
    host.install()
    host.approve("rules_list")
    (result,) = host.results(host.converse(host.tool("rules_list"))[-1])
    assert result.count("in cents") == 10 and "clean_reviews" not in result and len(result) < 2500
