import json
import os
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

from tests.support.forges import TOKEN, GitHub
from tests.support.model import claim
from tests.support.project import BUG, CLEAN, MUSCLE

ROOT = Path(__file__).parents[3]
OTHER_BUG = "def mean(prices):\n    return sum(prices) / lenght(prices)\n"
LOOP = (
    "def total(items):\n    n = 0\n    for i in range(len(items) - 1):\n        n += items[i]\n"
    "    return n\n"
)
only_github = pytest.mark.parametrize("forge", ["GitHub"], indirect=True)


def pushed(project, files=None, *options, status=0):
    project.commit(files)
    return project.json("pr", "review", *options, status=status)


def states(forge):
    return [(thread["file"], thread["resolved"]) for thread in forge.inline]


@pytest.mark.long
def test_three_pushes_leave_one_summary_and_no_doubled_comment(project, forge, make_project):
    def push(files, status):
        project.commit(files)
        fresh = make_project(f"ci-{forge.head[:8]}", git=False, init=False)
        fresh.git("clone", "-q", project.root, ".")
        fresh.env |= forge.env
        return fresh.json("pr", "review", "--fail-on", "high", status=status)

    for number in range(3):
        forge.start("visitor", f"Remark {number}")
    first = push({"b.py": BUG, "c.py": OTHER_BUG}, 1)
    assert [(c["file"], c["line"]) for c in first["comments"]] == [("b.py", 2), ("c.py", 2)]
    second = push(
        {"b.py": "import os\n\nprint(os.sep)\n\n\n" + BUG, "c.py": CLEAN, "d.py": OTHER_BUG}, 1
    )
    assert ([c["file"] for c in second["comments"]], len(second["resolved"])) == (["d.py"], 1)
    project.git("reset", "-q", "--soft", "main")
    project.git("mv", "b.py", "moved.py")
    third = push({"c.py": OTHER_BUG, "d.py": CLEAN}, 1)
    assert (third["comments"], third["reopened"]) == ([], second["resolved"])
    assert states(forge) == [("b.py", False), ("c.py", False), ("d.py", True)]
    [summary] = forge.summaries
    assert "moved.py:7" in summary and "`d.py" not in summary and "No model read" in summary
    written = len(forge.writes)
    assert project.json("pr", "review", "--fail-on", "high", status=1)["posted"]
    assert len(forge.writes) == written and forge.tokens == {f"Bearer {TOKEN}"}


@pytest.mark.long
def test_a_fix_is_suggested_and_a_reworded_finding_is_not_posted_again(project, forge, model):
    old, new = (
        "    n = 0\n    for i in range(len(items) - 1):",
        "    n = 0.0\n    for i in range(len(items)):",
    )
    model.script = [
        claim("b.py", 3, "for i in range(len(items) - 1):", fix={"old": old, "new": new})
    ]
    pushed(project, {"b.py": LOOP})
    [thread] = forge.inline
    [fence] = [t for t in MarkdownIt().parse(thread["comments"][0]["body"]) if t.type == "fence"]
    assert (thread["first"], thread["line"], fence.content) == (2, 3, new + "\n")
    assert fence.info.startswith("suggestion") and "Add totals" in model.requests[0].prompt
    quote = "for i in range(len(items) - 1):\n        n += items[i]"
    model.script = [claim("b.py", 3, quote, title="Misses one item", category="performance")]
    assert pushed(project, {"b.py": LOOP + "\n\nLIMIT = 1\n"})["comments"] == []
    model.script = []
    assert pushed(project, {"b.py": LOOP + "\n\nLIMIT = 2\n"})["resolved"] == []
    assert "not seen to be mended" in forge.summaries[0]
    assert pushed(project, {"b.py": LOOP.replace(" - 1", "")})["resolved"]
    assert "```suggestion" not in thread["comments"][0]["body"] and thread["resolved"]


def test_only_a_maintainer_s_reply_with_a_reason_dismisses(project, forge):
    gate = ("--fail-on", "high")
    [first, second] = pushed(project, {"b.py": BUG, "c.py": OTHER_BUG}, *gate, status=1)["issues"]
    for author, words in [
        ("visitor", "/muscle dismiss Trust me"),
        ("author", "/muscle dismiss It is mine"),
        ("maintainer", "/muscle dismiss"),
        ("maintainer", "> /muscle dismiss Trust me\n\nNo."),
    ]:
        forge.reply(forge.inline[0], author, words)
    assert project.json("pr", "review", *gate, status=1)["dismissed"] == []
    forge.reply(forge.inline[0], "maintainer", "/muscle dismiss The loader injects it")
    assert project.json("pr", "review", *gate, status=1)["dismissed"] == [first["id"]]
    forge.start("maintainer", f"/muscle dismiss {second['id']} So does this one")
    assert pushed(project, {"b.py": "\n" + BUG}, *gate)["issues"] == []
    assert states(forge) == [("b.py", True), ("c.py", True)]
    assert "The loader injects it" in forge.summaries[0]


def test_a_visitor_cannot_pose_as_muscle(project, forge):
    planned = pushed(project, {"b.py": BUG}, "--dry-run")
    assert (
        not forge.writes and "Comment on b.py:2" in project.run("pr", "review", "--dry-run").stdout
    )
    forge.start("visitor", planned["summary_comment"])
    forge.start("visitor", planned["comments"][0]["body"], "b.py", 2)
    assert len(project.json("pr", "review")["comments"]) == 1 and len(forge.summaries) == 2


def test_what_is_off_the_diff_goes_into_the_summary(project, forge):
    project.git("checkout", "-q", "main")
    project.commit({"use.py": "from a import total\n\nprint(total([1]))\n", "t.py": "x = 1\n"})
    project.git("checkout", "-qB", "topic")
    forge.hidden_lines = True
    files = {"a.py": CLEAN.replace("total", "added"), "b.py": BUG, "logo.png": b"\x89PNG\0"}
    result = pushed(project, files)
    assert result["posted"] and result["comments"] == forge.inline == []
    assert all(text in forge.summaries[0] for text in ("b.py:2", "use.py", "(binary): `logo.png`"))


def test_the_summary_lists_what_the_request_does_to_the_rules(project, forge):
    project.git("checkout", "-q", "main")
    project.run("settings", "set", "team.enabled", "true")
    rule = project.json("rules", "add", "Amounts are whole cents")["id"]
    project.commit()
    project.git("checkout", "-qB", "topic")
    project.write("b.py", BUG)
    [finding] = project.review()["issues"]
    project.run("findings", "dismiss", finding["id"], "-r", "@everyone /merge <img src=x>")
    project.run("rules", "archive", rule)
    assert pushed(project, {}, "--fail-on", "high")["issues"] == []
    [summary] = forge.summaries
    assert 'Removes the rule "Amounts are whole cents"' in summary
    assert "Adds the dismissal of" in summary and "`@everyone` /merge \\<img" in summary


def test_a_model_s_words_start_no_quick_action(project, forge, model):
    model.script = [claim("b.py", 3, "range(len(items) - 1)", description="/approve\n/merge !3")]
    pushed(project, {"b.py": LOOP})
    assert "\n\\/approve /merge `!3`" in forge.inline[0]["comments"][0]["body"]


def test_rate_limits_are_waited_out_or_named(project, forge):
    forge.refusals = [
        ("GET", 502, {}),
        ("GET", 429, {"retry-after": 0}),
        ("POST", 403, {"retry-after": 0}),
    ]
    assert pushed(project, {"b.py": BUG})["posted"] and len(forge.inline) == 1
    for refusal, cause in [((429, {"retry-after": 3000}), "limited"), ((500, {}), "500")]:
        forge.refusals = [("POST", *refusal)]
        result = pushed(project, {"c.py": OTHER_BUG}, status=3)
        assert (
            len(result["issues"]) == 2 and cause in result["warnings"][0] and not result["posted"]
        )
    assert pushed(project)["posted"] and len(forge.inline) == 2


@only_github
def test_a_fork_gets_annotations_and_a_step_summary(project, forge, tmp_path):
    forge.read_only, page = True, tmp_path / "summary.md"
    project.env["GITHUB_STEP_SUMMARY"] = str(page)
    project.commit({"b.py": BUG})
    done = project.run("pr", "review", "--fail-on", "high", status=1)
    assert done.stdout.startswith("::error file=b.py,line=2") and "may not comment" in done.stderr
    assert "b.py:2" in page.read_text() and not forge.threads


@pytest.mark.parametrize("forge", ["GitLab"], indirect=True)
def test_a_job_with_no_token_still_gates(project, forge):
    base, head = project.git("rev-parse", "main"), project.commit({"b.py": BUG})
    project.env |= {
        "GITLAB_TOKEN": "",
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": base,
        "CI_COMMIT_SHA": head,
    }
    done = project.run("pr", "review", "--fail-on", "high", status=1)
    assert "b.py:2" in done.stdout and "no token" in done.stderr


def test_from_a_clone_a_token_goes_only_to_its_own_host(project, forge):
    is_github = isinstance(forge, GitHub)
    project.env = {name: value for name, value in project.env.items() if name not in forge.env}
    project.git("remote", "add", "origin", "git@127.0.0.1:shop/app.git")
    project.commit({"b.py": BUG})
    project.env |= {"GH_TOKEN": TOKEN, "GH_ENTERPRISE_TOKEN": TOKEN, "GITLAB_TOKEN": TOKEN}
    assert project.error("pr", "review")["code"] == "NO_SERVICE" and not forge.exchanges
    project.env["GH_HOST" if is_github else "GITLAB_HOST"] = forge.url
    assert project.json("pr", "review")["number"] == 7
    del project.env["GH_ENTERPRISE_TOKEN" if is_github else "GITLAB_TOKEN"]
    assert project.error("pr", "review")["code"] == "NO_TOKEN"
    if is_github:
        script = f'#!/bin/sh\n[ "$4$GH_TOKEN" = 127.0.0.1 ] && echo {TOKEN}\n'
        project.write("../bin/gh", script).chmod(0o755)
        project.env["PATH"] = f"{project.root.parent}/bin:{project.env['PATH']}"
        assert project.json("pr", "review")["posted"]


def test_no_token_reaches_the_project_s_code(project):
    names = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITLAB_TOKEN")
    project.env |= dict.fromkeys(names, TOKEN)
    project.write("a.py", CLEAN)
    project.run("settings", "set", "checks.test", f"env > {project.home}/seen")
    project.run("check")
    assert "HOME=" in (seen := (project.home / "seen").read_text()) and TOKEN not in seen


def test_the_shipped_jobs_review_and_gate(project, forge, tmp_path):
    project.commit({"b.py": BUG})
    if isinstance(forge, GitHub):
        action = YAML(typ="safe").load(ROOT / "action.yml")
        line, fail_on = action["runs"]["steps"][-1]["run"], action["inputs"]["fail-on"]["default"]
        (tmp_path / "muscle").symlink_to(Path(MUSCLE).parents[1])
        project.env |= {"RUNNER_TEMP": str(tmp_path), "FAIL_ON": fail_on}
    else:
        job = YAML(typ="safe").load(ROOT / "integrations/gitlab-ci.yml")["muscle-review"]
        [line] = job["script"]
        project.env |= job["variables"] | {
            "PATH": f"{os.path.dirname(MUSCLE)}:{project.env['PATH']}"
        }
    assert project.shell(f"{line}; echo $?").endswith("\n1") and len(forge.inline) == 1


def test_a_shallow_clone_is_told_the_way_out(project, forge, make_project):
    project.commit({"b.py": BUG})
    fresh = make_project("ci", git=False, init=False)
    fresh.git("clone", "-q", "--depth=1", "--no-single-branch", f"file://{project.root}", ".")
    fresh.env |= forge.env
    assert "fetch-depth: 0" in fresh.error("pr", "review")["hint"]
    assert TOKEN not in json.dumps(fresh.error("pr", "review", "--number", "8", status=3))
