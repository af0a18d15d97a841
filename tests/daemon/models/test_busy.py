"""A server that is busy is waited for, by all requests together."""

import time

import pytest

from muscle_daemon.models import providers
from tests.support.agent import write_bundles
from tests.support.model import Raw, error
from tests.support.project import reasons


def gemini(quota, delay):
    details = [
        {
            "@type": "type.googleapis.com/google.rpc.QuotaFailure",
            "violations": [{"quotaId": quota}],
        },
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]
    words = "You exceeded your current quota, please check your plan and billing details."
    return Raw(429, [{"error": {"code": 429, "message": words, "details": details}}])


def busy_for(model, seconds, response):
    """Script a server that is busy from its first request, and return the times of its refusals."""
    refused = []

    def script(_):
        if refused and time.monotonic() - refused[0] > seconds:
            return []
        refused.append(time.monotonic())
        return response

    model.script = script
    return refused


@pytest.mark.long
@pytest.mark.parametrize(
    ("bundles", "response"),
    [(12, error(529, "Overloaded")), (1, error(429, "rate limit exceeded (1002)"))],
)
def test_a_few_busy_seconds_do_not_end_a_review(project, model, bundles, response):
    write_bundles(project, bundles, "model: {concurrency: 4}")
    refused = busy_for(model, 4, response)
    assert project.review("-i", "minimal")["status"] == "complete"
    # The pauses are 1, 2 and 4 seconds, and no request is sent during one.
    assert 1 <= len(refused) <= 3 * min(bundles, 4)


def test_a_server_that_stays_busy_is_given_up(project, model):
    write_bundles(project, 12, "model: {concurrency: 4, timeout_seconds: 2}")
    model.script = error(529, "Overloaded")
    failed = reasons(project.review("-i", "minimal", status=3), "failed")
    assert len(failed) == 12 and all("Overloaded" in reason for reason in failed.values())
    assert len(model.requests) <= 12


def test_geminis_limit_for_the_minute_is_waited_out_and_that_for_the_day_is_not(project, model):
    write_bundles(project, 1)
    refused = busy_for(model, 2.5, gemini("GenerateRequestsPerMinutePerProjectPerModel", "3s"))
    assert project.review("-i", "minimal", "--no-db")["status"] == "complete" and len(refused) == 1
    model.script = gemini("GenerateRequestsPerDayPerProjectPerModel", "3s")
    report = project.review("-i", "minimal", status=3)
    assert "spent" in reasons(report, "failed")["m0.py"] and len(model.requests) == 3


def test_the_pauses_last_a_minute_in_all_and_start_afresh_later(monkeypatch):
    breaker, now = providers.Breaker(), 1000.0
    monkeypatch.setattr(providers.time, "monotonic", lambda: now)
    while breaker.back_off(None, 60):
        now = breaker.not_before
    assert now == pytest.approx(1060) and breaker.pauses <= 7
    # A job that was cancelled during a pause must not use up the patience of a later one.
    now += 600
    assert breaker.back_off(None, 60) and breaker.not_before - now < 2
