"""What hooks say about lessons, and what an agent's turns teach."""

import json

from tests.daemon.lessons.test_lessons import LESSON, STATED, call, commit_a_fix, learn, written


def intends(agent, name, old, new):
    given = {"file_path": str(agent.project.root / name), "old_string": old, "new_string": new}
    return agent.hears("PreToolUse", tool_name="Edit", tool_input=given)


def test_a_new_match_brings_the_question_and_the_answer_is_kept(project, agent):
    commit_a_fix(project)
    [rule] = written(learn(project)[0])
    assert agent.intends("b.py") == ""
    said = agent.write("new.py", call("new"))
    assert all(text in said for text in (LESSON["question"], "new.py:3", rule["kind"]))
    options = "--at", "new.py:3", "--verdict", "no", "--reason", "The client has its own."
    project.run("rules", "judge", rule["kind"], *options)
    assert agent.write("new.py", "") == agent.write("new.py", call("new")) == ""


def test_an_exact_lesson_is_a_finding_at_once(project, agent):
    project.json("rules", "add", "--file", "-", stdin=json.dumps(STATED))
    said = agent.write("new.py", call("new"))
    assert "1 new finding" in said and "hangs the worker" in said and "timeout=5" in said


def test_a_contract_is_told_to_whoever_edits_or_calls_its_function(project, agent):
    project.commit({"a.py": call("first") + "\n\n" + call("second"), "b.py": "x = 1\n"})
    contract = {"mistake": "Whoever calls second must close the client", "function": "a.py:second"}
    project.json("rules", "add", "--file", "-", stdin=json.dumps(contract))
    assert (
        intends(agent, "a.py", "print('first')", "pass") == intends(agent, "b.py", "1", "2") == ""
    )
    assert "close the client" in intends(agent, "a.py", "print('second')", "pass")
    agent.start("compact")
    assert "close the client" in intends(agent, "b.py", "1", "second(c, u)")


def test_a_reverted_attempt_teaches_nothing_and_a_later_edit_is_no_part_of_a_fix(project, agent):
    project.commit({"a.py": call("a"), "b.py": call("b")})
    agent.start()
    for name, extra in (("a", ", retries=9"), ("b", ", timeout=5")):
        agent.prompt("Fix the hang.")
        agent.write(f"{name}.py", call(name, extra))
        agent.stop()
        project.json("probe", "--wait")
        project.git("checkout", "a.py")
    agent.prompt("Say more.")
    agent.edit("b.py", "print('b')", "print('b', flush=True)")
    agent.stop()
    project.git("commit", "-qam", "Work")
    project.review()
    [rule] = project.json("rules", "list")["rules"]
    assert "timeout=5" in rule["text"]


def test_a_lesson_is_told_only_to_an_edit_that_rewrites_its_fix_or_adds_a_match(project, agent):
    commit_a_fix(project)
    learn(project, b="yes", c="unsure")
    assert intends(agent, "a.py", "print('a')", "pass") == ""
    assert "hangs the worker" in intends(agent, "a.py", call("a", ", timeout=5"), call("a"))
    assert agent.edit("c.py", "fetch_page(url)", "fetch_page(url.strip())") == ""
