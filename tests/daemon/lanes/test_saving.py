import json

import pytest

SECRET = "ghp_" + "k3Zq8Lm1Xv7Rt2Wn9Bc4Yd6Hf0Js5Pa1Ue3G"


def test_sections_grow_two_are_replaced_and_every_version_is_kept(project, lane):
    lane(
        "save",
        "--completed",
        "a",
        "--completed",
        "b\n## Decisions\n- c",
        "--next",
        "x",
        "--read",
        "r",
    )
    before = lane("export")["markdown"]
    delta = {"completed": f"d {SECRET}", "Next Action": "y", "open-issue": ["Tax is off", "Slow"]}
    lane("save", "--file", "-", "--read", "s", stdin=json.dumps(delta))
    assert (
        lane("save", "--resolved", "tax")["version"] == 4
        and not lane("save", "--next", "y")["saved"]
    )
    project.kill_daemon()
    now = lane("show")["checkpoint"]
    assert (
        now["completed"] == ["a", "b\n## Decisions\n- c", "d [MASKED]"] and now["decisions"] == []
    )
    assert (now["next_action"], now["required_reads"]) == (["y"], ["s"])
    assert lane("resume")["checkpoint"]["open_issues"] == ["Slow"] and len(now["open_issues"]) == 3
    assert lane("export", "--version", "2")["markdown"] == before
    assert [each["version"] for each in lane("history")["versions"]] == [1, 2, 3, 4]


@pytest.mark.long
@pytest.mark.parametrize(
    "delta",
    [
        '{"next": "a", "next": "b"}',
        '{"complete": "a"}',
        '{"next": 1}',
        "[]",
        "{",
        '{"resolved": "x"}',
    ],
)
def test_a_bad_delta_changes_nothing(lane, delta):
    assert lane("save", "--file", "-", "--completed", "a", stdin=delta, status=2)["hint"]
    assert lane("show")["version"] == 1


def test_a_missing_lane_is_never_made_up(project, lane):
    for command in ("resume", "save", "show", "release", "export", "close"):
        error = project.error("lane", command, "biuld", "A")
        assert error["code"] == "LANE_NOT_FOUND" and "build A" in error["message"]
    assert lane("create", "--objective", "Again", status=2)["code"] == "LANE_EXISTS"
    assert project.json("lane", "resume", "BUILD", "Lane a")["lane"] == "A"
    assert (
        project.error("lane", "create", "build", "../x", "--objective", "o")["code"]
        == "INVALID_PARAMS"
    )


def test_the_limit_counts_rendered_bytes_and_a_successor_goes_on(project, lane):
    def save(key, text, status=0):
        return lane(
            "save", "--file", "-", stdin=json.dumps({key: text}, ensure_ascii=False), status=status
        )

    assert save("source", "é" * 140_000, 2)["code"] == "TOO_LARGE"
    lane("save", "--decision", "Use cents", "--open-issue", "Tax", "--next", "Add tax")
    saved = save("completed", "é" * 100_000)
    assert "lane continue" in saved["warnings"][0]
    room = saved["limit"] - saved["bytes"] - len("\n- ")
    error = save("completed", "x" * (room + 1), 2)
    assert error["code"] == "TOO_LARGE" and save("completed", "y" * room)["bytes"] == saved["limit"]
    number = lane("history")["attempts"][-1]["number"]
    assert lane("show", "--attempt", number)["attempt"]["details"]["delta"] == {
        "completed": ["x" * (room + 1)]
    }
    assert len(json.dumps(lane("resume"), ensure_ascii=False)) < 6000
    assert (
        lane("continue")["lane"] == "A-2" and "A-2" in lane("save", "--next", "z", status=4)["hint"]
    )
    after = project.json("lane", "resume", "build", "A-2", "--writer", "one")
    assert after["yours"] and after["scopes"] == ["src/**"] and after["predecessor"] == "build A"
    assert [after["checkpoint"][k] for k in ("decisions", "open_issues")] == [
        ["Use cents"],
        ["Tax"],
    ]
    assert len(lane("show")["checkpoint"]["completed"]) == 2


def test_a_save_without_a_source_stays_a_gap(lane):
    lane("save", "--completed", "a")
    lane("save", "--completed", "b", "--source", "Asked for b")
    assert [gap["version"] for gap in lane("resume")["source_gaps"]] == [2]
    assert lane("save", "--source", "Asked for a", "--covers", "2")["source_gaps"] == []
    assert lane("history")["versions"][2]["sources"] == ["Asked for b"]


def test_directives_reach_their_role(project, lane):
    sent = project.json(
        "directives", "send", "build", "Drop the coupon field", "--from", "strategy"
    )
    project.json("directives", "send", "qa", "Something else")
    assert [(d["id"], d["state"]) for d in lane("resume")["directives"]] == [("S001", "pending")]
    assert lane("resume", "--claim")["directives"][0]["state"] == "received"
    project.run("directives", "done", sent["id"])
    assert lane("resume")["directives"] == []


def test_closing_leaves_a_receipt_that_goes_stale(project, lane):
    project.run("settings", "set", "checks.test", "test -e ok")
    lane("save", "--open-issue", "Tax")
    closed = lane("close", "--reopen-if", "Tax changes", status=1)["receipt"]
    assert {"checks.test failed.", "Open issue: Tax"} <= set(closed["unverified"])
    refusal = lane("save", "--next", "x", status=4)
    assert refusal["code"] == "LANE_CLOSED" and "Tax changes" in refusal["message"]
    assert lane("resume", "--claim", status=4)["code"] == "LANE_CLOSED"
    project.commit({"docs/a.md": "B\n", "ok": ""})
    assert lane("show")["receipt"]["status"] == "valid"
    project.write("src/a.py", "a = 2\n")
    assert [lane("show")["receipt"][k] for k in ("status", "changed")] == ["stale", ["src/a.py"]]
    assert lane("reopen", writer="two")["writer"] == "two"
    assert lane("close", status=4)["code"] == "STALE_WRITER"
    assert lane("close", writer="two")["receipt"]["checks_status"] == "passed"
    assert "is valid" in project.run("lane", "show", "build", "A").stdout


def test_a_file_that_is_not_there_is_named(lane):
    texts = ("src/a.py holds totals", "src/none.py:3 holds tax", "https://example.com/a.md", "v1.2")
    (warning,) = lane("save", *(word for t in texts for word in ("--artifact", t)))["warnings"]
    assert "there is no src/none.py in" in warning


def test_the_printed_claim_keeps_the_writer(project, lane):
    text = project.run("lane", "resume", "build", "A", "--writer", "two").stdout
    assert project.json(*text.rpartition(": muscle ")[2].split())["writer"] == "two"


def test_a_brief_and_a_receipt_say_when_they_leave_findings_out(project):
    project.commit({"a.py": "".join(f"print(lost{n})\n" for n in range(12))})
    project.review()
    project.run("lane", "create", "qa", "many", "--objective", "Mend them")
    assert "10 of 12" in project.run("lane", "resume", "qa", "many").stderr
    assert "10 of 12" in project.run("lane", "close", "qa", "many", "--no-checks").stdout
