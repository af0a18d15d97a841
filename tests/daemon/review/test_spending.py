"""Estimates, budgets, and work that is paid for once."""

import json

from tests.support.model import Raw, claim, completion, verdict
from tests.support.project import BUG, CLEAN, reasons, until


def counted(request):
    text = verdict("confirmed", "x") if request.refutes else '{"findings": []}'
    size = len((request.system + request.prompt).encode()) // 3
    usage = {"prompt_tokens": size, "completion_tokens": 40}
    return Raw(200, completion(text).body | {"usage": usage})


def fill(project, count=8):
    for number in range(count):
        project.write(f"m{number}.py", CLEAN + f"# filler {number}\n" * 150)


def test_an_estimate_calls_nothing_and_matches_the_review(project, model):
    fill(project)
    project.configure("review: {bundle_bytes: 5000}")
    model.script = counted
    report = project.review("--estimate")
    guess = report["estimate"]
    assert (report["status"], model.requests, guess["cost_usd"]) == ("estimate", [], None)
    assert "price unknown" in project.run("review", "--estimate").stdout
    assert project.query("SELECT count(*) FROM review_runs") == [(0,)]
    project.review()
    assert guess["requests"] == len(model.requests) > 1
    assert project.query("SELECT sum(input_tokens) FROM model_calls") == [(guess["input_tokens"],)]

    project.write("m0.py", CLEAN + "# other  0\n" * 150)
    project.run("settings", "set", "model.prices", '{"scripted": {"input": 2, "output": 10}}')
    later = project.review("--estimate")["estimate"]
    assert (later["requests"], later["cached_requests"]) == (1, guess["requests"] - 1)
    assert later["cost_usd"] == round((later["input_tokens"] * 2 + 40 * 10) / 1e6, 6)
    deep = project.review("--estimate", "-i", "intensive")["estimate"]["stages"]
    assert [stage["requests"] for stage in deep] == [3 * guess["requests"], guess["requests"]]


def test_an_estimate_never_passes_for_a_review(project, model):
    project.error("review", "--estimate", "--fail-on", "high")
    project.run("review", "--estimate", "--format", "sarif", status=2)
    error = project.error("review", "--estimate", env={"MUSCLE_PROVIDER": "none"}, status=3)
    assert error["code"] == "NO_MODEL"


def test_a_budget_stops_cleanly_with_the_riskiest_files_done(project, model):
    fill(project)
    project.commit({"tests/test_auth.py": CLEAN, "x.py": BUG, "z/login.py": "password = ask()\n"})
    project.write("m7.py", CLEAN + "# mended\n" * 150)
    project.git("commit", "-qam", "Fix the crash in totals")
    model.script = counted
    report = project.review("--budget", "7k", status=3)
    sent = [name for request in model.requests for name in request.files]
    assert report["status"] == "incomplete" and 0 < report["tokens_used"] <= 7000
    assert set(sent[:3]) == {"x.py", "z/login.py", "m7.py"}
    left = reasons(report, "failed")
    assert len(left) + len(sent) == 11 and "budget of 7,000 tokens" in left["tests/test_auth.py"]

    # The same command goes on from there.
    project.review("--budget", "7k", status=3)
    again = [name for request in model.requests for name in request.files]
    assert len(again) == len(set(again)) > len(sent)
    assert project.review()["status"] == "complete"
    assert sum(len(request.files) for request in model.requests) == 11


def test_a_budget_too_small_for_anything_or_for_the_second_opinion(project, model):
    project.write("a.py", CLEAN)
    assert (
        "alone needs about" in reasons(project.review("--budget", "10", status=3), "failed")["a.py"]
    )
    assert not model.requests
    answer = json.dumps({"findings": [claim("a.py", 2, "sum(prices)")]})
    usage = {"prompt_tokens": 1500, "completion_tokens": 1000}
    model.script = Raw(200, completion(answer).body | {"usage": usage})
    report = project.review("--budget", "6000", "-i", "moderate", status=3)
    assert report["issues"][0]["second_opinion"]["verdict"] == "unconfirmed"
    assert [gap["stage"] for gap in report["coverage"]["failed"]] == ["refute"]


def test_a_budget_in_dollars_needs_a_price_and_holds_without_counts(project, model):
    fill(project)
    assert "price of scripted" in project.error("review", "--budget", "$1")["message"]
    for bad in ("0", "-5", "lots", "1.5", "$"):
        project.error("review", f"--budget={bad}")
    project.run("settings", "set", "model.prices", "{scripted: {input: 1000, output: 0}}")
    model.script = Raw(200, {"choices": completion('{"findings": []}').body["choices"]})
    assert project.review("--budget", "5.50usd", status=3)["coverage"]["model_requests"] == 2


def test_identical_reviews_at_once_share_their_requests_even_if_they_store_nothing(project, model):
    project.write("a.py", CLEAN)
    model.script = lambda r: (
        verdict("confirmed", "x") if r.refutes else [claim("a.py", 2, "prices")]
    )
    model.gate.clear()
    with project.client() as client:
        running = [project.spawn("review", "--no-db", "--json") for _ in range(3)]
        until(lambda: len(client.call("probe")["jobs"]) == 3 and model.requests)
        project.review("--estimate")  # It takes as long as they need to reach the model.
    model.gate.set()
    reports = [json.loads(process.communicate()[0]) for process in running]
    assert [len(report["issues"]) for report in reports] == [1, 1, 1] and len(model.requests) == 1
