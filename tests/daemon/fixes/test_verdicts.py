"""Which fixes pass, which fail, and which prove nothing."""

import json

import pytest

from tests.support import samples
from tests.support.fixing import (
    PRICES,
    RIGHT,
    TENTH,
    WRONG,
    auto_fix,
    fixing,
    outcomes,
    script,
    text,
    user_files,
)
from tests.support.model import Raw, claim
from tests.support.samples import count_test_runs, give_node_modules, write_all

BREAKS = fixing("return cents // 100", "return cents / 100")
SECRET = "ghp_" + "k3Zq8Lm1Xv7Rt2Wn9Bc4Yd6Hf0Js5Pa1Ue3G"


@pytest.mark.long
@pytest.mark.parametrize("execution", ["local", "worktree"])
def test_one_that_breaks_a_distant_test_leaves_the_tree_as_it_was(shop, model, execution):
    script(model, [BREAKS])
    before = user_files(shop)
    report = auto_fix(shop, "--execution", execution)
    assert outcomes(report) == [("failed", False)] and "test_line" in report["fixes"][0]["reason"]
    assert user_files(shop) == before and report["execution_mode"] == execution
    assert shop.json("findings", "list")["findings"][0]["state"] == "open"


@pytest.mark.long
def test_the_right_fix_lands_and_is_proven(shop, model):
    script(model, [fixing(WRONG, RIGHT)], tests=[{"file": "tests/test_tenth.py", "content": TENTH}])
    report = auto_fix(shop, "--fail-on", "high")
    (fix,) = report["fixes"]
    assert outcomes(report) == [("passed", True)] and RIGHT in text(shop)
    assert fix["proven"] and fix["proven_by"] == ["tests.test_tenth::test_tenth"]
    assert shop.json("findings", "show", fix["finding"])["state"] == "fixed"
    assert not (shop.root / "tests/test_tenth.py").exists()
    shop.run("fixes", "apply", fix["id"], "--with-test")
    assert text(shop, "tests/test_tenth.py") == TENTH
    assert "passed, proven" in shop.run("fixes", "show", fix["id"]).stdout


@pytest.mark.long
@pytest.mark.parametrize(
    ("new", "content", "expected"),
    [
        (RIGHT, TENTH.replace("10) == 180", "50) == 100"), ("passed", True)),
        (RIGHT, "import nothing_like_it\n", ("passed", True)),
        ("return price * max(percent, 50) // 100", TENTH, ("unverified", False)),
    ],
)
def test_a_regression_test_that_shows_nothing_proves_nothing(shop, model, new, content, expected):
    script(model, [fixing(WRONG, new)], tests=[{"file": "tests/test_new.py", "content": content}])
    report = auto_fix(shop)
    assert outcomes(report) == [expected] and not report["fixes"][0]["proven"]


def test_a_project_without_tests_is_unverified(shop, model):
    shop.git("rm", "-rq", "tests")
    script(model, [fixing(WRONG, RIGHT)])
    before = user_files(shop)
    report = auto_fix(shop)
    assert outcomes(report) == [("unverified", False)] and user_files(shop) == before
    assert "no tests" in report["fixes"][0]["reason"]


@pytest.mark.long
@pytest.mark.parametrize("command", [None, "true", "PYTHONPATH=src pytest_ -q"])
def test_code_that_no_test_runs_is_unverified(shop, model, command):
    if command:
        shop.run("settings", "set", "checks.test", command.replace("pytest_", "python -m pytest"))
    script(model, [fixing(WRONG, RIGHT), fixing("return price\n", "return -price\n", line=10)])
    report = auto_fix(shop)
    assert outcomes(report) == [
        ("passed", True) if command != "true" else ("unverified", False),
        ("unverified", False),
    ]
    assert "-price" not in text(shop)


@pytest.mark.long
def test_old_failures_do_not_block_a_fix_but_do_not_vouch_for_one(shop, model):
    shop.write("tests/test_old.py", "def test_old():\n    assert 1 == 2\n")
    shop.write("tests/test_broken.py", "import gone\n")
    shop.write(
        "tests/test_refund.py",
        "from shop.prices import refund\n\n\ndef test_refund():\n    assert refund(1) == -1\n",
    )
    script(model, [fixing(WRONG, RIGHT), fixing("return price\n", "return 2 * price\n", line=10)])
    report = auto_fix(shop)
    assert outcomes(report) == [("passed", True), ("unverified", False)]
    assert "test_refund" in report["fixes"][1]["reason"]


@pytest.mark.long
def test_a_flake_gets_one_retry(shop, model):
    runs = count_test_runs(shop)
    log = str(shop.home / "runs")
    shop.write(
        "tests/test_flaky.py",
        f"import os\n\n\ndef test_flaky():\n    assert os.path.getsize({log!r}) != 2\n",
    )
    script(model, [fixing(WRONG, RIGHT)])
    report = auto_fix(shop)
    assert outcomes(report) == [("passed", True)] and runs() == 4
    assert "Failed once" in report["fixes"][0]["notes"][0]


@pytest.mark.parametrize(("bad", "most_runs"), [(None, 2), (6, 9)])
@pytest.mark.slow
def test_ten_fixes_share_their_test_runs(shop, model, bad, most_runs):
    runs = count_test_runs(shop)
    shop.write(
        "src/shop/many.py",
        "".join(f"def f{n}(x):\n    return x + {n} + 0\n\n\n" for n in range(10)),
    )
    checks = "".join(
        f"def test_{n}():\n    assert many.f{n}(1) == {n + 1}\n\n\n" for n in range(10)
    )
    shop.write("tests/test_many.py", f"from shop import many\n\n\n{checks}")
    news = [f"x + {n + (n == bad)}\n" for n in range(10)]
    script(
        model, [fixing(f"x + {n} + 0\n", news[n], "src/shop/many.py", 4 * n + 2) for n in range(10)]
    )
    report = auto_fix(shop, "--max-fixes", "10")
    assert [applied for _, applied in outcomes(report)] == [n != bad for n in range(10)]
    assert runs() == report["test_runs"] <= most_runs
    assert text(shop, "src/shop/many.py").count("+ 0\n") == 1 + (bad is not None)


@pytest.mark.long
@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        (PRICES, WRONG, "return (price", "does not parse"),
        (PRICES, WRONG, WRONG + "  # muscle: ignore", "silences"),
        (PRICES, WRONG, WRONG + "  # Checked.", "only comments"),
        (PRICES, WRONG, "return prise", "new finding"),
        (PRICES, WRONG, "return '[MASKED]'", "masked secret"),
        (PRICES, WRONG, f"return '{SECRET}'", "holds a secret"),
        (PRICES, "not there", "x", "not in the file"),
        ("tests/test_prices.py", "assert discounted(200, 50) == 100", "pass", "weakens"),
        ("tests/test_prices.py", "== 100", "!= 1", "has a say"),
        ("../outside.py", "x = 1", "x = 2", "not a plain path"),
        (".git/config", "[core]", "[core]\n\tpager = x", "belongs to git"),
        ("link.py", "x = 1", "x = 2", "symbolic link"),
    ],
)
def test_what_is_rejected_without_running_a_test(shop, model, file, old, new, words):
    outside = shop.write("../outside.py", "x = 1\n")
    (shop.root / "link.py").symlink_to(outside)
    script(model, [claim(PRICES, 2, WRONG)], edits=[{"file": file, "old": old, "new": new}])
    before = user_files(shop)
    report = auto_fix(shop)
    assert outcomes(report) == [("failed", False)] and words in report["fixes"][0]["reason"]
    assert report["test_runs"] == 0 and user_files(shop) == before
    assert SECRET not in json.dumps(report) + str(shop.query("SELECT * FROM fixes"))


@pytest.mark.long
def test_the_model_is_asked_for_a_missing_fix_and_told_of_a_failed_one(shop, model):
    wrong = [{"file": PRICES, "old": WRONG, "new": "return 0"}]
    script(model, [claim(PRICES, 2, WRONG)], edits=wrong)
    assert outcomes(auto_fix(shop)) == outcomes(auto_fix(shop)) == [("failed", False)]
    assert "### EARLIER ATTEMPT" in model.requests[-1].prompt
    assert "2 fixes failed" in shop.json("escalation", "list")["escalations"][0]["reason"]
    script(model, [claim(PRICES, 2, WRONG)], edits=[wrong[0] | {"new": RIGHT}])
    assert outcomes(auto_fix(shop)) == [("passed", True)]
    assert shop.json("escalation", "list")["escalations"] == []


def test_a_model_that_fails_while_fixing_makes_it_incomplete(shop, model):
    denied = Raw(401, {"error": {"message": "bad key"}})
    model.script = lambda r: denied if "### FINDING" in r.prompt else [claim(PRICES, 2, WRONG)]
    report = auto_fix(shop, "src", status=3)
    assert report["fixes"] == [] and "no fix" in next(iter(report["not_fixed"].values()))


def test_lint_fixes_land_with_no_model(shop):
    shop.write("ruff.toml", "[lint]\nselect = ['F401']\n")
    shop.write(
        PRICES,
        "import os, sys\n" + text(shop) + "\n\ndef free(price):\n    return price is 'free'\n",
    )
    report = auto_fix(shop)
    assert outcomes(report) == [("passed", True)] * 2
    assert "import" not in text(shop) and "price == 'free'" in text(shop)
    assert shop.json("findings", "list")["findings"] == []


def test_a_learned_fix_lands_with_no_model(shop):
    files = {
        "src/shop/codes.py": "import textwrap\n\n\n"
        "def a(text):\n    return textwrap.fill(text)\n\n\n"
        "def b(words):\n    return textwrap.fill(words)\n"
    }
    shop.commit(
        files
        | {"tests/test_codes.py": "from shop.codes import b\n\ndef test_b():\n    assert b('x')\n"}
    )
    shop.commit(
        {
            "src/shop/codes.py": files["src/shop/codes.py"].replace(
                "fill(text)", "fill(text, break_on_hyphens=False)"
            )
        }
    )
    (rule,) = shop.json("learn", "--commit", "HEAD")["rules"]
    assert outcomes(auto_fix(shop)) == []  # A lead is never rewritten.
    shop.run("rules", "confirm", rule["id"])
    report = auto_fix(shop)
    assert outcomes(report) == [("passed", True)] and report["fixes"][0]["origin"] == "learned"
    assert "fill(words, break_on_hyphens=False)" in text(shop, "src/shop/codes.py")


@pytest.mark.long
def test_only_a_passed_fix_is_learned_from(shop, model):
    body = "import textwrap\n\n\ndef a(text):\n    return textwrap.fill(text)\n"
    shop.commit({"src/shop/codes.py": body})
    script(
        model,
        [fixing("textwrap.fill(text)", "textwrap.fill(text, tabsize=4)", "src/shop/codes.py")],
    )
    (fix,) = auto_fix(shop)["fixes"]
    assert "unverified" in shop.run("fixes", "apply", fix["id"]).stderr
    assert shop.review()["learned"] == []
    shop.run("fixes", "undo", fix["id"])
    shop.write(
        "tests/test_codes.py", "from shop.codes import a\n\n\ndef test_a():\n    assert a('x')\n"
    )
    report = auto_fix(shop)
    assert outcomes(report) == [("passed", True)] and len(report["learned"]) == 1
    shop.run("fixes", "undo", report["fixes"][0]["id"])
    assert shop.json("rules", "show", report["learned"][0])["status"] == "archived"


LANGUAGES = {
    "typescript": (
        samples.TYPESCRIPT,
        "src/cart.ts",
        "export const spare = (a: number) => a * 7;\n",
        "tsc",
    ),
    "go": (samples.GO, "cart/cart.go", "\nfunc Spare(a int) int {\n\treturn a * 7\n}\n", "go"),
    "rust": (
        samples.RUST,
        "src/lib.rs",
        "\npub fn spare(a: i32) -> i32 {\n    a * 7\n}\n",
        "cargo",
    ),
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_other_languages(project, model, needs, language):
    files, path, spare, program = LANGUAGES[language]
    needs(program)
    write_all(project, files | {path: files[path] + spare})
    if language == "typescript":
        give_node_modules(project, "vitest")
    used, unused = (
        text(project, path).split(code)[0].count("\n") + 1 for code in ("a + b", "a * 7")
    )
    script(model, [fixing("a + b", "b + a", path, used), fixing("a * 7", "a * 8", path, unused)])
    assert outcomes(auto_fix(project)) == [("passed", True), ("unverified", False)]
    script(model, [fixing("b + a", "b - a", path, used)])
    assert outcomes(auto_fix(project, "--execution", "worktree")) == [("failed", False)]
    assert text(project, path) == files[path].replace("a + b", "b + a") + spare


def test_a_wrong_fix_that_only_a_failing_test_runs(project, model, needs):
    needs("npm")
    project.write("package.json", '{"scripts": {"test": "node --test"}}')
    project.write(
        "a.js", "exports.add = (a, b) => a - b;\nexports.one = function () {\n  return 2 - 1;\n};\n"
    )
    opening = (
        'const { it } = require("node:test"), a = require("./a"), is = require("assert").equal;\n'
    )
    project.write(
        "a.test.js",
        opening + 'it("adds", () => is(a.add(1, 2), 3));\nit("one", () => is(a.one(), 1));\n',
    )
    script(model, [fixing("a - b", "a * b", "a.js"), fixing("return 2 - 1", "return 1", "a.js", 3)])
    assert outcomes(auto_fix(project)) == [("unverified", False), ("passed", True)]


@pytest.mark.parametrize(
    "scripts", [{"test": "npm run lint && node --test"}, {"pretest": "npm run lint"}]
)
def test_a_test_script_that_lints_first_still_shows_what_its_tests_run(project, needs, scripts):
    needs("npm")
    scripts = {"test": "node --test", "lint": "! grep -q '.\\{50\\}' a.js"} | scripts
    code = (
        "exports.add = (a, b) => {\n  return a + b;\n};\nexports.one = () => {\n  return 1;\n};\n"
    )
    test = 'require("node:test")("adds", () => require("assert")(require("./a").add(1, 2) == 3));\n'
    project.commit(
        {"package.json": json.dumps({"scripts": scripts}), "a.js": code, "a.test.js": test}
    )
    project.write("a.js", code.replace("a + b", "b + a"))
    assert project.json("verify")["verification"] == "passed"
    project.write("a.js", code.replace("return 1", "return 2"))
    assert "no test runs the changed code" in project.json("verify", status=3)["reason"]


OLD_FAILURE = "def test_old():\n    assert 1 == 2\n"


@pytest.mark.long
@pytest.mark.parametrize("command", ["python -m pytest -x", "make test"])
def test_an_old_failure_that_stops_the_suite_clears_nothing(shop, model, command):
    shop.write("tests/test_q.py", OLD_FAILURE)
    shop.write(
        "tests/test_a.py", "from shop.prices import rounded\n\n\ndef test_a():\n    rounded(1)\n"
    )
    runner = "\tpython -m pytest tests/test_"
    shop.write("Makefile", f"test:\n{runner}a.py tests/test_q.py\n{runner}report.py\n")
    shop.run("settings", "set", "checks.test", command)
    script(model, [BREAKS])
    report = auto_fix(shop)
    assert (
        outcomes(report) == [("unverified", False)] and "stops at" in report["fixes"][0]["reason"]
    )


@pytest.mark.long
def test_a_new_subtest_failure_counts(shop, model):
    shop.write(
        "tests/test_report.py",
        "import unittest\nfrom shop.prices import rounded\n\nclass T(unittest.TestCase):\n"
        "    def test_all(self):\n        for cents in (250, 350):\n"
        "            with self.subTest(cents):\n"
        "                self.assertEqual(rounded(cents), 2)\n",
    )
    script(model, [BREAKS])
    assert outcomes(auto_fix(shop)) == [("failed", False)]


@pytest.mark.long
def test_tests_find_the_package_s_commands_and_leave_nothing_of_a_rejected_fix(shop, model):
    code = "from shop.prices import rounded; print(rounded(250))"
    shop.write(".venv/bin/shop", f"#!/bin/sh\nexec python -c '{code}'\n").chmod(0o755)
    shop.write("out.txt", "2\n")
    shop.write(
        "tests/test_report.py",
        "import os\n\ndef test_it():\n    os.system('shop > out.txt')\n"
        "    assert open('out.txt').read() == '2\\n'\n",
    )
    script(model, [BREAKS])
    before = user_files(shop)
    assert outcomes(auto_fix(shop)) == [("failed", False)] and user_files(shop) == before
