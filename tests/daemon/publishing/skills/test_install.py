import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import locate
from muscle_daemon.domain.caller import Caller
from muscle_daemon.publishing.host_files import sealed
from muscle_daemon.publishing.skills import installing
from muscle_daemon.publishing.skills.tools import TOOLS
from muscle_daemon.system import user_files
from tests.support.skills import picture

PLACES = {
    "claude": "CLAUDE.md .mcp.json",
    "codex": "AGENTS.md .codex/config.toml",
    "openclaw": "AGENTS.md",
    "opencode": "AGENTS.md opencode.json",
    "cursor": ".cursor/rules/muscle.mdc .cursor/mcp.json",
    "windsurf": ".windsurf/rules/muscle.md",
    "gemini": "GEMINI.md .gemini/settings.json",
    "copilot": ".github/copilot-instructions.md .vscode/mcp.json .mcp.json",
    "aider": "CONVENTIONS.md .aider.conf.yml .agents/muscle-skills.md",
    "antigravity": ".agents/rules/muscle.md .agents/mcp_config.json",
}
THEIRS = {
    "CLAUDE.md": "# Mine\r\n\r\nNo newline at the end",
    "AGENTS.md": "\ufeff# Policy\n",
    "GEMINI.md": "",
    "CONVENTIONS.md": b"Caf\xe9\n\n",
    ".github/copilot-instructions.md": "Be brief.\n",
    ".claude/settings.json": '{"hooks": {"Stop": []}}',
    ".mcp.json": '{"mcpServers":{"db":{"command":"db"}}}',
    ".codex/config.toml": '# Mine\r\nmodel = "x"\r\n[mcp_servers.db]\r\ncommand = "db"',
    "opencode.jsonc": '// Mine\n{\n\t"theme": "a//b", /* c */\n}\n',
    ".cursor/mcp.json": "",
    ".gemini/settings.json": '\ufeff{\r\n    "mcpServers": {}\r\n}',
    ".vscode/mcp.json": '{\n  "servers": {\n    // None yet\n  },\n  "inputs": [],\n}\n',
    ".aider.conf.yml": "read: NOTES.md  # Mine\n",
}
VERIFY = ".agents/skills/muscle-verify/SKILL.md"
STATE = (".git", ".muscle")


@pytest.fixture
def bare(uninitialised):
    return uninitialised


@pytest.fixture
def call(bare):
    """One private daemon for all of a test's commands, which saves a second for each."""
    with bare.client() as client:
        yield lambda name, **params: client.call(f"skills.{name}", **params)


def furnish(project):
    for name, content in THEIRS.items():
        project.write(name, content).chmod(0o640)
    (project.root / ".agents/skills").mkdir(parents=True)


def stop(call, name, **params):
    with pytest.raises(MuscleError) as caught:
        call(name, **params)
    assert caught.value.exit_code == 4 and caught.value.hint
    return caught.value.message


@pytest.mark.long
@pytest.mark.parametrize("furnished", [False, True])
def test_each_tool_installs_twice_and_leaves_no_trace(bare, call, furnished):
    if furnished:
        furnish(bare)
    before = picture(bare.root.parent)
    for tool, places in PLACES.items():
        planned = call("install", tool=[tool], dry_run=True)["changes"]
        assert picture(bare.root.parent) == before
        done = call("install", tool=[tool])
        assert done["changes"] == planned and os.stat(done["receipt"]).st_mode & 0o777 == 0o600
        files = {change["file"] for change in planned}
        places = places.replace("opencode.json", "opencode.jsonc") if furnished else places
        assert {name for name in files if "/skills/" not in name} == set(places.split())
        assert (VERIFY.replace(".agents", ".claude") if tool == "claude" else VERIFY) in files
        assert not any(bytes(bare.root) in (bare.root / name).read_bytes() for name in files)
        assert call("install", tool=[tool])["changes"] == []
        call("uninstall", tool=[tool])
        assert picture(bare.root.parent) == before, tool


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_tools_share_files_and_leave_in_any_order(bare, call, seed):
    if seed == 1:
        furnish(bare)
    elif seed == 2:
        bare.write("AGENTS.md", "Mine")
        (bare.root / "CLAUDE.md").symlink_to("AGENTS.md")
        for name in (".agents/skills", ".claude"):
            (bare.root / name).mkdir(parents=True)
        (bare.root / ".claude/skills").symlink_to("../.agents/skills")
    before, order = picture(bare.root), random.Random(seed).sample
    for tool in order(list(TOOLS), 10):
        call("install", tool=[tool])
    leaving = order(list(TOOLS), 10)
    while leaving:
        assert call("install", tool=leaving, dry_run=True)["changes"] == []
        call("uninstall", tool=[leaving.pop()])
    assert picture(bare.root) == before


def test_a_changed_file_stops_everything_until_it_is_kept(bare, call):
    call("install", tool=["codex"])
    mine = bare.write(VERIFY, "Mine now\n")
    bare.write("AGENTS.md", (bare.root / "AGENTS.md").read_text().replace("Methodology", "Ours"))
    (bare.root / ".codex/config.toml").unlink()
    before = picture(bare.root)
    assert VERIFY in stop(call, "install", tool=["all"])
    assert "AGENTS.md: muscle's block in it was changed" in stop(call, "uninstall")
    assert picture(bare.root) == before
    listed = call("list")
    assert (listed["changed"], listed["missing"]) == ([VERIFY, "AGENTS.md"], [".codex/config.toml"])
    [check] = [c for c in bare.json("doctor")["checks"] if c["key"] == "skills_installed"]
    assert check["status"] == "warn" and VERIFY in check["detail"]
    assert len(call("uninstall", keep_changed=True)["warnings"]) == 2
    files = [name for name, (_, data) in picture(bare.root, STATE).items() if data]
    assert sorted(files) == [VERIFY, "AGENTS.md"] and mine.read_text() == "Mine now\n"


def test_edits_outside_our_part_outlast_a_reinstall_and_an_uninstall(bare, call):
    bare.write("AGENTS.md", "# Mine\n")
    bare.write(".codex/config.toml", 'model = "x"\n')
    call("install", tool=["all"])
    added = {
        "AGENTS.md": "More.\n",
        "CLAUDE.md": "For Claude.\n",
        ".codex/config.toml": "\n# Colours\n[tui]\nx = 1\n",
        ".aider.conf.yml": "dark-mode: true\n",
    }
    for name, text in added.items():
        bare.write(name, (bare.root / name).read_text() + text)
    servers = json.loads((bare.root / ".mcp.json").read_text())
    servers["mcpServers"]["db"] = {"command": "db"}
    bare.write(".mcp.json", json.dumps(servers))
    assert call("install", tool=["all"])["changes"] == []
    call("uninstall")
    assert {n: data.decode() for n, (_, data) in picture(bare.root, STATE).items() if data} == {
        "AGENTS.md": "# Mine\nMore.\n",
        "CLAUDE.md": "@AGENTS.md\nFor Claude.\n",
        ".codex/config.toml": 'model = "x"\n\n# Colours\n[tui]\nx = 1\n',
        ".aider.conf.yml": "dark-mode: true\n",
        ".mcp.json": '{"mcpServers": {"db": {"command": "db"}}}',
    }


def test_what_is_in_the_way_is_named_and_nothing_is_written(bare, call, tmp_path):
    for name, content, cause in [
        (".mcp.json", '{\n"a": 1\n"b": 2}', "not valid JSON at line 3"),
        (".mcp.json", '{"mcpServers": {"muscle": {"command": "aligner"}}}', "is not muscle's"),
        (".codex/config.toml", "mcp_servers = { a = { command = 'a' } }", "[mcp_servers.NAME]"),
        (".aider.conf.yml", "- a\n", "not a YAML mapping"),
        ("GEMINI.md", "Hello".encode("utf-16"), "not UTF-8"),
        (".cursor", "A file", "a file stands where its folder should be"),
        (VERIFY, "My own", "is not muscle's"),
    ]:
        path, before = bare.write(name, content), picture(bare.root)
        message = stop(call, "install", tool=["all"])
        assert name in message and cause in message and picture(bare.root) == before
        path.unlink()
    (outside := tmp_path / "outside").mkdir()
    (bare.root / ".windsurf").symlink_to(outside)
    assert "outside the project" in stop(call, "install", tool=["windsurf"])
    assert list(outside.iterdir()) == []


def test_a_write_that_fails_undoes_the_earlier_ones(bare, monkeypatch):

    def write(path, *rest, real=user_files.write_atomically):
        if path.endswith("opencode.jsonc"):
            raise OSError(28, "No space left on device")
        real(path, *rest)

    furnish(bare)
    root, before = str(bare.root), picture(bare.root)
    monkeypatch.setattr(user_files, "write_atomically", write)
    step = installing.install(root, list(TOOLS), "Lessons\n", has_lessons=False)
    caller = Caller(cwd=root, checkout=root, env=bare.env)
    with pytest.raises(MuscleError, match="No space"):
        installing.run(locate(root), caller, step, dry_run=False, keep_changed=False)
    assert picture(bare.root) == before


def test_racing_installs_share_one_receipt(bare, call):
    before, tools = picture(bare.root), ["codex", "cursor", "gemini"]
    racers = [bare.spawn("skills", "install", "--tool", tool) for tool in tools]
    assert all("Installed" in racer.communicate()[0] for racer in racers)
    assert call("uninstall")["tools"] == tools and picture(bare.root) == before


def test_an_older_copy_is_upgraded_and_comes_back(bare, call):
    bare.write(VERIFY, sealed(VERIFY, "As another version wrote it.\n"))
    before = picture(bare.root)
    assert {"file": VERIFY, "action": "update"} in call("install", tool=["codex"])["changes"]
    call("uninstall")
    assert picture(bare.root) == before


@pytest.mark.long
def test_the_receipt_outlasts_git_clean_and_does_not_travel(bare, call, make_project):
    receipt = call("install", tool=["all"])["receipt"]
    (bare.root / ".muscle").mkdir()
    shutil.copy(receipt, bare.root / ".muscle")
    bare.commit()
    bare.git("clean", "-xfd")
    clone = make_project("clone", git=False, init=False)
    clone.git("clone", "-q", "-c", "core.autocrlf=true", bare.root, ".")
    before = picture(clone.root)
    with clone.client() as client:
        for name in ("uninstall", "install", "uninstall"):
            assert client.call(f"skills.{name}", tool=["all"])["changes"] == []
    assert picture(clone.root) == before
    call("uninstall")
    assert picture(bare.root, STATE) == {}


def test_the_command_line_on_a_folder_without_git(make_project):
    outer = make_project(git=False, init=False)
    outer.write("my app/a.py", "")
    before, where = picture(outer.root.parent), ("--target", "my app")
    assert "Did you mean cursor?" in outer.error("skills", "install", "--tool", "cursr")["hint"]
    tools = ("--tool", "Claude-Code", "--tool", "GEMINI_CLI,openclaw")
    text = outer.run("skills", "install", *tools, *where).stdout
    assert "for claude, openclaw, gemini in" in text and "openclaw mcp set muscle" in text
    assert os.listdir(outer.root) == ["my app"]
    assert "GEMINI.md" in outer.run("skills", "list", *where).stdout
    assert "Deleted  12 files in .claude/skills/" in outer.run("skills", "uninstall", *where).stdout
    assert picture(outer.root.parent) == before
    error = outer.error("skills", "install", *tools, cwd=outer.home, status=4)
    assert error["code"] == "PROJECT_IS_HOME"


@pytest.mark.long
@pytest.mark.parametrize("tool", ["all", "cursor"])
def test_rules_stay_current_and_uninstall_still_restores(project, tool):
    if tool == "all":
        furnish(project)
    before = picture(project.root, [".muscle"])
    files = [places.split()[0] for name, places in PLACES.items() if tool in ("all", name)]

    def holding(text):
        return [name for name in files if text in (project.root / name).read_bytes()]

    with project.client() as client:
        client.call("skills.install", tool=[tool])
        client.call("rules.add", text="Count money in cents")
        assert holding(b"Count money in cents") == files
        project.configure("publish: {enabled: false}")
        client.call("rules.add", text="Close every cursor")
        client.call("skills.install", tool=[tool])
        assert holding(b"Close every cursor") == [] and holding(b"in cents") == files
        project.configure("")
        client.call("optimize-host-docs")
        assert holding(b"Close every cursor") == files
        assert client.call("lane.list")["lanes"] == []
        client.call("skills.uninstall")
    assert picture(project.root, [".muscle"]) == before


@pytest.mark.long
@pytest.mark.parametrize("theirs", [{}, {"AGENTS.md": "Mine"}, {"CLAUDE.md": "Mine\r\n\r\n"}])
def test_uninstalling_muscle_takes_out_what_was_published_and_installed(project, theirs):
    project.commit({f"{name}.py": "def f(x=[]):\n    x.append(1)\n" for name in "abc"} | theirs)
    before = picture(project.root, STATE)
    project.confirm_rules()
    with project.client() as client:
        client.call("optimize-host-docs", only="CLAUDE.md")
        client.call("skills.install", tool=["gemini"])
        assert list(project.root.glob(".claude/skills/muscle-avoid-*/SKILL.md"))
        assert "Past mistake" in (project.root / "GEMINI.md").read_text()
        assert client.call("uninstall", force=True)["warnings"] == []
    assert picture(project.root, STATE) == before and not list(project.root.glob(".git/muscle*"))


def test_a_folder_of_ours_is_remembered_while_a_published_skill_is_in_it(project):
    project.commit({f"{name}.py": "def f(x=[]):\n    x.append(1)\n" for name in "abc"})
    before = picture(project.root, STATE)
    with project.client() as client:
        client.call("skills.install", tool=["all"])
        project.confirm_rules()
        client.call("skills.uninstall")
        assert list(project.root.glob(".agents/skills/muscle-avoid-*"))
        client.call("optimize-host-docs")
        client.call("uninstall", force=True)
    assert picture(project.root, STATE) == before


def test_a_block_from_before_receipts_goes_and_a_teammates_stays(project, make_project):
    project.write("CLAUDE.md", "Mine\n")
    project.run("rules", "add", "Count money in cents")
    (project.root / ".git/muscle-receipt.json").unlink()
    teammate = make_project("teammate")
    theirs = teammate.write("CLAUDE.md", published := (project.root / "CLAUDE.md").read_bytes())
    project.run("uninstall", "--yes")
    assert (project.root / "CLAUDE.md").read_text() == "Mine\n"
    assert "keeps its published lessons" in teammate.json("uninstall", "--yes")["warnings"][0]
    assert theirs.read_bytes() == published


def test_the_install_script_passes_its_options_on(bare, tmp_path):
    # A clone whose bootstrap links to the muscle under test, where the real one would download.
    shutil.copytree(Path(__file__).parents[4] / "scripts", scripts := tmp_path / "clone/scripts")
    (scripts / "bootstrap.py").write_text(
        "import os, sys\nos.makedirs(sys.argv[1])\n"
        f"os.symlink({os.path.dirname(sys.executable)!r}, sys.argv[1] + '/bin')\n"
    )
    command = ["sh", scripts / "install.sh", "--tool", "codex", "--tool=cursor", "--target"]
    options = {"env": bare.env, "cwd": tmp_path, "capture_output": True, "text": True}
    assert "is not a folder" in subprocess.run([*command, "nowhere"], **options).stderr
    done = subprocess.run([*command, "project"], **options)
    assert "Installed for codex, cursor" in done.stdout, done.stderr
    assert (bare.root / VERIFY).exists()


def test_uninstalling_reaches_other_worktrees_and_names_what_came_with_a_clone(project, tmp_path):
    project.commit({"a.py": "x = 1\n"})
    project.git("worktree", "add", "-q", other := tmp_path / "other")
    project.run("skills", "install", "--tool", "cursor", cwd=other)
    project.run("rules", "add", "Prices are whole cents.", cwd=other)
    project.run("uninstall", "--yes")
    assert {path.name for path in other.iterdir()} <= {".git", ".muscle", "a.py"}
    project.run("skills", "install", "--tool", "claude")
    project.commit()
    project.git("clone", "-q", ".", clone := tmp_path / "clone")
    assert ".claude/skills" in project.run("skills", "uninstall", cwd=clone).stderr
