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
