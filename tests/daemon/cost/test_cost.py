"""Figures of spend and savings, against what a scripted server was seen to do."""

import json

import pytest

from tests.support.model import Raw, claim, completion, verdict
from tests.support.project import CLEAN

FOUND = [claim("a.py", 2, "sum(prices)")]


def billed(request):
    text = verdict("confirmed", "x") if request.refutes else json.dumps({"findings": FOUND})
    usage = {"prompt_tokens": 1000, "completion_tokens": 50 if request.refutes else 200}
    usage["prompt_tokens_details"] = {"cached_tokens": 400}
    return Raw(200, completion(text).body | {"usage": usage})


def test_tokens_and_money_by_stage_model_and_day(project, model):
    project.write("a.py", CLEAN)
    model.script, project.env["MUSCLE_MODEL"] = billed, "MiniMax-M3"
    for _ in ("paid", "reused"):
        project.review("-i", "moderate")
    saved = project.json("savings")
    cost = (1800 * 0.30 + 1200 * 0.06 + 450 * 1.20) / 1e6
    assert (saved["total"]["total_tokens"], saved["total"]["cost_usd"]) == (3450, round(cost, 6))
    assert {s["name"]: s["total_tokens"] for s in saved["by_stage"]} == {
        "find": 2400,
        "refute": 1050,
    }
    assert saved["token_savings_ledger"] == {
        "reused_answers": 3,
        "reused_tokens": 3450,
        "provider_cached_tokens": 1200,
        "provider_saved_usd": round(1200 * 0.24 / 1e6, 6),
    }
    project.query(
        "UPDATE model_calls SET created_at = created_at - 10 * 86400 WHERE stage = 'find'"
    )
    assert [day["requests"] for day in project.json("cost", "stats")["by_day"]] == [2, 1]
    assert project.json("cost", "stats", "--since", "7d")["total"]["total_tokens"] == 1050
    report = project.json("cost", "delegation-report", "--since", "30")
    at_host = (1800 * 5 + 1200 * 0.5 + 450 * 25) / 1e6
    assert (report["saved_usd_estimate"], report["cache_rate"]) == (round(at_host - cost, 6), 0.5)


def test_an_unknown_price_or_count_is_unknown_and_not_zero(project, model):
    project.write("a.py", CLEAN)
    project.review()
    total = project.json("cost", "stats")["total"]
    assert (total["cost_usd"], total["unpriced_tokens"]) == (None, 110)
    for command in (["savings"], ["cost", "stats"], ["cost", "delegation-report"]):
        assert "Estimated cost: unknown" in project.run(*command).stdout
    project.run("settings", "set", "model.prices", "{Scripted: {input: 10, output: 100}}")
    assert project.json("cost", "stats")["total"]["cost_usd"] == 0.002
    assert "model.prices" in project.run("cost", "prices").stdout
    other = project.json("cost", "delegation-report", "--host-model", "next-year")
    assert other["saved_usd_estimate"] is None and "next-year" in other["warnings"][0]

    model.script = Raw(200, {"choices": completion('{"findings": []}').body["choices"]})
    project.review("-i", "moderate")
    total = project.json("cost", "stats")["total"]
    assert (total["cost_usd"], total["known_cost_usd"], total["uncounted"]) == (None, 0.002, 2)


@pytest.mark.long
def test_learned_checks_packs_and_routes_are_counted(project):
    code = "import requests\n\n\ndef get(url):\n    return requests.get(url{})\n"
    project.commit({"a.py": code.format("")})
    project.write("a.py", code.format(", timeout=5"))
    project.git("commit", "-qam", "Fix a hang")
    project.run("learn", "--commit", "HEAD")
    project.write("a.py", code.format("") + "# filler\n" * 2000)
    project.review()
    for _ in range(2):
        pack = project.json("pack", "--task", "Fix get", "--scope", "a.py", "--max-tokens", "500")
    saved, text = project.json("savings"), project.root / f".muscle/packs/{pack['id']}.md"
    assert saved["learned_checks"]["findings"] == 1 and saved["totals"]["tokens_observed"] == 0
    sizes = [path.stat().st_size for path in (project.root / "a.py", text)]
    assert list(saved["packs"].values()) == [1, *sizes]
    routed = project.json("route", "--task", "Rename get to fetch")
    project.run("route", "record", routed["id"], "--outcome", "escalated")
    report = project.json("cost", "delegation-report")
    assert (report["tiers"][0]["escalated"], report["escalation_rate"]) == (1, 1)


def test_clearing_the_cache_costs_the_answers_and_nothing_else(project, model):
    project.write("a.py", CLEAN)
    model.script = FOUND
    project.review()
    held = project.json("cache", "stats")
    assert {kind["kind"]: kind["entries"] for kind in held["kinds"]}["reply"] == 1
    assert project.json("cache", "clear", "--older-than", "7d")["removed"] == 0
    project.error("cache", "clear", "--older-than", "soon")
    project.error("cost", "clear")
    assert project.json("cache", "clear") == {"removed": held["entries"], "kept": 0}
    assert project.json("findings", "list")["findings"]
    assert project.review()["coverage"]["model_requests"] == 1
    assert project.json("savings")["llm_calls"]["count"] == 2
