"""Two people, three worktrees and CI share one memory through git."""

import pytest

from tests.support.agent import serve, start
from tests.support.hooks import Agent
from tests.support.project import BUG, Project, places

pytestmark = pytest.mark.slow

FETCH = "def {}(client, url):\n    return client.fetch(url)\n"
LESSON = {
    "mistake": "A request is sent with no timeout",
    "language": "python",
    "trigger": {"pattern": "$CLIENT.fetch($URL)"},
    "question": "Can this call hang?",
    "severity": "high",
}


def test_one_person_s_lesson_stops_the_other_s_agent_and_fails_ci(team, clone, make_project):
    team.run("settings", "hooks", "--gate")
    team.commit({"load.py": FETCH.format("load")})
    hub = make_project("hub", git=False, init=False)
    hub.git("clone", "-q", "--bare", team.root, ".")
    first, second = clone(hub, "first"), clone(hub, "second")
    trees = [
        Project(second.root.with_name(f"tree-{n}"), second.home, second.program) for n in range(3)
    ]
    for number, each in enumerate(trees):
        second.git("worktree", "add", "-qb", f"work-{number}", each.root)

    def pull(checkout):
        checkout.git("pull", "-q", "--no-rebase", "--no-edit", "origin", "main")

    def push(checkout):
        checkout.commit()
        pull(checkout)
        checkout.git("push", "-q", "origin", "HEAD:main")

    def in_ci(name, status):
        return clone(hub, name, init=False).review("--fail-on", "high", status=status)

    fix = first.commit({"load.py": FETCH.format("load").replace("(url)\n", "(url, timeout=9)\n")})
    serve(first, start(first, "learn", "--commit", fix), lesson={"lessons": [LESSON]})
    [lesson] = (r for r in first.json("rules", "list")["rules"] if r["text"] == LESSON["mistake"])
    first.run("rules", "confirm", lesson["id"])
    push(first)

    pull(trees[0])
    second.run("daemon", "start")
    informed, behind = Agent(trees[0], "informed"), Agent(trees[1], "behind")
    assert "no timeout" in informed.start() and "no timeout" not in behind.start()
    assert "no timeout" in informed.write("sync.py", FETCH.format("sync"))
    assert informed.stop()["decision"] == "block"
    assert "sync.py" not in Agent(trees[2], "elsewhere").start()
    push(trees[0])
    assert places(in_ci("ci-1", 1)) == [("sync.py", 2)]

    pull(first)
    [finding] = first.review()["issues"]
    first.run("findings", "dismiss", finding["id"], "-r", "The caller has a deadline")
    push(first)
    assert in_ci("ci-2", 0)["coverage"]["dismissed"] == 1

    everyone, page = [first, second, *trees], (first.root / "CLAUDE.md").read_text()
    for turn in range(2):
        for number, each in enumerate(everyone):
            name = f"{turn}{number}"
            each.run("rules", "add", f"Rule {name} of the house", "--scope", f"part{name}/**")
            each.run("notes", "add", "-c", "workflow", "-t", f"Step {name}")
            each.write(f"bug{name}.py", BUG)
            [found] = each.review(f"bug{name}.py")["issues"]
            each.run("findings", "dismiss", found["id"], "-r", "It is injected")
        for each in everyone:
            push(each)
    for each in everyone:
        pull(each)
        report = each.review()
        assert (report["issues"], report["fixed"], report["published"]) == ([], [], [])
        assert each.git("status", "-s") == "" and (each.root / "CLAUDE.md").read_text() == page
        assert sum("of the house" in r["text"] for r in each.json("rules", "list")["rules"]) == 10
        assert len(each.json("notes", "list")["notes"]) == 10
    assert in_ci("ci-3", 0)["coverage"]["dismissed"] == 11
    assert first.git("log", "--format=", "--name-only", "--diff-filter=MD", f"{fix}..") == ""
