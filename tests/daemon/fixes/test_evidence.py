"""Which tests may vouch for a change or prove it, and when a finding closes."""

import json

import pytest

from tests.support import samples
from tests.support.fixing import PRICES, RIGHT, TENTH, WRONG, auto_fix, edit_file, fixing, script
from tests.support.samples import give_node_modules, write_all

REFUND = "from shop.prices import refund\nimport pytest, unittest\n\n"
NEGATIVE = (PRICES, "return price\n", "return -price\n")


def unverified(project, *arguments):
    return project.json("verify", *arguments, status=3)["reason"]


@pytest.mark.long
@pytest.mark.parametrize(
    "test",
    [
        "@pytest.mark.xfail\ndef test_it():\n    assert refund(1) == 7\n",
        "@pytest.mark.xfail\ndef test_it():\n    refund(1)\n",
        "def test_it():\n    refund(1)\n    pytest.skip('later')\n",
        "class TestIt(unittest.TestCase):\n    @unittest.expectedFailure\n"
        "    def test_it(self):\n        assert refund(1) == 7\n",
    ],
)
def test_a_test_that_need_not_pass_vouches_for_nothing(shop, test):
    shop.commit({"tests/test_refund.py": REFUND + test})
    edit_file(shop, *NEGATIVE)
    assert "no test that passes runs the change" in unverified(shop)


def test_a_constant_needs_a_passing_test_that_loads_it(shop):
    test = (
        "from shop.limits import MOST\nimport pytest\n\n@pytest.mark.xfail\ndef test_it():\n"
        "    assert MOST == 3\n"
    )
    shop.commit({"src/shop/limits.py": "MOST = 1\n", "tests/test_limits.py": test})
    shop.write("src/shop/limits.py", "MOST = 2\n")
    assert "no test that passes" in unverified(shop)
    shop.write(
        "tests/test_more.py", "from shop.limits import MOST\n\ndef test_it():\n    assert MOST\n"
    )
    assert shop.json("verify")["verification"] == "passed"


@pytest.mark.long
@pytest.mark.parametrize(
    "code",
    [
        "OPS = {'é': lambda a: a + 1, 'down': lambda a: a - 1}\nup = OPS['é']\n",
        "OPS = [\n    lambda a: (\n        a + 1\n    ),\n    lambda a: (a - 1),\n]\nup = OPS[0]\n",
        "def up(a): return a + 1\ndef down(a): return a - 1\n",
        "def up(a):\n    return sorted([], key=lambda b: a - 1) or a + 1\n",
    ],
)
def test_defining_a_function_does_not_run_it(shop, code):
    test = "from shop.ops import up\n\ndef test_up():\n    assert up(1) == 2\n"
    shop.commit({"src/shop/ops.py": code, "tests/test_ops.py": test})
    shop.write("src/shop/ops.py", code.replace("a - 1", "a - 2"))
    assert "no test runs the changed code" in unverified(shop)
    shop.write("src/shop/ops.py", code.replace("a + 1", "1 + a"))
    assert shop.json("verify")["verification"] == "passed"


@pytest.mark.long
@pytest.mark.parametrize("folder", ["src/shop/specs", "src/shop/vendor", "tests", "baselines"])
def test_no_folder_exempts_changed_code(shop, folder):
    shop.commit({f"{folder}/spare.py": "def spare(a):\n    return a\n"})
    edit_file(shop, f"{folder}/spare.py", "return a", "return a / 0")
    assert "no test runs" in unverified(shop)


def test_product_code_in_a_folder_named_like_tests_can_be_proven(shop):
    test = "from shop.specs.size import size\n\ndef test_size():\n    assert size() == 2\n"
    shop.commit(
        {"src/shop/specs/size.py": "def size():\n    return 1\n", "tests/test_size.py": test}
    )
    edit_file(shop, "src/shop/specs/size.py", "1", "2")
    assert shop.json("verify")["proven_by"] == ["tests.test_size::test_size"]


@pytest.mark.long
@pytest.mark.parametrize("runs_it", [False, True])
def test_a_test_that_failed_only_once_proves_nothing(shop, runs_it):
    seen = str(shop.home / "seen")
    call = "    discounted(2, 1)\n" if runs_it else ""
    shop.commit(
        {
            "tests/test_once.py": "import os\nfrom shop.prices import discounted\n\n"
            f"def test_once():\n{call}    if not os.path.exists({seen!r}):\n"
            f"        os.mkdir({seen!r})\n        assert False\n"
        }
    )
    edit_file(shop, PRICES, WRONG, RIGHT)
    result = shop.json("verify")
    assert (result["verification"], result["proven"]) == ("passed", False)


def test_a_test_that_ran_the_change_and_failed_once_keeps_it_unverified(shop):
    test = (
        "import os\nfrom shop.prices import refund\n\ndef test_it():\n"
        "    is_first = not os.path.exists('seen')\n    open('seen', 'w').close()\n"
        "    assert refund(1) == 1 or not is_first\n"
    )
    shop.commit({"tests/test_refund.py": test})
    edit_file(shop, *NEGATIVE)
    assert "failed once with it" in unverified(shop)


def record(project, quote=WRONG):
    claims = json.dumps({"findings": [fixing(quote, quote + " ")]})
    return project.json("findings", "add", "--content", claims)["findings"][0]["id"]


def state(project, finding):
    return project.json("findings", "show", finding)["state"]


@pytest.mark.long
def test_a_finding_closes_by_proof_of_its_own_function(shop):
    finding = record(shop)
    edit_file(shop, PRICES, WRONG, "return int(price) * percent // 100")
    edit_file(shop, *NEGATIVE)
    shop.write(
        "tests/test_refund.py",
        TENTH.replace("discounted", "refund").replace("200, 10) == 180", "1) == -1"),
    )
    result = shop.json("verify", "--finding", finding)
    assert result["proven"] and result["mended"] == [] and "stays open" in result["notes"][-1]
    assert state(shop, finding) == "open"
    edit_file(shop, PRICES, "return int(price) * percent // 100", RIGHT)
    shop.write("tests/test_tenth.py", TENTH)
    assert shop.json("verify", "--finding", finding)["mended"] == [finding]
    assert state(shop, finding) == "fixed"


@pytest.mark.long
@pytest.mark.parametrize(
    ("line", "is_mended"), [("price // parts", True), ("return share + 1", False)]
)
def test_a_guard_closes_only_the_finding_that_its_test_ran_into(shop, line, is_mended):
    body = "    share = price // parts\n    return share + 1\n"
    edit_file(shop, PRICES, "def refund", f"def split(price, parts):\n{body}\n\ndef refund")
    shop.commit()
    finding = record(shop, line)
    edit_file(shop, PRICES, body, f"    if not parts:\n        return 0\n{body}")
    test = "from shop.prices import split\n\n\ndef test_none():\n    assert split(5, 0) == 0\n"
    shop.write("tests/test_split.py", test)
    result = shop.json("verify", "--finding", finding)
    assert result["proven"] and result["mended"] == [finding] * is_mended


def test_moving_a_file_of_tests_changes_no_test(project, needs):
    needs("node")
    test = 'require("node:test")("adds", () => require("node:assert").equal(1 + 1, 2));\n'
    manifest = json.dumps({"scripts": {"test": "node --test"}})
    project.commit({"package.json": manifest, "index.js": "", "test/old.test.js": test})
    project.git("mv", "test/old.test.js", "test/new.test.js")
    assert project.json("verify")["verification"] == "passed"


@pytest.mark.long
@pytest.mark.parametrize(
    ("word", "expected"), [("yes", "open"), ("unsure", "open"), ("no", "fixed")]
)
def test_without_proof_a_judge_decides(shop, model, word, expected):
    script(model, [fixing(WRONG, RIGHT)], still_wrong=word)
    report = auto_fix(shop, "--fail-on", "high", status=int(expected == "open"))
    (fix,) = report["fixes"]
    assert report["issues"][0]["state"] == expected
    assert fix["applied"] and not fix["proven"] and state(shop, fix["finding"]) == expected


def test_the_calling_agent_can_be_the_judge(shop):
    finding = record(shop)
    edit_file(shop, PRICES, WRONG, RIGHT)
    job = shop.json("verify", "--finding", finding, "--provider", "agent", status=3)["job_id"]
    while task := shop.json("tasks", "next", "--job-id", job)["task"]:
        verdicts = [
            {"place": each["id"], "verdict": "no", "reason": "It subtracts."}
            for each in task.get("places") or []
        ]
        answer = {"verdicts": verdicts} if task["stage"] == "judge" else {"tests": []}
        shop.json(
            "tasks",
            "answer",
            task["id"],
            "--file",
            str(shop.write("../answer.json", json.dumps(answer))),
        )
    assert state(shop, finding) == "fixed"


SPARE = {
    "src/cart.ts": "export const spare = (a: number) => a * 7;\n",
    "cart/cart.go": "\nfunc Spare(a int) int {\n\treturn a * 7\n}\n",
}
VITEST = 'import { expect, test } from "vitest";\nimport { spare } from "./cart";\n'


@pytest.mark.parametrize(
    ("path", "test"),
    [
        ("src/cart.ts", VITEST + 'test.fails("it", () => expect(spare(1)).toBe(1));\n'),
        ("src/cart.ts", VITEST + 'test("it", (context) => { spare(1); context.skip(); });\n'),
        (
            "cart/cart.go",
            (
                'package cart\n\nimport "testing"\n\nfunc TestIt(t *testing.T) {\n\tSpare(1)\n'
                "\tt.Skip()\n}\n"
            ),
        ),
    ],
)
def test_excused_tests_in_other_languages(project, needs, path, test):
    is_go = path.endswith(".go")
    needs("go" if is_go else "vitest")
    files = samples.GO if is_go else samples.TYPESCRIPT
    name = "cart/spare_test.go" if is_go else "src/spare.test.ts"
    write_all(project, files | {path: files[path] + SPARE[path], name: test})
    if not is_go:
        give_node_modules(project, "vitest")
    project.commit()
    edit_file(project, path, "a + b", "b + a")
    assert project.json("verify")["verification"] == "passed"
    edit_file(project, path, "a * 7", "a * 8")
    assert "no test that passes" in unverified(project)
