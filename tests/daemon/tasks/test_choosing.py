"""When the calling agent is the model, and when it is not."""

import pytest

from muscle_client import catalog
from tests.support import fixing
from tests.support.agent import AGENT, finds, result_of, serve, start, states, take
from tests.support.model import Raw, claim, verdict
from tests.support.project import CLEAN, places

FOUND = claim("a.py", 2, "sum(prices)")
REVIEW = ("review", "-i", "minimal")
AUTO = ("--provider", "auto")
USE_A_MODEL = """
    findings.fix lifeline long-eval.benchmark long-eval.run resume review route rules.consolidate
    run verify
""".split()  # noqa: SIM905


@pytest.fixture(autouse=True)
def code(project):
    project.commit({"a.py": CLEAN})


@pytest.mark.parametrize("name", USE_A_MODEL)
def test_every_command_that_can_use_a_model_takes_a_provider(name):
    options = {option["name"]: option for option in catalog.operation(name)["options"]}
    assert {"agent", "auto", "none", "openai"} <= set(options["provider"]["choices"])


def test_a_call_that_names_no_provider_makes_no_task(project, make_model):
    for env in ({}, {"CLAUDECODE": "1", "MUSCLE_VIA_MCP": "1"}):
        report = project.review(env=env)
        assert (report["status"], report["coverage"]["semantic"]) == ("complete", "off")
    assert project.error("run", "--task", "Add", status=3)["code"] == "NO_MODEL"
    assert project.review(env=make_model().env)["coverage"]["models"] == ["scripted"]
    assert project.query("SELECT count(*) FROM tasks") == [(0,)]


def test_the_option_wins_over_the_environment_and_the_settings(project, model):
    project.run("settings", "set", "model.refute", "default:judge")
    job = start(project, "review", "-i", "moderate")
    assert len(serve(project, job, find=finds(FOUND), refute=verdict("confirmed", "x"))) == 3
    assert project.review("--provider", "none")["coverage"]["semantic"] == "off"
    assert not model.requests
    report = project.json(*REVIEW, "--provider", "openai", env={"MUSCLE_PROVIDER": "agent"})
    assert report["coverage"]["models"] == ["scripted"]


def test_the_option_does_not_hand_one_provider_the_key_of_another(project, model):
    # If the address were kept, so would the key be, and the scripted server would be asked.
    report = project.json(*REVIEW, "--provider", "anthropic")
    assert report["coverage"]["semantic"] == "off" and not model.requests
    assert "no key" in " ".join(report["warnings"])


def test_auto_is_the_agent_only_where_there_is_no_model_and_tasks_can_be_kept(
    project, make_model, make_project
):
    def semantic(where, *arguments, **options):
        return where.json(*REVIEW, *AUTO, *arguments, **options)["coverage"]["semantic"]

    assert semantic(project, env=make_model().env) == "on"
    assert semantic(project, env={"MUSCLE_PROVIDER": "none"}) == "off"
    assert semantic(project, "--no-db") == "off"
    (bare := make_project("bare", init=False)).write("a.py", CLEAN)
    assert semantic(bare) == "off"
    project.run("disable")
    assert semantic(project) == "off"
    project.run("enable")
    assert project.json(*REVIEW, *AUTO, status=3)["status"] == "waiting"


def test_where_tasks_cannot_be_kept_the_way_out_is_named(project, make_project):
    assert "--no-db" in project.error(*REVIEW, *AGENT, "--no-db")["hint"]
    (bare := make_project("bare", init=False)).write("a.py", CLEAN)
    assert "init" in bare.error(*REVIEW, *AGENT)["hint"]


def test_the_agent_as_a_setting(project):
    project.run("settings", "set", "--user", "model.provider", "agent")
    assert "calling agent" in project.run("status").stdout
    assert "needs no key" in project.error("settings", "api-key", "--key", "dummy-key")["message"]
    project.run("settings", "set", "--user", "hooks.auto_review", "true")
    # Nobody is there to answer for a git hook or an editor.
    assert project.json(*REVIEW, "--automatic")["coverage"]["semantic"] == "off"
    assert states(project) == {}
    assert project.json(*REVIEW, status=3)["status"] == "waiting"


def test_the_agent_for_one_stage_beside_an_api(project, model):
    project.run("settings", "set", "model.refute", "agent")
    model.script = [FOUND]
    job = project.review("-i", "moderate", status=3)["job_id"]
    assert project.review("-i", "moderate", status=3)["job_id"] == job
    project.kill_daemon()
    [task] = serve(project, None, refute=verdict("confirmed", "x"))
    assert (task["job_id"], len(model.requests)) == (job, 2)
    assert result_of(project, job)["issues"][0]["second_opinion"]["model"] == "agent"


def test_the_agent_as_a_fallback(project, model):
    project.run("settings", "set", "model.fallback", "agent")
    model.script = Raw(402, {"error": {"message": "No credit."}})
    job = project.json(*REVIEW, status=3)["job_id"]
    serve(project, job, find=finds(FOUND))
    report = result_of(project, job)
    assert places(report) == [("a.py", 2)] and report["coverage"]["fallbacks"][0]["to"] == "agent"


def test_a_job_is_resumed_with_another_provider(project, model):
    model.script = Raw(402, {"error": {"message": "No credit."}})
    job = project.json(*REVIEW, status=3)["session_id"]
    assert start(project, "resume", job) == job
    serve(project, job, find=finds(FOUND))
    assert places(result_of(project, job)) == [("a.py", 2)]


def test_an_agents_fix_is_resumed_with_an_api(project, model):
    fixing.make_shop(project)
    edit = {"file": fixing.PRICES, "old": fixing.WRONG, "new": fixing.RIGHT}
    fixing.script(model, [claim(fixing.PRICES, 2, fixing.WRONG)], edits=[edit])
    job = start(project, "findings", "fix", project.json(*REVIEW)["issues"][0]["id"])
    project.run("abort", job)
    assert project.error("resume", job, "--provider", "anthropic", status=3)["code"] == "NO_MODEL"
    assert fixing.outcomes(project.json("resume", job, "--provider", "openai")) == [
        ("passed", True)
    ]
    assert take(project) is None


def test_a_provider_that_could_not_be_used_is_refused(project):
    command = "route", "--task", "Tidy up", "--offline"
    assert project.error(*command, *AGENT)["code"] == "INVALID_PARAMS"
