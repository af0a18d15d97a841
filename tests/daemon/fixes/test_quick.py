"""`verify --quick` leaves out only the tests that a change cannot affect."""

import pytest

from tests.support import samples
from tests.support.fixing import PRICES, RIGHT, TENTH, WRONG, edit_file
from tests.support.samples import give_node_modules, write_all

BREAK = (PRICES, "cents // 100", "cents / 100")
FIX = (PRICES, WRONG, RIGHT)


def quick(project, status=0):
    return project.json("verify", "--quick", status=status)


@pytest.mark.long
def test_it_runs_the_tests_of_the_changed_function_and_says_so(shop):
    edit_file(shop, *FIX)
    result = quick(shop)
    assert (result["quick"], result["tests_left_out"]) == (True, 1)
    shop.write("tests/test_tenth.py", TENTH)
    shop.write("NEWS.md", "A discount is taken off.\n")
    shown = shop.run("verify", "--quick").stdout
    assert "passed, proven" in shown and "left out 1 of the tests" in shown
    edit_file(shop, *BREAK)
    assert "test_line" in quick(shop, 1)["reason"]


def test_code_that_no_test_runs_needs_no_run(shop):
    edit_file(shop, PRICES, "return price\n", "return -price\n")
    assert "no test runs" in quick(shop, 3)["reason"]
    assert quick(shop, 3)["test_runs"] == 0


@pytest.mark.long
@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ((PRICES, "def discounted", "LIMIT = 3\n\n\ndef discounted"), "runs at import"),
        ((PRICES, "rounded(cents)", "rounded(cents=0)"), "runs at import"),
        (("conftest.py", "", "import os\n\nos.umask(0o22)\n"), "settings or fixtures"),
        (("pyproject.toml", '"1"', '"2"'), "settings or fixtures"),
        (("tests/rates.json", "", "{}"), "any test may use"),
    ],
)
def test_it_runs_everything_when_it_cannot_tell(shop, edit, words):
    edit_file(shop, *FIX)
    edit_file(shop, *edit)
    result = quick(shop)
    assert not result["quick"] and any(words in note for note in result["notes"])
    assert result["checks"][-1]["tests"]["passed"] == 2


CHECK = "def test_b({arguments}):\n    assert str({value}) == '2'\n"
FIRST = "def test_a({arguments}):\n    assert {value}\n\n\n"


@pytest.mark.long
@pytest.mark.parametrize(
    ("setup", "arguments", "value"),
    [
        ("SHOWN = rounded(250)", "", "SHOWN"),
        (
            "@pytest.fixture(scope='module')\ndef shown():\n    return rounded(250)",
            "shown",
            "shown",
        ),
        ("@functools.cache\ndef shown():\n    return rounded(250)", "", "shown()"),
        (
            (
                "KNOWN = {}\ndef shown():\n    if not KNOWN:\n        KNOWN[1] = rounded(250)\n"
                "    return KNOWN[1]"
            ),
            "",
            "shown()",
        ),
        ("def shown():\n    from shop import late\n    return late.SHOWN", "", "shown()"),
        (
            (
                "def shown():\n    with ThreadPoolExecutor() as pool:\n"
                "        return pool.submit(rounded, 250).result()"
            ),
            "",
            "shown()",
        ),
        (
            ("def shown():\n    return subprocess.getoutput(f'{sys.executable} src/shop/late.py')"),
            "",
            "shown()",
        ),
    ],
)
def test_a_test_that_gets_the_result_in_another_way_still_runs(shop, setup, arguments, value):
    imports = (
        "import functools, pytest, subprocess, sys\n"
        "from concurrent.futures import ThreadPoolExecutor\nfrom shop.prices import rounded\n"
    )
    tests = (FIRST + CHECK).format(arguments=arguments, value=value)
    late = "from shop.prices import rounded\n\nSHOWN = rounded(250)\nprint(SHOWN)\n"
    shop.commit(
        {"tests/test_report.py": f"{imports}{setup}\n\n\n{tests}", "src/shop/late.py": late}
    )
    edit_file(shop, *BREAK)
    assert "test_b" in quick(shop, 1)["reason"]


@pytest.mark.long
def test_a_test_that_needs_another_is_not_taken_for_broken(shop):
    tests = (
        "from shop.prices import discounted\n\nSTEPS = []\n\ndef test_a():\n"
        "    STEPS.append(1)\n\ndef test_b():\n    assert discounted(2, 50) and STEPS\n"
    )
    shop.commit({"tests/test_order.py": tests})
    edit_file(shop, *FIX)
    result = quick(shop)
    assert not result["quick"] and "fail without the others" in result["notes"][-1]


def test_go_runs_the_packages_that_import_the_change(project, needs):
    needs("go")
    test = (
        'package {0}\n\nimport (\n\t"testing"\n{1})\n\nfunc TestIt(t *testing.T) {{\n'
        "\tif {2} {{\n\t\tt.Fail()\n\t}}\n}}\n"
    )
    module = samples.GO["go.mod"].split()[1]
    users = test.format("till", f'\t"{module}/cart"\n', "cart.Add(9, 1) != 10")
    project.commit(
        samples.GO | {"till/a_test.go": users, "sign/a_test.go": test.format("sign", "", "false")}
    )
    edit_file(project, "cart/cart.go", "a + b", "b + a")
    assert quick(project)["tests_left_out"] == 1
    edit_file(project, "cart/cart.go", "b + a", "(a + b) % 10")
    assert "till.TestIt" in quick(project, 1)["reason"]


@pytest.mark.parametrize("runner", ["vitest run", "jest"])
def test_javascript_runs_the_related_files(project, needs, runner):
    needs(runner.split()[0])
    is_vitest = runner != "jest"
    opening = 'import { test, expect } from "vitest";\n' if is_vitest else ""
    imports = (
        'import { add } from "./add.js";' if is_vitest else 'const { add } = require("./add");'
    )
    code = "export const add" if is_vitest else "exports.add"
    files = {
        "add.js": f"{code} = (a, b) => a + b;\n",
        "add.test.js": (
            f'{opening}{imports}\ntest("adds (1 + 2)", () => expect(add(1, 2)).toBe(3));\n'
        ),
        "other.test.js": f'{opening}test("other", () => expect(1).toBe(1));\n',
    }
    write_all(project, files)
    give_node_modules(project, runner, module=is_vitest)
    project.commit()
    edit_file(project, "add.js", "a + b", "b + a")
    assert quick(project)["tests_left_out"] == 1
    edit_file(project, "add.js", "b + a", "b - a")
    assert "adds" in quick(project, 1)["reason"]


@pytest.mark.long
@pytest.mark.parametrize("options", ["", "--junit-prefix=unit"])
def test_a_report_may_name_a_test_differently(shop, options):
    test = "from shop.prices import refund\n\n\ndef test_refund():\n    assert refund(0) == 0\n"
    shop.commit({"test_refund.py": test, "pytest.ini": f"[pytest]\naddopts = {options}\n"})
    edit_file(shop, PRICES, "return price\n", "return -price\n")
    assert quick(shop)["quick"] == (not options)
