"""The plugin's files, held against the commands and tools that exist."""

import json
import re
import shlex
import shutil
from pathlib import Path

import click
import pytest
from ruamel.yaml import YAML

from muscle_client.cli.tree import build_root
from muscle_client.mcp import tools
from muscle_daemon.agents.plugin import health
from muscle_daemon.hosts import plugin_bundle
from muscle_daemon.publishing.skills import folders
from muscle_daemon.server.catalog import OPERATIONS

ROOT = Path(__file__).parents[2]
PLUGIN = ROOT / "plugin/muscle_plugin"
SKILLS = sorted(PLUGIN.glob("skills/*/SKILL.md"))
AGENTS = sorted(PLUGIN.glob("agents/*.md"))


def front_matter(page):
    return YAML(typ="safe").load(page.read_text().split("---\n")[1])


def parse(line):
    command, words = build_root(), shlex.split(line)[1:]
    context = click.Context(command)
    while isinstance(command, click.Group) and not words[0].startswith("-"):
        name, command, words = command.resolve_command(context, words)
    command.make_context(name, words)


@pytest.mark.parametrize("page", SKILLS + AGENTS, ids=lambda page: str(page.relative_to(PLUGIN)))
def test_every_command_line_and_tool_call_is_valid(page, tmp_path):
    spans = re.findall(r"`([^`]+)`", page.read_text())
    lines = [span for span in spans if span.startswith("muscle ")]
    assert lines
    for line in lines:
        parse(line)
    for span in spans:
        if call := re.fullmatch(r"(?s)(\w+)\s(\{.*)", span):
            operation, params = tools.request(call[1], json.loads(call[2]), str(tmp_path))
            OPERATIONS[operation].params.model_validate(params)
            [tool] = [each for each in tools.listed(few=True) if each["name"] == call[1]]
            assert json.loads(call[2]).keys() <= tool["inputSchema"]["properties"].keys()
        elif name := re.fullmatch(r"muscle:(.*)", span):
            assert name[1] in [front_matter(other)["name"] for other in SKILLS + AGENTS]


def test_the_library_is_short_and_every_command_line_in_it_is_valid():
    library = folders.library()
    assert len(library) == 12
    for skill in library:
        text = skill.files["SKILL.md"].data.decode()
        lines = [span for span in re.findall(r"`([^`]+)`", text) if span.startswith("muscle ")]
        assert lines and len(text) < 2000 and skill.name.startswith("muscle-")
        for line in lines:
            parse(line)


def test_both_hosts_list_the_same_few_skills_and_nothing_is_approved_in_advance():
    listed = []
    for page in SKILLS:
        head, policy = front_matter(page), page.parent / "agents/openai.yaml"
        assert head["name"] == page.parent.name and "allowed-tools" not in head
        assert head.get("disable-model-invocation", False) == policy.exists()
        listed += [] if policy.exists() else [head["name"]]
    few = "answer-tasks fix remember report-findings rescue resume review save verify"
    assert " ".join(listed) == few
    assert "approv" not in (PLUGIN / ".mcp.json").read_text()
    offered = {f"mcp__plugin_muscle_muscle__{tool['name']}" for tool in tools.listed(few=True)}
    for page in AGENTS:
        assert set(re.findall(r"mcp__\w+", front_matter(page)["tools"])) <= offered


@pytest.mark.parametrize("name", ["review", "pressure", "fix", "learn"])
def test_the_main_skills_use_the_agent_wherever_a_call_can_use_a_model(name, tmp_path):
    text = (PLUGIN / f"skills/{name}/SKILL.md").read_text()
    assert "`waiting`" in text and "`muscle:answer-tasks`" in text
    for tool, arguments in re.findall(r"`(\w+)\s(\{[^`]*)`", text):
        operation, params = tools.request(tool, json.loads(arguments), str(tmp_path))
        if "provider" in OPERATIONS[operation].params.model_fields:
            assert params.get("provider") == "auto", operation


def test_every_slash_command_of_the_original_is_a_skill():
    names = """
        setup status doctor history review check pressure rescue lifeline foresight probe diagnosis
        result cancel savings discover route pack filters memory-related memory-import-project
        memory-history model-status model-history model-select model-pack-install model-pack-submit
        long-eval-reports long-eval-benchmark optimize-host-docs kb-stats settings-show
        settings-review settings-model settings-api-key
    """
    assert set(names.split()) - {page.parent.name for page in SKILLS} == set()


def test_the_repositorys_marketplace_agrees_with_the_manifest():
    listed = json.loads((ROOT / plugin_bundle.MARKETPLACE_FILE).read_text())
    assert listed == plugin_bundle.marketplace("./plugin/muscle_plugin")


def test_a_missing_host_is_named_and_nothing_is_written(uninitialised, tmp_path):
    for action in ("install", "uninstall"):
        error = uninitialised.error(
            "plugin", action, "--host", "codex", env={"PATH": str(tmp_path)}
        )
        assert (error["code"], error["message"]) == ("HOST_NOT_FOUND", "`codex` is not on PATH.")
    assert list(uninitialised.home.iterdir()) == []


def test_doctor_checks_a_hosts_copy_and_asks_nothing_of_a_user_without_one(project, tmp_path):
    def statuses(**options):
        checks = project.json("doctor", env={"PATH": str(tmp_path)}, **options)["checks"]
        return {c["key"]: c["status"] for c in checks if re.match("claude|codex|plugin", c["key"])}

    (tmp_path / "git").symlink_to(shutil.which("git"))
    healthy = statuses()
    assert healthy == {
        "claude_manifest": "ok",
        "codex_manifest": "ok",
        "plugin_assets": "ok",
        "plugin_command_docs_parity": "ok",
        "claude_hooks": "info",
        "codex_hooks": "info",
        "plugin_hook_runtime": "info",
    }
    copy = project.home / ".codex/plugins/cache/muscle-marketplace/muscle/0.0.1"
    shutil.copytree(PLUGIN, copy)
    (copy / "skills/review/SKILL.md").write_text("Run `muscle review --bygone`.")
    (copy / "hooks/hooks.json").write_text('{"hooks": []}')
    assert dict(statuses(status=1).items() - healthy.items()) == {
        "plugin_command_docs_parity": "fail",
        "codex_hooks": "fail",
        "plugin_manifest_digests": "warn",
        "plugin_hook_digests": "warn",
        "codex_hook_approval": "warn",
    }


def test_doctor_knows_the_client_s_own_commands():
    assert health._is_command(["daemon", "status"], {}) and not health._is_command(["demon"], {})
