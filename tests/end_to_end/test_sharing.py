"""A lesson and a check travel from one project to another, and a third sees neither."""

import pytest

from tests.daemon.sharing.lending import RULE, borrow, call, lessons, teach_a_check
from tests.support.model import claim
from tests.support.project import places, tree

LEAK = "def rows(db):\n    cursor = db.cursor()\n    return cursor.fetchall()\n"


def reviewer(title):
    def script(request):
        leaky = [name for name in request.files if "rows" in name]
        return [claim(name, 2, "cursor = db.cursor()", title=title) for name in leaky]

    return script


@pytest.mark.long
def test_a_lesson_is_borrowed_validated_and_promoted_and_a_third_project_sees_nothing(
    make_project, make_model
):
    a, b, c = (make_project(name) for name in ("zorblat", "second", "third"))
    models = {project: make_model() for project in (a, b, c)}
    for project, model in models.items():
        project.env |= model.env
    teach_a_check(a)
    a.commit({"ledger/rows.py": LEAK})
    models[a].script = reviewer(f"{RULE} in load_zorblat_rows")
    a.review()
    for project in (b, c):
        project.commit({"one.py": call("one"), "two.py": call("two"), "three.py": call("three")})
    assert list(a.home.iterdir()) == []

    # Knowing of each other moves nothing.
    for project in (a, c, b):
        found = project.json("memory", "related")["projects"]
    assert {each["name"] for each in found} == {"zorblat", "third"}
    assert lessons(b) == []

    imported = borrow(b, a)
    [check] = [each for each in imported["lessons"] if each["check"]]
    [rule] = [each for each in imported["lessons"] if not each["check"]]
    assert (rule["text"], rule["scope"]) == (RULE, "**/*.py")

    # On loan: told to the model, and run, but it gates nothing and is written nowhere.
    report = b.review("--fail-on", "info")
    assert (len(report["leads"]), report["issues"], report["published"]) == (3, [], [])
    assert f"may not hold here: {RULE}" in models[b].requests[-1].section("LESSONS")
    assert b.json("rules", "list")["rules"] == []
    assert not any(RULE.encode() in data for name, data in tree(b.root).items() if ".md" in name)
    refusal = b.error("memory", "promote-lesson", "--lesson-id", rule["id"], status=4)
    assert refusal["code"] == "LESSON_NOT_VALIDATED"

    # One finding is one piece of evidence, however often it is seen.
    models[b].script = reviewer(RULE)
    b.commit({"rows.py": LEAK})
    b.review()
    b.commit({"rows.py": LEAK + "\n\nLIMIT = 1\n"})
    b.review()
    assert {each["state"] for each in lessons(b)} == {"provisional"}
    b.commit({"more_rows.py": LEAK.replace("rows", "more"), "one.py": call("one", fixed=True)})
    b.review()
    due = b.json("memory", "promotion-candidates")["lessons"]
    assert {each["id"]: (each["recommendation"], each["evidence"]) for each in due} == {
        rule["id"]: ("promote", "2 found"),
        check["id"]: ("promote", "1 fixed"),
    }
    assert b.json("why", rule["id"])["uses"]["caught"] == 1

    for lesson in (rule, check):
        b.run("memory", "promote-lesson", "--lesson-id", lesson["id"])
    assert [r["confirmed"] for r in b.json("rules", "list")["rules"]] == [True, True]
    guide = (b.root / "CLAUDE.md").read_text()
    assert RULE in guide and "fetch_page" in guide
    assert {("two.py", 3), ("three.py", 3)} < set(places(b.review()))
    events = b.json("memory", "history", "-n", 50)["events"]
    assert {event["action"] for event in events} >= {
        "related_project_imported",
        "related_import_scrub",
        "transferred_lesson_validated",
        "transferred_lesson_promoted",
    }
    assert not any(b"ledger/" in data or b"load_zorblat" in data for data in tree(b.root).values())

    report = c.review("--fail-on", "info")
    assert (report["leads"], report["issues"]) == ([], [])
    assert models[c].requests and not any(r.section("LESSONS") for r in models[c].requests)
    assert (c.json("rules", "list", "--status", "all")["rules"], lessons(c)) == ([], [])
    for data in (*tree(c.root).values(), *tree(c.home).values()):
        assert RULE.encode() not in data and b"timeout=5" not in data
