import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import samples
from tests.support.project import is_alive, places, tree, until
from tests.support.samples import PYTHON, give_environment, write_all

SECRET = "ghp_" + "k3Zq8Lm1Xv7Rt2Wn9Bc4Yd6Hf0Js5Pa1Ue3G"


def states(result):
    return {run["name"]: run["status"] for run in result["checks"]}


def named(result, name):
    return next(run for run in result["checks"] if run["name"] == name)


@pytest.fixture
def shop(project):
    write_all(project, PYTHON)
    give_environment(project)
    return project


def test_a_sound_project_passes_and_is_left_as_it_was(uninitialised):
    write_all(uninitialised, PYTHON)
    give_environment(uninitialised)
    before = tree(uninitialised.root)
    result = uninitialised.json("check")
    assert states(result) == {"python": "passed", "ruff": "passed", "pytest": "passed"}
    assert result["passed"] and named(result, "pytest")["tests"]["passed"] == 1
    assert named(result, "pytest")["command"].startswith(str(uninitialised.root / ".venv"))
    assert tree(uninitialised.root) == before
    assert "1 passed" in Path(named(result, "pytest")["output_file"]).read_text()


def test_each_kind_of_failure_becomes_a_finding(shop):
    shop.write("shop/cart.py", "import os\n\n\ndef total(prices):\n    return 0\n")
    shop.write("shop/broken.py", "def f(:\n")
    result = shop.json("check", status=1)
    assert set(states(result).values()) == {"failed"}
    assert {("shop/broken.py", 1), ("shop/cart.py", 1), ("tests/test_cart.py", 5)} == set(
        places(result)
    )
    assert len(result["compiler_errors"]) == 1 and "F401" in result["linter_warnings"][-1]
    assert result["test_failures"] == result["assertion_failures"] != []
    text = shop.run("check", status=1).stdout
    assert "test_total fails" in text and "3 of 3 checks failed" in text


def test_one_file(shop):
    shop.write("shop/broken.py", "def f(:\n")
    assert shop.json("check", "--target", "shop/cart.py")["passed"]
    shop.write("tests/test_other.py", "def test_other():\n    assert 1 == 2\n")
    assert shop.json("check", "tests/test_cart.py")["passed"]
    assert places(shop.json("check", "shop/cart.py", status=1)) == [("tests/test_other.py", 2)]
    assert shop.error("check", "absent.py")["code"] == "TARGET_NOT_FOUND"


def test_nothing_run_is_no_pass(project):
    project.write("README.md", "Words.\n")
    result = project.json("check", status=3)
    assert not result["passed"] and result["checks"] == []
    write_all(project, samples.GO)
    (project.home / "git").symlink_to(shutil.which("git"))
    result = project.json("check", status=3, env={"PATH": f"{project.home}:{os.defpath}"})
    assert all(
        run["status"] == "skipped" and "Install Go" in run["hint"] for run in result["checks"]
    )
    assert len(result["checks"]) == 2


def test_a_missing_tool_is_skipped_with_the_way_to_get_it(shop):
    shop.write("mypy.ini", "[mypy]\n")
    run = named(shop.json("check"), "mypy")
    assert run["status"] == "skipped" and "pip install mypy" in run["hint"]


def test_no_tests_found_is_said(shop):
    shop.write("tests/test_cart.py", "")
    assert named(shop.json("check"), "pytest")["reason"] == "it found no tests"
    assert "No tests ran" in shop.run("check").stdout


@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_type_checkers(project, needs, checker):
    needs(*["pyright"] * (checker == "pyright"))
    project.write("pyproject.toml", f"[tool.{checker}]\n")
    project.write("a.py", "x = 1\ny: int = 'one'\n")
    result = project.json("check", status=1, env={"VIRTUAL_ENV": sys.prefix})
    assert [(f["source"], f["line"]) for f in result["issues"]] == [(checker, 2)]
    assert not (project.root / ".mypy_cache").exists()


def test_unittest_serves_when_pytest_is_absent(project):
    (give_environment(project) / "pytest").unlink()
    body = (
        "import unittest\n\n\nclass T(unittest.TestCase):\n    def test_a(self):\n        pass\n\n"
    )
    project.write("tests/__init__.py", "")
    project.write(
        "tests/deep/test_a.py", body + "    def test_b(self):\n        self.assertEqual(1, 2)\n"
    )
    result = project.json("check", status=1)
    assert named(result, "unittest")["tests"] == {"passed": 1, "failed": 1, "skipped": 0}
    assert places(result) == [("tests/deep/test_a.py", 9)]


def test_commands_from_a_clone_need_trust(uninitialised):
    uninitialised.configure("checks:\n  test: touch ran\n")
    assert uninitialised.error("check", status=4)["code"] == "UNTRUSTED_SETTINGS"
    assert not (uninitialised.root / "ran").exists()
    assert uninitialised.json("check", "--trust-project")["passed"]
    uninitialised.run("trust")
    assert states(uninitialised.json("check")) == {"checks.test": "passed"}
    uninitialised.configure("checks:\n  test: touch other\n")
    uninitialised.error("check", status=4)


def test_a_time_limit_ends_the_whole_group(project):
    project.run("settings", "set", "checks.test", "sleep 600 & echo $! > child; wait")
    project.run("settings", "set", "checks.timeout_seconds", "1")
    run = named(project.json("check", status=3), "checks.test")
    assert run["status"] == "error" and "1 seconds" in run["reason"]
    until(lambda: not is_alive(int((project.root / "child").read_text())))


def test_a_killed_daemon_leaves_no_test_running(project):
    project.run("settings", "set", "checks.test", "sleep 600 & echo $! > child; wait")
    with project.spawn("check") as client:
        child = int(until(lambda: (p := project.root / "child").exists() and p.read_text()))
        project.kill_daemon()
        until(lambda: not is_alive(child))
        client.communicate()


def test_long_output_is_bounded_kept_and_masked(project):
    project.write("noisy.sh", f"seq 200000; echo token={SECRET}; echo $MINIMAX_API_KEY; exit 1\n")
    project.run("settings", "set", "checks.test", "sh noisy.sh")
    result = project.json("check", status=1, env={"MINIMAX_API_KEY": "dummy"})
    run = named(result, "checks.test")
    assert len(run["output"]) < 5000 and "characters cut" in run["output"]
    whole = Path(run["output_file"]).read_text()
    assert "\n123456\n" in whole and "dummy" not in whole
    assert SECRET not in json.dumps(result) + whole
    assert "exit status 1" in result["test_failures"][0]


def test_a_command_that_cannot_run_is_no_pass(shop):
    shop.run("settings", "set", "checks.test", "no-such-runner")
    assert states(shop.json("check", status=3))["checks.test"] == "error"


def test_tools_run_side_by_side(project):
    for kind, other in (("lint", "test"), ("test", "lint")):
        line = f"touch {kind}; until [ -e {other} ]; do sleep 0.05; done"
        project.run("settings", "set", f"checks.{kind}", line)
    assert project.json("check")["passed"]


@pytest.mark.long
@pytest.mark.parametrize("destination", ["", "--output-file {output}"])
def test_any_tool_that_writes_sarif(project, destination):
    project.write("a b.sh", "true\n")
    project.write("é d.py", "x = 1\nif x == None:\n    pass\n")
    ruff = Path(sys.executable).with_name("ruff")
    line = f"{ruff} check --select E711,E712 --output-format sarif {destination} ."
    project.run("settings", "set", "checks.sarif", line)
    issues = project.json("check", status=1)["issues"]
    assert [(f["source"], f["file"], f["line"], f["rule"]) for f in issues] == [
        ("sarif", "é d.py", 2, "E711")
    ]
    project.run("settings", "set", "checks.sarif", "echo all is well")
    assert named(project.json("check", status=3), "sarif")["reason"] == "it wrote no SARIF"


def test_learned_checks_run_too(uninitialised):
    rule = "id: no-frob\nlanguage: python\nseverity: error\nrule:\n  pattern: frob($A)\n"
    write_all(uninitialised, {".muscle/rules/frob.yml": rule, "a.py": "frob = print\nfrob(1)\n"})
    result = uninitialised.json("check", status=1)
    assert states(result)["learned"] == "failed" and places(result) == [("a.py", 2)]


def test_a_suite_that_exits_halfway_is_no_pass(shop):
    shop.write("tests/test_a.py", "import os\n\n\ndef test_a():\n    os._exit(0)\n")
    assert states(shop.json("check", status=3))["pytest"] == "error"


def test_models_keys_reach_the_tools_only_by_the_user_s_choice(project):
    project.write("a.txt", "")
    project.run("settings", "set", "checks.test", "env | grep -o '^[A-Z_]*=dummy' | sort; exit 1")
    names = ("ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "SHOP_API_KEY")

    def seen(*options):
        result = project.json("check", *options, status=1, env=dict.fromkeys(names, "dummy"))
        return [name for name in names if name in named(result, "checks.test")["output"]]

    config = project.root / ".muscle/config.yaml"
    config.write_text(
        config.read_text().replace("  test:", "  keep_env: [OPENAI_API_KEY]\n  test:")
    )
    assert seen("--trust-project") == ["SHOP_API_KEY"]
    project.run("trust")
    assert seen() == ["OPENAI_API_KEY", "SHOP_API_KEY"]


def test_style_is_minor_and_a_linter_s_backlog_is_no_lesson(project):
    project.write("ruff.toml", '[lint]\nselect = ["I001", "T201"]\n')
    for name in "abc":
        project.write(f"{name}.py", "import sys\nimport os\n\nprint(os, sys)\n")
    report = project.review()
    kinds = {(each["rule"], each["severity"]) for each in report["issues"]}
    assert (kinds, report["published"]) == ({("I001", "LOW"), ("T201", "MEDIUM")}, [])
