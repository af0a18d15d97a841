"""The scripted model is told the answers. Its scores test the arithmetic, not any model."""

import json
import shutil
from pathlib import Path

import pytest

from muscle_client.wire.version import VERSION
from tests.support.model import Raw, claim, completion, verdict
from tests.support.project import tree, until

pytestmark = pytest.mark.slow

ONE_CASE = ("long-eval", "benchmark", "--suite", "neutral-baseline", "--limit", "1")
MAP_BUG = claim("lib/reminders.js", 5, "!answered[email]")
NO_BUG = claim("lib/respondents.js", 2, "new Map(rows.map(")


def scores(result):
    return {score["strategy"]: score for score in result["scores"]}


def test_learning_beats_the_analyzers_alone_and_leaves_evidence_and_no_memory(project):
    project.commit({"a.py": "x = 1\n"})
    result = project.json("long-eval", "benchmark", "--suite", "all", "--enforce-gates")
    static, learned = scores(result).values()
    assert (result["gate"], result["model"], result["not_run"]) == ("passed", None, [])
    assert static["by_kind"]["recurring"]["found"] == 0 < learned["by_kind"]["recurring"]["found"]
    assert static["by_kind"]["analyzer"] == learned["by_kind"]["analyzer"]
    assert static["found"] >= 14 and learned["found"] >= 15
    assert static["false_positives"] == learned["false_positives"] == 0
    assert learned["by_kind"]["semantic"]["found"] == learned["by_kind"]["cross-file"]["found"] == 0
    assert learned["true_leads"] >= 4

    saved = result["report"]
    assert saved["json_file"].startswith(".muscle/reports/release_evidence/")
    assert json.loads((project.root / saved["json_file"]).read_text()) == result
    page = (project.root / saved["markdown_file"]).read_text()
    for fact in (VERSION, result["suite"]["digest"], "Model: none", "model-labelled"):
        assert fact in page
    for table in ("findings", "rules", "cache", "review_runs", "borrowed", "links"):
        assert project.query(f"SELECT count(*) FROM {table}") == [(0,)]
    assert project.git("status", "--porcelain") == "" and tree(project.home) == {}
    assert "PASS  learned against static" in project.run("diagnosis").stdout


def test_a_worse_strategy_fails_the_gate(project):
    worse = ("long-eval", "benchmark", "--suite", "core-review")
    worse += ("--baseline", "learned", "--candidate", "static")
    result = project.json(*worse, "--enforce-gates", status=1)
    assert result["gate"] == "failed"
    assert result["comparisons"][0]["axes"]["recall"] == "regression"
    assert (
        "Gate: failed, enforced" in (project.root / result["report"]["markdown_file"]).read_text()
    )
    assert "With --enforce-gates, this exits 1" in project.run(*worse, "--no-enforce-gates").stdout
    project.error(*worse, "--enforce-gates", "--no-history")
    unlearned = project.json(*worse, "--no-history")
    assert len({score["found"] for score in unlearned["scores"]}) == 1


def test_a_model_joins_by_default_is_paid_for_each_time_and_is_named(project, model):
    model.script = lambda request: [MAP_BUG] * (MAP_BUG["quote"] in request.prompt)
    first, second = (project.json(*ONE_CASE, "--enforce-gates") for _ in range(2))
    assert [(c["baseline"], c["candidate"]) for c in first["comparisons"]] == [
        ("static", "learned"),
        ("learned", "minimal"),
    ]
    assert scores(first)["minimal"]["found"] == scores(first)["learned"]["found"] + 1
    assert [score["tokens"] for score in first["scores"]] == [0, 0, 220]
    assert second["tokens_used"] == 220 and len(model.requests) == 4
    assert project.query(
        "SELECT job_id, count(*) FROM model_calls GROUP BY 1 ORDER BY min(id)"
    ) == [(each["report"]["id"], 2) for each in (first, second)]
    assert first["model"] == {"name": "scripted", "provider": "openai", "endpoint_kind": "loopback"}
    evidence = b"".join(tree(project.root / ".muscle/reports").values()).decode()
    assert model.url not in evidence and "dummy-key" not in evidence


def test_a_pack_reaches_the_candidate_alone_and_the_projects_own_memory_neither(project, model):
    project.run("rules", "add", "Zebras are never cached")
    project.env["MUSCLE_MODEL"] = "MiniMax-M2.7"
    [own] = project.json("model", "packs", "install", "--pack-id", "minimax-m27-core")["packs"]
    result = project.json("long-eval", "benchmark", "--suite", "model-pack", "--limit", "1")
    assert list(scores(result)) == ["minimal", "model-pack"]
    packs = {p["id"]: p for p in project.json("model", "packs", "list")["packs"]}
    assert not packs["minimax-m3-core"]["installed"]
    sent = [request.system + request.prompt for request in model.requests]
    tried = packs["minimax-m3-core"]["lessons"]
    assert [any(lesson in text for lesson in tried) for text in sent] == [False, False, True, True]
    assert not any(words in text for words in ["Zebras", *own["lessons"]] for text in sent[:2])
    assert "was given to MiniMax-M2.7" in result["warnings"][0]


def test_a_model_that_only_adds_noise_fails_and_a_second_opinion_mends_it(project, model):
    model.script = lambda request: verdict("refuted") if request.refutes else [NO_BUG]
    noisy = project.json(*ONE_CASE, "--candidate", "legacy", "--enforce-gates", status=1)
    assert scores(noisy)["minimal"]["false_positives"] == 1  # Once, although in both twins.
    names = ("--baseline", "legacy", "--candidate", "review-smart")
    [comparison] = project.json(*ONE_CASE, *names, "--enforce-gates")["comparisons"]
    assert comparison["candidate"] == "moderate"
    assert comparison["reasons"] == ["It takes 440 more tokens, offset by 1 fewer false positive."]


def test_tokens_that_the_server_does_not_count_are_not_taken_for_none(project, model):
    model.script = Raw(200, {"choices": completion('{"findings": []}').body["choices"]})
    result = project.json(*ONE_CASE, "--candidate", "minimal", "--enforce-gates", status=1)
    assert scores(result)["minimal"]["tokens"] is None
    assert "2 more requests" in result["comparisons"][0]["reasons"][0]


def test_an_incomplete_review_is_no_result_and_no_evidence(project, model):
    model.script = Raw(401, {"error": {"message": "no"}})
    arguments = ("--suite", "core-review", "--no-history", "--baseline", "minimal")
    result = project.json("long-eval", "benchmark", *arguments, "--enforce-gates", status=3)
    assert (result["gate"], result["comparisons"], result["suite"]["cases"]) == ("undecided", [], 0)
    assert [gap["reason"][:9] for gap in result["not_run"]] == ["the minim"] * 3 + ["not tried"] * 2
    assert not (project.root / ".muscle/reports/release_evidence").exists()


def test_what_cannot_be_compared_is_refused_by_name(project):
    def refusal(*arguments, status=2):
        return project.error("long-eval", "benchmark", *arguments, status=status)

    assert refusal("--candidate", "review-comprehensive", status=3)["code"] == "NO_MODEL"
    assert "--candidate moderate" in refusal("--candidate", "review-fix-verify")["hint"]
    assert "both `minimal`" in refusal("--baseline", "legacy", "--candidate", "minimal")["message"]
    assert "--clones" in refusal("--aacr", "a.json")["message"]


def test_without_init_the_evidence_goes_outside_the_project(uninitialised):
    saved = uninitialised.json(*ONE_CASE)["report"]
    paths = [Path(saved[key]) for key in ("json_file", "markdown_file")]
    assert all(path.is_absolute() and path.is_file() for path in paths) and not saved["listed"]
    assert [path.name for path in uninitialised.root.iterdir()] == [".git"]
    for path in paths:
        path.unlink()


def test_a_cancelled_benchmark_leaves_nothing_behind(project, model):
    model.gate.clear()
    job = project.json(*ONE_CASE, "--shadow")["job_id"]
    until(lambda: model.requests)
    project.run("abort", job)
    assert project.json("probe", "--job-id", job)["jobs"][0]["state"] == "cancelled"
    assert tree(project.address.scratch) == {}
    assert project.json("long-eval", "reports")["reports"] == []


def comment(path, first, last, **more):
    words = {"is_ai_comment": True, "note": "It is wrong.", "category": "Code Defect"}
    return words | {"path": path, "side": "right", "from_line": first, "to_line": last} | more


def entry(name, base, head, comments):
    commits = {"source_commit": base, "target_commit": head, "project_main_language": "Python"}
    return commits | {"githubPrUrl": f"https://github.com/example/{name}", "comments": comments}


def test_aacr_entries_are_scored_by_place_and_those_that_cannot_run_are_named(
    project, make_project
):
    clone = make_project("clones/example__shop", init=False)
    fork = clone.commit({"old.py": "print(unknown)\n"})
    head = clone.commit({"new.py": "a = 1\nb = missing\n" + "\n" * 8 + "c = a\n\n\nd = absent\n"})
    clone.git("checkout", "-q", fork)
    base = clone.commit({"later.py": "x = 1\n"})
    comments = [comment("new.py", 3, 1), comment("new.py", 11, 11, category="Performance")]
    comments += [comment("old.py", 1, 1, side="left", note="x" * 1_200_000)]
    entries = [entry("shop/pull/1", base, head, comments)]
    options = ("long-eval", "benchmark", "--aacr", "set.json", "--clones", clone.root.parent)
    before = tree(clone.root)

    project.write("set.json", json.dumps(entries))
    result = project.json(*options)
    static = scores(result)["static"]
    assert static["by_kind"] == {
        "Code Defect": {"found": 1, "bugs": 1},
        "Performance": {"found": 0, "bugs": 1},
    }
    assert [(place["file"], place["line"]) for place in static["false_alarms"]] == [("new.py", 14)]
    assert result["warnings"] == ["Comments on removed code or on no line are left out: 1."]
    assert tree(clone.root) == before

    entries += [
        entry("shop/pull/2", base, "f" * 40, comments),
        entry("gone/pull/3", base, head, []),
    ]
    project.write("set.json", json.dumps(entries))
    partial = project.json(*options, status=3)
    assert [gap["case"] for gap in partial["not_run"]] == ["example/shop#2", "example/gone#3"]
    assert (scores(partial)["static"]["bugs"], partial["gate"]) == (2, "undecided")

    for text in ("{", "[]", json.dumps([entry("shop/pull/1", "--help", head, comments[:1])])):
        project.write("set.json", text)
        assert project.error(*options)["code"] == "INVALID_DATASET"
    shutil.rmtree(clone.root.parent)
    assert project.error(*options)["code"] == "TARGET_NOT_FOUND"
