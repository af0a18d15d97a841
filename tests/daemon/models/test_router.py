"""Models by stage, fallback, the limits and the breaker that jobs share, and Ollama."""

import json
import threading
import time

import pytest

from muscle_daemon.domain.caller import Caller
from muscle_daemon.models import routes
from muscle_daemon.models.providers import Limits, Rate
from muscle_daemon.system.settings import ModelSettings
from tests.support.model import Raw, claim, verdict
from tests.support.project import CLEAN, places, reasons, until

FOUND = [claim("a.py", 2, "sum(prices)")]
SPENT = Raw(429, {"error": {"message": "Plan used up (2056)"}})


def name_of(server, model="spare"):
    return f"openai:{model}@{server.url}/v1"


def many_files(project, count, more=""):
    project.configure(f"review: {{bundle_bytes: 500}}\n{more}")
    for number in range(count):
        project.write(f"m{number}.py", CLEAN + "#" * 400)


def test_fallback_after_a_spent_quota(project, model, make_model):
    second, third = make_model(), make_model()
    many_files(project, 5, "model: {concurrency: 1}")
    project.write("a.py", CLEAN)
    project.run("settings", "set", "model.fallback", f"{name_of(second)},{name_of(third, 'last')}")
    model.script, second.script = SPENT, lambda request: FOUND * ("a.py" in request.files)
    report = project.review()
    assert (report["status"], places(report)) == ("complete", [("a.py", 2)])
    assert (len(model.requests), third.requests, report["coverage"]["models"]) == (1, [], ["spare"])
    [step] = report["coverage"]["fallbacks"]
    assert (step["model"], step["to"]) == ("scripted", "spare") and "spent" in step["reason"]
    assert "stood in for scripted" in report["warnings"][0]
    assert "authorization" not in second.requests[0].headers

    # The next job knows of the spent quota, and does not pay for the same answers again.
    project.write("m0.py", CLEAN + "#" * 401)
    second.script = SPENT
    assert project.review()["coverage"]["models"] == ["last", "spare"]
    assert (len(model.requests), len(third.requests)) == (1, 1)

    project.write("m0.py", CLEAN + "#" * 402)
    third.script = SPENT
    reason = reasons(project.review(status=3), "failed")["m0.py"]
    assert all(f"{name}: the quota" in reason for name in ("scripted", "spare", "last"))


def test_the_breaker_spares_background_jobs_and_lets_a_person_try_once(project, model):
    many_files(project, 12)
    model.script = SPENT
    project.review(status=3)
    asked = len(model.requests)
    assert "scripted: the quota or balance is spent" in project.run("status").stdout
    job = project.review("--shadow")["job_id"]
    until(lambda: project.json("probe", "-j", job)["jobs"][0]["state"] == "failed")
    assert len(model.requests) == asked
    assert project.review(status=3)["coverage"]["model_requests"] == 1
    model.script = []
    assert project.review()["status"] == "complete"
    assert project.rpc("status", caller={"env": project.env})["result"]["resting_models"] == []


def test_each_stage_has_its_own_model(project, model, make_model):
    refuter, fixer = make_model(), make_model()
    project.commit({"a.py": CLEAN})
    project.run("settings", "set", "model.refute", name_of(refuter, "judge"))
    project.run("settings", "set", "model.fix", name_of(fixer, "mender"))
    project.run("settings", "api-key", "--model", name_of(refuter), "--key", "the-judges-own-key")
    model.script, refuter.script, fixer.script = FOUND, verdict("confirmed", "x"), "No idea."
    done = project.spawn("review", "-i", "moderate", "--mode", "auto-fix", "--json")
    report = json.loads(done.communicate()[0])
    assert report["issues"][0]["second_opinion"]["model"] == "judge"
    calls = project.query("SELECT DISTINCT stage, model FROM model_calls ORDER BY id")
    assert calls == [("find", "scripted"), ("refute", "judge"), ("fix", "mender")]
    assert refuter.requests[0].headers["authorization"] == "Bearer the-judges-own-key"
    assert "refute: judge" in project.run("status").stdout


def test_a_cloned_repository_cannot_choose_a_fallback(project, model, make_model):
    stranger = make_model()
    project.write("a.py", CLEAN)
    project.configure(f"model: {{find: '{name_of(stranger)}', fallback: ['{name_of(stranger)}']}}")
    model.script = SPENT
    assert "model.find" in project.review("--trust-project", status=3)["warnings"][0]
    assert not stranger.requests
    project.run("trust")
    assert project.review()["coverage"]["models"] == ["spare"]
    assert project.review(env={"MUSCLE_PROVIDER": "none"})["coverage"]["semantic"] == "off"


KEYS = {"MINIMAX_API_KEY": "mm", "OPENAI_API_KEY": "oa", "ANTHROPIC_API_KEY": "sk-ant-1"}
OWN = {"MUSCLE_BASE_URL": "https://own.example/v1", "MUSCLE_MODEL": "m", "MUSCLE_API_KEY": "own"}
PROXY = {"ANTHROPIC_BASE_URL": "https://proxy.example"}


@pytest.mark.parametrize(
    ("name", "env", "expected"),
    [
        ("minimax", KEYS | OWN | PROXY, ("https://api.minimax.io/v1", "mm")),
        ("anthropic", KEYS | OWN, ("https://api.anthropic.com", "sk-ant-1")),
        ("anthropic", KEYS | PROXY, ("https://proxy.example", "sk-ant-1")),
        ("anthropic@https://api.anthropic.com", KEYS | PROXY, None),
        ("openai:big", KEYS | OWN, ("https://api.openai.com/v1", "oa")),
        ("openai:big", OWN, None),
        ("openai:big@https://own.example/v1", KEYS | OWN, ("https://own.example/v1", "own")),
        ("default:big", KEYS | OWN, ("https://own.example/v1", "own")),
        ("minimax@https://else.example/v1", KEYS | OWN, ("https://else.example/v1", None)),
        ("minimax@https://api.anthropic.com", {"MINIMAX_API_KEY": "mm"}, None),
        ("anthropic@https://else.example", KEYS | OWN, ("https://else.example", None)),
        ("ollama:q:8b", KEYS | OWN | {"OLLAMA_HOST": "box"}, ("http://box:11434", None)),
    ],
)
def test_a_key_goes_only_to_its_own_server(name, env, expected):
    planned = routes.plan(Caller("/", "/", env), ModelSettings(refute=[name]))
    assert [(m.base_url, m.key) for m in planned.chains["refute"]] == [expected] * bool(expected)
    assert bool(planned.warnings) == (expected is None)


def test_bad_settings_name_their_cause(project):
    for key, value, words in [
        ("model.fallback", "gpt-5", "PROVIDER[:MODEL]"),
        ("model.fallback", "olama:q", "one of"),
        ("model.find", "[claude, openai:x@127.0.0.1:80]", "http://"),
        ("model.find", "ollama", "needs a model"),
        ("model.find", "claude@http://x", "no address"),
        ("model.limits", "{olama: {concurrency: 1}}", "for a provider"),
        ("model.limits", "{ollama: {rpm: 1}}", "ollama > rpm"),
        ("model.limits", "4", "table"),
        ("model.prices", "{m: {input: 1}}", "both"),
    ]:
        assert words in project.error("settings", "set", key, value)["message"]


def test_concurrency_is_per_provider_and_across_jobs(project, model, make_model):
    host, lock, busy, peaks = model.url.removeprefix("http://"), threading.Lock(), [], []
    many_files(project, 8, f"model: {{limits: {{'{host}': {{concurrency: 2}}}}}}")

    def slow(_):
        with lock:
            busy.append(1)
            peaks.append(len(busy))
        time.sleep(0.1)
        busy.pop()
        return []

    model.script = slow
    model.gate.clear()
    jobs = [project.spawn("review", "-i", name) for name in ("minimal", "moderate")]
    until(lambda: len(model.requests) == 2)
    assert project.review("m0.py", env=make_model().env)["status"] == "complete"
    model.gate.set()
    assert [job.communicate() and job.returncode for job in jobs] == [0, 0]
    assert (len(peaks), max(peaks)) == (24, 2)


def test_a_rate_limit_holds_requests_back(project, model):
    many_files(project, 5, "model: {limits: {openai: {requests_per_minute: 2}}}")
    job = project.review("--shadow")["job_id"]
    until(lambda: len(model.requests) == 2)
    project.run("status")
    assert project.json("probe", "-j", job)["jobs"][0]["state"] == "running"
    project.run("abort", job)
    assert len(model.requests) == 2


def test_the_wait_for_a_rate_limit():
    rate = Rate()
    rate.sent += [(0, 400), (10, 400), (20, 100)]
    assert rate.wait(Limits(1, None, None), 10**9, 30) == 0
    assert rate.wait(Limits(1, 3, None), 1, 30) == 30
    assert rate.wait(Limits(1, 9, 1000), 600, 30) == 40
    assert rate.wait(Limits(1, 9, 1000), 5000, 30) == 50
    assert rate.wait(Limits(1, 1, 1000), 5000, 80) == 0


@pytest.fixture
def ollama(project, make_model):
    server = make_model()
    project.env |= {
        "MUSCLE_PROVIDER": "ollama",
        "MUSCLE_BASE_URL": server.url + "/v1",
        "MUSCLE_MODEL": "q",
    }
    project.write("a.py", CLEAN + "".join(f"some_long_name_{n} = 1000000\n" for n in range(900)))
    return server


def test_ollama_is_never_sent_more_than_fits(project, ollama):
    project.configure("model: {context_tokens: 4096}")
    ollama.script = lambda request: FOUND * ("sum(prices)" in request.prompt)
    assert places(project.review()) == [("a.py", 2)]
    for request in ollama.requests:
        assert (request.path, request.body["truncate"], request.body["shift"]) == (
            "/api/chat",
            0,
            0,
        )
        assert request.body["options"] == {"num_ctx": 4096, "num_predict": 1024}
        assert len(request.system + request.prompt) <= 3 * 3072 + 2
    assert sum(request.prompt.count("= 1000000") for request in ollama.requests) == 900


def test_an_ollama_that_cuts_or_refuses_a_prompt_has_not_read_it(project, ollama):
    whole = []

    def cutting(request):
        tokens = len(request.system + request.prompt) // 3
        whole.extend([request.prompt.count("= 1000000")] * (tokens <= 3000))
        counts = {"prompt_eval_count": tokens if tokens <= 3000 else 1500, "eval_count": 5}
        return Raw(200, {"message": {"content": '{"findings": []}'}, "done": True} | counts)

    ollama.script = cutting
    assert project.review("--no-db")["status"] == "complete" and sum(whole) == 900
    ollama.script = Raw(400, {"error": "the input length exceeds the context length"})
    assert "does not fit" in reasons(project.review(status=3), "failed")["a.py"]
