import json
import os
import re
import subprocess
import sys

import pytest

from muscle_client.cli.tree import build_root
from muscle_client.render.views import render
from tests.support.model import claim
from tests.support.project import BUG, CLEAN, MUSCLE
from tests.support.terminal import on_a_terminal


@pytest.mark.long
def test_a_review_reads_well(project):
    project.write("src/a.py", BUG + "def add(items=[]):\n    return items\n")
    project.write("logo.png", b"\0")
    lines = project.run("review").stdout.splitlines()
    lines[1], finding_id, mark = lines[1].rsplit("  ", 2)
    assert mark == "new" and project.json("findings", "show", finding_id)["rule"] == "F821"
    assert lines[:4] == [
        "HIGH Undefined name `prcies` [F821]",
        "  src/a.py:2",
        "    1 | def total(prices):",
        "  > 2 |     return sum(prcies)",
    ]
    assert lines[7].startswith("  Fix: ") and lines[9].startswith("MEDIUM ")
    assert lines[-2] == "2 findings: 1 high, 1 medium in this project."
    assert "no model is set up" in lines[-1] and "1 binary (logo.png)" in lines[-1]


@pytest.mark.parametrize("command", ["init", "status", "doctor", "review"])
def test_a_user_with_no_model_hears_that_a_subscription_will_do(project, command):
    project.hide_hosts()
    project.write("a.py", BUG)
    shown = project.run(command).stdout
    assert "subscription will do" in shown and "--provider claude" in shown and "plugin" in shown
    assert "subscription" not in project.run(command, env={"MUSCLE_PROVIDER": "none"}).stdout


def test_colour_and_progress_appear_only_on_a_terminal(project, model):
    project.write("a.py", BUG)
    model.gate.clear()
    _, text = on_a_terminal(
        project, "review", on_output=lambda t: "Asking the model" in t and model.gate.set()
    )
    assert "\x1b[1;31mHIGH" in text
    assert "\x1b[1;31m" not in on_a_terminal(project, "review", env={"NO_COLOR": "1"})[1]
    done = project.run("review")
    assert "\x1b" not in done.stdout and done.stderr == ""


def test_foreign_text_cannot_drive_the_terminal(project, model):
    project.write("a\x1b[2J.py", "total = '\x1b]0;title\x07' + missing\n")
    project.write("b.py", CLEAN)
    model.script = [
        claim(
            "b.py",
            2,
            "sum(prices)",
            title="\x1b[2Jred\r\nNo findings \ud800",
            description="\x9b1m" * 9999,
        )
    ]
    _, text = on_a_terminal(project, "review", env={"NO_COLOR": "1"})
    report = text[text.index("HIGH") :]
    assert (
        not set(report) & {"\x1b", "\x07", "\x9b"}
        and "\nNo findings" not in report
        and len(report) < 5000
    )


def test_output_gets_the_chosen_format(project, model, tmp_path):
    project.write("a.py", BUG)
    assert project.error("review", "-o", tmp_path / "missing/out")["code"] == "WRITE_FAILED"
    assert "overwrite" in project.error("review", "a.py", "-o", "./a.py")["message"]
    assert model.requests == []
    done = project.run("review", "--format", "json", "--output", out := tmp_path / "out")
    assert json.loads(out.read_text()) == json.loads(done.stdout)
    assert project.run("review", "-o", out).stdout == out.read_text()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_to_a_full_disk(project):
    project.write("a.py", BUG)
    done = project.run("review", "-o", "/dev/full", status=2)
    assert "a.py:2" in done.stdout and "Free some space" in done.stderr


def test_a_rule_s_many_findings_take_a_line_each(project):
    project.write("a.py", "".join(f"print(name{n})\n" for n in range(8)))
    text = project.run("review").stdout
    assert text.count("HIGH Undefined name") == 5 and "3 more HIGH [F821]\n  a.py:6  " in text
    assert "Undefined name `name7`" in text


def test_a_closed_pipe_is_quiet_and_keeps_the_exit_code(project):
    project.write("a.py", BUG)
    with project.spawn("review", "--fail-on", "high") as process:
        process.stdout.close()
        assert process.stderr.read() == ""
    assert process.returncode == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["reveiw"], "review"),
        (["review", "--sevrity", "low"], "--severity"),
        (["review", "--mode", "autofix"], "auto-fix"),
        (["init", "--cli-path", "x"], "plugin install"),
        (["lane", "save", "build", "--next", "a", "--next=b"], "--next was given 2 times"),
        (["review", "-t", "a", "--target", "b"], "takes one value"),
        (["model", "packs", "submit"], "--bundle-path"),
        (["rescue"], "muscle lifeline"),
        (["abort"], "ID"),
        (["settings", "shw"], "show"),
    ],
)
def test_usage_errors_are_one_line_or_one_object(uninitialised, arguments, words):
    [line] = uninitialised.run(*arguments, status=2).stderr.splitlines()
    assert words in line
    assert uninitialised.error(*arguments)["code"] == "USAGE"


def test_a_bad_value_is_named_as_it_was_typed(project):
    error = project.error("long-eval", "benchmark", "--recall-tolerance", "-1")
    assert error["message"].startswith("--recall-tolerance should be greater")
    assert project.error("findings", "dismiss", "x", "-r", " ")["message"].startswith("--reason")
    assert "`limit`" in project.rpc("probe", limit=0)["error"]["message"]


def test_shell_completion(uninitialised):
    script = f'eval "$("{MUSCLE}" completion bash)"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))\n'
    script += f'_muscle_completion "{MUSCLE}"; echo "${{COMPREPLY[@]}}"'
    for words, expected in [
        ("rev", "review"),
        ("settings a", "api-key"),
        ("review --fail-on h", "high"),
    ]:
        command = ["bash", "-c", script, "-", "muscle", *words.split()]
        assert (
            subprocess.check_output(command, env=uninitialised.env, text=True).strip() == expected
        )
    assert "compdef" in uninitialised.run("completion", "zsh").stdout


def test_a_result_without_its_own_renderer_is_a_record_and_a_table():
    text = render("new.command", {"total_count": 2, "rows": [{"id": "a", "tags": ["x", "y"]}]})
    assert "Total count" in text and text.endswith("a   x, y")


def test_the_command_line_imports_nothing_heavy():
    script = "import sys, muscle_client.cli.main; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"rich", "pydantic", "anyio", "httpx", "sqlalchemy", "muscle_daemon"}


def test_help_is_short_and_says_how_to_see_the_rest(uninitialised):
    text = uninitialised.run("--help").stdout
    assert len(re.findall(r"(?m)^  [a-z]", text)) == 12 and len(text.splitlines()) <= 45
    assert "`muscle --help-all`" in text


def test_help_all_leads_with_five_commands_and_files_every_other_once(uninitialised):
    root, text = build_root(), uninitialised.run("--help-all").stdout
    listed = re.findall(r"(?m)^  ([a-z][a-z-]+)(?:  |$)", text)
    assert sorted(listed) == root.list_commands(None)
    assert listed[:5] == ["review", "init", "tui", "learn", "plugin"]


def test_jobs_has_plain_names_for_the_older_commands(project):
    project.write("a.py", "print(missing)\n")
    job = project.json("review", "--shadow")["job_id"]
    assert project.json("jobs", "list", "--wait") == project.json("probe")
    shown = project.run("jobs", "show", job).stdout
    assert "missing" in shown and shown == project.run("diagnosis", "-j", job).stdout
    assert project.run("jobs", "show", "--format", "github").stdout.startswith("::")
    assert project.json("jobs", "cancel", job)["cancelled"] is False
