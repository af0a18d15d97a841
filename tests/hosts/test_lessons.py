"""Lessons in the real hosts, with no key. The hosts' own model is scripted."""

from tests.daemon.lessons.test_lessons import LESSON, commit_a_fix
from tests.hosts.test_tasks import TASK_TOOLS, final_result, without_a_key

RULE = "Never use time.time for a duration: use time.monotonic."
CLOCK = {
    "mistake": RULE,
    "language": "python",
    "trigger": {"pattern": "time.time()"},
    "bad": "started = time.time()",
    "good": "started = time.monotonic()",
}


def timing(clock):
    return f"import time\n\n\ndef started():\n    return time.{clock}()\n"


def test_a_correction_in_one_conversation_stops_the_mistake_in_the_next(project, claude):
    project.commit({"poll.py": timing("monotonic")})
    without_a_key(claude)
    claude.approve("rules_add", *TASK_TOOLS)
    claude.be_corrected("No, that clock can jump. We never use time.time here.", RULE, CLOCK)

    project.run("settings", "hooks", "--gate", "block-all")
    start, wrong, stopped = claude.converse(claude.write("retry.py", timing("time")))

    assert RULE in claude.text(start)
    [warning] = [text for text in claude.ours(wrong) if "retry.py:5" in text]
    assert "1 new finding" in warning and "time.monotonic()" in warning
    assert any("retry.py:5" in text for text in claude.ours(stopped)[len(claude.ours(wrong)) :])


def test_the_learn_skill_has_subagents_write_lessons_and_judge_them(project, host):
    commit_a_fix(project)
    without_a_key(host)
    host.approve("learn")
    answers = {"lesson": {"lessons": [LESSON]}, "judge": {"verdict": "yes", "reason": "It hangs."}}

    result = final_result(host, host.follow_skill("learn", answers))

    found = [each["file"] for each in result["siblings"] if each["state"] == "open"]
    assert found == ["b.py", "c.py"]
