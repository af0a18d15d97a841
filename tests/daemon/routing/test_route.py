import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muscle_daemon.domain.text import now
from muscle_daemon.routing import tiers
from tests.daemon.generation.replies import FAILING, SECRET
from tests.support.model import Raw
from tests.support.project import tree

ROOT = Path(__file__).parents[3]
VAGUE = "Deal with the receipts"
CHORE = "Add docstrings to the receipt mailer"


def route(project, task, *more):
    return project.json("route", "--task", task, *more)


def says(tier, confidence=0.8, reason="So it seems."):
    return json.dumps({"routes": [{"tier": tier, "confidence": confidence, "reason": reason}]})


def texts(answer, source):
    return " ".join(reason["text"] for reason in answer["reasons"] if reason["source"] == source)


def report(project, task, outcome, *more):
    decision = route(project, task, "--offline")["id"]
    project.run("route", "record", decision, "--outcome", outcome, *more)
    return decision


def test_it_answers_with_no_model_init_or_git_and_writes_nothing(make_project):
    bare = make_project(git=False, init=False)
    bare.write("settings.py", "def parse_settings(text):\n    return text\n")
    before = tree(bare.root)
    answer = route(bare, "Add validation tests for the settings parser")
    assert (answer["tier"], answer["recommended"]) == ("mechanical", "m27")
    assert (answer["fallback"], answer["fallback_reason"]) == (True, "no model is set up")
    assert answer["from_cache"] is False and answer["id"] is None and answer["rationale"]
    assert answer["scope"]["paths"] == ["settings.py"]
    assert tree(bare.root) == before


@pytest.mark.parametrize(
    ("task", "tier"),
    [
        ("Redesign the session store", "architectural"),
        ("Don't redesign the session store, just rename it", "mechanical"),
        ("Rename `redesign_everything` in docs/architecture.md", "mechanical"),
        ("Fix a typo in the sharding guide", "mechanical"),
        ("Fix a typo, then design the sharding scheme", "architectural"),
        ("Delete the scratch folder", "mechanical"),
        ("Delete the invoices table in production", "architectural"),
        ("I don't know why the session store drops keys", "reasoning"),
    ],
)
def test_what_is_asked_counts_and_not_what_is_quoted_or_ruled_out(task, tier):
    assert tiers.judge(task).tier == tier


@given(st.text(max_size=300))
def test_any_text_gets_a_tier_and_a_reason(task):
    judged = tiers.judge(task)
    assert 0.33 <= judged.confidence <= 0.95 and judged.reasons


def test_the_same_words_weigh_more_in_a_wide_scope_or_widely_used_code(project):
    users = {f"app/part{n % 8}/m{n}.py": "from core import load_all\n" for n in range(80)}
    project.commit(users | {"core.py": "def load_all():\n    pass\n", "leaf.py": "x = 1\n"})
    narrow, wide, used = (
        route(project, "Refactor the loading", "--scope", scope)
        for scope in ("leaf.py", "app", "core.py")
    )
    assert [a["tier"] for a in (narrow, wide, used)] == ["reasoning", *["architectural"] * 2]
    assert (wide["scope"]["files"], wide["scope"]["folders"], wide["scope"]["lines"]) == (80, 8, 80)
    assert used["scope"]["used_by"] == 80 and "80 files" in texts(used, "scope")
    assert route(project, "Fix typos everywhere", "--scope", "app")["tier"] == "mechanical"
    assert route(project, "Tidy", "--scope", "app/part1/*.py")["scope"]["files"] == 10


def test_a_scope_that_is_not_there_is_named(shop):
    assert "shop/new matches no file" in route(shop, CHORE, "-s", "shop/new")["warnings"][0]
    assert shop.error("route", "-t", CHORE, "-s", "..")["code"] == "TARGET_OUTSIDE_PROJECT"
    assert "Missing --task" in shop.run("route", status=2).stderr
    assert "list, record" in shop.run("route", "recrod", status=2).stderr


def test_a_model_is_asked_only_in_doubt_and_only_once(shop, model):
    model.script = says("architectural", 1)
    assert route(shop, CHORE)["source"] == "offline"
    assert route(shop, VAGUE, "--offline")["fallback_reason"] == "--offline was given"
    assert not model.requests
    first, second = (route(shop, f"{VAGUE} with {SECRET}") for _ in range(2))
    assert (first["recommended"], first["confidence"]) == ("escalate_to_host", 0.9)
    assert (first["fallback"], first["from_cache"], first["tokens_used"]) == (False, False, 110)
    assert (second["tier"], second["from_cache"], len(model.requests)) == ("architectural", True, 1)
    assert "shop/mail.py" in model.requests[0].prompt and SECRET not in model.requests[0].prompt
    assert shop.query("select stage from model_calls") == [("route",)]
    assert SECRET not in str(shop.query("select * from routes") + shop.query("select * from jobs"))


@pytest.mark.long
@pytest.mark.parametrize(
    "reply", [says("easy"), says("mechanical", 7), says("mechanical", 0.2), "Hm.", Raw(401, "no")]
)
def test_the_offline_answer_stands_when_the_model_fails(shop, model, reply):
    model.script = reply
    answer = route(shop, VAGUE)
    assert (answer["tier"], answer["fallback"]) == ("reasoning", True)
    assert "the model gave no answer" in answer["fallback_reason"] and answer["warnings"]
    assert shop.query("select count(*) from cache where kind = 'route'") == [(0,)]


def test_a_model_lowers_a_tier_by_one_step_at_most(shop, model):
    task = "Look at our platform"
    offline = route(shop, task, "--offline")
    assert offline["tier"] == "architectural" and offline["confidence"] < tiers.SURE_CONFIDENCE
    model.script = says("mechanical", 1, "Easy.\x1b[2J\n" + "x" * 5000)
    answer = route(shop, task)
    assert answer["tier"] == "reasoning"
    assert len(texts(answer, "model")) < 400 and "\x1b" not in texts(answer, "model")


def test_failures_move_like_work_up_and_no_other(shop):
    decision = report(shop, CHORE, "failure")
    again = route(shop, CHORE)
    assert again["tier"] == "reasoning" and f"route {decision}" in texts(again, "record")
    like = "Add docstrings to the receipt sender and its helpers"
    assert route(shop, like)["tier"] == "mechanical"  # One failure of other work is not enough.
    report(shop, CHORE, "escalated")
    assert route(shop, like)["tier"] == "reasoning"
    assert route(shop, CHORE)["tier"] == "architectural"
    assert texts(route(shop, "Bump the tax library to 2.1"), "record") == ""
    shop.query("update routes set created_at = '2001-01-01T00:00:00Z'")
    assert route(shop, CHORE)["tier"] == "mechanical"


@pytest.mark.long
def test_successes_move_it_down_unless_the_host_had_them_or_it_cannot_be_undone(shop):
    bug, risky = "Find out why receipts are sent twice", "Drop the receipts table in production"
    for _ in range(3):
        report(shop, bug, "success", "--by", "host")
        report(shop, risky, "success", "--by", "delegate")
    assert [route(shop, task)["tier"] for task in (bug, risky)] == ["reasoning", "architectural"]
    for _ in range(3):
        report(shop, bug, "success")
    answer = route(shop, bug)
    assert answer["tier"] == "mechanical" and "succeeded 3 times" in answer["rationale"]


def test_a_run_that_gave_up_counts_once(project, model):
    task, model.script = "Implement adding two numbers", FAILING
    session = project.json("run", "-t", task, "-o", "out", "-n", 1, status=1)["session_id"]
    answer = route(project, task, "--offline")
    assert answer["tier"] == "architectural"
    assert f"failed once (run {session})" in texts(answer, "record")


@pytest.mark.parametrize(
    ("verdict", "tier"),
    [("failed", "architectural"), ("passed", "reasoning"), ("unverified", "reasoning")],
)
def test_verdicts_on_fixes_count_for_bugs_in_that_file(shop, verdict, tier):
    fix = {"verification": verdict, "applied": False, "title": "Lost key", "file": "shop/prices.py"}
    fix |= {"line": 7, "origin": "model", "diff": "", "checkout": "", "edits": [], "bases": {}}
    for n in range(3):
        shop.query(
            "insert into fixes (id, finding, state, job_id, created_at, details)"
            f" values ('f{n}', 'b{n}', 'waiting', 'j', '{now()}', '{json.dumps(fix)}')"
        )
    answer = route(shop, "Find out why tax_rate crashes")
    assert answer["tier"] == tier
    assert ("fix f0" in texts(answer, "record")) == (verdict != "unverified")
    assert texts(route(shop, "Find out why send_receipt crashes"), "record") == ""


def test_decisions_are_listed_and_bounded(shop):
    decision = report(shop, CHORE, "success", "--note", f"Used {SECRET}")
    (row,) = shop.json("route", "list")["routes"]
    assert (row["id"], row["outcome"], row["note"]) == (decision, "success", "Used [MASKED]")
    assert decision in shop.run("route", "list").stdout
    assert (
        shop.error("route", "record", "nope", "--outcome", "success")["code"] == "ROUTE_NOT_FOUND"
    )
    shop.query(
        "with recursive n(i) as (select 1 union all select i + 1 from n where i < 1200)"
        " insert into routes select i, '2001-01-01T00:00:00Z', details from n, routes"
    )
    assert "muscle route record" in shop.run("route", "-t", CHORE).stdout
    assert shop.query("select count(*) from routes") == [(1000,)]


def test_the_accuracy_script_counts_misses(tmp_path):
    rows = [{"task": "Fix a typo", "tier": tier} for tier in ("mechanical", "architectural")]
    (file := tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = [sys.executable, ROOT / "scripts/route_accuracy.py", file]
    assert "1 of 2 (50.0%)" in subprocess.check_output(command, text=True)


def test_the_word_weights_are_those_that_the_cues_and_tasks_give():
    subprocess.run([sys.executable, ROOT / "scripts/route_fitting.py", "--check"], check=True)
