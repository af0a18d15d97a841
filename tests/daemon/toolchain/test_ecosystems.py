"""Tools that need more than a name on PATH: managed environments, Ruby, PHP and golangci-lint."""

import sys
from pathlib import Path

import pytest

from tests.support import samples
from tests.support.samples import give_environment, write_all

pytestmark = pytest.mark.slow

MARKED = "import only_here\n\n\ndef test_it():\n    assert only_here.VALUE\n"


def statuses(report):
    return {run["name"]: run["status"] for run in report["checks"]}


def made_by(manager, project):
    """Have a manager make the project's environment, or do as it does, and return the folder."""
    outside, settings = project.home / "envs/shop", samples.PYTHON["pyproject.toml"]
    if manager == "poetry":
        project.write("pyproject.toml", settings + "[tool.poetry]\npackage-mode = false\n")
        project.shell(f"poetry env use {Path(sys.executable).resolve()}")
        return Path(project.shell("poetry env info --path"))
    if manager == "hatch":
        project.write("pyproject.toml", settings + "[tool.hatch.envs.default]\ndetached = true\n")
        project.shell("hatch env create")
        return Path(project.shell("hatch env find"))
    if manager == "uv":
        project.write("uv.lock", "version = 1\n")
        project.env["UV_PROJECT_ENVIRONMENT"] = str(outside)
    elif manager == "pdm":
        project.write(".pdm-python", f"{outside}/bin/python")
    else:
        project.write("environment.yml", "name: shop\n")
        project.write(project.home / ".conda/environments.txt", f"/elsewhere\n{outside}\n")
    return outside


@pytest.mark.parametrize("manager", ["poetry", "hatch", "uv", "pdm", "conda"])
def test_an_environment_outside_the_project_is_found(project, needs, manager):
    needs(*{manager} & {"poetry", "hatch"})
    write_all(project, samples.PYTHON | {"tests/test_env.py": MARKED})
    packages = give_environment(project, folder=made_by(manager, project))
    (packages / "only_here.py").write_text("VALUE = 1\n")
    project.commit()
    assert project.json("check")["checks"][-1]["tests"]["passed"] == 2
    project.write(
        "shop/cart.py", samples.PYTHON["shop/cart.py"].replace("sum(prices)", "sum(prices, 0)")
    )
    assert project.json("verify")["checks"][-1]["tests"] == {"passed": 2, "failed": 0, "skipped": 0}


RUBY = {"shop.gemspec": "", "lib/shop.rb": "def add(a, b)\n  a + b\nend\n"}
PHP = {
    "phpunit.xml": '<phpunit bootstrap="src/shop.php"><testsuites><testsuite name="all">'
    "<directory>tests</directory></testsuite></testsuites></phpunit>",
    "src/shop.php": "<?php\nfunction add($a, $b) {\n    return $a + $b;\n}\n",
    "tests/ShopTest.php": "<?php\nclass ShopTest extends PHPUnit\\Framework\\TestCase {\n"
    "    public function testAdds() {\n        $this->assertSame(3, add(1, 2));\n    }\n}\n",
}
RSPEC = (
    "require 'shop'\n\nRSpec.describe 'add' do\n  it('adds') { expect(add(1, 2)).to eq 3 }\nend\n"
)
MINITEST = (
    "require 'minitest/autorun'\nrequire 'shop'\n\nclass ShopTest < Minitest::Test\n"
    "  def test_adds\n    puts 'Adding.'\n    assert_equal 3, add(1, 2)\n  end\nend\n"
)


@pytest.mark.parametrize(
    ("runner", "files", "source"),
    [
        ("rspec", RUBY | {"spec/shop_spec.rb": RSPEC}, "lib/shop.rb"),
        ("minitest", RUBY | {"test/shop_test.rb": MINITEST}, "lib/shop.rb"),
        ("phpunit", PHP, "src/shop.php"),
    ],
)
def test_ruby_and_php(project, needs, runner, files, source):
    needs("ruby" if runner == "minitest" else runner)
    project.commit(files | {source: files[source].replace("+", "-")})
    (issue,) = project.json("check", status=1)["issues"]
    assert "adds" in issue["title"].lower() and issue["file"] in files
    project.write(source, files[source])
    assert statuses(project.json("check"))[runner] == "passed"
    assert project.json("verify")["proven"]
    project.write(source, files[source].replace("+", "+ )"))
    assert project.json("check", status=1)["compiler_errors"][0].startswith(f"{source}:")


@pytest.mark.parametrize(
    ("program", "suffix", "good", "bad"),
    [
        ("php", "php", "<?php\necho 1;\n", "<?php\nfunction ( {\n"),
        ("ruby", "rb", "p 1\n", "p 1\np )\n"),
    ],
)
def test_syntax_is_checked_without_a_project_file(project, needs, program, suffix, good, bad):
    needs(program)
    assert "Nothing ran on this project. " in project.run("check", status=3).stdout
    project.commit({f"src/a.{suffix}": good, f"fixtures/broken.{suffix}": bad})
    assert statuses(project.json("check")) == {program: "passed"}
    project.write(name := f"b.{suffix}", bad)
    for target in ([], [name]):
        [error] = project.json("check", *target, status=1)["compiler_errors"]
        assert error.startswith(f"{name}:2")
    assert statuses(project.json("check", f"src/a.{suffix}")) == {program: "passed"}


def test_a_stray_python_file_makes_no_python_project(project, needs):
    needs("phpunit")
    project.commit(
        PHP | {"composer.json": "{}", "vendor/autoload.php": "", "docs/conf.py": "import os\n"}
    )
    assert statuses(project.json("check")) == {"php": "passed", "phpunit": "passed"}


def test_golangci_lint_shows_every_issue_of_a_kind_in_each_copy(project, needs):
    needs("go", "golangci-lint")

    def code(count):
        calls = '\tos.Remove("a")\n' * count
        return f'package shop\n\nimport "os"\n\nfunc Clear() {{\n{calls}}}\n'

    settings = 'version: "2"\nlinters:\n  default: none\n  enable: [errcheck]\n'
    project.commit(
        {"go.mod": "module shop\n\ngo 1.21\n", ".golangci.yml": settings, "a.go": code(5)}
    )
    assert len(project.json("check", status=1)["issues"]) == 5
    project.write("a.go", code(6))
    for _ in range(2):
        assert (
            "golangci-lint has a new complaint, a.go:" in project.json("verify", status=1)["reason"]
        )
