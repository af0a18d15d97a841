from tests.support.agent import result_of, serve, start
from tests.support.project import BUG

FETCH = "import requests\n\n\ndef {}(url):\n    return requests.get(url)\n"
PADDING = "".join(f"\n\ndef pad_{number}():\n    return {number}\n" for number in range(4))
LESSON = {
    "mistake": "A request is sent with no timeout",
    "language": "python",
    "trigger": {"pattern": "requests.get($URL)"},
    "question": "Can this call hang?",
}


def reviewed(project, forge):
    """Have a reviewer's comment answered by a force push, among some that lead to nothing."""
    before = FETCH.format("load") + PADDING
    project.commit({"load.py": before, "old.py": FETCH.format("old")})
    forge.reply(
        forge.start("maintainer", "This can hang for ever.", "load.py", 5), "author", "Done."
    )
    forge.start("maintainer", "Nice name.", "old.py", 4)
    forge.start("author", "A note to myself.", "load.py", 21)
    forge.start("visitor", "Thanks!")
    project.write(
        "load.py",
        before.replace("get(url)", "get(url, timeout=9)").replace("return 3", "return 33"),
    )
    project.git("commit", "-qa", "--amend", "--no-edit")
    forge.merged_at = "2026-03-01T10:00:00Z"


def judge(task):
    return {
        "verdicts": [
            {"place": p["id"], "verdict": "yes", "reason": "It can."} for p in task["places"]
        ]
    }


def test_a_comment_that_led_to_a_change_becomes_a_lesson(project, forge, make_project):
    reviewed(project, forge)
    clone = make_project("clone", git=False, init=False)
    clone.git("clone", "-q", f"file://{project.root}", ".")
    clone.env |= forge.env
    clone.run("init")
    assert clone.error("learn", "--pr", "7", status=3)["code"] == "NO_MODEL"
    job = start(clone, "learn", "--pr", "7")
    [task] = [
        t
        for t in serve(clone, job, lesson={"lessons": [LESSON]}, judge=judge)
        if t["stage"] == "lesson"
    ]
    assert "This can hang for ever." in task["prompt"] and "timeout=9" in task["prompt"]
    assert "return 33" not in task["prompt"]
    result = result_of(clone, job)
    assert (result["comments"], result["fixes"]) == (2, 1)
    assert [s["file"] for s in result["siblings"] if s["state"] == "open"] == ["old.py"]
    for since, requests in (("2026-02-01", 1), ("2026-04-01", 0)):
        again = clone.json("learn", "--merged-since", since, "--provider", "agent")
        assert (again["requests"], again["added"]) == (requests, 0)


def test_a_maintainer_s_dismissal_outlives_its_request(project, forge, make_project):
    project.run("settings", "set", "team.enabled", "true")
    project.commit({"b.py": BUG})
    project.run("pr", "review")
    forge.reply(forge.inline[0], "maintainer", "/muscle dismiss The loader injects it")
    assert len(project.json("learn", "--pr", "7", "--provider", "agent")["files"]) == 1
    project.commit()
    fresh = make_project("ci", git=False, init=False)
    fresh.git("clone", "-q", project.root, ".")
    assert fresh.review("--fail-on", "high")["coverage"]["dismissed"] == 1
