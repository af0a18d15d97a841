"""`muscle mcp`, spoken to as the hosts speak to it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muscle_client import MuscleError, catalog
from muscle_client.mcp import access, bounds, tools
from tests.support.model import claim
from tests.support.project import BUG, CLEAN, until

USERS_OWN = ("trust", "untrust", "uninstall", "watch", "backups.restore")
USERS_OWN += tuple(
    """
    cache.clear cost.clear filters.trust filters.untrust long-eval.benchmark long-eval.cleanup
    long-eval.mutate long-eval.run memory.archive-lesson memory.import-project
    memory.lesson-feedback memory.promote-lesson memory.refresh-catalog memory.related memory.unlink
    model.packs.export-candidate model.packs.install model.packs.remove model.packs.submit
    model.packs.scaffold-repo model.packs.update model.select optimize.apply
    optimize.import optimize.undo skills.add skills.install skills.remove skills.uninstall
    """.split()  # noqa: SIM905
)
USERS_GROUPS = ("lane.share", "pr.", "settings.", "plugin.", "git-hooks.", "daemon.")


def test_an_agent_sets_up_a_project_and_feeds_its_memory(uninitialised, connect):
    uninitialised.commit({"cart.py": BUG, "sums.py": CLEAN})
    session = connect(uninitialised)
    listed = {tool["name"]: tool["annotations"] for tool in session.ask("tools/list")["tools"]}
    asked_first = {name for name, hints in listed.items() if hints["destructiveHint"]}
    assert asked_first == {"review", "check", "verify", "lifeline", "route", "command"}
    assert listed["status"]["readOnlyHint"] and not listed["findings_add"]["readOnlyHint"]

    gated = session.call("review", fail_on="high", base=None, meta={"progressToken": "p"})
    assert (gated["exit_code"], gated["issues"][0]["file"]) == (1, "cart.py")
    progress = [note["params"]["progress"] for note in session.notifications]
    assert progress and progress == sorted(set(progress))
    error = session.call("findings_list", failed=True)["error"]
    assert error["code"] == "NOT_INITIALISED" and error["message"] and "init" in error["hint"]

    assert session.call("command", name="init")["created"]
    claims = [claim("sums.py", 2, "return sum(prices)"), claim("sums.py", 1, "not there")]
    added = session.call("findings_add", findings=claims)
    [finding] = added["findings"]
    assert added["dropped_findings"] == 1
    session.call("findings_dismiss", id=finding["id"], reason="Prices are totals.")
    shown = session.call("command", name="findings show", params={"id": finding["id"]})
    assert shown["state"] == "dismissed"
    assert session.call("command", name="trust", failed=True)["error"]["code"] == "NOT_OFFERED"


@pytest.mark.long
@pytest.mark.parametrize("older_host", [False, True])
def test_few_tools_are_listed_on_request_and_the_rest_stays_in_reach(project, connect, older_host):
    project.commit({"cart.py": BUG})
    every = connect(project).ask("tools/list")["tools"]
    session = connect(project, older_host, ["--few-tools"])
    few = session.ask("tools/list")["tools"]
    assert session.ask("tools/list")["tools"] == few  # The second answer is the SDK's.
    left_out = {tool["name"] for tool in every} - {tool["name"] for tool in few}
    assert left_out == {"foresight", "pack", "route"}
    assert len(json.dumps(few)) < 0.8 * len(json.dumps(every))
    assert session.call("command", name="route", params={"task": "Rename cart.py"})["tier"]
    assert session.call("route", task="Rename cart.py")["tier"]
    assert session.call("command", name="review", params={"language": "go"})["status"] == "empty"
    error = session.call("command", name="route", params={"help": True}, failed=True)["error"]
    assert "`task`" in error["hint"]


@pytest.mark.long
def test_calls_overlap_and_a_cancelled_one_aborts_its_job(project, model, connect):
    project.commit({"cart.py": CLEAN})
    model.gate.clear()
    session = connect(project)
    waiting = session.send("tools/call", name="review", arguments={})
    until(lambda: model.requests)
    assert session.call("probe")["jobs"][0]["state"] == "running"
    session.write(method="notifications/cancelled", params={"requestId": waiting})
    until(lambda: session.call("probe")["jobs"][0]["state"] == "cancelled")


@pytest.mark.long
def test_codexs_session_reaches_the_daemon(project, connect):
    project.commit({"cart.py": CLEAN})
    project.run("settings", "set", "checks.test", "sh -c 'echo $CODEX_SESSION_ID > ../session'")
    connect(project, older_host=True).call("check", meta={"sessionId": "s-42"})
    assert (project.root.parent / "session").read_text() == "s-42\n"


def test_every_command_is_either_offered_or_the_users_own(tmp_path):
    """A new command fails this until it is added to `access`, or to the lists above."""
    assert all(map(access.is_offered, [*access.TOOLS, *access.COMMANDS]))
    for name, entry in catalog.load()["operations"].items():
        withheld = name in USERS_OWN or name.startswith(USERS_GROUPS) or not entry["command"]
        assert access.is_offered(name) != withheld, name
        if withheld:
            with pytest.raises(MuscleError):
                tools.request("command", {"name": name}, str(tmp_path))


@pytest.mark.parametrize(
    ("name", "params", "code"),
    [
        ("check", {"trust_project": True}, "NOT_OFFERED"),
        ("lifeline", {"prompt": "x", "bisect_cmd": "true"}, "NOT_OFFERED"),
        ("init", {"pack_mode": "auto"}, "NOT_OFFERED"),
        ("run", {"git_push": True}, "NOT_OFFERED"),
        ("run", {"webhook_url": "x"}, "NOT_OFFERED"),
        ("init", {"hooks": False}, "NOT_OFFERED"),
        ("status", {"caller": {}}, "INVALID_PARAMS"),
        ("review", {"detach": True}, "INVALID_PARAMS"),
        ("review", {"target": "a\0"}, "INVALID_PARAMS"),
        ("review", {"target": ".."}, "OUTSIDE_CHECKOUT"),
        ("notes.add", {"file": "link/notes.txt"}, "OUTSIDE_CHECKOUT"),
        ("rules.add", {"cite": "link:3"}, "OUTSIDE_CHECKOUT"),
        ("kb.export", {"file": ".git/config"}, "OUTSIDE_CHECKOUT"),
        ("kb.export", {"file": ".muscle/config.yaml"}, "OUTSIDE_CHECKOUT"),
        ("run", {"output": "../checkout-2"}, "OUTSIDE_CHECKOUT"),
    ],
)
def test_params_that_reach_too_far_are_refused(tmp_path, name, params, code):
    checkout = tmp_path.resolve() / "checkout"
    checkout.mkdir()
    (checkout / "link").symlink_to(tmp_path)
    ways = [("command", {"name": name, "params": params})]
    ways += [(access.tool_name(name), params)] if name in access.TOOLS else []
    for tool, arguments in ways:
        with pytest.raises(MuscleError) as refused:
            tools.request(tool, arguments, str(checkout))
        assert refused.value.code == code


def test_a_denied_command_is_told_its_way_in():
    assert "`notes_add`" in access.way_in("notes.add", {"title": "x"})
    assert "`command` with the name `fixes.apply`" in access.way_in("fixes.apply", {"all": True})
    assert "own terminal" in access.way_in("trust", {})
    assert "own terminal" in access.way_in("check", {"trust_project": True})


@given(st.integers(0, 400), st.integers(0, 30_000))
def test_a_result_is_bounded_and_every_cut_is_marked(count, length):
    result = {"issues": [{"title": "t" * 200}] * count, "plan": "p" * length, "exit_code": 3}
    text = bounds.bounded(result)
    kept = json.loads(text)
    cuts = kept.pop("truncated", {"values": {}})["values"]
    assert len(text) <= bounds.LIMIT and kept["exit_code"] == 3
    assert cuts.keys() == {key for key in result if kept[key] != result[key]}
    if "issues" in cuts:
        assert cuts["issues"] == {"shown": len(kept["issues"]), "total": count}
