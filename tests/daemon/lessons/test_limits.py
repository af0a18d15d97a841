"""Lessons and rule files past a limit, or of any odd form, are named and stop nothing else."""

import json

from hypothesis import example, given

from muscle_client import MuscleError
from muscle_daemon.lessons import rule_files
from tests.support import awkward
from tests.support.project import CLEAN, places, reasons

LESSON = {
    "mistake": "A sum is taken of nothing",
    "language": "python",
    "trigger": {"pattern": "sum($A)"},
    "question": "Can it be empty?",
    "paths": ["*.py"],
    "bad": "sum(prices)",
    "good": "0",
}
RULE = {"id": "check-0123456789", "language": "python", "rule": LESSON["trigger"], "message": "Sum"}


def expression(name, regex):
    return json.dumps({"id": name, "language": "text", "rule": {"regex": regex}})


def test_a_lesson_past_a_limit_is_told_the_limit(project):
    for change, code, words in [
        ({"bad": "x" * 20_000}, "TOO_LARGE", "the limit is 20,000"),
        ({"trigger": {"pattern": "x" * 4000}}, "BAD_INPUT", "4,000 characters"),
        ({"trigger": '{"not": ' * 70 + "{}" + "}" * 70}, "BAD_INPUT", "nested over 64"),
        ({"trigger": {"regex": "sum|\ud83d"}}, "BAD_INPUT", "half of a character"),
        ({"paths": ["a"] * 21}, "BAD_INPUT", "at most 20"),
    ]:
        error = project.error("rules", "add", "--file", "-", stdin=json.dumps(LESSON | change))
        assert error["code"] == code and words in error["message"], error
    assert project.json("rules", "list")["rules"] == []


def test_a_slow_expression_is_named_and_stops_no_other(project):
    project.write("a.py", f"{CLEAN}# {'a' * 60}!\n")
    rules = [expression("slow", "(a+)+$"), expression("quick", "sum")]
    project.write(".muscle/rules/both.yml", "\n---\n".join(rules))
    report = project.review(status=3)
    assert "`regex` of slow takes over 2 seconds" in reasons(report, "failed")["a.py"]
    assert places(report) == [("a.py", 2)]


def test_each_of_many_expressions_keeps_its_own_scope(project):
    project.write("a.py", CLEAN)
    project.write("b.py", CLEAN)
    rules = [expression(f"r{number}", f"absent{number}") for number in range(44)]
    rules += [expression("last", "def total")]
    rules += ["id: scoped\nlanguage: text\nrule: {regex: sum}\nfiles: [b.py]"]
    project.write(".muscle/rules/many.yml", "\n---\n".join(rules))
    assert places(project.review()) == [("a.py", 1), ("b.py", 1), ("b.py", 2)]


def test_a_rule_file_past_a_limit_is_named_and_the_others_run(project):
    project.configure("team: {enabled: true}\n")
    project.write("a.py", CLEAN)
    project.write(".muscle/rules/sound.yml", json.dumps(RULE))
    text = "id: check-1\nlanguage: text\nrule: "
    files = {
        "date": (text + "{regex: sum, since: 2020-01-01}", "put that in quotes"),
        "bytes": (text + "{regex: !!binary aGk=}", "JSON has no form"),
        "half": (text + '{regex: "\\ud83d"}', "half of a character"),
        "globs": (json.dumps(RULE | {"files": ["{a,b}" * 5] * 32}), "more than 1,000 globs"),
        "glob": (json.dumps(RULE | {"ignores": "a" * 1001}), "1,000 characters"),
    }
    for name, (content, _) in files.items():
        project.write(f".muscle/rules/{name}.yml", content)
    report = project.review(status=3)
    assert places(report) == [("a.py", 2)]
    for name, (_, words) in files.items():
        assert words in reasons(report, "failed")[f".muscle/rules/{name}.yml"]


def test_only_so_many_refused_files_are_singled_out_and_the_rest_get_their_turn(project):
    project.write("a.py", CLEAN)
    broken = [json.dumps(RULE | {"id": f"r{n}", "rule": {"kind": "nonsense"}}) for n in range(40)]
    paths = [project.write(f".muscle/rules/{n}.yml", text) for n, text in enumerate(broken)]
    failed = reasons(project.review(status=3), "failed")
    assert "refuses 20 files" in failed.pop(".muscle/rules") and len(failed) == 20
    for name in failed:
        (project.root / name).unlink()
    left = {str(path.relative_to(project.root)) for path in paths} - failed.keys()
    assert reasons(project.review(status=3), "failed").keys() == left


def test_any_lesson_is_refused_or_reads_back_from_its_shared_file(project):
    project.configure("team: {enabled: true}\n")
    project.write("a.py", CLEAN)

    @awkward.on_one_project(15)
    @given(awkward.spoiled(LESSON, awkward.UNICODE | awkward.JSON))
    @example(LESSON | {"mistake": "--- \x1b[2J\x85'\u2028#", "good": "\r\n\u2028 a\n\n"})
    def check(lesson):
        before = client.call("rules.list")["rules"]
        try:
            rule = client.call("rules.add", lesson=json.dumps(lesson))
        except MuscleError as error:
            assert error.code == "BAD_INPUT" and awkward.is_harmless(error.message)
            assert client.call("rules.list")["rules"] == before
            return
        texts = [path.read_text() for path in project.root.glob(".muscle/rules/*.yml")]
        [kept] = [t for text in texts for t in rule_files.parse(text) if t.id == rule["kind"]]
        assert (kept.title, kept.question) == (rule["text"], rule["check"]["question"])
        assert (kept.good, list(kept.files)) == (rule["check"]["good"], rule["check"]["paths"])
        assert awkward.is_harmless(kept.title + kept.question + kept.good)

    with project.client() as client:
        check()


def test_any_rule_file_runs_or_is_named(project):
    project.configure("team: {enabled: true}\n")
    project.write("a.py", CLEAN)
    optional = dict.fromkeys(["severity", "note", "files", "ignores", "fix", "utils", "metadata"])

    @awkward.on_one_project(8)
    @given(awkward.spoiled(RULE | optional))
    def check(rule):
        project.write(".muscle/rules/odd.yml", json.dumps(rule))
        report = client.call("review")
        assert reasons(report, "failed").keys() <= {".muscle/rules/odd.yml"}
        assert (report["status"] == "complete") == (not report["coverage"]["failed"])
        shown = report["warnings"] + [f["title"] + f["description"] for f in report["issues"]]
        assert awkward.is_harmless("".join(shown))

    with project.client() as client:
        check()
