import json
import subprocess

from muscle_daemon.system import bundled
from tests.support.model import claim
from tests.support.project import places, reasons, tree


def call(name, fixed=False):
    last = f"return client.fetch_page(url{', timeout=5' * fixed})"
    return f"def {name}(client, url):\n    print('{name}')\n    {last}\n"


def fix(project, name, subject="Fix a hang"):
    project.write(f"{name}.py", call(name, fixed=True))
    project.git("commit", "-qam", subject)
    return project.git("rev-parse", "HEAD")


def start(project, names="abc"):
    project.commit({f"{name}.py": call(name) for name in names})
    commit = fix(project, "a")
    return commit, project.json("learn", "--commit", "HEAD")["rules"][0]


def leads(report):
    return sorted(lead["file"] for lead in report["leads"])


def test_one_fix_gives_leads_that_are_only_counted_until_it_is_confirmed(project):
    commit, rule = start(project)
    assert "2 unjudged leads" in project.run("learn", "--commit", "HEAD").stdout
    report = project.review("--fail-on", "info")
    assert (report["issues"], leads(report)) == ([], ["b.py", "c.py"])
    origin = report["leads"][0]["learned_from"]
    assert (origin["commit"], origin["subject"], report["leads"][0]["source"]) == (
        commit,
        "Fix a hang",
        "learned",
    )
    shown = project.run("review").stdout
    assert "2 unjudged leads" in shown and "fetch_page" not in shown
    assert project.review()["coverage"]["analyzer_runs"] == 0
    assert project.json("findings", "list")["findings"] == []
    assert commit[:8] in project.run("why", rule["id"]).stdout
    assert commit[:8] in project.run("why", report["leads"][0]["rule"]).stdout
    project.run("rules", "confirm", rule["id"])
    assert places(project.review("--new-only", "--fail-on", "medium", status=1)) == [
        ("b.py", 3),
        ("c.py", 3),
    ]
    assert "+ return client.fetch_page(url, timeout=5)" in project.run("review").stdout
    project.run("rules", "archive", rule["id"])
    assert project.review()["issues"] == project.json("findings", "list")["findings"] == []


def test_the_same_edit_twice_is_still_no_verdict(project):
    start(project)
    project.review()
    fix(project, "b")
    assert project.review()["learned"]
    report = project.review()
    assert (report["issues"], leads(report)) == ([], ["c.py"])
    [rule] = project.json("learn")["rules"]
    assert len(rule["check"]["origins"]) == 2 and not rule["published"]


def test_the_norm_of_the_tree_is_no_verdict(project):
    project.commit({f"{name}.py": call(name, fixed=True) for name in "xyz"})
    start(project, "ab")
    assert leads(project.review()) == ["b.py"]


def test_a_models_finding_on_the_same_line_is_no_verdict(project, model):
    start(project)
    model.script = [claim("b.py", 3, "client.fetch_page(url)")]
    report = project.review()
    assert leads(report) == ["b.py", "c.py"]
    assert [finding["source"] for finding in report["issues"]] == ["model"]


def test_the_bug_s_return_is_a_finding_even_if_the_check_is_noisy_or_too_common(project):
    _, rule = start(project, "abcde")
    for lead in project.review()["leads"][:3]:
        project.run("findings", "dismiss", lead["id"], "--reason", "No network here")
    assert project.json("rules", "show", rule["id"])["status"] == "quiet"
    project.write("a.py", "import os\n\n" + call("a"))
    report = project.review("--fail-on", "high", status=1)
    assert (places(report), report["leads"], report["issues"][0]["returned"]) == (
        [("a.py", 5)],
        [],
        True,
    )


def test_a_pattern_of_ordinary_code_watches_only_its_own_place(project):
    _, rule = start(project, "abcdefghij")
    assert rule["check"]["local"] and project.review()["leads"] == []
    project.write("a.py", call("a"))
    assert places(project.review()) == [("a.py", 3)]


def test_a_finding_seen_fixed_becomes_a_check_once_it_is_committed(project):
    project.commit({"a.py": call("a"), "b.py": call("b")})
    content = json.dumps({"findings": [claim("a.py", 3, "client.fetch_page(url)")]})
    project.run("findings", "add", "--content", content)
    project.write("a.py", call("a", fixed=True))
    assert project.review()["learned"] == []
    project.git("commit", "-qam", "Tidy up")
    assert project.review()["learned"]
    assert leads(project.review()) == ["b.py"]


def test_history_takes_only_fixes_and_resumes_from_its_cache(project):
    project.commit({f"{name}.py": call(name) for name in "abc"})
    fix(project, "a", "Add a feature")
    assert project.json("learn")["rules"] == []
    fix(project, "b", "Prevent a hang")
    job = project.json("learn", "--since", "30d", "--shadow")["job_id"]
    project.run("probe", "--wait")
    result = project.json("diagnosis", "-j", job)
    assert (result["commits"], result["fixes"], result["added"], len(result["siblings"])) == (
        3,
        1,
        1,
        1,
    )
    assert project.query("SELECT count(*) FROM cache WHERE kind = 'lessons'") == [(1,)]
    assert (
        project.json("learn")["added"] == 0
        and project.json("learn", "--since", "HEAD")["commits"] == 0
    )
    assert project.error("learn", "--since", "whenever")["code"] == "INVALID_PARAMS"
    assert project.error("learn", "--commit", "nowhere")["code"] == "BAD_REVISION"


def test_a_removed_secret_is_not_learned(project):
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
    project.commit({"a.py": f"sign_in('{token}')\n"})
    project.commit({"a.py": "sign_in('')\n"})
    assert project.json("learn", "--commit", "HEAD")["rules"] == []
    assert not any(token.encode() in data for data in tree(project.root / ".muscle").values())


def test_exported_checks_run_in_a_bare_clone_and_in_plain_ast_grep(project, make_project):
    project.commit({"web.js": "a = parseInt(x);\n", "more.js": "b = parseInt(y);\n"})
    project.commit({"web.js": "a = parseInt(x, 10);\n"})
    project.run("learn", "--commit", "HEAD")
    _, rule = start(project)
    project.run("rules", "confirm", rule["id"])
    files = project.json("rules", "export")["files"]
    assert len(project.review()["issues"]) == 2
    project.commit()
    clone = make_project("clone", git=False, init=False)
    clone.git("clone", "-q", project.root, ".")
    report = clone.review("--fail-on", "medium", status=1)
    assert (places(report), leads(report)) == ([("b.py", 3), ("c.py", 3)], ["more.js"])
    assert report["leads"][0]["fix"] is None
    assert report["issues"][0]["learned_from"]["subject"] == "Fix a hang"
    scans = [[bundled.locate("ast-grep"), "scan", "--json=stream", "-r", name] for name in files]
    assert sum(subprocess.check_output(scan, cwd=clone.root).count(b"\n") for scan in scans) == 3


def test_a_malformed_rule_file_is_named_and_the_others_run(uninitialised):
    good = "id: no-sleep\nlanguage: Python\nseverity: error\nmessage: No $N\n"
    good += "ignores: [old/**]\nrule: {pattern: sleep($N)}\n"
    bad = {
        "yaml": "a: [",
        "list": "- 1",
        "none": "id: x\nlanguage: go",
        "kind": good.replace("pattern", "kind"),
        "tongue": good.replace("Python", "Cobol"),
    }
    for name, text in (bad | {"good": good}).items():
        uninitialised.write(f".muscle/rules/{name}.yml", text)
    for name in ("a.py", "old/b.py"):
        uninitialised.write(name, "from time import sleep\nsleep(3)\n")
    report = uninitialised.review(status=3)
    assert [(f["file"], f["title"], f["severity"]) for f in report["issues"]] == [
        ("a.py", "No 3", "HIGH")
    ]
    assert reasons(report, "failed").keys() == {f".muscle/rules/{name}.yml" for name in bad}
    assert len(report["warnings"]) == len(bad)


def test_replay_learns_only_from_the_past(uninitialised):
    uninitialised.commit({f"{name}.py": call(name) for name in "abc"})
    first, second = fix(uninitialised, "a"), fix(uninitialised, "b")
    result = uninitialised.json("long-eval", "replay")
    counts = [
        result[name]
        for name in ("fixes", "checks", "flagged_beforehand", "hits", "hits_never_touched")
    ]
    assert counts == [2, 1, 1, 2, 1]
    assert (result["foreseen"][0]["commit"], result["foreseen"][0]["learned_from"]) == (
        second,
        first,
    )


def test_the_title_of_a_check_shows_the_edit_however_long_its_line(project):
    line = "the_answer_that_came_back = client.fetch_page(the_address_of_the_page, headers{})\n"
    project.commit({"a.py": line.format("")})
    project.write("a.py", line.format(", timeout=5"))
    project.git("commit", "-qam", "Fix a hang")
    assert "headers, timeout=5)" in project.json("learn")["rules"][0]["text"]


def test_a_like_file_of_the_same_name_in_another_package_is_not_the_bugs_return(project):
    project.commit({f"{package}/pull.py": call("pull") for package in ("shop", "blog")})
    project.write("shop/pull.py", call("pull", fixed=True))
    project.git("commit", "-qam", "Fix a hang")
    assert [hit["state"] for hit in project.json("learn")["siblings"]] == ["lead"]
    assert leads(project.review("--fail-on", "info")) == ["blog/pull.py"]
    project.git("mv", "shop", "store")
    project.write("store/pull.py", call("pull"))
    assert ("store/pull.py", 3) in places(project.review())


def test_a_return_is_known_among_the_lines_that_the_fix_rewrote(project):
    def code(name, timeout):
        return f"{name} = start()\nclient.fetch_page(url{timeout})\n{name}.finish()\n"

    project.commit({"a.py": code("old", "")})
    project.write("a.py", code("new", ", timeout=5"))
    project.git("commit", "-qam", "Fix a hang")
    project.run("learn")
    project.write("a.py", "from app import client, start, url\n\n\n" + code("new", ""))
    assert [finding["returned"] for finding in project.review()["issues"]] == [True]


def test_a_check_that_an_earlier_release_promoted_gives_leads_again(project):
    start(project)
    project.run("findings", "confirm", project.review()["leads"][0]["id"])
    project.stop()
    project.query("UPDATE findings SET state = 'open'")
    project.query("UPDATE rules SET publishable = 1")
    project.undo_the_tenth_migration()
    for table in ("verdicts", "lesson_queue"):
        project.query(f"DROP TABLE {table}")
    project.query("UPDATE alembic_version SET version_num = '0008'")
    listed = project.json("findings", "list", "--state", "all")["findings"]
    assert sorted(finding["state"] for finding in listed) == ["lead", "open"]
    assert project.review()["published"] == []
