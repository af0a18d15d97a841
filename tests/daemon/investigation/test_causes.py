"""The model's part: its rounds, its failures, and the checking of what it claims."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muscle_daemon.domain.tool import clipped
from tests.daemon.investigation.scripting import (
    PRICES,
    SHOP,
    call,
    calls,
    cause,
    causes,
    cite,
    lifeline,
)
from tests.support.model import Raw, completion
from tests.support.project import tree

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture
def shop(project):
    project.commit(SHOP)
    return project


def offers_calls(request):
    return "calls" in request.body["response_format"]["json_schema"]["schema"]["properties"]


def test_the_model_looks_and_then_ranks_causes(shop, model):
    read = call("read", path="shop/cart.py")
    model.in_turn(
        calls(read),
        json.dumps({"causes": [], "calls": [read, call("search", pattern="RATES")]}),
        "<think>Enough.</think>" + causes(cause(), cause(title="Second", confidence="sure")),
    )
    report = lifeline(shop, "tax_rate fails", "-m", "bigger")
    assert [(c["rank"], c["title"], c["confidence"]) for c in report["causes"]] == [
        (1, "Unknown region", "high"),
        (2, "Second", "low"),
    ]
    ranking = report["ranking"]
    assert (ranking["rounds"], ranking["hit_bounds"], report["tokens_used"]) == (3, False, 330)
    assert [bool(lookup["refusal"]) for lookup in ranking["lookups"]] == [False, True, False]
    assert {request.body["model"] for request in model.requests} == {"bigger"}
    assert "4|def tax_rate(region):" in model.requests[0].prompt
    assert model.requests[-1].prompt.count("4|def checkout") == 1
    for before, after in itertools.pairwise(model.requests):
        assert after.prompt.startswith(before.prompt)
        assert after.body["messages"][0] == before.body["messages"][0]
    assert shop.query("select distinct stage from model_calls") == [("investigate",)]
    shown = shop.run("lifeline", "-p", "tax_rate fails").stdout
    assert "1. Unknown region [high confidence]" in shown and "shop/prices.py:7" in shown
    assert "To confirm (not run): Try `us`." in shown


@pytest.mark.parametrize(("intensity", "rounds", "most"), [("minimal", 2, 4), ("moderate", 6, 6)])
def test_intensity_bounds_rounds_and_calls(shop, model, intensity, rounds, most):
    fresh = itertools.count()

    def eager(request):
        made = [call("search", pattern=f"x{next(fresh)}") for _ in range(9)]
        return calls(*made) if offers_calls(request) else causes(cause())

    model.script = eager
    report = lifeline(shop, "Why?", "-i", intensity)
    assert len(model.requests) == rounds and report["ranking"]["hit_bounds"]
    assert len(report["ranking"]["lookups"]) == (rounds - 1) * most
    assert f"{9 - most} more calls were over the limit" in model.requests[-1].prompt
    assert len(report["causes"]) == 1


def test_the_transcript_is_bounded(shop, model):
    shop.write("big.txt", ("é" * 90 + "\n") * 2000)
    starts = itertools.count(1)

    def greedy(request):
        made = [call("read", path="big.txt", start=next(starts)) for _ in range(6)]
        return calls(*made) if offers_calls(request) else causes()

    model.script = greedy
    lifeline(shop, "Why?")
    first, last = (len(model.requests[index].prompt.encode()) for index in (0, -1))
    assert len(model.requests) == 3
    assert 79_000 < last - first < 80_300


@given(st.lists(st.text(max_size=40), max_size=40), st.integers(60, 400))
def test_a_clipped_text_fits_and_accounts_for_every_line(rows, size):
    text = "\n".join(["first", *rows])
    result = clipped(text, size)
    assert len(result.encode()) <= size
    if result != text:
        *kept, mark = result.split("\n")
        lines = text.split("\n")
        assert kept == lines[: len(kept)]
        assert mark == f"[cut: {len(lines) - len(kept)} more lines]"


def test_citations_are_placed_or_dropped(shop, model):
    shop.write(".env", "REGION=somewhere\n")
    invented = [
        cite(quote="return RATES.get(region)"),
        cite(file="shop/none.py"),
        cite(file=".env", line=1, quote="REGION=somewhere"),
        cite(line=2, quote=":"),
        cite(quote=""),
        "shop/prices.py:7",
    ]
    real = [cite(line=90), cite("cart.py", 1, "4|def checkout(items,\n region):")]
    model.script = causes(cause(*invented), cause(*real, invented[0], title="Real"), "junk")
    report = lifeline(shop, "Why?")
    [kept] = report["causes"]
    assert (kept["rank"], kept["title"]) == (1, "Real")
    assert [(c["file"], c["line"], c["quote"]) for c in kept["citations"]] == [
        ("shop/prices.py", 7, "    return RATES[region]"),
        ("shop/cart.py", 4, "def checkout(items, region):"),
    ]
    assert (report["ranking"]["dropped_causes"], report["ranking"]["dropped_citations"]) == (2, 7)
    model.script = causes(cause(*invented))
    shown = shop.run("lifeline", "-p", "tax_rate").stdout
    assert "no cause whose citations held" in shown and "def tax_rate" in shown


def test_cited_commits_are_checked(shop, model):
    commit = shop.commit({"shop/prices.py": PRICES.replace("not region", "False")})
    model.script = causes(
        cause({"commit": commit[:9]}),
        cause({"commit": commit, "quote": "if not region:"}),
        cause({"commit": commit, "quote": "if never written:"}),
        cause({"commit": "1234567890ab"}, {"commit": "HEAD"}),
    )
    report = lifeline(shop, "Why?", "--history")
    cited = [(c["citations"][0]["commit"], c["citations"][0]["quote"]) for c in report["causes"]]
    assert cited == [(commit, None), (commit, "if not region:")]
    assert lifeline(shop, "Why?")["causes"] == []


def test_text_is_masked_bounded_and_never_run(shop, model, tmp_path):
    mark = tmp_path / "mark"
    words = {
        "title": f"\a\x1b[2J{TOKEN}",
        "explanation": "long " * 9000,
        "confirm": f"touch {mark}",
    }
    model.in_turn(calls(call("search", pattern=TOKEN)), causes(cause(**words)))
    report = lifeline(shop, f"With \x1b[31m{TOKEN}\x1b[0m and dummy-key-for-tests it fails")
    [found] = report["causes"]
    assert found["title"] == "\\x07[MASKED]" and len(found["explanation"]) == 2000
    assert not mark.exists()
    assert "With [MASKED] and [MASKED] it fails" in model.requests[0].prompt
    shop.stop()
    assert not [name for name, data in tree(shop.root).items() if TOKEN.encode() in data]


@pytest.mark.long
@pytest.mark.parametrize(
    ("reply", "reason", "saved"),
    [
        (Raw(401, {"error": {"message": "no"}}), "the key was refused", 0),
        ("It is probably the cache.", "not the JSON", 0),
        ('{"calls": []}', "not the JSON", 0),
        (completion(causes(cause(), cause())[:-30], "length"), "cut off", 1),
        (completion(calls(call("list")), "length"), "cut off", 0),
        (calls(call("list")), "instead of answering", 0),
    ],
)
def test_a_failing_model_is_incomplete_and_keeps_the_evidence(shop, model, reply, reason, saved):
    model.script = reply
    report = lifeline(shop, "tax_rate fails", status=3)
    assert (report["status"], report["ranking"]["state"]) == ("incomplete", "failed")
    assert reason in report["ranking"]["reason"] and len(report["causes"]) == saved
    assert report["evidence"]["places"][0]["file"] == "shop/prices.py"
    assert "Incomplete investigation. The model failed" in shop.run("diagnosis", status=3).stdout


def test_a_failed_job_resumes_with_its_options(shop, model):
    model.script = Raw(401, {"error": {"message": "no"}})
    job = lifeline(shop, "tax_rate", "-m", "bigger", "-t", "shop", status=3)["session_id"]
    model.script = causes(cause())
    report = shop.json("resume", job)
    assert (report["target_path"], report["ranking"]["model"]) == ("shop", "bigger")
    assert len(report["causes"]) == 1


def test_naming_a_model_without_a_provider_is_not_silent(shop):
    assert "--model was not used" in shop.run("lifeline", "-p", "x", "-m", "big").stderr
