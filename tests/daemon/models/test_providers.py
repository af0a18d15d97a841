"""Each provider's wire format and failures, against the scripted server."""

import json
import socket
import time

import pytest

from tests.support.model import Raw, claim, completion, error
from tests.support.project import CLEAN, places, reasons

FOUND = [claim("a.py", 2, "sum(prices)")]
ANSWER = json.dumps({"findings": FOUND})


@pytest.fixture(autouse=True)
def code(project):
    project.write("a.py", CLEAN)


def many_files(project, count=12, concurrency=1):
    project.configure(f"review: {{bundle_bytes: 500}}\nmodel: {{concurrency: {concurrency}}}")
    for number in range(count):
        project.write(f"m{number}.py", CLEAN + "#" * 400)


def test_the_request_for_each_provider(project, make_model):
    model = make_model()
    model.script = FOUND
    bearer, key = (
        {"authorization": "Bearer dummy"},
        {"x-api-key": "dummy", "anthropic-version": "2023-06-01"},
    )
    minimax = {"MUSCLE_PROVIDER": "minimax", "MINIMAX_API_KEY": "dummy"}
    cases = [
        (
            model.env | {"MUSCLE_API_KEY": "dummy"},
            "/v1/chat/completions",
            bearer,
            {"max_tokens", "response_format", "stream_options"},
        ),
        (
            minimax | {"MUSCLE_BASE_URL": model.url + "/v1"},
            "/v1/chat/completions",
            bearer,
            {"max_completion_tokens", "stream_options"},
        ),
        (
            minimax | {"ANTHROPIC_BASE_URL": model.url + "/anthropic"},
            "/anthropic/v1/messages",
            key,
            {"max_tokens", "system", "thinking"},
        ),
        (
            {
                "MUSCLE_PROVIDER": "anthropic",
                "ANTHROPIC_API_KEY": "dummy",
                "MUSCLE_BASE_URL": model.url + "/v1/",
            },
            "/v1/messages",
            key,
            {"max_tokens", "system", "output_config"},
        ),
    ]
    for env, path, headers, fields in cases:
        report = project.review(env=env | {"HTTP_PROXY": "http://127.0.0.1:1"})
        assert (places(report), report["tokens_used"]) == ([("a.py", 2)], 110)
        request = model.requests[-1]
        assert request.path == path and request.headers.items() >= headers.items()
        assert request.body.keys() == {"model", "messages", "stream", *fields}
    assert "maxItems" not in json.dumps(request.body["output_config"])
    assert model.requests[1].body["model"] == "MiniMax-M3"
    assert model.requests[2].body["thinking"] == {"type": "adaptive"}
    usage = project.query(
        "SELECT provider, outcome, input_tokens, cached_tokens, output_tokens FROM model_calls"
    )
    assert usage[0] == ("openai", "ok", 100, None, 10) and usage[3] == (
        "anthropic",
        "ok",
        100,
        40,
        10,
    )


def test_hopeless_failures_stop_the_job_at_once(project, model):
    many_files(project)
    failures = [
        (error(401, "Incorrect API key dummy-key-for-tests"), "key was refused"),
        (Raw(200, {"base_resp": {"status_code": 2049, "status_msg": "invalid api key"}}), "region"),
        (error(500, "insufficient balance (1008)"), "spent"),
        (error(429, "usage limit, resets at 2027-01-01T15:00:00Z (2056)"), "2027-01-01T15:00:00Z"),
        (error(429, "No more.", code="insufficient_quota"), "spent"),
        (error(200, "No credit.", code=402), "spent"),
        (error(400, "invalid chat setting (2013)"), "rejected"),
        (Raw(404, "<html>Not found</html>"), "address"),
        (Raw(307, "", [("location", model.url + "/elsewhere")]), "address"),
        (error(429, "Slow down.", [("retry-after", "3600")]), "3600 seconds"),
    ]
    for count, (model.script, words) in enumerate(failures, 1):
        report = project.review(status=3)
        assert (report["status"], len(model.requests)) == ("incomplete", count)
        assert len(reasons(report, "failed")) == 13 and words in reasons(report, "failed")["a.py"]
        assert "dummy-key" not in json.dumps(report)
    text = project.run("review", status=3).stdout
    assert "Incomplete" in text and "No findings" not in text


def test_passing_failures_are_retried(project, model):
    now = [("retry-after", "0")]
    failures = [
        error(529, "Overloaded", now),
        error(200, "Upstream died", now, code=502),
        Raw(200, {"base_resp": {"status_code": 1002, "status_msg": "rate"}}, now),
        Raw(200, {"choices": []}),
        Raw(502, "<html>Bad gateway</html>", now),
        "I see no JSON here.",
    ]
    for failure in failures:
        model.in_turn(failure, FOUND)
        report = project.review("--no-db")
        assert (places(report), report["coverage"]["model_requests"]) == ([("a.py", 2)], 2)


def test_retry_after_is_honoured(project, model):
    times = []

    def script(_):
        times.append(time.monotonic())
        return error(429, "Slow down.", [("retry-after", "2")]) if len(times) == 1 else []

    model.script = script
    assert project.review()["status"] == "complete"
    assert times[1] - times[0] >= 2


def test_retries_are_bounded_for_one_file_and_for_many(project, model):
    model.script = error(429, "Slow down.", [("retry-after", "0")])
    assert project.review(status=3)["coverage"]["model_requests"] == 3
    many_files(project, count=60, concurrency=4)
    assert project.review(status=3)["coverage"]["model_requests"] <= 16


def test_a_broken_reply_never_reads_as_no_findings(project, model):
    project.configure("model: {retries: 0}")
    replies = [
        "Looks good to me!",
        "",
        "{}",
        '{"findings": null}',
        '{"findings": ["division by zero"]}',
        completion('{"findings": []}', "length"),
        completion('<think>Perhaps {"findings": []}'),
        completion(None, "content_filter"),
        completion('{"findings": []}', refusal="I cannot."),
        Raw(200, "not JSON"),
        Raw(200, {"choices": [{"message": 5}], "usage": "much"}),
        Raw(200, {"base_resp": {"status_code": 1026, "status_msg": "sensitive"}}),
    ]
    for model.script in replies:
        assert "a.py" in reasons(project.review(status=3), "failed"), model.script
    model.script = FOUND
    assert places(project.review()) == [("a.py", 2)]


def test_one_refused_bundle_does_not_stop_the_others(project, model):
    many_files(project, count=3)
    model.script = lambda request: (
        completion(None, "content_filter") if "m1.py" in request.files else []
    )
    assert list(reasons(project.review(status=3), "failed")) == ["m1.py"]
    model.script = []
    assert project.review()["coverage"]["model_requests"] == 1


def test_what_was_finished_in_a_cut_off_reply_is_kept(project, model):
    model.script = completion(ANSWER[:-2] + ', {"file": "a.py", "li', "length")
    report = project.review(status=3)
    assert places(report) == [("a.py", 2)] and "cut off" in reasons(report, "failed")["a.py"]


@pytest.mark.parametrize(
    "failure",
    [
        error(400, "invalid params, context window exceeds limit (2013)"),
        error(400, "Too much.", type="exceed_context_size_error"),
        completion('{"findings": [', "length"),
    ],
)
def test_a_request_that_is_too_large_is_halved(project, model, failure):
    project.write("a.py", CLEAN + "x = 1\n" * 200)
    model.script = lambda r: (
        failure if r.prompt.count("\n") > 150 else FOUND * ("prices" in r.prompt)
    )
    for _ in ("asked", "cached"):
        report = project.review()
        assert (report["status"], places(report)) == ("complete", [("a.py", 2)])
    assert report["coverage"]["model_requests"] == 0


def test_a_prompt_that_the_server_cut_silently_is_not_covered(project, model):
    project.write("a.py", CLEAN + "some_long_name = 1000000\n" * 1500)

    def script(request):
        usage = {"prompt_tokens": min(len(request.prompt) // 3, 4096), "completion_tokens": 5}
        return Raw(200, completion('{"findings": []}').body | {"usage": usage})

    model.script = script
    assert project.review()["coverage"]["model_requests"] > 1


def test_rejected_parameters_are_adapted(project, model):
    def script(request):
        if "max_tokens" in request.body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        return (
            error(400, "response_format is unavailable")
            if "response_format" in request.body
            else FOUND
        )

    model.script = script
    assert places(project.review()) == [("a.py", 2)]


def test_a_silent_or_absent_server(project, model):
    project.configure("model: {timeout_seconds: 0.3, retries: 0}")
    model.gate.clear()
    assert "no reply within" in reasons(project.review(status=3), "failed")["a.py"]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {"MUSCLE_BASE_URL": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"}
        project.configure("model: {retries: 0}")
        assert "cannot reach" in reasons(project.review(status=3, env=env), "failed")["a.py"]


def test_an_unknown_stop_reason_is_no_answer(project, model):
    project.configure("model: {retries: 0}")
    text = '{"findings": []}'
    for provider, model.script in [
        ("openai", completion(text, "schema_enforcement_failed")),
        ("anthropic", Raw(200, {"content": text, "stop_reason": "schema_enforcement_failed"})),
        ("ollama", Raw(200, {"message": {"content": text}, "done": True, "done_reason": "unload"})),
    ]:
        report = project.review(status=3, env={"MUSCLE_PROVIDER": provider})
        assert "the model stopped with" in reasons(report, "failed")["a.py"]


@pytest.mark.long
@pytest.mark.parametrize("window", [8192, 16384])
@pytest.mark.parametrize(
    "complaint",
    [
        "This model's maximum context length is {window} tokens. However, you requested {total} "
        "tokens ({prompt} in the messages, {limit} in the completion).",
        "'max_tokens' or 'max_completion_tokens' is too large: {limit}. This model's maximum "
        "context length is {window} tokens and your request has {prompt} input tokens.",
        "input length and `max_tokens` exceed context limit: {prompt} + {limit} > {window}",
    ],
)
def test_a_small_window_lowers_the_output_limit_first(project, model, window, complaint):
    def script(request):
        prompt, limit = len(request.system + request.prompt) // 3, request.body["max_tokens"]
        counts = {"window": window, "prompt": prompt, "limit": limit, "total": prompt + limit}
        return error(400, complaint.format(**counts)) if prompt + limit > window else FOUND

    model.script = script
    assert places(project.review("-i", "minimal")) == [("a.py", 2)]
    first, second = model.requests
    assert first.prompt == second.prompt


def test_an_address_with_a_query(project, model):
    model.script, query = FOUND, "?api-version=2024-10-21"
    deployment = "/openai/deployments/big"
    for provider, given, asked in [
        ("openai", deployment, f"{deployment}/chat/completions"),
        ("openai", f"{deployment}/chat/completions", f"{deployment}/chat/completions"),
        ("anthropic", "/anthropic/v1/", "/anthropic/v1/messages"),
        ("ollama", "/v1", "/api/chat"),
    ]:
        env = {"MUSCLE_PROVIDER": provider, "MUSCLE_BASE_URL": model.url + given + query}
        assert places(project.review("--no-db", env=env)) == [("a.py", 2)]
        assert model.requests[-1].path == asked + query
    assert model.requests[0].headers["api-key"] == model.env["MUSCLE_API_KEY"]
    refused = project.error("review", env={"MUSCLE_BASE_URL": f"{model.url}{query}&api-key=hidden"})
    assert "credentials" in refused["message"] and "hidden" not in json.dumps(refused)
