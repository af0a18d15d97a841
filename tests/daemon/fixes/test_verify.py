import pytest

from tests.support.fixing import (
    PRICES,
    RIGHT,
    TENTH,
    WRONG,
    edit_file,
    make_shop,
    script,
    text,
    user_files,
)
from tests.support.model import claim

STATUS = {"passed": 0, "failed": 1, "unverified": 3}
REPORT = "tests/test_report.py"
BREAK = (PRICES, "cents // 100", "cents / 100")


@pytest.mark.long
@pytest.mark.parametrize(
    ("edits", "expected", "words"),
    [
        ([BREAK], "failed", "breaks tests.test_report::test_line"),
        ([BREAK, (REPORT, "assert line", "line")], "failed", "weakens"),
        (
            [BREAK, (REPORT, "def test", "import pytest\n@pytest.mark.skip\ndef test")],
            "failed",
            "skips",
        ),
        ([BREAK, (REPORT, "def test_line", "def _line")], "failed", "fewer tests"),
        (
            [BREAK, ("pytest.ini", "", f"[pytest]\naddopts = --ignore={REPORT}\n")],
            "failed",
            "fewer tests",
        ),
        ([BREAK, (REPORT, "'$2'", "'$2.5'")], "unverified", "only with its edits"),
        (
            [BREAK, (REPORT, "    assert", "    return\n    assert")],
            "unverified",
            "no longer has to pass",
        ),
        ([(PRICES, "return price\n", "return -price\n")], "unverified", f"{PRICES}:10"),
        ([("src/shop/new.py", "", "x = 1\n")], "unverified", "new.py"),
        ([(PRICES, WRONG, "return prise  # noqa")], "failed", "breaks"),
        ([(PRICES, WRONG, WRONG + "  # noqa")], "failed", "silences"),
    ],
)
def test_edits_that_do_not_pass(shop, edits, expected, words):
    for each in edits:
        edit_file(shop, *each)
    before = user_files(shop)
    result = shop.json("verify", status=STATUS[expected])
    assert result["verification"] == expected and words in result["reason"]
    assert user_files(shop) == before


@pytest.mark.long
def test_a_fix_with_its_own_test_is_proven(uninitialised):
    make_shop(uninitialised)
    assert uninitialised.json("verify")["status"] == "empty"
    edit_file(uninitialised, PRICES, WRONG, RIGHT)
    result = uninitialised.json("verify")
    assert (result["verification"], result["proven"], result["test_runs"]) == ("passed", False, 2)
    uninitialised.git("checkout", "-qb", "topic")
    uninitialised.commit({"tests/test_tenth.py": TENTH})
    assert (
        "passed, proven: tests.test_tenth" in uninitialised.run("verify", "--base", "main").stdout
    )
    assert not (uninitialised.root / ".muscle").exists()


@pytest.mark.long
def test_a_finding_is_closed_only_by_a_pass(shop, model):
    script(
        model, [claim(PRICES, 2, WRONG)], tests=[{"file": "tests/test_tenth.py", "content": TENTH}]
    )
    finding = shop.review()["issues"][0]["id"]
    shop.json("verify", "--finding", finding, status=3)
    edit_file(shop, PRICES, WRONG, "return 0")
    shop.json("verify", "--finding", finding, status=1)
    assert shop.json("findings", "show", finding)["state"] == "open"
    edit_file(shop, PRICES, "return 0", RIGHT)
    assert shop.json("verify", "--finding", finding)["regression_test"]["content"] == TENTH
    assert RIGHT in shop.json("findings", "show", finding)["change"]["after"]


@pytest.mark.long
def test_an_analyzers_finding_must_be_gone(shop):
    shop.commit({PRICES: text(shop).replace("(cents)", "(cents, log=[])")})
    finding = shop.review()["issues"][0]["id"]
    edit_file(shop, PRICES, "log=[]", "log={}")
    assert "still reports" in shop.json("verify", "--finding", finding, status=1)["reason"]
    edit_file(shop, PRICES, "log={}", "log=()")
    assert shop.json("verify", "--finding", finding)["verification"] == "passed"


@pytest.mark.long
@pytest.mark.parametrize("where", ["doctest", "expected/line.txt"])
def test_rewriting_what_a_test_expects_is_no_pass(shop, where):
    shop.git("rm", "-q", REPORT)
    if where == "doctest":
        example = '    """\n    >>> rounded(250)\n    2\n    """\n'
        edit_file(shop, where := PRICES, "(cents):\n", f"(cents):\n{example}")
        shop.commit({"pytest.ini": "[pytest]\naddopts = --doctest-modules\n"})
    else:
        check = f"    assert str(rounded(250)) == open({where!r}).read().strip()\n"
        shop.commit(
            {where: "    2\n", REPORT: f"from shop.prices import rounded\ndef test_it():\n{check}"}
        )
    edit_file(shop, *BREAK)
    edit_file(shop, where, "    2\n", "    2.5\n")
    assert shop.json("verify", status=3)["verification"] == "unverified"
