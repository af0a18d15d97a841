"""What a project says in its settings counts, and what cannot count is named."""

import pytest

from tests.support.project import BUG, places

TRANSLATED = "print(_('hello'), lost)\n"
EVAL = "eval(input())\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ruff.toml", 'builtins = ["_"]\n[lint.per-file-ignores]\n"tools/**/*.py" = ["S"]\n'),
        (".ruff.toml", 'extend = "base.toml"\n[extend-per-file-ignores]\n"run.py" = ["S307"]\n'),
        (
            "pyproject.toml",
            '[tool.ruff]\nbuiltins = ["_"]\nlint.per-file-ignores."!a.py" = ["ALL"]',
        ),
        (
            ".flake8",
            "[flake8]\nbuiltins = N_, _\nper-file-ignores =\n  x.py:E1\n  tools/*: E5, S3\n",
        ),
        (
            "setup.cfg",
            "\ufeff[flake8]\r\nbuiltins=_\r\nper_file_ignores = x.py,run.py:S307 y.py:F\r\n",
        ),
    ],
)
def test_builtins_and_per_file_ignores_count(project, name, text):
    project.write("app/base.toml", 'builtins = ["_"]\n')
    project.commit({"app/a.py": TRANSLATED + EVAL, "app/tools/run.py": EVAL, "b.py": TRANSLATED})
    assert len(project.review("--no-linters")["issues"]) == 6
    project.write(f"app/{name}", text)
    report = project.review("--no-linters")
    assert places(report) == [("app/a.py", 1), ("app/a.py", 2), ("b.py", 1), ("b.py", 1)]
    assert report["coverage"]["suppressed"] == 2 and not report["fixed"]


TWO_BUGS = "def f(a=[]):\n    return eval(a)\n"


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "text", "left"),
    [
        ("pyproject.toml", '[tool.ruff.lint]\nignore = ["B006"]', ["S307"]),
        ("ruff.toml", 'extend-ignore = ["S", "B0"]', []),
        ("ruff.toml", '[lint]\nselect = ["E"]', ["B006", "S307"]),
        ("ruff.toml", '[lint]\nselect = ["ALL", "B006"]\nignore = ["B", "S"]', ["B006"]),
        ("ruff.toml", '[lint]\nselect = ["B006"]\nignore = ["B006"]', ["S307"]),
        (".flake8", "[flake8]\nextend-ignore =\n  # S307 stays\n  E501,\n  B006\n", ["S307"]),
        ("tox.ini", "[pycodestyle]\nignore = B006\n", ["B006", "S307"]),
        ("other/ruff.toml", 'lint.ignore = ["ALL"]\nexclude = ["*"]', ["B006", "S307"]),
        ("ruff.toml", 'extend-exclude = ["old code"]', []),
        ("ruff.toml", 'lint.exclude = ["app/**/a.py"]', []),
        ("ruff.toml", 'exclude = ["./old code", "old", "ap"]', ["B006", "S307"]),
        ("ruff.toml", 'format.exclude = ["app"]', ["B006", "S307"]),
        ("setup.cfg", "[flake8]\nexclude = .git,./app/\n", []),
    ],
)
def test_what_is_explicitly_ignored_or_excluded_is_silenced(project, name, text, left):
    project.commit({"app/old code/a.py": TWO_BUGS, name: text})
    report = project.review("--no-linters")
    assert sorted(issue["rule"] for issue in report["issues"]) == left
    assert report["coverage"]["suppressed"] == 2 - len(left)


def test_nearer_settings_can_select_a_rule_again(project):
    settings = {"ruff.toml": 'lint.ignore = ["S307"]', "b/ruff.toml": 'lint.select = ["S307"]'}
    project.commit({"a/x.py": EVAL, "b/x.py": EVAL, **settings})
    assert places(project.review("--no-linters")) == [("b/x.py", 1)]


def test_an_excluded_file_keeps_its_syntax_errors_and_secrets(project):
    files = {"old/a.py": 'print "hi"\n', "old/b.py": 'password = "t9Kq2vXw7Lm4"\n'}
    project.commit({**files, "ruff.toml": 'exclude = ["old"]\nlint.ignore = ["ALL"]'})
    rules = {issue["rule"] for issue in project.review("--no-linters")["issues"]}
    assert rules == {"invalid-syntax", "secret-credential"}


def test_a_platform_s_names_are_defined_only_there(project):
    given = {
        "job.py": "# Databricks notebook source\ndisplay(spark.table('a'))\n",
        "docs/conf.py": "print(tags.has('web'))\n",
        "step.py": "print(snakemake.input[0])\n",
        "cells.py": "# %%\ndisplay(1)\n",
    }
    project.commit({name: f"{text}\nprint(lost)\n" for name, text in given.items()})
    project.write("plain.py", "display(spark, tags)\n")
    titles = [(f["file"], f["title"].split("`")[1]) for f in project.review()["issues"]]
    plain = [("plain.py", name) for name in ("display", "spark", "tags")]
    assert sorted(titles) == sorted([(name, "lost") for name in given] + plain)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "# flake8: noqa\n" + BUG),
        ("a.py", "# ruff: noqa: F821\n" + BUG),
        ("a.py", "print(lost)  # noqa: F821\n"),
        ("a.js", "// ast-grep-ignore\neval(a);\n"),
        ("a.js", "// ast-grep-ignore: js-eval\n\n\neval(a);\n"),
    ],
)
def test_whatever_is_silenced_is_counted(project, name, text):
    project.write(name, text)
    report = project.review()
    assert not report["issues"] and report["coverage"]["suppressed"] == 1


C_BUG = "int f(int a) {{\n{}\n  return a < a;{}\n}}\n"
CSHARP_BUG = "class A {{ void F(int a) {{\n{}\n  a = a;{}\n}} }}\n"
RUBY_BUG = "def f(a)\n{}\n  a == a{}\nend\n"
PHP_BUG = "<?php\n{}\necho $_GET['a'];{}\n"
COP = "Lint/BinaryOperatorWithIdenticalOperands"
SNIFF = "WordPress.Security.EscapeOutput"
DIRECTIVES = [
    ("c", C_BUG, "", " // NOLINT", True),
    ("c", C_BUG, "", " // NOLINT(cert-err33-c, misc-redundant-expression)", True),
    ("c", C_BUG, "", " // NOLINT(readability-*)", False),
    ("c", C_BUG, "// NOLINTNEXTLINE(misc-redundant-expression)", "", True),
    ("c", C_BUG, "// NOLINTBEGIN(misc-redundant-expression)", "", True),
    ("c", C_BUG, "", " // NOLINTNEXTLINE", False),
    ("cs", CSHARP_BUG, "#pragma warning disable CS0168, CS1717 // Meant.", "", True),
    ("cs", CSHARP_BUG, "#pragma warning disable CS1591", "", False),
    ("cs", CSHARP_BUG, "#pragma warning disable", "", False),
    ("cs", CSHARP_BUG, "#pragma warning disable CS1717\n#pragma warning restore", "", False),
    ("rb", RUBY_BUG, "", f" # rubocop:disable {COP}", True),
    ("rb", RUBY_BUG, "", " # rubocop:disable Layout/LineLength", False),
    ("rb", RUBY_BUG, f"# rubocop:disable {COP}\n# rubocop:enable Style/Not", "", True),
    ("rb", RUBY_BUG, f"# rubocop:disable {COP}\n# rubocop:enable {COP}", "", False),
    ("rb", RUBY_BUG, f"  g # rubocop:disable {COP}", "", False),
    ("php", PHP_BUG, "", f" // phpcs:ignore {SNIFF}.OutputNotEscaped -- Meant.", True),
    ("php", PHP_BUG, f"// phpcs:ignore {SNIFF}", "", True),
    ("php", PHP_BUG, f"// phpcs:disable {SNIFF}", "", True),
    ("php", PHP_BUG, "", " // phpcs:ignore Generic.Files.LineLength", False),
]


def test_another_linter_s_directive_silences_the_same_check_and_no_other(project):
    heard = []
    for number, (suffix, frame, above, beside, is_silenced) in enumerate(DIRECTIVES):
        project.write(name := f"a{number:02}.{suffix}", frame.format(above, beside))
        heard += [] if is_silenced else [name]
    report = project.review("--no-linters")
    assert [name for name, _ in places(report)] == heard
    assert report["coverage"]["suppressed"] == len(DIRECTIVES) - len(heard)


@pytest.mark.parametrize(
    "name",
    [".muscle/config.yml", ".muscle/settings.yaml", ".muscle/filters.yml", ".muscle.yaml",
     ".muscleignore", ".muscle/rules/a.yml.txt", ".muscle/config.yaml.txt"],
)  # fmt: skip
def test_a_file_under_a_near_name_is_named(project, name):
    assert not project.review()["warnings"]
    project.write(name, "review:\n  fail_on: high\n")
    for result in (project.review(), project.json("status")):
        assert any(f"{name} is not read" in warning for warning in result["warnings"])


def test_globs_take_braces_and_negation(project):
    names = "old/a.py old/b.pyi gen/a.py gen/keep.py gen/keep/x.py app/[id]/a.py {{x}}/a.py"
    project.commit(dict.fromkeys(names.split(), BUG))
    listed = "old/*.{py,js},gen/,!gen/keep*,gen/keep/x.py,app/[id]/,{{x}}"
    assert not project.json("settings", "set", "review.exclude", listed)["warnings"]
    assert [name for name, _ in places(project.review())] == ["gen/keep.py", "old/b.pyi"]


def test_a_rule_s_files_take_them_too(project):
    rule = "id: a\nlanguage: python\nrule: {pattern: go()}\nfiles: ['{a,b}/**', '!b/old*', 'c\\d']"
    project.write(".muscle/rules/a.yml", rule)
    project.commit(dict.fromkeys(["a/x.py", "b/x.py", "b/old.py", "c/x.py"], "go = id\ngo()\n"))
    report = project.review()
    assert places(report) == [("a/x.py", 2), ("b/x.py", 2)] and "`c\\d`" in report["warnings"][0]


@pytest.mark.parametrize(
    "listed",
    [r"['gen\old']", r"['.*\.py$']", "['../gen']", "['*.{py']", "['*.{py}']", "['@(a|b).py']",
     "['a/*.py, b/*.py']", "['!gen/keep.py', 'gen/**']", "['a', '!gen/keep.py', 'gen']"],
)  # fmt: skip
def test_a_glob_that_cannot_mean_what_it_seems_to_is_warned_of(project, listed):
    project.configure(f"review:\n  exclude: {listed}\n")
    [warning] = project.review()["warnings"]
    assert "review.exclude" in warning


@pytest.mark.parametrize("glob", ["*.py", "!gen/keep.py"])
def test_a_glob_without_quotes_is_explained(project, glob):
    project.configure(f"review:\n  exclude:\n    - gen\n    - {glob}\n")
    assert "needs quotes" in project.error("review")["message"]
