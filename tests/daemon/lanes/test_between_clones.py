"""A Lane goes to another clone and back, as an export or as a committed file."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muscle_client import MuscleError
from muscle_daemon.lanes import checkpoint, portable

FILE = ".muscle/team/lanes/build-lane-a.md"


def do(clone, command, *arguments, **options):
    result = clone.json("lane", command, "build", "A", *arguments, **options)
    return result.get("error", result)


def send(source, target, *arguments, status=0):
    text = do(source, "export")["markdown"]
    result = target.json("lane", "import", "-", *arguments, stdin=text, status=status)
    return result.get("error", result)


def whole(clone):
    shown, versions = do(clone, "show"), do(clone, "history")["versions"]
    directives = clone.json("directives", "list", "--all")["directives"]
    return (
        {key: sorted(items) for key, items in shown["checkpoint"].items()},
        sorted(shown["scopes"]),
        sorted(note for version in versions for note in version.get("sources", [])),
        [(each["text"], each["lane"], each["state"] == "done") for each in directives],
    )


@pytest.fixture
def other(project, make_project, lane):
    lane("save", "--decision", "Cents --> no floats", "--next", "Add tax", "--source", "A cart -->")
    project.run("directives", "send", "build", "Mind the rounding", "--lane", "A")
    other = make_project("other")
    assert send(project, other)["scopes"] == ["src/**"]
    do(other, "resume", "--claim")
    return other


def test_there_and_back(project, lane, other):
    assert whole(other) == whole(project)
    do(other, "save", "--completed", "Tax", "--next", "Ship", "--source", "Tax too")
    do(other, "scope", "--add", "docs")
    other.run("directives", "done", "S001")
    back = send(other, project)
    assert back["state"] == "released" and "one is no longer its writer" in back["warnings"][0]
    assert whole(other) == whole(project) and lane("resume")["checkpoint"]["next_action"] == "Ship"
    assert lane("show", "--version", "2")["checkpoint"]["next_action"] == ["Add tax"]
    assert lane("save", "--completed", "Unaware", status=4)["code"] == "STALE_WRITER"
    assert send(project, other)["warnings"] == ["It was there already."]

    do(other, "close", "--no-checks", "--reopen-if", "Rates change")
    assert send(project, other, status=2)["code"] == "LANE_EXISTS"
    assert send(other, project)["state"] == "closed"
    assert "Rates change" in lane("resume", "--claim", status=4)["message"]
    lane("reopen")
    assert send(project, other)["state"] == "released"


@pytest.mark.parametrize("ours", [("--completed", "Fees"), ("--next", "Add fees")])
def test_a_diverged_lane_is_refused_until_merged(project, lane, other, ours):
    lane("save", *ours)
    do(other, "save", "--completed", "Tax", "--next", "Ship")
    before, error = whole(project), send(other, project, status=4)
    assert error["code"] == "LANE_DIVERGED" and whole(project) == before
    assert re.search(rf"Only here: [\w ]+ .{ours[1]}", error["message"])
    assert 'Only in the file: Completed "Tax"' in error["message"]
    send(other, project, "--merge")
    assert all(words in str(whole(project)) for words in (ours[1], "Tax", "Ship"))
    send(project, other)
    assert whole(other) == whole(project)


def test_a_merge_does_not_bring_back_what_one_side_replaced(project, lane, other):
    lane("save", "--completed", "Fees")
    do(other, "save", "--next", "Ship")
    do(other, "scope", "--scope", "lib")
    merged = send(other, project, "--merge")
    assert (merged["scopes"], lane("show")["checkpoint"]["next_action"]) == (["lib"], ["Ship"])


def test_an_export_keeps_to_the_format_and_takes_what_muse_adds(project, lane, other):
    text = lane("export")["markdown"]
    found = checkpoint.parse(text)
    assert list(found.header) == list(checkpoint.blank("shop", "build", "A").header)
    assert found.preamble == "\n" and checkpoint.render(found) == text
    later = text.replace("Add tax", "Ship") + "- Checked by hand\n"
    project.run("lane", "import", "-", stdin=later.replace("\n", "\r\n"))
    shown = lane("show")
    assert shown["checkpoint"]["verification"] == ["Checked by hand"]
    assert shown["scopes"] == ["src/**"]


def test_an_export_names_what_stays_behind(project, lane):
    project.write("src/a.py", "a = 2\n")
    assert "not committed: src/a.py" in project.run("lane", "export", "build", "A").stderr


@pytest.mark.parametrize("line", ['{"scopes": ["../x"]}', '{"scopes": 1}', "{", "[" * 9000])
def test_a_damaged_last_line_stores_nothing(project, make_project, lane, line):
    text = re.sub(r"(?<=<!-- muscle: ).*(?= -->)", line, lane("export")["markdown"])
    other = make_project("other")
    assert other.json("lane", "import", "-", stdin=text, status=2)["error"]["hint"]
    assert other.json("lane", "list")["lanes"] == []


@given(st.lists(st.text(max_size=40), max_size=4))
def test_any_source_note_survives_the_file(notes):
    lane = portable.Portable(checkpoint.blank("shop", "build", "A"), portable.Extras(sources=notes))
    content, extras = portable.parse(portable.render(lane))
    assert content == lane.content and (extras or portable.Extras()).sources == notes


def test_a_merge_conflict_is_named():
    with pytest.raises(MuscleError, match=r"Line 2 .* merge conflict"):
        portable.parse("---\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n")


def test_a_team_shares_a_lane_through_git(project, make_project, lane):
    assert do(project, "share", status=4)["code"] == "TEAM_OFF"
    project.run("settings", "set", "team.enabled", "true")
    assert do(project, "share")["file"] == FILE
    lane("save", "--next", "Add tax")
    assert str(project.root) not in (project.root / FILE).read_text()
    project.commit({})
    other = make_project("other", git=False, init=False)
    other.git("clone", "-q", project.root, ".")
    other.run("init")
    assert do(other, "resume", "--claim")["checkpoint"]["next_action"] == "Add tax"
    assert other.git("status", "--porcelain", FILE) == ""

    do(other, "save", "--completed", "Tax")
    other.git("commit", "-m", "Tax", FILE)
    project.git("pull", "--ff-only", str(other.root), "main")
    assert lane("save", "--completed", "Unaware", status=4)["code"] == "STALE_WRITER"
    assert lane("resume", "--claim")["checkpoint"]["completed"] == ["Tax"]

    lane("save", "--completed", "Fees")
    do(other, "save", "--completed", "Refunds")
    theirs = (other.root / FILE).read_text()
    project.write(FILE, theirs)
    assert "--merge keeps both" in lane("save", "--completed", "More")["warnings"][0]
    assert (project.root / FILE).read_text() == theirs
    project.run("lane", "import", FILE, "--merge")
    assert "- Fees\n- More\n- Refunds" in (project.root / FILE).read_text()
    do(project, "share", "--stop")
    lane("resume", "--claim")
    lane("save", "--completed", "Alone")
    assert not (project.root / FILE).exists()
