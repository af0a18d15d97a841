"""Both copies are the real project, or the verdict says that they are not."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.fixing import PRICES, RIGHT, WRONG, edit_file, user_files
from tests.support.samples import count_test_runs, write_all

BREAK = (PRICES, "cents // 100", "cents / 100")


@pytest.mark.long
def test_submodules_are_on_both_sides_and_their_edits_are_part_of_the_change(shop):
    library = shop.write("../library/helper.py", "def same(x):\n    return x\n").parent
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        shop.git("-C", str(library), *command)
    shop.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "src/lib")
    shop.commit(
        {
            "tests/test_lib.py": (
                "from lib.helper import same\n\ndef test_it():\n    assert same(1) == 1\n"
            )
        }
    )
    edit_file(shop, PRICES, WRONG, RIGHT)
    result = shop.json("verify")
    assert result["notes"] == [] and not result["proven"]
    edit_file(shop, "src/lib/helper.py", "return x", "return -x")
    result = shop.json("verify", status=1)
    assert "test_lib" in result["reason"] and "src/lib/helper.py" in result["files"]


@pytest.mark.long
def test_a_failure_that_only_a_copy_has_is_named(shop):
    shop.write(".cache/rate", "100")
    test = (
        "from shop.report import line\n\ndef test_line():\n"
        "    assert line(int(open('.cache/rate').read())) == '$1'\n"
    )
    rounds = "from shop.prices import rounded\n\ndef test_it():\n    assert rounded(100) == 1\n"
    shop.commit(
        {".gitignore": ".cache/\n", "tests/test_report.py": test, "tests/test_a.py": rounds}
    )
    for edit in (BREAK, (PRICES, "cents / 100", "int(cents / 100)")):
        edit_file(shop, *edit)
        reason = shop.json("verify", status=3)["reason"]
        assert "not like your own tree" in reason and "FileNotFoundError" in reason


@pytest.mark.long
def test_a_failure_of_the_real_tree_blocks_nothing_and_is_confirmed_once(shop):
    runs = count_test_runs(shop)
    shop.commit({"tests/test_old.py": "def test_old():\n    assert 1 == 2\n"})
    edit_file(shop, PRICES, WRONG, RIGHT)
    assert "Failing before and after" in shop.json("verify")["notes"][0]
    earlier = runs()
    assert shop.json("verify")["test_runs"] == runs() - earlier == 1


def test_the_cause_is_given_in_the_tools_words(shop):
    shop.commit({"conftest.py": "import not_installed\n"})
    edit_file(shop, PRICES, WRONG, RIGHT)
    assert "No module named 'not_installed'" in shop.json("verify", status=3)["reason"]


def test_tests_see_the_callers_colours(shop):
    shop.env.pop("NO_COLOR", None)
    shop.commit(
        {
            "tests/test_a.py": (
                "import os\n\ndef test_it():\n    assert 'NO_COLOR' not in os.environ\n"
            )
        }
    )
    assert shop.json("check")["passed"]


@pytest.mark.long
def test_a_source_of_generated_code_needs_its_generator(shop):
    shop.commit({"shop.proto": "message A {}\n"})
    shop.write("shop.proto", "message B {}\n")
    edit_file(shop, PRICES, WRONG, RIGHT)
    assert "checks.compile" in shop.json("verify", status=3)["reason"]


@pytest.mark.long
def test_a_baseline_is_kept_until_the_tree_or_the_environment_changes(shop):
    def baseline(**env):
        return shop.json("verify", env=env)["baseline"]

    shop.commit({".gitignore": "local.cfg\n*.log\n"})
    edit_file(shop, PRICES, WRONG, RIGHT)
    assert [baseline(), baseline(TERM_SESSION_ID="2")] == ["run", "kept"]
    shop.commit()
    edit_file(shop, PRICES, RIGHT, RIGHT + " + 0")
    shop.write("server.log", "Started.\n")
    assert [baseline(), baseline(SHOP_MODE="b")] == ["kept", "run"]
    shop.write("local.cfg", "a\n")
    assert baseline() == "run"
    (next(shop.root.glob(".venv/lib/*/site-packages")) / "new.py").touch()
    assert baseline() == "run"


@pytest.mark.long
def test_a_kept_baseline_does_not_blame_the_change_for_the_world(shop):
    server = shop.write("../server", "up")
    shop.commit(
        {
            "tests/test_up.py": (
                f"import os\n\ndef test_up():\n    assert os.path.exists({str(server)!r})\n"
            )
        }
    )
    edit_file(shop, PRICES, WRONG, RIGHT)
    shop.json("verify")
    server.unlink()
    result = shop.json("verify")
    assert result["baseline"] == "run" and "test_up" in result["notes"][0]


def workspace(project, runner="node --test"):
    """Two packages, of which `api` imports `core` through an ignored `dist/`."""
    opening = 'import { test } from "node:test";\nimport assert from "node:assert";\n'
    if runner != "node --test":
        opening = opening.replace("node:test", runner.split()[0].replace("bun", "bun:test"))
    scripts = {"test": runner, "build": "mkdir -p dist && cp src/index.js dist/"}
    core = {"name": "core", "type": "module", "main": "dist/index.js", "scripts": scripts}
    api = {"name": "api", "type": "module", "scripts": {"test": runner}}
    root = {"name": "root", "private": True, "workspaces": ["packages/*"]}
    files = {
        ".gitignore": "node_modules\ndist\n.yarn\n.pnp.*\n",
        "package.json": json.dumps(root | {"scripts": {"test": "npm test --workspaces"}}),
        "pnpm-workspace.yaml": "packages: [packages/*]\n",
        "packages/core/package.json": json.dumps(core | {"version": "1.0.0"}),
        "packages/core/src/index.js": "export function half(n) {\n  return Math.floor(n / 2);\n}\n",
        "packages/core/core.test.js": (
            f'{opening}import {{ half }} from "./src/index.js";\n'
            'test("even", () => assert.equal(half(4), 2));\n'
        ),
        "packages/api/package.json": json.dumps(api | {"dependencies": {"core": "1.0.0"}}),
        "packages/api/index.js": (
            'import { half } from "core";\nexport const page = (n) => half(n) + 1;\n'
        ),
        "packages/api/api.test.js": (
            f'{opening}import {{ page }} from "./index.js";\n'
            'test("odd", () => assert.equal(page(3), 2));\n'
        ),
    }
    write_all(project, files)
    project.write("packages/core/dist/index.js", files["packages/core/src/index.js"])


@pytest.mark.parametrize(
    ("install", "runner"),
    [
        ("npm install --offline --no-audit", "node --test"),
        ("pnpm install --offline --link-workspace-packages", "node --test"),
        pytest.param("yarn install", "node --test", marks=pytest.mark.slow),
        pytest.param("bun install", "bun test", marks=pytest.mark.slow),
    ],
)
def test_a_workspace_is_built_before_its_tests_run(project, needs, install, runner):
    needs(install.split()[0])
    workspace(project, runner)
    project.shell(install)
    project.commit()
    source = "packages/core/src/index.js"
    edit_file(project, source, "Math.floor", "Math.ceil")
    before = user_files(project)
    for options in ([], ["--quick"]):
        assert "odd (" in project.json("verify", *options, status=1)["reason"]
    assert user_files(project) == before
    edit_file(project, source, "Math.ceil", "Math.trunc")
    assert project.json("verify")["verification"] == "passed"


def test_a_build_that_fails_on_both_sides_is_named(project, needs):
    needs("npm")
    workspace(project)
    project.shell("npm install --offline --no-audit")
    edit_file(project, "packages/core/package.json", "cp src/index.js", "cp src/gone.js")
    project.commit()
    edit_file(project, "packages/core/src/index.js", "Math.floor", "Math.ceil")
    assert "gone.js" in project.json("verify", status=3)["reason"]


@pytest.mark.parametrize(
    ("edit", "status"),
    [
        (("packages/api/package.json", '"core": "1.0.0"', ""), 1),
        (("packages/core/package.json", '"build"', '"compile"'), 1),
        (("packages/core/package.json", '"build"', '"pack"'), 3),
    ],
)
def test_a_workspace_that_says_less_about_itself(project, needs, edit, status):
    needs("npm")
    workspace(project)
    edit_file(project, *edit)
    project.shell("npm install --offline --no-audit")
    project.commit()
    edit_file(project, "packages/core/src/index.js", "Math.floor", "Math.ceil")
    assert "packages/" in project.json("verify", status=status)["reason"]


def test_an_installed_copy_of_a_package_cannot_see_the_change(project, needs):
    needs("npm")
    workspace(project)
    edit_file(project, "packages/api/package.json", '"1.0.0"', '"file:../core"')
    shutil.copytree(
        project.root / "packages/core",
        project.root / "packages/api/node_modules/core",
        ignore=shutil.ignore_patterns("*.test.js"),
    )
    project.commit()
    edit_file(project, "packages/core/src/index.js", "Math.floor", "Math.ceil")
    assert "copy of packages/core" in project.json("verify", status=3)["reason"]


def test_a_module_beside_the_checkout_is_there_too(project, needs):
    needs("go")
    write_all(
        project,
        {"../rates/go.mod": "module rates\n", "../rates/a.go": "package rates\n\nconst Day = 2\n"},
    )
    project.commit(
        {
            "go.mod": "module bill\n\nrequire rates v0.0.0\n\nreplace rates => ../rates\n",
            "a.go": (
                'package bill\n\nimport "rates"\n\nfunc Due() int {\n\treturn rates.Day + 1\n}\n'
            ),
            "a_test.go": (
                'package bill\n\nimport "testing"\n\nfunc TestDue(t *testing.T) {\n'
                "\tif Due() != 4 {\n\t\tt.Fail()\n\t}\n}\n"
            ),
        }
    )
    edit_file(project, "a.go", "+ 1", "* 2")
    assert project.json("verify")["proven_by"] == ["bill.TestDue"]


def test_copies_are_deleted_even_if_tests_lock_them(shop):
    where = shop.home / "where"
    test = (
        "import os\n\ndef test_it():\n    os.makedirs('kept/inner')\n"
        f"    os.chmod('kept', 0o500)\n    print(os.getcwd(), file=open({str(where)!r}, 'a'))\n"
    )
    shop.commit({"tests/test_lock.py": test})
    edit_file(shop, PRICES, WRONG, RIGHT)
    shop.json("verify")
    copies = [Path(line).parent for line in where.read_text().split()]
    assert len(copies) == 2 and not any(map(os.path.exists, copies))
