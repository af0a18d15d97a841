"""Lessons that a model writes, their admission, and the verdicts on their matches."""

import json

import pytest

from tests.support.agent import answer, result_of, serve, start, take
from tests.support.model import Raw, claim
from tests.support.project import places, reasons

LESSON = {
    "mistake": "`fetch_page` is called with no timeout, so a silent server hangs the worker.",
    "language": "python",
    "trigger": {"pattern": "$_.fetch_page($URL)"},
    "question": "Can this call wait for ever?",
}
STATED = LESSON | {"bad": "client.fetch_page(url)", "good": "client.fetch_page(url, timeout=5)"}
REVIEW = ("review", "-i", "minimal")


def call(name, extra=""):
    return (
        f"def {name}(client, url):\n    print('{name}')\n    return client.fetch_page(url{extra})\n"
    )


def commit_a_fix(project, names="abc", subject="Fix a hang"):
    project.commit({f"{name}.py": call(name) for name in names})
    project.write("a.py", call("a", ", timeout=5"))
    project.git("commit", "-qam", subject)


def judge(**words):
    """Return a judge that gives each file's word, and `no` for any other file."""
    return lambda task: {
        "verdicts": [
            {"place": p["id"], "verdict": words.get(p["file"][:-3], "no"), "reason": "It hangs."}
            for p in task["places"]
        ]
    }


def learn(project, *options, lessons=(LESSON,), **words):
    job = start(project, "learn", *options)
    served = serve(project, job, lesson={"lessons": list(lessons)}, judge=judge(**words))
    return result_of(project, job), served


def written(result):
    return [rule for rule in result["rules"] if rule["check"] and rule["check"]["edit"] == "lesson"]


def of_lessons(findings):
    return sorted(finding["file"] for finding in findings if finding["question"])


def test_a_fix_becomes_a_lesson_and_only_its_judged_matches_are_findings(project):
    commit_a_fix(project, "abcd")
    result, served = learn(project, b="yes", d="unsure")
    assert [task["stage"] for task in served] == ["lesson", "judge"]
    assert "Fix a hang" in served[0]["prompt"] and "timeout=5" in served[0]["prompt"]
    assert "1|def b(client, url):" in served[1]["prompt"]
    assert " def a(client, url):" in served[1]["prompt"]  # The judge sees the fix in its place.
    assert [rule["text"] for rule in written(result)] == [LESSON["mistake"]]

    report = project.review("--fail-on", "medium", status=1)
    [issue] = report["issues"]
    assert (issue["file"], issue["source"], issue["description"]) == (
        "b.py",
        "learned",
        "It hangs.",
    )
    assert of_lessons(report["leads"]) == ["d.py"]
    assert "d.py" not in project.run("review").stdout
    assert project.json("learn", "--provider", "agent")["model_requests"] == 0


def test_a_sibling_is_a_finding_at_once_and_stays_dismissed(project):
    commit_a_fix(project, "abcd")
    result, _ = learn(project, b="yes", d="unsure")
    [sibling] = [each for each in result["siblings"] if each["state"] != "lead"]
    assert [f["id"] for f in project.json("findings", "list")["findings"]] == [sibling["id"]]
    assert [f["id"] for f in project.review()["issues"]] == [sibling["id"]]
    project.run("findings", "dismiss", sibling["id"], "--reason", "It has a watchdog.")
    again = project.json("learn", "--provider", "agent")["siblings"]
    assert [(each["file"], each["state"]) for each in again] == [("d.py", "lead")]


def test_the_pattern_mined_from_a_fix_does_not_repeat_what_its_lesson_asks(project):
    commit_a_fix(project, "abcd")
    assert {each["file"] for each in project.json("learn")["siblings"]} == {"b.py", "c.py", "d.py"}
    assert len(project.review()["leads"]) == 3
    learn(project, b="yes", d="unsure")
    report = project.review()
    assert places(report) == [("b.py", 3)] and [f["file"] for f in report["leads"]] == ["d.py"]
    listed = project.json("findings", "list", "--state", "lead")["findings"]
    assert [f["file"] for f in listed] == ["d.py"]


def test_why_shows_a_lessons_matches_with_their_verdicts(project):
    commit_a_fix(project, "abcd")
    [rule] = written(learn(project, b="yes", d="unsure")[0])
    project.commit({"e.py": call("e")})
    project.review()
    told = " ".join(project.run("why", rule["id"]).stdout.split())
    judged = "unsure d.py:3 It hangs. no c.py:3 It hangs."
    assert f"yes b.py:3 It hangs. unjudged e.py:3 return client.fetch_page(url) {judged}" in told


def test_a_stated_rules_trigger_is_counted_within_its_scope(project):
    project.commit({"src/a.py": call("a"), "old.py": "".join(call(f"f{n}") for n in range(101))})
    job = start(project, "rules", "add", "Always give a timeout", "--scope", "src/**")
    assert len(serve(project, job, lesson={"lessons": [STATED]})) == 1
    assert "matched 1 place in the tree" in project.run("jobs", "show", job).stdout
    assert places(project.review()) == [("src/a.py", 3)]


def test_a_mined_pattern_is_in_no_prompt_until_it_is_proven(project, model):
    commit_a_fix(project)
    [rule] = project.json("learn", "--provider", "none")["rules"]
    model.script = lambda request: []
    project.review("b.py", "-i", "minimal")
    assert "Past fix" not in model.requests[0].prompt
    project.run("rules", "confirm", rule["id"])
    project.review("c.py", "-i", "minimal")
    assert "Past fix" in model.requests[-1].prompt


def test_a_verdict_holds_until_its_function_changes(project):
    commit_a_fix(project)
    learn(project, b="yes")
    project.write("b.py", "import os\n\n\n" + call("b") + "\n\nprint(os)\n")
    project.write("c.py", call("c").replace("print", "repr"))
    job = start(project, *REVIEW)
    served = serve(project, job, find={"findings": []}, judge=judge(c="yes"))
    assert [p["file"] for task in served for p in task["places"]] == ["c.py"]
    assert places(result_of(project, job)) == [("b.py", 6), ("c.py", 3)]


@pytest.mark.long
@pytest.mark.parametrize(
    ("trigger", "why"),
    [
        ({"kind": "no_such_kind"}, "is not valid"),
        ({"pattern": "open($A)"}, "does not match the code that the fix changed"),
        ({"kind": "identifier"}, "may match 100"),
    ],
)
def test_a_bad_trigger_goes_back_with_the_reason_twice_at_most(project, trigger, why):
    commit_a_fix(project, ["a", *(f"m{n}" for n in range(40))])
    result, served = learn(project, lessons=[LESSON | {"trigger": trigger}])
    prompts = [task["prompt"] for task in served if task["stage"] == "lesson"]
    assert [why in prompt.partition("### REJECTED")[2] for prompt in prompts] == [0, 1, 1]
    assert not written(result) and why in result["warnings"][0]


@pytest.mark.long
def test_a_lesson_whose_matches_are_all_mistakes_needs_no_judge_even_in_ci(project):
    commit_a_fix(project, "abcdef")
    [rule] = written(learn(project, **dict.fromkeys("bcdef", "yes"))[0])
    project.write("new.py", call("new"))
    assert places(project.review("--changed")) == [("new.py", 3)]
    project.run("rules", "export", rule["id"])
    assert "severity: warning" in (project.root / f".muscle/rules/{rule['kind']}.yml").read_text()


def test_a_lesson_whose_matches_are_never_mistakes_is_retired(project):
    commit_a_fix(project, ["a", *(f"m{n}" for n in range(30))])
    [rule] = written(learn(project)[0])
    project.write("new.py", call("new"))
    assert rule["status"] == "archived"
    assert rule["kind"] not in [lead["rule"] for lead in project.review()["leads"]]


@pytest.mark.long
@pytest.mark.parametrize("subject", ["修复超时问题", "Исправлено зависание", "Corrige el bloqueo"])
def test_a_fix_is_known_in_other_languages(project, subject):
    commit_a_fix(project, subject=subject)
    assert written(learn(project)[0])


def test_the_newest_fixes_come_first_and_one_whose_code_is_gone_is_left_out(project):
    project.commit({f"{name}.py": call(name) for name in "abc"})
    for name in "abc":
        project.write(f"{name}.py", call(name, ", timeout=5"))
        project.git("commit", "-qam", f"Fix {name}")
    project.commit({"c.py": "x = 1\n"})
    estimate = project.json("learn", "--provider", "agent", "--estimate")["estimate"]
    assert estimate["stages"][0]["requests"] == 2
    _, [task] = learn(project, "--limit", "1", lessons=[])
    assert "Fix b" in task["prompt"]
    _, [task] = learn(project, lessons=[])
    assert "Fix a" in task["prompt"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "language", "trigger", "bad"),
    [
        (
            "a.sql",
            "sql",
            {"regex": r"(?i)\bnot in \(select"},
            "SELECT 1 WHERE a NOT IN (SELECT b);",
        ),
        ("a.sh", "bash", {"pattern": "rm -rf $A"}, "rm -rf build"),
        ("a.yml", "yaml", {"pattern": "image: latest"}, "image: latest"),
        ("a.tsx", "typescript", {"pattern": "new Date()"}, "const at = new Date();"),
        ("a.rb", "ruby", {"pattern": "Time.now"}, "at = Time.now"),
    ],
)
def test_a_stated_lesson_is_exact_in_any_language(project, name, language, trigger, bad):
    project.commit({name: f"\n{bad}\n", "notes.txt": bad})
    lesson = LESSON | {"language": language, "trigger": trigger, "bad": bad}
    project.json("rules", "add", "--file", "-", stdin=json.dumps(lesson))
    assert places(project.review()) == [(name, 2)]


def test_a_stated_lesson_is_refused_with_the_reason(project):
    for lesson, why in [
        (LESSON, "needs `bad`"),
        (STATED | {"bad": "x = 1"}, "does not match `bad`"),
        (STATED | {"trigger": {"pattern": "$_.fetch_page($$$)"}}, "also matches `good`"),
        (STATED | {"language": "cobol"}, "no grammar for cobol"),
        (STATED | {"trigger": {"regex": "("}}, "not valid"),
        ({"mistake": "Never"}, "neither"),
        ([], "the lesson"),
    ]:
        error = project.error("rules", "add", "--file", "-", stdin=json.dumps(lesson))
        assert why in error["message"]
    assert project.json("rules", "list")["rules"] == []


def test_a_rule_in_words_gets_a_trigger_and_keeps_its_words(project):
    project.commit({"b.py": call("b")})
    job = start(project, "rules", "add", "Always give fetch_page a timeout")
    answer(project, take(project, job), {"lessons": [STATED]}, "--next")
    rule = result_of(project, job)
    assert (rule["text"], rule["gates"]) == ("Always give fetch_page a timeout", True)
    assert [r["id"] for r in project.json("rules", "list")["rules"]] == [rule["id"]]
    assert places(project.review()) == [("b.py", 3)]


def test_guidelines_become_lessons_once_and_are_not_published_again(project):
    text = "# Rules\n\nAlways give fetch_page a timeout.\n"
    project.commit({"b.py": call("b"), "CLAUDE.md": text})
    _, [task] = learn(project, "--guidelines", lessons=[STATED])
    assert "Always give fetch_page a timeout." in task["prompt"]
    assert places(project.review()) == [("b.py", 3)]
    assert (project.root / "CLAUDE.md").read_text() == text
    assert project.json("learn", "--guidelines", "--provider", "agent")["model_requests"] == 0


def test_a_fixed_finding_teaches_once_committed_and_a_failed_request_is_tried_later(project, model):
    project.commit({"a.py": call("a"), "b.py": call("b")})
    model.script = [claim("a.py", 3, "client.fetch_page(url)", title="No timeout")]
    project.review("a.py")
    project.write("a.py", call("a", ", timeout=5"))
    asked, replies = [], [Raw(400, "No."), json.dumps({"lessons": [LESSON]})]

    def script(request):
        if "### FIX" not in request.prompt:
            return []
        asked.append(request.prompt)
        return replies[0]

    model.script = script
    assert project.review("a.py")["learned"] == asked == []
    project.git("commit", "-qam", "Tidy up")
    assert "tried later" in project.review("a.py")["warnings"][0]
    del replies[0]
    assert project.review("a.py")["learned"] and "No timeout" in asked[-1]
    count = len(asked)
    assert of_lessons(project.review()["leads"]) == ["b.py"] and len(asked) == count


def test_a_caller_can_record_a_verdict(project):
    commit_a_fix(project)
    [rule] = written(learn(project, b="unsure", c="unsure")[0])
    for name, word in (("b", "yes"), ("c", "no")):
        options = "--at", f"{name}.py:3", "--verdict", word, "--reason", "I read it."
        project.run("rules", "judge", rule["kind"], *options)
    report = project.review()
    assert places(report) == [("b.py", 3)] and not of_lessons(report["leads"])
    error = project.error(
        "rules", "judge", rule["id"], "--at", "b.py:1", "--verdict", "no", "-r", "x"
    )
    assert "line 3" in error["hint"]


def test_a_stored_trigger_that_cannot_run_stops_no_other(project):
    project.commit({"b.py": call("b")})
    project.json("rules", "add", "--file", "-", stdin=json.dumps(STATED))
    other = STATED | {
        "mistake": "It prints.",
        "trigger": {"pattern": "print($A)"},
        "bad": "print(1)",
    }
    broken = project.json("rules", "add", "--file", "-", stdin=json.dumps(other))
    project.stop()
    rule = """json_set(details, '$.check.rule', json('{"kind": "gone"}'))"""
    project.query(f"UPDATE rules SET details = {rule} WHERE id = '{broken['id']}'")
    report = project.review(status=3)
    assert places(report) == [("b.py", 3)] and broken["kind"] in reasons(report, "failed")["."]


def test_the_twin_that_a_fix_left_out_is_judged_even_with_no_lesson(project):
    def pages(prefix, wait, last):
        return (
            f"{prefix}def pages(client, first, count):\n    found = []\n"
            f"    for number in range(first, first + count{last}):\n"
            f"        reply = {wait}client.get('/page', number)\n"
            "        found.append(reply.body)\n    return found\n"
        )

    project.commit({"a.py": pages("", "", " - 1"), "b.py": pages("async ", "await ", " - 1")})
    project.write("a.py", pages("", "", ""))
    project.git("commit", "-qam", "Fix the missing last page")
    _, served = learn(project, lessons=[], b="yes")
    assert [place["file"] for place in served[1]["places"]] == ["b.py"]
    report = project.review()
    [issue] = report["issues"]
    assert issue["file"] == "b.py" and "Fix the missing last page" in issue["title"]
    assert not (project.root / "CLAUDE.md").exists()
    project.write("b.py", pages("async ", "await ", ""))
    assert issue["id"] in project.review()["fixed"]


def test_a_limit_that_would_do_nothing_is_refused(project):
    commit_a_fix(project)
    for options in (["--commit", "HEAD"], ["--guidelines"]):
        assert "--limit" in project.error("learn", "--limit", "3", *options)["message"]


def test_a_choice_of_words_about_secrets_is_no_secret(project):
    regex = "(?i)token|passw|secret|csrf|digest|signature|api_?key|hmac|oauth2state"
    lesson = LESSON | {"trigger": {"kind": "identifier", "regex": regex}, "bad": "print(token)"}
    assert project.json("rules", "add", "--file", "-", stdin=json.dumps(lesson))["check"]


def test_a_lesson_that_a_bundled_rule_already_teaches_is_not_published(project):
    code = "def {}(items=[]):\n    return items\n"
    project.commit({"a.py": code.format("a"), "b.py": code.format("b")})
    project.write("a.py", code.format("a").replace("[]", "()"))
    project.git("commit", "-qam", "Fix a shared default")
    trigger = {"kind": "list", "inside": {"kind": "default_parameter"}}
    result, _ = learn(project, lessons=[LESSON | {"trigger": trigger}], b="yes")
    assert written(result)[0]["check"]["yes"] and not (project.root / "CLAUDE.md").exists()
