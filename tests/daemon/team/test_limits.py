"""Shared files past a limit, or with any odd text, are named and stop nothing else."""

import os

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from muscle_client import MuscleError
from muscle_daemon.lanes import checkpoint, portable
from muscle_daemon.memory import shared_files
from muscle_daemon.memory.dismissals import Dismissal
from muscle_daemon.team.formats import SharedNote
from muscle_daemon.workspace.record_files import MalformedError
from tests.support import awkward
from tests.support.project import BUG, tree

NOTES = ".muscle/team/notes"
RECORDS = {
    "rules": {"text": "Use cents", "scope": "**", "function": "b.py:total", "analyzer": "F821"},
    "notes": {"category": "gotcha", "title": "Ports", "content": "Use 8099.", "scope": "**"},
    "dismissals": {"file": "b.py", "quote": BUG.split("\n")[1], "rule": "F821", "reason": "Fine"},
}
NOTE = tomli_w.dumps(RECORDS["notes"])
DOTS = "a." * 100_000 + "a"


def notes(project):
    listed = project.json("notes", "list")
    return [note["title"] for note in listed["notes"]], listed["warnings"]


@pytest.mark.parametrize(
    "text", [f"{DOTS} = 1", f"[{DOTS}]", f"a = {{{DOTS} = 1}}", "a = " + "[" * 9000], ids=len
)
def test_deep_toml_is_refused_before_it_is_parsed(text):
    with pytest.raises(MalformedError, match="nested over 64"):
        shared_files.parse(text, SharedNote)


@given(awkward.UNICODE, awkward.UNICODE)
def test_any_dismissal_reads_back_however_many_dots_its_code_has(before, after):
    quote = f"{before}{'a.' * 70}{after}".replace("\r", "")
    dismissal = Dismissal(file="a.py", quote=quote, above=[quote, quote], reason="Fine")
    assert shared_files.parse(shared_files.dump(dismissal), Dismissal) == dismissal


def test_a_folder_past_a_limit_is_named_and_its_notes_come_back(team):
    team.write(f"{NOTES}/ports.toml", NOTE)
    assert notes(team) == (["Ports"], [])
    for count, size, limit in [(257, 256 * 1024, "64 MiB"), (20_000, 0, "20,000 files")]:
        paths = [team.root / NOTES / f"{number}.toml" for number in range(count)]
        paths[0].write_bytes(b"#" * size)
        for path in paths[1:]:
            os.link(paths[0], path)
        titles, [warning] = notes(team)
        assert not titles and f"more than {limit}" in warning
        for path in paths:
            path.unlink()
    assert notes(team) == (["Ports"], [])


def test_only_the_first_unusable_files_are_named(team):
    for number in range(50):
        team.write(f"{NOTES}/{number}\x1b[2J.toml", "x")
    _, warnings = notes(team)
    assert len(warnings) == 21 and warnings[-1].startswith("30 more files")
    assert awkward.is_harmless("".join(warnings))


def test_a_file_whose_name_is_not_utf8_is_named(team):
    team.write(f"{NOTES}/ports.toml", NOTE)
    try:
        team.write(f"{NOTES}/caf\udce9.toml", NOTE)
    except OSError:
        pytest.skip("this file system has only names in UTF-8")
    titles, [warning] = notes(team)
    assert titles == ["Ports"] and "caf\\xe9.toml" in warning and "rename it" in warning


def test_a_shared_note_cannot_outgrow_its_file(team):
    note = team.json("notes", "add", "-c", "gotcha", "-t", "Ports", "-m", "Use 8099.")
    before = tree(team.root / NOTES)
    error = team.error("notes", "update", note["id"], "--file", "-", stdin="word " * 60_000)
    assert error["code"] == "TOO_LARGE" and "256 KiB" in error["message"]
    assert tree(team.root / NOTES) == before
    assert team.json("notes", "show", note["id"])["content"] == "Use 8099."


def test_what_a_killed_write_left_is_not_committed_and_is_cleared(team):
    drafts = [
        team.write(f".muscle/{folder}/.muscle-0123456789ab.tmp", "half")
        for folder in ("rules", "team/notes", "team/lanes")
    ]
    assert team.git("status", "--porcelain") == ""
    for draft in drafts:
        os.utime(draft, (0, 0))
    team.run("daemon", "stop")
    assert not any(draft.exists() for draft in drafts)


def test_any_shared_record_is_used_or_named_and_its_text_stays_text(team):
    team.write("b.py", BUG)
    values = awkward.UNICODE | st.sampled_from([1, 1.5, True, [], ["a"], {}])

    @awkward.on_one_project(7)
    @given(st.fixed_dictionaries({k: awkward.spoiled(r, values) for k, r in RECORDS.items()}))
    def check(records):
        for folder, record in records.items():
            team.write(f".muscle/team/{folder}/odd.toml", tomli_w.dumps(record))
        assert awkward.is_harmless(team.run("review").stdout)
        for kind in ("rules", "notes"):
            listed = client.call(f"{kind}.list")
            is_named = any(f"{kind}/odd.toml" in warning for warning in listed["warnings"])
            own = [each for each in listed[kind] if each["shared"]]
            assert len(own) == (0 if is_named else 1)
            words = [each[key] or "" for each in own for key in RECORDS[kind] if key in each]
            assert awkward.is_harmless("".join(words + listed["warnings"]))

    with team.client() as client:
        check()


def test_a_dismissal_in_a_file_that_cannot_exist_stops_no_review(team):
    team.write("b.py", BUG)
    dismissal = RECORDS["dismissals"] | {"file": "a\0.py"}
    team.write(".muscle/team/dismissals/odd.toml", tomli_w.dumps(dismissal))
    assert len(team.review()["issues"]) == 1


def test_a_lane_file_past_a_limit_is_named(team):
    team.write(".muscle/team/lanes/marks.md", "<<<<<<< \n" * 25_000)
    team.write(".muscle/team/lanes/large.md", "x" * (256 * 1024 + 1))
    large, marks = sorted(team.json("lane", "list")["warnings"])
    assert "256 KiB" in large and "should start with `---`" in marks


@given(st.data(), awkward.UNICODE)
def test_a_lane_file_with_any_edit_is_refused_by_line_or_reads_back(data, noise):
    extras = portable.Extras(scopes=["src/**"])
    text = portable.render(portable.Portable(checkpoint.blank("shop", "build", "A"), extras))
    at = data.draw(st.integers(0, len(text)))
    try:
        content, extras = portable.parse(text[:at] + noise + text[at:])
    except MuscleError as error:
        assert error.code == "BAD_CHECKPOINT" and error.message.startswith("Line ")
        return
    lane = portable.Portable(content, extras or portable.Extras())
    again, carried = portable.parse(portable.render(lane))
    assert portable.Portable(again, carried or portable.Extras()).revision == lane.revision
