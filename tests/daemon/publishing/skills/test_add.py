import json
import os
import shutil
from pathlib import Path

import pytest

from muscle_client.wire.errors import MuscleError
from muscle_daemon.publishing.skills.pages import parts_of
from tests.support.skills import page, picture


def test_a_folder_of_skills_reaches_present_and_later_tools(uninitialised, call, source):
    root = uninitialised.root
    source.write("skills/tidy/SKILL.md", "\ufeff" + page("tidy").replace("\n", "\r\n"))
    source.write("skills/ship/SKILL.md", page("ship"))
    source.write("skills/ship/scripts/go.sh", "#!/bin/sh\n").chmod(0o755)
    source.write("skills/ship/logo.png", b"\x89PNG\0\xff")
    before = picture(root)
    call("install", tool=["claude"])
    added = uninitialised.json("skills", "add", "../source")
    assert added["skills"] == ["ship", "tidy"] and "ship has scripts" in added["warnings"][0]
    assert (root / ".claude/skills/tidy/SKILL.md").read_text() == page("tidy")
    source.write("skills/ship/SKILL.md", page("ship", "Newer.\n"))
    call("add", source="../source", skill=["ship"])
    shutil.rmtree(source.root / "skills")
    call("install", tool=["aider"])
    assert (root / ".agents/skills/ship/logo.png").read_bytes() == b"\x89PNG\0\xff"
    assert os.access(root / ".agents/skills/ship/scripts/go.sh", os.X_OK)
    assert call("show", name="ship")["body"] == "Newer.\n"
    assert "skills/ship/SKILL.md" in (root / ".agents/muscle-skills.md").read_text()
    assert "from claude, aider" in uninitialised.run("skills", "remove", "ship").stdout
    assert "skills/ship/" not in (root / ".agents/muscle-skills.md").read_text()
    assert not list(root.glob(".*/skills/ship"))
    call("uninstall")
    assert picture(root) == before


def test_a_repository_is_cloned_and_nothing_in_it_runs(uninitialised, call, source, tmp_path):
    commit = source.commit({"SKILL.md": page("solo"), ".gitattributes": "* filter=mine\n"})
    source.git("tag", "v1")
    source.commit({"SKILL.md": page("solo", "Later.\n")})
    (hooks := tmp_path / "hooks").mkdir()
    for name in ("post-checkout", "reference-transaction", "smudge"):
        (hooks / name).write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
        (hooks / name).chmod(0o755)
    settings = f'[core]\nhooksPath = {hooks}\n[filter "mine"]\nsmudge = {hooks}/smudge\n'
    (source.home / ".gitconfig").write_text(settings)
    before, url = picture(uninitialised.root), f"file://{source.root}"
    assert call("add", source=url, ref="v1")["tools"] == ["claude", "codex"]
    assert (uninitialised.root / ".agents/skills/solo/SKILL.md").read_text() == page("solo")
    [listed] = call("list")["added"]
    assert (listed["origin"], listed["commit"]) == (url, commit) and not (tmp_path / "ran").exists()
    for params, code in [
        ({"source": str(source.root)}, "SKILL_NAME_TAKEN"),
        ({"source": url + "-not"}, "CLONE_FAILED"),
        ({"source": "nowhere"}, "SOURCE_NOT_FOUND"),
        ({"source": url, "skill": ["other"]}, "SKILL_NOT_FOUND"),
    ]:
        with pytest.raises(MuscleError) as caught:
            call("add", **params)
        assert caught.value.code == code
    call("remove", name="solo")
    assert picture(uninitialised.root) == before


def test_each_bad_skill_is_named_and_the_others_go_in(uninitialised, source):
    uninitialised.write(".claude/skills/mine/SKILL.md", page("mine", "My own.\n"))
    bad = {
        "bare": ("# No front matter\n", "does not start with front matter"),
        "blank": (page("blank", description=""), "no `description`"),
        "listed": (page("listed", description="[TODO]"), "is not text"),
        "open": (page("open", description='"Use when'), "not valid YAML"),
        "slipped": (page("slipped", description="Does.\n  model: x"), "not valid YAML at line 4"),
        "deep": (page("deep", description="[" * 5000), "nested over 64 deep"),
        "bomb": (page("bomb", description=f"[&a {'x' * 9000}, {'*a, ' * 300}]"), "aliases expand"),
        "empty": (page("empty", ""), "no instructions"),
        "huge": (page("huge", "x" * 300_000), "larger than"),
        "安全": (page("安全"), "Latin letter"),
        "more/good": (page("good", "Another.\n"), "same name"),
        "muscle-verify": (page("muscle-verify"), "muscle's own"),
        "mine": (page("mine"), "is not muscle's"),
        "outward": (page("outward"), "leads out of the source"),
        "private": (page("private"), "hidden file"),
    }
    for folder, (text, _) in (bad | {"good": (page("good"), "")}).items():
        source.write(f"{folder}/SKILL.md", text)
    (source.root / "outward/notes.md").symlink_to(uninitialised.root / ".claude/skills")
    (source.root / "private/notes.md").symlink_to(source.root / ".git/config")
    before = picture(uninitialised.root)
    added = uninitialised.json("skills", "add", "../source", status=3)
    skipped = {each["folder"]: each for each in added["skipped"]}
    assert added["skills"] == ["good"] and skipped.keys() == bad.keys()
    assert [f for f, (_, cause) in bad.items() if cause not in skipped[f]["reason"]] == []
    assert os.listdir(uninitialised.root / ".agents/skills") == ["good"]
    shown = uninitialised.run("skills", "add", "../source", status=3).stdout
    assert shown.startswith("Up to date")
    for folder, each in skipped.items():
        cause = f": {each['reason']}. {each['hint']}"
        assert any(folder in line and line.endswith(cause) for line in shown.splitlines())
    for name, status, code in [("bare", 2, "INVALID_SKILL"), ("mine", 4, "FILE_CHANGED")]:
        refused = uninitialised.json("skills", "add", f"../source/{name}", status=status)
        assert refused["error"]["code"] == code and name in refused["error"]["message"]
    uninitialised.run("skills", "remove", "good")
    assert picture(uninitialised.root) == before


def test_harmless_faults_are_mended_in_the_copies_alone(uninitialised, call, source):
    usual, long = "Does a thing. Use when asked.", "Does this one. " * 68
    faulty = {
        "differs": (page("declared"), "declared", usual),
        "nameless": ("---\n# Ours\ndescription: Does.\n---\nDo.\n", "nameless", "Does."),
        "spaced": (page("Spaced Out"), "spaced", usual),
        "climbs": (page("../a"), "climbs", usual),
        "404": (page("404"), "404", usual),
        "copied": (page("sound", "Other.\n"), "copied", usual),
        "colon": (page("colon", description="Use when: a\n  or b"), "colon", "Use when: a or b"),
        "quotes": (page("quotes", description='"Say "go""'), "quotes", 'Say "go"'),
        "hint": (page("hint", description="Does.\nargument-hint: [a] [b]"), "hint", "Does."),
        "late": ("\n<!-- Licence -->\n" + page("late"), "late", usual),
        "pasted": (page("pasted").replace(" ", "\xa0"), "pasted", usual),
        "wide": (page("wide").encode("utf-16"), "wide", usual),
        "long": (page("long", description=long + "Not for tests."), "long", long.strip()),
        "fits": (page("fits", description="Does.\ncompatibility: [a, b]"), "fits", "Does."),
    }
    for folder, (text, _, _) in faulty.items():
        source.write(f"{folder}/SKILL.md", text)
    source.write("sound/SKILL.md", page("sound"))
    source.write("lower/skill.md", page("lower"))
    source.write("commands/skill.md", "A command, not a skill.\n")
    source.write("linked/SKILL.md", page("linked"))
    for name, target in [("shared", "../commands"), ("loop", "."), ("gone", "nothing")]:
        (source.root / "linked" / name).symlink_to(target)
    before, copies = picture(source.root), uninitialised.root / ".claude/skills"
    added = call("add", source="../source")
    assert {each["folder"] for each in added["mended"]} == {*faulty, "lower", "linked"}
    assert (added["skipped"], added["exit_code"], picture(source.root)) == ([], 0, before)
    heads = {p.parent.name: parts_of(p.read_text().encode())[0] for p in copies.glob("*/SKILL.md")}
    for _, name, description in faulty.values():
        assert (heads[name]["name"], heads[name]["description"]) == (name, description)
    assert heads["long"]["when_to_use"] == "Not for tests."
    assert (heads["hint"]["argument-hint"], heads["fits"]["compatibility"]) == ("[a] [b]", "a, b")
    assert "# Ours" in (copies / "nameless/SKILL.md").read_text()
    assert "<!-- Licence -->" in (copies / "late/SKILL.md").read_text()
    assert os.listdir(copies / "lower") == ["SKILL.md"]
    assert set(picture(copies / "linked")) == {"SKILL.md", "shared", "shared/skill.md"}
    assert not (copies / "linked/shared").is_symlink()
    assert call("add", source="../source")["changes"] == []


def test_an_edited_skill_is_kept_while_the_others_are_updated(uninitialised, call, source):
    for body in ("Old.\n", "New.\n"):
        for name in ("one", "two"):
            source.write(f"{name}/SKILL.md", page(name, body))
        added = call("add", source="../source")
        edited = uninitialised.write(".claude/skills/one/SKILL.md", page("one", "Mine.\n"))
    assert (added["skills"], added["skipped"][0]["code"]) == (["two"], "FILE_CHANGED")
    assert (edited.parents[1] / "two/SKILL.md").read_text() == page("two", "New.\n")
    assert call("show", name="one")["body"] == "Old.\n"


def test_a_receipt_that_lacks_folders_and_groups_is_updated(uninitialised, call, source):
    source.write("core/one/SKILL.md", page("one"))
    path = Path(call("add", source="../source")["receipt"])
    receipt = json.loads(path.read_text())
    for key in ("folder", "groups", "renamed"):
        del receipt["added"]["one"][key]
    path.write_text(json.dumps(receipt))
    source.write("core/one/SKILL.md", page("one", "New.\n"))
    assert [c["action"] for c in call("add", source="../source")["changes"]] == ["update"] * 2
    assert call("remove", group=["core"])["skills"] == ["one"]


def test_what_a_skill_will_miss_is_said(call, source):
    source.write("one/SKILL.md", page("one", "See [it](../two/SKILL.md).\n"))
    source.write("two/SKILL.md", page("two", "Run ${CLAUDE_PLUGIN_ROOT}/go.\n"))
    [warning] = call("add", source="../source", skill=["one"])["warnings"]
    assert "one (../two/SKILL.md)" in warning
    [warning] = call("add", source="../source")["warnings"]
    assert "CLAUDE_PLUGIN_ROOT" in warning and "in two." in warning
