import json
import re
import shutil
import sys

import pytest
from ruamel.yaml import YAML

from muscle_daemon.publishing.block import PINNED
from muscle_daemon.publishing.markers import END, START
from tests.support.model import claim
from tests.support.project import BUG, tree

RULE = ("rules", "add", "Close what you open")


def outside_state(project):
    return {
        name: data
        for name, data in tree(project.root).items()
        if not name.startswith((".git/", ".muscle/"))
    }


def test_line_ends_a_bom_and_the_mode_are_kept(project):
    ours = b"\xef\xbb\xbf# Ours\r\n\r\n## Last\r\nIts text"
    (path := project.write("CLAUDE.md", ours)).chmod(0o640)
    assert project.json(*RULE)["files"] == ["CLAUDE.md"]
    data = path.read_bytes()
    assert data.startswith(ours + b"\r\n\r\n" + START) and data.count(b"\n") == data.count(b"\r\n")
    assert path.stat().st_mode & 0o777 == 0o640 and not (project.root / "AGENTS.md").exists()


def test_the_user_s_own_words_are_published_as_written(project):
    project.run("rules", "add", text := "Run `npm test`; match ids with \\d+")
    assert f"- {text}\n" in (project.root / "AGENTS.md").read_text()


def test_a_linked_pair_gets_one_block_and_stays_linked(project):
    project.write("AGENTS.md", "# Ours\n")
    (project.root / "CLAUDE.md").symlink_to("AGENTS.md")
    project.run(*RULE)
    assert (project.root / "CLAUDE.md").is_symlink() and (
        project.root / "AGENTS.md"
    ).read_bytes().count(START) == 1


def test_an_agents_only_project_gets_no_claude_file_that_would_hide_it(project):
    project.write("AGENTS.md", "x" * 33_000 + "\n")
    assert "32 KiB" in project.run(*RULE).stderr
    assert not (project.root / "CLAUDE.md").exists()
    project.run("optimize-host-docs", "--only", "CLAUDE.md")
    project.run("optimize-host-docs")
    assert (project.root / "CLAUDE.md").read_text() == "@AGENTS.md\n"


def test_unclear_markers_and_links_that_lead_outside_are_refused(project):
    project.write("CLAUDE.md", b"```\n" + START + b"\n" + END + b"\n```\n")
    (project.home / "mine.md").write_text("Mine\n")
    (project.root / "AGENTS.md").symlink_to(project.home / "mine.md")
    before = outside_state(project)
    done = project.run(*RULE)
    assert "code fence" in done.stderr and "is active" in done.stdout
    assert len(project.json("optimize-host-docs", status=4)["refusals"]) == 2
    assert outside_state(project) == before


def test_the_block_is_bounded_and_holds_no_counters(project):
    with project.client() as client:
        for number in range(40):
            client.call("rules.add", text=f"Règle {number} " + "très longue " * 20)
    text = (project.root / "CLAUDE.md").read_text()
    assert len(text.encode()) < 2500 and PINNED in text and "Règle" in text
    assert not re.search(r"\d{4}|score", text)


def test_only_foreground_commands_write_tracked_files(project):
    project.commit({"a.py": BUG, "b.py": BUG, "c.py": BUG})
    project.configure("publish: {enabled: false}")
    project.confirm_rules()
    project.configure("publish: {enabled: true}")
    project.review("--shadow")
    project.json("probe", "--wait")
    project.review("--no-db")
    project.review("--staged")
    assert "+### Critical Rules" in project.run("optimize-host-docs", "--dry-run").stdout
    project.configure("publish: {enabled: false}")
    project.review()
    assert project.error("optimize-host-docs", status=4)["code"] == "PUBLISHING_OFF"
    assert outside_state(project).keys() == {"a.py", "b.py", "c.py"}
    assert project.json("optimize-host-docs", "--yes")["changes"]


def test_what_was_published_is_not_a_change_to_review(project):
    project.commit({"a.py": BUG, "b.py": BUG, "c.py": BUG, "CLAUDE.md": "# Ours\n"})
    assert len(project.confirm_rules()[0]["files"]) == 3
    assert project.review("--changed")["status"] == "empty"


def test_a_fresh_clone_does_not_wipe_the_committed_lessons(project, make_project):
    project.run(*RULE)
    project.commit()
    clone = make_project("clone", git=False, init=False)
    clone.git("clone", "-q", project.root, ".")
    clone.run("init")
    clone.review()
    assert clone.git("status", "--porcelain") == ""


def test_the_place_of_an_open_security_finding_is_never_published(project):
    claims = []
    for number in range(5):
        project.write(f"billing/refund{number}.py", "def pay_out(db, name):\n    db.raw(name)\n")
        words = {
            "title": "The refund endpoint allows SQL injection in pay_out",
            "description": "See pay_out.",
        }
        claims.append(
            claim(f"billing/refund{number}.py", 2, "db.raw(name)", category="security", **words)
        )
    project.run("findings", "add", "--content", json.dumps({"findings": claims}))
    written = project.review()["published"]
    assert len(written) == 6
    for name in written:
        text = name + (project.root / name).read_text()
        assert "SQL injection" in text and not re.search("billing|refund|pay.out|db.raw", text)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="needs tomllib")
def test_skills_and_agents_are_valid_specific_and_leave_the_user_s_edits_alone(project):
    import tomllib

    for name in "abcde":
        project.write(
            f"src/{name}.py", 'import time\nasync def run():\n    time.sleep(len("é: \\\\"))\n'
        )
    project.confirm_rules()
    [skill], [agent] = (
        project.json("skills", "list")["skills"],
        project.json("agents", "list")["agents"],
    )
    assert [name.split("/")[:2] for name in skill["files"] + agent["files"]] == [
        [".claude", "skills"],
        [".agents", "skills"],
        [".claude", "agents"],
        [".codex", "agents"],
    ]
    for made in (skill, agent):
        for name in made["files"]:
            text = (project.root / name).read_text()
            fields = (
                tomllib.loads(text)
                if name.endswith("toml")
                else YAML().load(text.split("---\n")[1])
            )
            assert (fields["name"], fields["description"]) == (made["name"], made["description"])
            assert re.fullmatch("[a-z0-9]+(-[a-z0-9]+)*", made["name"]) and len(made["name"]) <= 64
            assert "src/a.py" in text and "time.sleep" in text
    before = outside_state(project)
    for name in (".claude", ".codex"):
        shutil.rmtree(project.root / name)
    (project.root / "CLAUDE.md").unlink()
    (project.root / "AGENTS.md").unlink()
    project.run("optimize-host-docs")
    assert outside_state(project) == before
    edited = project.root / skill["files"][0]
    edited.write_text(edited.read_text().replace("## Steps", "## My steps"))
    project.run("rules", "archive", skill["rule_id"])
    assert [name for name in outside_state(project) if name.startswith(".")] == skill["files"][:1]


@pytest.mark.parametrize("command", ["status", "doctor"])
def test_refresh_rewrites_the_pages(project, command):
    project.write("a.py", BUG)
    project.review()
    page = project.root / ".muscle/active-review.md"
    text = page.read_text()
    page.unlink()
    project.run(command)
    assert not page.exists()
    project.run(command, "--refresh")
    assert page.read_text() == text and "a.py:2" in text


def test_files_are_made_only_for_the_chosen_platform(project):
    def made():
        return {name.partition("/")[0] for name in outside_state(project)} - {"src"}

    for name in "abc":
        project.write(f"src/{name}.py", BUG)
    project.run("settings", "platform", "--platform", "claude-code")
    project.confirm_rules()
    assert made() == {"CLAUDE.md", ".claude"}
    assert project.json("audit", "list", "-a", "skill_create")["events"]
    project.run("optimize-host-docs", "--agents")
    assert made() == {"CLAUDE.md", ".claude", "AGENTS.md"}
    project.run("optimize-host-docs", env={"MUSCLE_FORCE_PLATFORM": "codex"})
    assert ".agents" in made()


def test_a_skill_cites_no_file_that_was_deleted(project):
    for name in "abcd":
        project.write(f"{name}.py", f"print(lost_{name})\n")
    project.confirm_rules()
    (project.root / "a.py").unlink()
    project.review()
    body = project.json("skills", "list")["skills"][0]["body"]
    assert "b.py" in body and "a.py" not in body
