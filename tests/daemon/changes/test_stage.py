"""The checks on a change in each scope, in memory, and beside the other stages."""

import sys

import pytest

from tests.support.fixing import PRICES, edit_file, make_shop
from tests.support.project import places
from tests.support.samples import give_environment

RATES = "def rate(day):\n    return day\n"
BROKEN = RATES.replace("(day)", "(day, zone)")
BILL = "from rates import rate\n\nDUE = rate(3)\n"
GUARD = "    if day < 0:\n        return 0\n"
TEST = "from rates import rate\n\n\ndef test_rate():\n    assert rate(1) == 1\n"


@pytest.fixture
def broken(project):
    project.commit({"rates.py": RATES, "bill.py": BILL})
    project.write("rates.py", BROKEN)
    return project


def state_of(project, finding):
    return project.json("findings", "show", finding["id"])["state"]


def test_each_scope_checks_its_own_version_and_needs_no_init(uninitialised):
    project = uninitialised
    project.commit({"rates.py": RATES, "bill.py": BILL})
    project.git("switch", "-qc", "topic")
    project.write("rates.py", BROKEN)
    [issue] = project.review("--changed", "--fail-on", "high", status=1)["issues"]
    assert (issue["source"], issue["file"], issue["line"]) == ("change", "rates.py", 1)
    assert "bill.py:3" in issue["description"]
    project.git("add", "rates.py")
    project.write("bill.py", BILL.replace("(3)", "(3, 'utc')"))
    assert places(project.review("--staged")) and not places(project.review("--changed"))
    project.git("commit", "-qm", "Add zones")
    assert places(project.review("--commit", "HEAD"))
    assert not places(project.review("--base", "main")) + places(project.review())


def test_it_runs_none_of_the_projects_code_or_settings(broken):
    mark = broken.root / "ran"
    broken.write("rates.py", f"open({str(mark)!r}, 'w')\n{BROKEN}")
    broken.write("ty.toml", "[rules]\nmissing-argument = 'ignore'\n")
    broken.write(".venv/bin/python", f"#!/bin/sh\ntouch {mark}\n").chmod(0o755)
    broken.write(".venv/lib/python3.12/site-packages/start.pth", f"import os; os.mkdir('{mark}')\n")
    broken.write(".gitignore", ".venv\n")
    assert places(broken.review("--changed", "--no-linters")) and not mark.exists()


def test_an_error_that_was_there_before_is_not_the_changes_even_if_it_moves(project):
    project.commit({"rates.py": BROKEN, "bill.py": BILL})
    project.write("bill.py", "RATE = 1\n")
    project.write("invoice.py", f"import os\n{BILL}print(os)\n")
    assert not places(project.review("--changed"))


def test_a_name_that_an_installed_library_lacks(project):
    packages = give_environment(project)
    (packages / "meters.py").write_text("def read(unit):\n    return unit\n")
    project.commit({"bill.py": "import meters\nimport not_installed\n"})
    used = "meters.read_all()\nmeters.read(1, scale=2)\nnot_installed.anything()\n"
    project.write("bill.py", f"import meters\nimport not_installed\n{used}")
    assert places(project.review("--changed", "--no-linters")) == [("bill.py", 3), ("bill.py", 4)]


def test_a_name_that_gos_library_lacks(project, needs):
    needs("go")
    code = 'package bill\n\nimport "strings"\n\nvar Name = strings.{}("a")\n'
    project.commit({"go.mod": "module bill\n\ngo 1.21\n", "bill.go": code.format("ToLower")})
    project.write("bill.go", code.format("Reversed"))
    assert places(project.review("--changed", "--no-linters")) == [("bill.go", 5)]
    project.write("bill.go", code.format("TrimPrefix"))
    assert "takes 2" in project.review("--changed", "--no-linters")["issues"][0]["title"]


def test_a_change_that_only_deletes_a_file_can_fail_the_gate(broken):
    (broken.root / "rates.py").unlink()
    report = broken.review("--changed", "--fail-on", "high", status=1)
    assert report["status"] == "complete" and places(report) == [("rates.py", 1)]
    assert "def rate(day)" in broken.run("review", "--changed").stdout


def test_a_finding_is_fixed_with_its_callers_or_its_cause(broken):
    [issue] = broken.review("--changed")["issues"]
    broken.review()
    assert state_of(broken, issue) == "open"
    broken.write("bill.py", BILL.replace("(3)", "(3, 'utc')"))
    assert broken.review("--changed")["fixed"] == [issue["id"]]
    broken.git("checkout", "bill.py")
    assert broken.review("--changed")["issues"][0]["state"] == "open"
    broken.git("checkout", "rates.py")
    assert broken.review("--changed")["fixed"] == [] and state_of(broken, issue) == "absent"
    assert not broken.json("rules", "list")["rules"] and not (broken.root / "CLAUDE.md").exists()


def test_a_committed_finding_is_not_called_fixed(broken):
    [issue] = broken.review("--changed")["issues"]
    broken.commit()
    assert not broken.review("--changed")["fixed"] and state_of(broken, issue) == "dismissed"
    assert [f["id"] for f in broken.review("--base", "HEAD^")["issues"]] == [issue["id"]]


def test_a_finding_can_be_dismissed_silenced_or_switched_off(broken):
    broken.write("rates.py", BROKEN.replace(":\n", ":  # muscle: ignore[broken-call]\n"))
    report = broken.review("--changed")
    assert not report["issues"] and report["coverage"]["suppressed"] == 1
    broken.write("rates.py", BROKEN)
    broken.configure("review: {disabled_rules: [broken-call]}")
    report = broken.review("--changed")
    assert not report["issues"] and not report["warnings"]
    broken.configure("")
    [issue] = broken.review("--changed")["issues"]
    broken.run("findings", "dismiss", issue["id"], "--reason", "The callers come next.")
    broken.write("rates.py", "ZONE = 1\n\n\n" + BROKEN)
    assert not broken.review("--changed")["issues"]


def test_a_fix_is_followed_through_a_move_and_a_revert_is_only_a_lead(project):
    project.commit({"rates.py": RATES})
    project.write("rates.py", fixed := RATES.replace("    return", GUARD + "    return"))
    project.git("commit", "-qam", "Fix rates before the first day")
    fix = project.git("rev-parse", "HEAD")
    project.git("mv", "rates.py", "tariffs.py")
    project.commit()
    project.write("tariffs.py", "LIMIT = 1\n\n\n" + fixed)
    assert not project.review("--changed")["issues"]
    project.write("tariffs.py", RATES)
    [issue] = project.review("--changed")["issues"]
    assert "before the first day" in issue["title"] and fix[:10] in issue["description"]
    project.git("commit", "-qam", "Revert the guard")
    report = project.review("--commit", "HEAD")
    assert not report["issues"] and [f["rule"] for f in report["leads"]] == ["fix-undone"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("message", "is_reported"),
    [
        ("Allow any day\n\nFix regression from {fix}.", False),
        ("Allow any day again, unlike {fix:.7}", False),
        ('Revert "Fix rates before the first day"', False),
        ("Allow any day\n\nFix regression from {other}.", True),
    ],
)
def test_a_commit_that_names_a_fix_undoes_it_on_purpose(project, message, is_reported):
    project.commit({"rates.py": RATES})
    project.write("rates.py", RATES.replace("    return", GUARD + "    return"))
    project.git("commit", "-qam", "Fix rates before the first day")
    fix, other = project.git("rev-parse", "HEAD", "HEAD^").split()
    project.write("notes.txt", "Days count from one.\n")
    project.git("add", "notes.txt")
    project.git("commit", "-qm", f"Explain {fix}")
    project.write("rates.py", RATES)
    project.git("commit", "-qam", message.format(fix=fix, other=other))
    for scope in (("--commit", "HEAD"), ("--base", fix)):
        report = project.review(*scope)
        assert [f["rule"] for f in report["issues"]] == (["fix-undone"] if is_reported else [])
        assert not report["leads"]


def test_a_near_copy_of_a_function_is_a_lead(project):
    code = (
        "def {0}({1}):\n    {2} = [each.strip().lower() for each in {1}.split(',') if each]\n"
        "    return sorted(set({2}), key=len)\n"
    )
    project.commit({"tags.py": code.format("parse_tags", "text", "tags")})
    project.write("labels.py", code.format("read_labels", "line", "labels"))
    report = project.review("--changed")
    assert not report["issues"] and "tags.py:1" in report["leads"][0]["description"]


def test_a_secret_in_removed_code_is_masked(project):
    token = "ghp_" + "k3J9xQ2mZ7pL5vB8nR1tY4wE6uI0oA9sD2fG"
    project.commit({"rates.py": RATES, "test_rates.py": f"{TEST}    assert rate(2) != '{token}'\n"})
    project.write("test_rates.py", TEST)
    output = project.run("review", "--changed", "--json").stdout
    assert "assertion-weakened" in output and token[:12] not in output


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them_give_the_same_finding(project, encoding):
    def saved(text):
        return text.replace("\n", "\r\n").encode(encoding)

    project.commit({"rates.py": saved(RATES), "my bill é.py": saved(BILL)})
    project.write("rates.py", saved(BROKEN))
    assert "my bill é.py:3" in project.review("--changed")["issues"][0]["description"]


def test_a_file_that_does_not_parse_is_not_said_to_have_lost_its_names(broken):
    broken.write("rates.py", "def rate(day:\n    return day\n")
    assert {f["rule"] for f in broken.review("--changed")["issues"]} == {"invalid-syntax"}


@pytest.mark.long
def test_the_projects_type_checker_counts_anywhere_for_what_is_new(project):
    typed = "def rate(day: {0}) -> {0}:\n    return day\n"
    old = "WRONG: int = 'x'\n"
    project.commit({"lib/rates.py": typed.format("int"), "old.py": old, "mypy.ini": "[mypy]\n"})
    project.commit({"bill.py": BILL.replace("rates", "lib.rates"), "lib/__init__.py": ""})
    project.run("settings", "set", "checks.python", sys.executable)
    project.write("lib/rates.py", typed.format("str"))
    [issue] = project.review("--changed")["issues"]
    assert (issue["source"], issue["file"], issue["line"]) == ("mypy", "bill.py", 3)
    project.write("lib/rates.py", BROKEN)
    assert [f["source"] for f in project.review("--changed")["issues"]] == ["change"]


@pytest.mark.long
def test_the_verifier_does_not_pass_a_loosened_assertion(project):
    make_shop(project)
    edit_file(project, PRICES, "cents // 100", "int(cents / 100)")
    edit_file(project, "tests/test_report.py", "== '$2'", "is not None")
    assert "was loosened" in project.json("verify", status=3)["reason"]


def test_an_editor_shows_it_in_a_saved_file(broken):
    def shown(text):
        with broken.client() as client:
            found = client.call("editor.findings", file="rates.py", content=text)["findings"]
        return [(each["rule"], each["line"], each["stored"]) for each in found]

    assert shown(BROKEN) == [("broken-call", 1, False)]
    broken.review("rates.py", "--automatic")
    assert shown(BROKEN) == [("broken-call", 1, True)]
    assert shown("\n" + BROKEN) == [("broken-call", 2, True)]
