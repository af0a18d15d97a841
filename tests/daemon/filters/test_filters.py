"""The filters file: its format, its tests, and its trust."""

import hashlib
import shutil

import pytest

from tests.support.project import tree

NOISY = ("exec", "--", "sh", "-c", "echo a; echo NOISE", "noisy")


def test_the_built_in_filters_pass_their_tests_without_init(uninitialised):
    result = uninitialised.json("filters", "verify", "--require-all")
    assert result["passed"] and result["trusted"] is None and result["filter_count"] == 5
    assert all(each["source"] == "builtin" and each["tests"] for each in result["results"])
    assert not (uninitialised.root / ".muscle").exists()


def test_trust_is_kept_outside_and_lapses_on_any_edit(project, write_filters, make_project):
    path = write_filters(trust=False)
    done = project.run(*NOISY)
    assert done.stdout == "a\nNOISE\n" and "muscle filters trust" in done.stderr
    trusted = project.json("filters", "trust")
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    assert trusted["filters_sha256"] == digest
    assert trusted["trust_path"] == str(project.home / ".muscle/trust.json")
    assert not any(digest.encode() in data for data in tree(project.root).values())
    assert "NOISE" not in project.run(*NOISY).stdout

    clone = make_project("clone")
    shutil.copy(path, clone.root / ".muscle")
    assert "NOISE" in clone.run(*NOISY).stdout
    assert "NOISE" in clone.run(*NOISY, env={"MUSCLE_TRUST_PROJECT_FILTERS": "1"}).stdout
    in_ci = {"MUSCLE_TRUST_PROJECT_FILTERS": "1", "CI": "true"}
    assert "NOISE" not in clone.run(*NOISY, env=in_ci).stdout

    path.write_text(path.read_text() + "# a comment\n")
    assert "NOISE" in project.run(*NOISY).stdout
    assert project.json("filters", "verify")["trusted"] is False
    for withdrawal in (("filters", "untrust"), ("untrust",)):
        project.run("filters", "trust")
        assert project.json(*withdrawal)["removed"]
        assert "NOISE" in project.run(*NOISY).stdout
    assert not project.json("filters", "untrust")["removed"]


def test_verify_runs_each_kind_of_expectation(project, write_filters):
    text = r"""
filters:
  - name: capped
    command: a
    line_cap: 4
    tests: [{input: "1\n2\n3\n4\n5\n6", expected: "1\n2\n5\n6"}]
  - name: kept
    command: b
    keep_regex: '^k'
    strip_regex: drop
    tests: [{input: "k1\nx\nk drop\n", expected_contains: k1, expected_not_contains: [x, drop]}]
  - name: quiet
    command: c
    success_message: fine
    unless: WARN
    tests:
      - {input: done, expected: fine}
      - {input: a warning, expected: a warning}
      - {input: done, exit_code: 2, expected: done}
      - {input: 2 failed, expected: 2 failed}
  - name: wrong
    command: d
    tests: [{input: a, expected: b, expected_contains: c, expected_not_contains: a}]
  - name: untested
    command: d
    success_message: fine
"""
    write_filters(text, trust=False)
    results = {r["name"]: r for r in project.json("filters", "verify", status=1)["results"]}
    assert [name for name, each in results.items() if not each["passed"]] == ["wrong"]
    assert results["wrong"]["reason"].split("\n") == [
        'test 1: expected "b", got "a"',
        'test 1: "c" is missing from "a"',
        'test 1: "a" is still there',
    ]
    assert len(results["untested"]["warnings"]) == 3
    assert "1 untested" in project.run("filters", "verify", "--filter", "untested").stdout
    project.run("filters", "verify", "--filter", "untested", "--require-all", status=1)
    assert project.error("filters", "verify", "--filter", "x")["code"] == "FILTER_NOT_FOUND"
    assert "`wrong` fail" in project.json("filters", "trust")["warnings"][0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('filters: [{name: a, strip_regex: "\\d"}]', "single quotes"),
        ("filters: [{name: a, strip_regex: '('}]", "not a regular expression"),
        ("filters: [{name: a, strip_regexs: x}]", "did you mean `strip_regexes`"),
        ("filters: [{name: a}, {name: a}]", "two filters"),
        ("filters: [{command: a}]", "`name` is missing"),
        ("filters: [{name: a, tests: [{input: x}]}]", "needs `expected`"),
        ("- name: a", "`key: value`"),
    ],
)
def test_an_invalid_file_fails_and_cannot_be_trusted(project, write_filters, text, cause):
    write_filters(text, trust=False)
    assert cause in project.json("filters", "verify", status=1)["results"][0]["reason"]
    assert project.error("filters", "trust")["code"] == "INVALID_FILTERS"


@pytest.mark.long
def test_a_runaway_regex_is_stopped_and_loses_nothing(project, write_filters):
    line = "a" * 60 + "!"
    rule = "filters: [{name: slow, strip_regex: '(a+)+$', tests: [{input: %s, expected: x}]}]"
    write_filters(rule % line)
    results = project.json("filters", "verify", status=1)["results"]
    assert "stopped after" in results[0]["reason"] and results[1]["passed"]
    done = project.run("exec", "--", "sh", "-c", f"echo {line}; exit 7", status=7)
    assert done.stdout == line + "\n" and "`slow` was stopped" in done.stderr


@pytest.mark.parametrize("command", [None, ("init",), ("filters", "trust"), ("filters", "verify")])
def test_the_file_can_be_committed(project, write_filters, command):
    write_filters(trust=False)
    if command:  # In a project whose rules are from before there were filters.
        project.write(".muscle/.gitignore", "/*\n!/.gitignore\n!/config.yaml\n!/rules/\n!/mine\n")
        project.run(*command)
    project.commit()
    names = [".gitignore", "config.yaml", "filters.yaml"]
    assert project.git("ls-files", ".muscle").split() == [f".muscle/{name}" for name in names]


def test_a_file_that_the_user_ignores_stays_ignored_and_is_named(project, write_filters):
    write_filters()
    project.write(".gitignore", ".muscle/\n")
    assert "git ignores" in project.json("filters", "verify")["warnings"][0]


def test_a_check_shows_filtered_output_and_decides_on_the_whole(project, write_filters):
    script = "seq -f 'NOISE %g' 50; echo 'FAILED tests/test_a.py::test_x - NOISE'; exit 1"
    project.commit({"a.txt": "", "noisy.sh": script})
    project.run("settings", "set", "checks.test", "sh noisy.sh")
    plain = project.json("check", status=1)
    write_filters()
    filtered = project.json("check", status=1)
    for key in ("status", "issues", "test_failures"):
        assert filtered[key] == plain[key]
    [run] = [run for run in filtered["checks"] if run["kind"] == "test"]
    assert run["output"].startswith("[... 50 lines cut ...]\nFAILED tests/test_a.py::test_x")
    assert "NOISE 25" in (project.root / run["output_file"]).read_text()
    assert project.query("SELECT subject, times FROM tallies") == [("drop-noise", 1)]
    project.write("a.py", "x = 1\n")
    [run] = [run for run in project.json("verify", status=3)["checks"] if run["kind"] == "test"]
    assert run["output"].startswith("[... 50 lines cut ...]")
