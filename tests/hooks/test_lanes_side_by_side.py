"""Directives, scopes that change, and Lanes in worktrees of their own."""

from pathlib import Path

import pytest

from tests.support.hooks import Agent
from tests.support.project import until


@pytest.fixture
def lane(project, agent):
    def run(command, name, *arguments, **options):
        return project.json("lane", command, "build", name, "--writer", name, *arguments, **options)

    project.commit({"src/a.py": "a = 1\n", "src/b.py": "b = 1\n", "docs/a.md": "A\n"})
    run("create", "one", "--objective", "Ship the cart", "--scope", "src")
    return run


def runs(agent, **fields):
    return agent.hears("PostToolUse", tool_name="Bash", tool_input={"command": "ls"}, **fields)


def test_a_directive_reaches_its_lane_once(project, agent, lane):
    lane("create", "two", "--objective", "Write the guide", "--scope", "docs")
    other = Agent(project, "two")
    project.run("directives", "send", "build", "Use cents", "--lane", "ONE")
    assert runs(agent, agent_id="helper") == runs(other) == ""
    assert "S001 from user to your Lane build one: Use cents" in runs(agent)
    assert runs(agent) == agent.prompt() == "" and lane("resume", "two")["directives"] == []

    project.run("directives", "send", "build", "Rebase first")
    assert "Rebase first" in other.intends("docs/a.md")
    stopped = agent.stop()
    assert stopped["decision"] == "block" and "Rebase first" in stopped["reason"]
    project.run("daemon", "restart")
    assert agent.stop() is None and other.prompt() == ""
    assert [each["state"] for each in lane("resume", "one")["directives"]] == ["received"] * 2
    assert (
        project.error("directives", "send", "build", "Hi", "--lane", "on")["code"]
        == "LANE_NOT_FOUND"
    )


def test_long_directives_come_one_after_another(project, agent, lane):
    for word in ("first ", "второй "):
        project.run("directives", "send", "build", word * 280)
    lane("continue", "one", "--name", "next")
    heard = [runs(agent) for _ in range(3)]
    assert ["first" in heard[0], "второй" in heard[1], heard[2]] == [True, True, ""]


def test_a_scope_can_change_and_a_stray_edit_is_told_once(project, agent, lane):
    assert agent.intends("src/a.py") == ""
    assert "`docs/a.md` is outside the scope of your Lane build one" in agent.intends("docs/a.md")
    assert agent.write("docs/a.md", "B\n") == agent.intends("docs/b.md") == ""
    assert lane("scope", "one", "--add", "{docs,lib}")["scopes"] == ["src", "docs", "lib"]
    assert agent.intends("docs/c.md") == ""
    assert lane("scope", "one", "--remove", "docs")["scopes"] == ["src", "lib"]

    lane("create", "two", "--objective", "Write the guide", "--scope", "docs")
    assert lane("scope", "one", "--scope", "**/*.md", status=4)["error"]["code"] == "SCOPE_CONFLICT"
    assert "not a part" in lane("scope", "one", "--remove", "x", status=2)["error"]["message"]
    assert lane("scope", "one", status=2)["error"]["code"] == "INVALID_PARAMS"
    assert (
        project.json("lane", "scope", "build", "one", "--clear", status=4)["error"]["code"]
        == "STALE_WRITER"
    )
    assert lane("scope", "one", "--clear")["scopes"] == []


@pytest.fixture
def beside(project, lane):
    made = lane("create", "two", "--objective", "Round prices", "--scope", "src", "--worktree")
    assert (Path(made["checkout"]).name, made["branch"]) == ("project-build-two", "build-two")
    return Path(made["checkout"])


def overlaps(project):
    lanes = project.json("lane", "list")["lanes"]
    return [(each["lane"], o["lane"], o["files"]) for each in lanes for o in each["overlaps"]]


def test_both_writers_hear_of_a_file_that_both_changed(project, agent, beside):
    other = Agent(project, "two", cwd=str(beside))
    assert agent.write("src/a.py", "a = 2\n") == ""
    (beside / "src/b.py").write_text("b = 2\n")
    assert runs(other) == "" and overlaps(project) == []
    project.commit({})
    (beside / "src/a.py").write_text("a = 3\n")
    heard = until(lambda: runs(other))
    assert "`src/a.py`" in heard and "Ship the cart" in heard
    assert "Round prices" in runs(agent) and runs(agent) == runs(other) == ""
    both = [("one", "build two", ["src/a.py"]), ("two", "build one", ["src/a.py"])]
    assert overlaps(project) == both
    text = project.run("lane", "list").stdout
    assert "project-build-two (build-two)" in text and "build one and build two: src/a.py" in text
    assert "Round prices" in project.run("lane", "resume", "build", "one").stdout


def test_what_is_merged_or_alike_is_no_overlap(project, beside):
    project.commit({"src/a.py": "a = 2\n"})
    (beside / "src/a.py").write_text("a = 2\n")
    assert overlaps(project) == []
    project.git("-C", str(beside), "commit", "-am", "The same")
    project.git("-C", str(beside), "merge", "--no-edit", "main")
    (beside / "src/a.py").write_text("a = 3\n")
    assert overlaps(project) == []
    project.write("src/a.py", "a = 4\n")
    assert len(overlaps(project)) == 2
    project.git("worktree", "remove", "--force", str(beside))
    assert overlaps(project) == []


def test_a_worktree_that_cannot_be_made_leaves_no_lane(project, lane):
    project.git("branch", "build-two")
    error = lane("create", "two", "--objective", "More", "--worktree", status=4)["error"]
    assert "build-two" in error["message"] and len(project.json("lane", "list")["lanes"]) == 1
    assert lane("create", "one", "--objective", "More", "--worktree", status=2)
    assert not (project.root.parent / "project-build-one").exists()
