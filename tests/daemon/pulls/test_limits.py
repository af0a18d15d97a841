"""Whatever a service answers, the review is delivered, and a limit that is passed is named."""

import gzip
import json
import re
import shutil

import pytest
from hypothesis import example, given

from tests.support import awkward
from tests.support.agent import AGENT
from tests.support.project import BUG

MORE = {"link": '<http://127.0.0.1:9/elsewhere>; rel="next"'}
ITEM = {"id": 1, "body": "Thanks!"}
on_github = pytest.mark.parametrize("forge", ["GitHub"], indirect=True)


def packed(data, headers):
    return 200, gzip.compress(data, 1), headers | {"content-encoding": "gzip"}


def answer_comments_with(forge, reply):
    def respond(method, path, *rest):
        is_a_list = method == "GET" and path.endswith("/comments")
        return reply if is_a_list else type(forge).respond(forge, method, path, *rest)

    forge.respond = respond


@pytest.mark.long
@on_github
def test_comments_past_a_limit_are_named_and_nothing_is_posted(project, forge):
    project.commit({"b.py": BUG})
    for reply, limit in [
        ((200, [], MORE), "100 pages"),
        ((200, [ITEM] * 10_001, {}), "10,000 items"),
        (packed(b" " * 33 * 2**20, {}), "32 MiB"),
        (packed(b"[]" + b" " * 17 * 2**20, MORE), "32 MiB"),
    ]:
        answer_comments_with(forge, reply)
        report = project.json("pr", "review", status=3)
        assert report["issues"] and limit in report["warnings"][-1] and not forge.writes
    assert project.error("learn", "--pr", "7", *AGENT)["code"] == "TOO_LARGE"
    forge.merged_at = "2026-03-01T10:00:00Z"
    learned = project.json("learn", "--merged-since", "2026-02-01", *AGENT)
    assert any("Request 7 was passed over" in warning for warning in learned["warnings"])
    answer_comments_with(forge, packed(json.dumps([ITEM]).encode(), {}))
    assert project.json("pr", "review")["posted"]


@on_github
def test_an_endless_rate_limit_is_named(project, forge):
    forge.refusals = [("GET", 429, {"ratelimit-remaining": "0", "ratelimit-reset": "9" * 400})]
    assert project.error("pr", "review", status=3)["code"] == "RATE_LIMITED"


@pytest.mark.long
def test_any_comment_is_read_and_a_dismissal_s_reason_stays_text(project, forge):
    project.configure("team: {enabled: true}\n")
    project.commit({"b.py": BUG})
    project.run("pr", "review")
    [ours] = forge.inline
    posted = ours["comments"][0]["body"]
    forge.reply(ours, "maintainer", "")
    theirs = forge.start("maintainer", "", "b.py", 2)
    theirs["commit"] = "1" * 40

    @awkward.on_one_project(2)
    @given(awkward.TEXT)
    @example("\ud83d\x1b[2J\u202e\n<!-- @all\0")
    def check(text):
        shutil.rmtree(project.root / ".muscle/team", ignore_errors=True)
        ours["comments"][0]["body"] = posted + text
        ours["comments"][1]["body"] = f"/muscle dismiss Injected {text}"
        theirs["file"], theirs["comments"][0]["body"] = f"a{text}.py", text
        report = client.call("pr.review")
        assert len(report["dismissed"]) == 1 and awkward.is_harmless(report["summary_comment"])
        assert len(re.findall(r"(?<!\\)<!--", report["summary_comment"])) == 1  # Its own marker.
        assert client.call("learn", pr=7, provider="agent")["comments"] == 1
        assert list(project.root.glob(".muscle/team/dismissals/*.toml"))
        assert client.call("rules.list")["warnings"] == []

    with project.client() as client:
        check()


@on_github
def test_a_comment_with_any_field_is_read_or_the_field_is_named(project, forge):
    project.commit({"b.py": BUG})
    fields = ITEM | dict.fromkeys(["user", "in_reply_to_id", "original_line"]) | {"path": "b.py"}

    @awkward.on_one_project(3)
    @given(awkward.spoiled(fields))
    def check(comment):
        answer_comments_with(forge, (200, [comment], {}))
        report = client.call("pr.review", dry_run=True)
        named = [w for w in report["warnings"] if any(f"`{key}" in w for key in fields)]
        assert len(report["issues"]) == 1 and report["exit_code"] == (3 if named else 0)
        assert awkward.is_harmless("".join(named))

    with project.client() as client:
        check()
