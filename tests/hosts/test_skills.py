"""`skills install` and `skills add`, as the real hosts see it."""

import os
import re

from tests.support.project import MUSCLE
from tests.support.skills import page


def test_the_host_finds_the_skills_the_lessons_and_the_server(host):
    project = host.project
    project.write("AGENTS.md", "Our own policy.\n")
    project.run("skills", "install", "--tool", host.name)
    project.run("rules", "add", "Count money in cents")
    project.stop()
    host.env["PATH"] += f":{os.path.dirname(MUSCLE)}"
    if host.name == "codex":
        with (host.config / "config.toml").open("a") as settings:
            settings.write(f'\n[projects."{project.root}"]\ntrust_level = "trusted"\n')
    assert "muscle mcp" in " ".join(host.run(host.name, "mcp", "list").split())
    host.converse(options=["--skip-git-repo-check"] if host.name == "codex" else ())
    sent = str(host.requests())
    for text in ("muscle-test-first", "Our own policy.", "Count money in cents"):
        assert text in sent


def sent_by(host, *options):
    trust = ["--skip-git-repo-check"] if host.name == "codex" else []
    return host.text(host.converse(options=[*trust, *options])[-1])


def test_the_host_lists_mended_skills(host, make_project):
    source = make_project("source", init=False)
    for path, text in {
        "differs/SKILL.md": page("m-declared"),
        "m-nameless/SKILL.md": "---\ndescription: Does.\n---\nDo.\n",
        "m-spaced/SKILL.md": page("M Spaced"),
        "m-colon/SKILL.md": page("m-colon", description="Use when: asked"),
        "m-late/SKILL.md": "\n" + page("m-late"),
        "m-wide/SKILL.md": page("m-wide").encode("utf-16"),
        "m-lower/skill.md": page("m-lower"),
        "m-long/SKILL.md": page("m-long", description="Does this one. " * 70 + "The end."),
    }.items():
        source.write(path, text)
    added = host.muscle("skills", "add", str(source.root))
    assert len(added["mended"]) == 8
    sent = sent_by(host)
    assert sorted(re.findall(r"(?m)^- (m-\w+): ", sent)) == sorted(added["skills"])
    assert host.name == "codex" or ("Use when: asked" in sent and "one. The end." in sent)


def test_the_warning_comes_when_claude_code_drops_descriptions(claude, make_project):
    source = make_project("source", init=False)
    for n in range(24):
        source.write(f"s{n}/SKILL.md", page(f"s{n}", description="x" * 1000))
    claude.install()
    for excluded, fits in [("s20,s21,s22,s23", True), ("s23", False)]:
        added = claude.muscle("skills", "add", str(source.root), "--exclude", excluded)
        listed = re.search(r"(?s)\n\n(- s0\b.*?)\n(?:\n|</)", sent_by(claude))[1]
        used = added["budgets"][0]
        assert (re.search(r"(?m)^- [\w:-]+$", listed) is None) == fits
        assert ("within 30,000" in added["warnings"][-1]) == fits and used["shares"]["plugins"]
        assert not fits or abs(used["characters"] - len(listed)) < 300


def test_the_warning_comes_when_codex_drops_skills(codex, make_project):
    source = make_project("source", init=False)
    for n in range(150):
        name = f"{'s' * 60}-{n:03}"
        source.write(f"{'most' if n < 130 else 'rest'}/{name}/SKILL.md", page(name))
    for group, number, fits in [("most", 130, True), ("rest", 150, False)]:
        added = codex.muscle("skills", "add", str(source.root), "--group", group, "--tool", "codex")
        assert (sent_by(codex).count(f"- {'s' * 60}") == number) == fits
        assert (added["warnings"] == []) == fits
