"""Second opinions, passes and pressure."""

import json

import pytest

from tests.support.model import Raw, claim, verdict
from tests.support.project import places, reasons

CODE = """\
def mean(xs):
    return sum(xs) / len(xs)


def first(xs):
    return xs[0] if xs else None
"""
REAL = claim("a.py", 2, "sum(xs) / len(xs)", title="Division by zero")
FALSE = claim("a.py", 6, "xs[0]", title="Index out of range")


@pytest.fixture(autouse=True)
def code(project):
    project.write("a.py", CODE)


def judging(request):
    if not request.refutes:
        return [REAL, FALSE]
    refuted = {"verdict": "refuted", "reason": "Line 6 tests xs first.", "trigger": "None."}
    confirmed = {"verdict": "confirmed", "reason": "It divides.", "trigger": "mean([])"}
    verdicts = [
        (refuted if "Index" in text else confirmed) | {"claim": number}
        for number, text in enumerate(request.claims, 1)
    ]
    return json.dumps({"verdicts": verdicts[::-1]})


def test_the_refuter_removes_a_false_finding(project, model):
    model.script = judging
    report = project.review("-i", "moderate")
    [kept] = report["issues"]
    assert (kept["line"], kept["second_opinion"]["trigger"]) == (2, "mean([])")
    assert (report["coverage"]["refuted"], report["refuted"]) == (1, [])
    assert [f["line"] for f in project.json("findings", "list")["findings"]] == [2]
    [doubt] = [request for request in model.requests if request.refutes]
    assert len(doubt.claims) == 2 and doubt.prompt.count("2|    return sum(xs)") == 1

    assert "Index" not in project.run("review", "-i", "moderate").stdout
    shown = project.run("review", "-i", "moderate", "--show-refuted").stdout
    assert "REFUTED Index out of range" in shown and "Line 6 tests xs first." in shown
    assert "Trigger: mean([])" in shown and len(model.requests) == 3


def test_a_refuted_finding_fails_no_gate_and_is_doubted_again_when_a_caller_comes(project, model):
    model.script = lambda request: (
        [REAL] * (request.files == ["a.py"])
        if not request.refutes
        else verdict("confirmed", "b.py")
        if "mean([])" in request.prompt
        else verdict("refuted")
    )
    project.review("a.py", "-i", "moderate", "--fail-on", "low")
    project.write("b.py", "from a import mean\n\nmean([])\n")
    project.review("a.py", "-i", "moderate", "--fail-on", "low", status=1)


def test_without_a_second_opinion_the_finding_stays_unconfirmed(project, model):
    project.configure("model: {retries: 0}")
    failures = [
        Raw(500, "down"),
        "It looks wrong to me.",
        '{"verdicts": []}',
        verdict("confirmed"),
        verdict("confirmed", "N/A"),
        verdict("refuted", reason=" "),
        verdict("refuted", reason="n/a"),
        verdict("refuted", "mean([])"),
        verdict("not refuted"),
        verdict("unsure"),
        [],
    ]
    for failure in failures:
        model.script = lambda request, failure=failure: failure if request.refutes else [REAL]
        report = project.review("-i", "moderate", "--no-db", "--fail-on", "high", status=1)
        assert report["issues"][0]["second_opinion"]["verdict"] == "unconfirmed", failure
        assert report["coverage"]["unconfirmed"] == 1
    assert "unconfirmed" in project.run("review", "-i", "moderate").stdout
    model.script = judging
    again = project.review("-i", "moderate")
    assert again["coverage"]["model_requests"] == 1
    stored = project.json("findings", "list")["findings"][0]
    assert project.run("findings", "show", stored["id"]).stdout.count("Trigger: mean([])") == 1


def test_a_verdict_counts_only_for_the_claim_that_it_names(project, model):
    refuted = {"verdict": "refuted", "reason": "Line 6 tests xs first.", "trigger": ""}
    for verdicts, kept in [
        ([refuted | {"claim": 2}], [2]),
        ([refuted], [2, 6]),
        ([refuted | {"claim": 2}] * 2, [2, 6]),
        ([refuted | {"claim": 3}, refuted | {"claim": 0}], [2, 6]),
    ]:
        reply = json.dumps({"verdicts": verdicts})
        model.script = lambda request, reply=reply: reply if request.refutes else [REAL, FALSE]
        report = project.review("-i", "moderate", "--no-db")
        assert sorted(issue["line"] for issue in report["issues"]) == kept, verdicts
        assert report["coverage"]["unconfirmed"] == len(kept)


def test_many_findings_are_doubted_a_dozen_at_a_time(project, model):
    project.write("a.py", "".join(f"value_{n} = {n}\n" for n in range(1, 15)))
    found = [claim("a.py", n, f"value_{n} = {n}", title=f"Wrong {n}") for n in range(1, 15)]
    model.script = lambda r: (
        verdict("confirmed", "x", claims=len(r.claims))
        if r.refutes
        else found * (not r.section("FOUND"))
    )
    assert project.review("-i", "moderate")["coverage"]["unconfirmed"] == 0
    assert sorted(len(r.claims) for r in model.requests if r.refutes) == [2, 12]


def test_a_later_pass_is_told_what_was_found_and_its_repeats_are_merged(project, model):
    def script(request):
        lens = request.section("LENS")
        if request.refutes:
            return verdict("confirmed", "mean([])")
        if "inputs" in lens:
            words = {"title": "Empty list crashes mean by zero division", "category": "security"}
            return [
                claim("a.py", 1, "def mean(xs):\n    return sum(xs)", severity="critical", **words)
            ]
        return [REAL | {"title": "ZeroDivisionError", "quote": "len(xs)"}] if lens else [REAL]

    model.script = script
    report = project.review("-i", "intensive")
    [finding] = report["issues"]
    assert (finding["passes"], finding["severity"], len(finding["also_said"])) == (3, "CRITICAL", 2)
    first, second, third, _ = model.requests
    assert second.section("FOUND") == "- a.py:2: Division by zero"
    assert "ZeroDivisionError" in third.section("FOUND") and "- missed: " in second.section("LENS")
    # They differ only at the end, so that a provider can reuse the rest.
    assert all(r.system == first.system and first.prompt in r.prompt for r in (second, third))


def test_different_defects_on_one_line_are_not_merged(project, model):
    waste = claim("a.py", 2, "sum(xs)", title="The sum walks twice", description="It is slow.")
    rounding = claim("a.py", 2, "sum(xs)", title="The sum loses precision", description="Rounds.")
    answers = {"": [REAL, rounding], "missed": [waste], "inputs": [FALSE]}
    model.script = lambda r: (
        verdict("confirmed", "x", claims=len(r.claims))
        if r.refutes
        else answers[r.section("LENS")[2:].partition(":")[0]]
    )
    assert len(project.review("-i", "intensive", "--no-db")["issues"]) == 4
    answers = {"": [REAL], "missed": [rounding], "inputs": [REAL | {"title": "Zero length"}]}
    found = project.run("review", "-i", "intensive", "--no-db", "-f", "markdown").stdout
    assert found.count("### High") == 2 and "Also put as: Zero length" in found


def test_each_intensity_costs_what_it_says_and_a_failed_pass_is_incomplete(project, model):
    counts = [
        project.review("-i", name, "--no-db")["coverage"]["model_requests"]
        for name in ("minimal", "moderate", "intensive", "exhaustive")
    ]
    assert counts == [1, 2, 3, 5]
    project.configure("review: {intensity: intensive}\nmodel: {retries: 0}")
    model.script = lambda request: "Hm." if "race" in request.section("LENS") else []
    assert list(reasons(project.review(status=3), "failed")) == ["a.py"]
    model.script = []
    assert project.review()["coverage"]["model_requests"] == 1


def test_pressure_takes_a_focus_and_a_challenge(project, model):
    project.review("-i", "moderate")
    report = project.review("--mode", "pressure")
    plain, _, usual, _ = model.requests
    assert (report["workflow_name"], report["coverage"]["intensity"]) == ("pressure", "moderate")
    assert usual.system != plain.system and "- rollback: " in usual.section("LENS")
    project.review("--mode", "pressure", "-F", "Race, leap seconds", "--challenge", "fragility")
    lens = model.requests[-1].section("LENS")
    assert "Two callers" in lens and "- leap seconds" in lens and "- fragility: " in lens
    assert "rollback" not in lens
    project.review("--mode", "pressure", "--challenge", "ids are unique", "-i", "intensive")
    lenses = {request.section("LENS") for request in model.requests[-3:]}
    assert len(lenses) == 3 and all("ids are unique" in lens for lens in lenses)


def test_pressure_on_a_design_document(project, model):
    project.write("docs/plan.md", "# Plan\n\nWe call `mean()` first.\nThe queue delivers once.\n")
    weak = claim("docs/plan.md", 4, "The queue delivers once.")
    model.script = lambda request: verdict("confirmed", "a retry") if request.refutes else [weak]
    for target in ("docs/plan.md", "docs"):
        assert places(project.review(target, "--mode", "pressure")) == [("docs/plan.md", 4)]
    request = model.requests[0]
    assert "design document" in request.system and "len(xs)" in request.section("CALLEES")


def test_options_that_could_do_nothing_are_refused(project):
    for options in (["--focus", "race"], ["--challenge", "x"], ["--show-refuted"]):
        project.error("review", *options)
    project.run("review", "-i", "moderate", "--show-refuted", "-f", "sarif", status=2)
    project.error("review", "--mode", "pressure", "--focus", " ,")
    report = project.review("--mode", "pressure", status=3)
    assert "pressure needs a model" in reasons(report, "failed")["."]
