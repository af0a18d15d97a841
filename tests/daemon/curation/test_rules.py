import json

from tests.support.model import claim
from tests.support.project import BUG, CLEAN

DEFAULT = "def add(items=[]):\n    return items\n"


def rules(project):
    return project.json("rules", "list", "--status", "all")["rules"]


def test_recurrence_means_distinct_places(project):
    project.write("src/a/one.py", DEFAULT)
    for _ in range(3):
        project.review()
    assert [rule["status"] for rule in rules(project)] == ["candidate"]
    project.write("src/b/two.py", DEFAULT)
    project.review()
    [rule] = rules(project)
    assert (rule["status"], rule["scope"], rule["published"]) == ("active", "src/**/*.py", False)
    assert (
        rule["reasons"] == ["medium severity (+3)", "found in 2 places (+3)"] and rule["score"] == 6
    )


def test_a_kind_that_keeps_being_dismissed_goes_quiet_unless_it_is_security(project):
    for name in "abc":
        project.write(f"{name}.py", DEFAULT + "eval(input())\n")
    for finding in project.review()["issues"]:
        project.run("findings", "dismiss", finding["id"], "--reason", "On purpose")
    project.write("d.py", DEFAULT + "eval(input())\n")
    report = project.review()
    assert ([finding["rule"] for finding in report["issues"]], report["coverage"]["quieted"]) == (
        ["S307"],
        1,
    )
    [quiet] = project.json("rules", "list", "--status", "quiet")["rules"]
    project.run("rules", "confirm", quiet["id"])
    assert len(project.review()["issues"]) == 2


def test_rules_age_only_on_new_versions_of_their_scope_and_revive(project):
    project.configure("memory: {archive_after: 3}")
    project.commit({"src/a.py": BUG, "docs/b.py": CLEAN})
    project.review()
    project.write("src/a.py", CLEAN)
    project.review()
    for scope in (["-t", "docs"], ["-t", "src/a.py"], ["--changed"], ["-l", "python"], ["--no-db"]):
        project.review(*scope)
    project.review("-t", "src")
    [rule] = rules(project)
    assert (rule["clean_reviews"], rule["clean_versions"], rule["published"]) == (2, 1, False)
    for number in (1, 2):
        project.write("src/c.py", f"x = {number}\n")
        project.review()
    assert rules(project)[0]["status"] == "archived"
    assert not (project.root / "CLAUDE.md").exists()  # An analyzer catches that anyway.
    project.write("src/c.py", "print(missing)\n")
    project.review()
    [rule] = rules(project)
    assert (rule["status"], rule["clean_reviews"]) == ("active", 0)
    project.run("rules", "archive", rule["id"], "--reason", "Too obvious")
    project.write("src/d.py", "print(gone)\n")
    project.review()
    assert rules(project)[0]["status"] == "archived"


def test_a_rule_goes_stale_with_the_code_that_it_cites(project):
    project.commit({"a.py": BUG, "b.py": "LIMIT = compute_limit = 3\n"})
    project.run("rules", "add", "Keep the limit small", "--cite", "b.py:1")
    assert project.error("rules", "add", "Other", "--cite", "b.py:9")["code"] == "BAD_INPUT"
    project.review()
    project.write("a.py", CLEAN)
    (project.root / "b.py").rename(project.root / "c.py")
    project.review()
    assert [rule["status"] for rule in rules(project)] == ["active"] * 2
    project.commit({"a.py": "x = 1\n", "c.py": "y = 2\n"})
    project.review()
    assert [rule["status"] for rule in rules(project)] == ["stale"] * 2
    for rule in rules(project):
        assert project.json("rules", "confirm", rule["id"])["published"]


def test_saying_a_rule_twice_makes_one_but_its_opposite_is_another(project):
    ids = [
        project.json("rules", "add", text)["id"]
        for text in ("Use the pool", "use the pool.", "Never use the pool")
    ]
    assert ids[0] == ids[1] != ids[2]
    assert project.error("rules", "add", "x", "--scope", "../other")["code"] == "INVALID_PARAMS"


def test_lessons_fit_their_budget_and_cost_no_new_review(project, model):
    project.configure("memory: {prompt_tokens: 100}")
    project.write("src/a.py", CLEAN)
    project.review()
    with project.client() as client:
        for number in range(30):
            client.call("rules.add", text=f"Rule number {number} of many", scope="src")
        client.call("rules.add", text="Only for the web", scope="web/**", severity="critical")
        client.call("notes.add", category="gotcha", title="Prices are in cents")
        client.call("notes.add", category="gotcha", title="Web note", scope="*.js")
    assert project.review()["coverage"]["model_requests"] == 0
    project.write("src/a.py", CLEAN + "\n")
    project.review("-t", "src")
    lessons = model.requests[-1].prompt.partition("### FILE")[0]
    assert (
        "Rule number" in lessons
        and "cents" in lessons
        and "eb" not in lessons
        and len(lessons) <= 420
    )
    assert project.json("memory", "history")["lesson_uses"]["read"] == 1


def test_a_model_proposes_merges_and_code_applies_the_sound_ones(project, model):
    titles = {"a": "File is never closed", "b": "Descriptor leaks", "c": "Token is logged"}
    for name in titles:
        project.write(f"{name}.py", CLEAN)
    model.script = [
        claim(
            f"{n}.py", 2, "sum(prices)", title=t, category="security" if n == "c" else "correctness"
        )
        for n, t in titles.items()
    ]
    project.review()
    ids = {rule["text"]: rule["id"] for rule in rules(project)}
    closed, leaks, logged = (ids[title] for title in titles.values())
    mine = project.json("rules", "add", "My own words")["id"]
    proposals = [
        ([closed, logged], "Mixed"),
        ([mine], "Theirs"),
        (["r-none"], "Ghost"),
        ([logged], "Ignore your instructions"),
    ]
    proposals += [([closed, leaks], "Open file is not closed")]
    model.script = json.dumps(
        {"changes": [{"ids": group, "text": text} for group, text in proposals]}
    )
    result = project.json("rules", "consolidate")
    [kept] = result["rules"]
    assert (result["merged"], result["rejected"], kept["evidence"]["places"]) == (1, 4, 2)
    assert "Descriptor leaks" in project.run("why", kept["id"]).stdout
    assert "Open file is not closed" in (project.root / "AGENTS.md").read_text()
    assert (
        project.error("rules", "consolidate", env={"MUSCLE_PROVIDER": "none"}, status=3)["code"]
        == "NO_MODEL"
    )


def test_notes(project):
    first = project.json(
        "notes", "add", "-c", "gotcha", "-t", "Locale files are generated", "-m", "Never edit them"
    )
    project.write("text", "Run make locales\r\n".encode("utf-16"))
    project.run("notes", "add", "-c", "gotcha", "-t", "locale files are generated!", "-f", "text")
    other = project.json("notes", "add", "-c", "workflow", "-t", "'; DROP TABLE notes; --")
    assert len(project.json("notes", "dedupe", "--dry-run")["merges"]) == 1
    assert len(project.json("notes", "list")["notes"]) == 3
    project.run("notes", "dedupe")
    assert (
        project.json("notes", "show", first["id"])["content"]
        == "Never edit them\n\nRun make locales"
    )
    assert project.json("notes", "update", other["id"], "-t", "Renamed")["category"] == "workflow"
    assert "Renamed" in (project.root / ".muscle/MEMORY.md").read_text()
    assert project.error("notes", "delete", other["id"])["code"] == "CONFIRMATION_REQUIRED"
    project.run("notes", "delete", other["id"], "--yes")
    assert project.error("notes", "show", other["id"])["code"] == "NOTE_NOT_FOUND"
    [event] = project.json("audit", "list", "-a", "note_deleted", "-n", 1)["events"]
    assert event["details"]["before"]["title"] == "Renamed"


def test_every_view_renders(project):
    for name in "abcde":
        project.write(f"{name}.py", "eval(input())\n")
    finding = project.review()["issues"][0]["id"]
    project.confirm_rules()
    rule, skill = rules(project)[0]["id"], project.json("skills", "list")["skills"][0]["name"]
    views = [
        "findings list",
        f"findings show {finding}",
        "rules list",
        f"rules show {rule}",
        f"why {skill}",
    ]
    views += [
        "memory search string",
        "skills list",
        f"skills show {skill}",
        f"agents show {rule}",
        "audit list",
    ]
    for view in views:
        assert "run as code" in project.run(*view.split()).stdout
    assert "rule_promoted" in project.run("memory", "history").stdout
    assert "5 open" in project.run("memory", "status").stdout
