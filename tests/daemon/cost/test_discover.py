"""`discover`: what it finds in imported sessions, and what it leaves alone."""

import shlex

import pytest

from muscle_daemon.hosts import commands
from tests.support.transcripts import HOSTS, Claude, folder, write


def test_with_nothing_imported_it_says_how(project, make_project):
    assert "muscle optimize import" in project.run("discover").stdout
    bare = make_project("bare", init=False)
    result = bare.json("discover")
    assert result["opportunities"] == [] and "muscle init" in result["hint"]
    assert not (bare.root / ".muscle").exists()


@pytest.mark.parametrize("host", HOSTS)
def test_each_kind_comes_with_its_evidence_and_a_command(project, host):
    def session(name, make, days_ago=0, file=None):
        each = HOSTS[host](project.root, name, days_ago)
        rows = [row for step in make(each) for row in step]
        write(folder(project, host) / f"{file or name}.jsonl", each.start() + rows)

    def failures(s, command, times, status=1, output=""):
        return [s.run(command, status, output) for _ in range(times)]

    root = project.root
    project.run("settings", "set", "checks.test", "./ci all")
    session("loop", lambda s: [*failures(s, "pytest -k 'a b'", 3), s.run("pytest")])
    session("piped", lambda s: failures(s, "ruff check | tail", 4, 0, "Found 2 errors."))
    session("old", lambda s: failures(s, "go test ./...", 3), days_ago=20)
    session("fine", lambda s: [*failures(s, "pytest", 2), s.run("pytest"), s.run("pytest", 1)])
    session("search", lambda s: failures(s, "grep pytest a.txt", 5))
    session("late", lambda s: [s.edit(root / "a.py"), s.run("mypy"), s.edit(root / "src/b.py")])
    session("prose", lambda s: [s.edit(root / "README.md"), s.edit(root.parent / "outside.py")])
    session("parent", lambda s: [s.edit(root / "c.py")], days_ago=1, file="parent/subagents/a")
    session("parent", lambda s: [s.run("./ci all")])
    session("loud", lambda s: [s.run("git log | cat", 0, "é" * 15_000), s.run("ls", 0, "x" * 999)])
    project.run("optimize", "import")

    before = project.database.stat().st_mtime_ns
    log = project.database.with_name("project_memory.db-wal").read_bytes()
    found = project.json("discover", "--since", "14")["opportunities"]
    assert [(f["type"], f["count"], f["evidence"][-1]["session"]) for f in found] == [
        ("failing_lint_loop", 4, "piped"),
        ("failing_test_loop", 3, "loop"),
        ("unchecked_edits", 1, "late"),
        ("huge_output", 1, "loud"),
    ]
    assert found[2]["evidence"][0]["text"] == "src/b.py"
    assert found[3]["evidence"][0]["bytes"] == 30_000
    assert shlex.split(found[1]["command"])[-1] == "pytest -k 'a b' keeps failing"
    assert found[3]["command"] == "muscle exec -- sh -c 'git log | cat'"
    text = project.run("discover").stdout
    assert "go test failed 3 times in a row" in text and "Try: muscle check" in text
    assert log == project.database.with_name("project_memory.db-wal").read_bytes()
    assert before == project.database.stat().st_mtime_ns


def test_a_call_that_was_refused_did_not_happen_and_our_own_tools_are_checks(project):
    refused, checked = Claude(project.root, "refused"), Claude(project.root, "checked")
    rows = refused.call("Write", {"file_path": "never.py"}, "Denied.", failed=True)
    rows += refused.edit("a.py") + refused.call("Bash", {"command": "pytest"}, "Denied.", True)
    rows += checked.edit("b.py") + checked.call("mcp__plugin_muscle_muscle__check", {})
    write(folder(project, "claude") / "a.jsonl", rows)
    project.run("optimize", "import")
    [found] = project.json("discover")["opportunities"]
    assert [each["text"] for each in found["evidence"]] == ["a.py"]


@pytest.mark.parametrize(
    ("line", "status", "output", "expected"),
    [
        ("cd api && uv run pytest -x 2>&1", 1, "", ("test", "failed")),
        ("muscle exec -- cargo clippy", 0, "", ("lint", "passed")),
        ("npm test | tail", 0, "Tests: 1 failed, 3 passed", ("test", "failed")),
        ("npm test | tail", 0, "3 passed, 0 failed", ("test", "passed")),
        ("pytest | grep x", 1, "", ("test", "unknown")),
        ("pytest && git push", 1, "", ("test", "unknown")),
        ("cat > run.sh <<EOF\npytest\nEOF", 0, "", None),
        ("pip install pytest", 1, "", None),
    ],
)
def test_what_a_command_was_and_how_it_went(line, status, output, expected):
    check = commands.check_in(commands.without_heredocs(line))
    assert (check and (check.purpose, commands.outcome(check, status, output))) == expected
