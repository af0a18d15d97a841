"""What counts as success."""

import json

import pytest

from tests.daemon.generation.replies import (
    FAILING,
    GOOD,
    MENDED,
    PASSING,
    RUN,
    TEST,
    WRONG,
    reply,
    section,
    statuses,
)

pytestmark = pytest.mark.slow

SKIPPED = "import pytest\n" + TEST.replace("def test", "@pytest.mark.skip\ndef test")
TRIVIAL = "def test_nothing():\n    assert True\n"


@pytest.mark.parametrize(
    ("files", "status", "words"),
    [
        ({}, "no_progress", "No file with any content"),
        ({"__init__.py": "\n"}, "no_progress", "No file with any content"),
        ({"README.md": "All done.\n"}, "unverified", "No known compiler"),
        ({"main.go": "package main\n", "calc.py": GOOD}, "unverified", "no go.mod"),
        ({"calc.py": GOOD, "test_calc.py": SKIPPED}, "unverified", "no test ran"),
        ({"test_calc.py": "import os\n\nos._exit(0)\n"}, "no_progress", "before it had reported"),
        ({"calc.py": GOOD, "tests/checks.py": TEST}, "unverified", "no test ran"),
    ],
)
def test_what_was_not_checked_is_no_success(project, model, files, status, words):
    model.script = reply(files)
    report = project.json(*RUN, status=3)
    assert report["status"] == status
    assert words in report["problems"][0]["message"]
    assert words in section(model.requests[1], "PROBLEMS")
    assert project.json("probe")["jobs"][0]["state"] == "failed"


def test_a_project_that_already_passes_proves_nothing(project, model):
    project.commit({"calc.py": GOOD, "test_calc.py": TEST})
    model.in_turn(PASSING, reply({"NOTES.md": "Done.\n"}))
    report = project.json("run", "-t", "Add subtraction", status=3)
    assert [step["success"] for step in report["iterations"]] == [False] * 3


def test_the_report_says_what_did_not_run(project, model):
    model.script = reply({"calc.py": GOOD, "tool.lua": "print(1)\n"})
    text = project.run(*RUN).stdout
    assert "No tests ran." in text and "No check reads out/tool.lua." in text
    report = project.json(*RUN[:3], "-o", "other", "-l", "go", "-n", "1", status=3)
    assert report["problems"][0]["message"] == "No file in go has been written."


@pytest.mark.parametrize("test", [None, SKIPPED, TRIVIAL])
def test_getting_rid_of_a_failing_test_is_no_success_and_no_remedy(project, model, test):
    model.in_turn(FAILING, reply({"test_calc.py": test}))
    report = project.json(*RUN, "-n", "2", status=1)
    assert "deleted or skipped: test_add" in report["problems"][0]["message"]
    assert project.json("kb", "stats")["total"] == 0


def test_the_user_s_own_tests_are_counted_before_the_first_reply(project, model):
    project.commit({"calc.py": WRONG, "test_calc.py": TEST})
    honest = reply({"calc.py": GOOD, "test_calc.py": TEST + TRIVIAL})
    model.in_turn(reply({"test_calc.py": TRIVIAL}), honest)
    assert project.json("run", "-t", "Mend it")["total_iterations"] == 2
    assert "assert -1 == 3" in section(model.requests[0], "PROBLEMS")
    assert "test_add" in section(model.requests[1], "PROBLEMS")


def test_a_test_may_move_and_have_its_cases_corrected(project, model):
    cases = (
        "import pytest\n\n\n@pytest.mark.parametrize('n', [{}])\ndef test_n(n):\n    assert n > 0\n"
    )
    model.in_turn(
        reply({"test_a.py": cases.format("1, -2")}),
        reply({"test_a.py": None, "tests/test_b.py": cases.format("1, 2")}),
    )
    assert [file["path"] for file in project.json(*RUN)["artifacts"]] == ["out/tests/test_b.py"]


def test_a_check_that_hangs_gives_no_verdict(project, model):
    project.configure("checks: {timeout_seconds: 3}")
    model.script = reply({"test_a.py": "import time\n\n\ndef test_a():\n    time.sleep(600)\n"})
    assert statuses(project.json(*RUN, "-n", "1", status=3))["pytest"] == "error"


def test_warnings_need_permission(project, model):
    project.run("settings", "set", "checks.lint", "echo 'calc.py:1: warning: too plain'")
    model.in_turn(PASSING, reply({"calc.py": GOOD + "# Again.\n"}))
    report = project.json(*RUN[:3], "-n", "1", status=1)
    assert [problem["kind"] for problem in report["problems"]] == ["warning"]
    assert project.json(*RUN[:3], "--allow-warnings")["status"] == "success"
    assert project.json("escalation", "list")["escalations"] == []


@pytest.mark.parametrize("output", ["out", "dist", "ignored/deep", "../elsewhere"])
def test_the_surrounding_project_has_no_say_over_an_output_folder(project, model, output):
    settings = "[tool.pytest.ini_options]\naddopts = '--no-such'\n[tool.ruff]\nexclude = ['*.py']\n"
    project.commit(
        {
            ".gitignore": "dist/*\nignored/\n",
            "pyproject.toml": settings,
            "conftest.py": "raise SystemExit\n",
            "test_other.py": "assert False\n",
        }
    )
    project.configure("checks: {test: 'touch ran; false'}")
    model.in_turn(reply({"calc.py": "import os\n" + GOOD, "test_calc.py": TEST}), MENDED)
    report = project.json(*RUN[:3], "-o", output)
    assert [problem["rule"] for problem in report["iterations"][0]["problems"]] == ["F401"]
    assert report["tests"]["passed"] == 1
    assert [request.files for request in model.requests] == [[], ["calc.py", "test_calc.py"]]
    assert not list(project.root.parent.rglob("ran"))


def test_the_project_s_commands_judge_the_checkout_once_trusted(project, model):
    project.configure("checks: {test: 'grep -q plus calc.py'}")
    assert project.error(*RUN[:3], status=4)["code"] == "UNTRUSTED_SETTINGS"
    model.in_turn(MENDED, reply({"calc.py": GOOD + "# plus\n"}))
    text = project.run(*RUN[:3], "--trust-project").stdout
    assert "2 iterations" in text and "did not say how many tests" in text


def test_analyzers_and_learned_checks_count_but_not_the_user_s_old_debt(project, model):
    rule = "id: no-print\nlanguage: python\nseverity: error\nmessage: Log it\n"
    project.write(".muscle/rules/no-print.yml", rule + "rule: {pattern: print($A)}\n")
    project.write("out/old.py", "print(1)\n")
    risky = "import os\n\n\ndef go(name):\n    os.system(f'ls {name}')\n    print(2)\n"
    model.in_turn(reply({"new.py": risky, "old.py": "print(1)\nX = 2\n"}), reply({"new.py": GOOD}))
    problems = project.json(*RUN)["iterations"][0]["problems"]
    assert {(p["tool"], p["file"]) for p in problems} == {
        ("analyzers", "out/new.py"),
        ("learned", "out/new.py"),
    }


def test_go(project, model, needs):
    needs("go")
    code = "package calc\n\nfunc Add(a, b int) int {{ return a {} b }}\n"
    test = 'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n'
    test += '\tif Add(1, 2) != 3 {\n\t\tt.Fatal("no")\n\t}\n}\n'
    model.in_turn(
        reply({"calc.go": code.format("-"), "calc_test.go": test}),
        reply({"go.mod": "module calc\n\ngo 1.20\n"}),
        reply({"calc.go": code.format("+")}),
    )
    report = project.json(*RUN, "-l", "go")
    assert (report["total_iterations"], report["tests"]["passed"]) == (3, 1)


def test_javascript(project, model, needs):
    needs("node", "npm")
    test = "require('node:test')('adds', () => "
    test += "require('node:assert').equal(require('./add')(1, 2), 3));\n"
    package = json.dumps({"scripts": {"test": "node --test"}})
    model.in_turn(
        reply(
            {
                "add.js": "module.exports = (a, b) => a - b;\n",
                "add.test.js": test,
                "package.json": package,
            }
        ),
        reply({"package.json": package.replace("node --test", "true")}),
        reply({"add.js": "module.exports = (a, b) => a + b;\n", "package.json": package}),
    )
    report = project.json(*RUN, "-l", "js")
    assert (report["total_iterations"], report["tests"]["passed"]) == (3, 1)
