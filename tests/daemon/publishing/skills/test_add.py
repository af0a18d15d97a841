import os
import shutil

import pytest

from muscle_client.wire.errors import MuscleError
from tests.support.skills import page, picture


@pytest.fixture
def call(uninitialised):
    with uninitialised.client() as client:
        yield lambda command, **params: client.call(f"skills.{command}", **params)


@pytest.fixture
def source(make_project):
    return make_project("source", init=False)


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


def test_one_bad_skill_stops_them_all(uninitialised, call, source):
    uninitialised.write(".claude/skills/mine/SKILL.md", page("mine", "My own.\n"))
    source.write("good/SKILL.md", page("good"))
    before = picture(uninitialised.root)
    for name, text, cause in [
        ("a", "# No front matter\n", "does not start with front matter"),
        ("a", page("../a"), "`name` must be"),
        ("a", page("b"), "folder's name"),
        ("a", page("a", description=""), "`description` must be"),
        ("a", page("a", description="x" * 1025), "1,024 characters"),
        ("a", page("a", description="Use when: asked"), "not valid YAML at line 3"),
        ("a", page("a", description="[" * 5000), "nested over 64 deep"),
        ("a", page("a", description=f"[&a {'x' * 9000}, {'*a, ' * 300}]"), "aliases expand"),
        ("a", page("a", description="2026-13-45"), "not valid YAML"),
        ("a", page("a", ""), "no instructions"),
        ("a", page("a", "x" * 300_000), "larger than"),
        ("more/good", page("good", "Another.\n"), "same name"),
        ("muscle-verify", page("muscle-verify"), "muscle's own"),
        ("mine", page("mine"), "is not muscle's"),
        ("linked", page("linked"), "is a link"),
    ]:
        folder = source.write(f"{name}/SKILL.md", text).parent
        if name == "linked":
            (folder / "notes.md").symlink_to(source.root / "good/SKILL.md")
        with pytest.raises(MuscleError, match=cause):
            call("add", source=str(source.root))
        shutil.rmtree(folder)
    assert picture(uninitialised.root) == before
