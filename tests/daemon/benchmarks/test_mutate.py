import sys

import pytest

from tests.support.project import tree

pytestmark = pytest.mark.slow

CODE = """\
def is_adult(age):
    return age >= LEGAL


def may_drive(adult, licensed):
    return adult and licensed


def is_empty(items):
    return not items


LEGAL = len("eighteen is enough")
"""
TESTS = """\
import rules

assert rules.is_adult(18) and not rules.is_adult(17)
assert rules.may_drive(True, True)
"""
PYTHON = f"{sys.executable} tests/run.py"


def mutate(project, command, *arguments, **options):
    return project.json("long-eval", "mutate", "--test-command", command, *arguments, **options)


def fates(result):
    return {(m["file"], m["line"]): (m["fate"], m["reached"]) for m in result["mutants"]}


def test_it_reports_what_the_tests_miss_although_they_import_from_the_checkout(project):
    project.commit({"src/rules.py": CODE, "tests/run.py": TESTS})
    project.env["PYTHONPATH"] = str(project.root / "src")  # As an editable install does.
    before = tree(project.root / "src")
    result = mutate(project, PYTHON, "--target", "src")
    assert fates(result) == {
        ("src/rules.py", 2): ("caught", True),
        ("src/rules.py", 6): ("missed", True),
        ("src/rules.py", 10): ("missed", False),
    }
    assert tree(project.root / "src") == before and project.git("status", "--porcelain") == ""
    text = project.run("long-eval", "show", result["report"]["id"]).stdout
    assert "  - return adult and licensed\n  + return adult or licensed" in text
    assert "caught 1 of 3 faults" in text


def test_tests_that_fail_or_run_another_copy_give_no_result(project, tmp_path):
    project.commit({"src/rules.py": CODE, "tests/run.py": TESTS})
    assert "fail before any fault" in mutate(project, PYTHON, status=3)["reason"]
    (tmp_path / "rules.py").write_text(CODE)
    installed = mutate(project, PYTHON, status=3, env={"PYTHONPATH": str(tmp_path)})
    assert "without loading src/rules.py from the copy" in installed["reason"]
    assert installed["mutants"] == []
    assert mutate(project, PYTHON, "--target", "tests")["status"] == "empty"


def test_tests_that_stay_broken_after_a_fault_have_caught_nothing(project):
    project.commit({"rules.py": CODE, "tests/run.py": TESTS})
    command = f"test ! -e left && {{ PYTHONPATH=. {PYTHON} || {{ touch left; false; }}; }}"
    result = mutate(project, command, status=3)
    assert "no longer pass" in result["reason"] and result["caught"] == 0


def test_a_fault_that_hangs_is_not_a_miss(project):
    code = "def drain(items):\n    while not empty(items):\n        items.clear()\n"
    code += "\n\ndef empty(items):\n    return items in [[]]\n"
    project.commit({"a.py": code, "tests/run.py": "import a\na.drain([])\n"})
    result = mutate(project, f"PYTHONPATH=. {PYTHON}", "--timeout", "2", "--limit", "1")
    assert [m["fate"] for m in result["mutants"]] == ["timed_out"]
    assert (result["caught"], result["missed"]) == (0, 0)


def test_the_choice_is_repeatable_and_spread_and_finds_the_projects_own_tests(project):
    busy = "".join(f"N{n} = {n} + 1\n" for n in range(30))
    test = "import busy, quiet\n\n\ndef test_on():\n    assert quiet.ON\n"
    project.commit({"busy.py": busy, "quiet.py": "ON = True\n", "test_it.py": test})
    first = project.json("long-eval", "mutate", "--limit", "2")
    assert [(m["file"], m["fate"]) for m in first["mutants"]] == [
        ("busy.py", "missed"),
        ("quiet.py", "caught"),
    ]
    assert first["mutants"][1]["detail"] == "test_it::test_on"
    again = mutate(project, f"{sys.executable} -c 'import busy'", "--limit", "2")
    assert [m["after"] for m in again["mutants"]] == [m["after"] for m in first["mutants"]]


@pytest.mark.parametrize(
    ("program", "files", "command", "expected"),
    [
        (
            "node",
            {
                "a.js": "exports.same = (a, b) => {\n  return a === b;\n};\nexports.on = true;\n",
                "a.test.js": "require('assert').ok(require('./a').same(1, 1));\n",
            },
            "node a.test.js",
            ["caught", "missed"],
        ),
        (
            "go",
            {
                "go.mod": "module a\n\ngo 1.20\n",
                "a.go": "package main\n\nfunc join(a, b string) string {\n\treturn a + b\n}\n\n"
                'func main() {\n\tprintln(join("a", "b"))\n}\n',
            },
            "go run .",
            ["does_not_compile"],
        ),
    ],
)
def test_other_languages(project, needs, program, files, command, expected):
    needs(program)
    project.commit(files)
    assert [m["fate"] for m in mutate(project, command)["mutants"]] == expected
