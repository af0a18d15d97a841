import json
import shutil
import site
import subprocess
import sys

from tests.support.hosts import ROOT
from tests.support.project import BUG, tree

OURS = "muscle@muscle-marketplace"


def troubles(checks):
    return {key: check for key, check in checks.items() if check["status"] in ("warn", "fail")}


def other_marketplace(folder):
    files = {
        ".claude-plugin/marketplace.json": {
            "name": "theirs",
            "owner": {"name": "Test"},
            "plugins": [{"name": "other", "source": "./other"}],
        },
        "other/.claude-plugin/plugin.json": {"name": "other", "version": "1.0.0"},
    }
    for name, document in files.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(json.dumps(document))
    return folder


def test_claude_code_validates_the_plugin_as_shipped_and_as_installed(claude):
    installed = claude.install()["path"]
    for folder in (ROOT, ROOT / "plugin/muscle_plugin", installed, f"{installed}/muscle"):
        assert "passed" in claude.run("claude", "plugin", "validate", "--strict", folder)


def test_installing_can_be_repeated_and_undone_without_harm_to_other_plugins(project, host):
    host.add_plugin(other_marketplace(project.home / "theirs"), "other@theirs")
    before = host.settings()
    host.add_plugin(ROOT, OURS)  # As from a clone, which needs muscle on PATH.
    assert "not on PATH" in host.doctor(status=1)[f"{host.name}_hooks"]["detail"]

    first = host.install()
    assert first["changed"] and str(ROOT) in first["warnings"][0]
    assert ("approve" in first["next_step"]) == (host.name == "codex")
    assert not host.install()["changed"]
    assert host.plugins() == [OURS, "other@theirs"] and "trusted" not in str(host.settings())

    # As if an earlier release had left a skill that is gone now.
    folder = project.home / ".muscle/plugin" / host.name
    files = tree(folder)
    (folder / "muscle/skills/old").mkdir()
    (folder / "muscle/skills/old/SKILL.md").write_text("Run `muscle bygone`.")
    assert host.install()["changed"] and tree(folder) == files

    shutil.rmtree(folder)  # Even when the user has deleted muscle's home.
    assert host.muscle("plugin", "uninstall", "--host", host.name)["removed"]
    assert not host.muscle("plugin", "uninstall", "--host", host.name)["removed"]
    assert host.plugins() == ["other@theirs"] and host.settings() == before
    host.install()
    host.muscle("plugin", "uninstall", "--host", host.name)
    assert not folder.exists() and host.settings() == before


def test_doctor_reads_codexs_approval(codex):
    codex.install()
    [(key, check)] = troubles(codex.doctor()).items()
    assert key == "codex_hook_approval" and "7 of 7 hooks are not approved" in check["detail"]

    codex.approve_hooks()
    codex.install()  # The same files again keep their approval.
    assert codex.doctor()[key]["status"] == "ok"

    [skill] = codex.config.glob("plugins/cache/*/muscle/*/skills/review/SKILL.md")
    skill.write_text(skill.read_text() + "Changed.\n")
    assert "changed since you approved" in codex.doctor()[key]["detail"]


def test_a_wheel_installs_the_plugin_and_doctor_notices_when_it_moves(project, host, tmp_path):
    venv = tmp_path / "the user's venv"
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    install = [venv / "bin/python", "-m", "pip", "install", "--no-index", "--no-deps"]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True, capture_output=True)
    packages = next(venv.glob("lib/python*/site-packages"))
    (packages / "dependencies.pth").write_text(site.getsitepackages()[0])
    project.commit({"cart.py": BUG})
    project.review()

    ours, host.muscle_program = host.muscle_program, venv / "bin/muscle"
    host.install()
    first, last = host.converse(host.tool("findings_add", findings=[]))
    assert "cart.py" in host.ours(first)[0] and "dropped_findings" in host.results(last)[0]

    project.stop()
    host.muscle_program = ours
    (packages / "muscle_hooks/hook.py").unlink()
    assert "no answer" in troubles(host.doctor(status=1))["plugin_hook_runtime"]["detail"]
    shutil.rmtree(venv)
    [request] = host.converse()
    assert host.ours(request) == []
    gone = troubles(host.doctor(status=1))[f"{host.name}_hooks"]
    assert f"{venv}/bin/muscle-hook, which is gone" in gone["detail"]
    assert f"muscle plugin install --host {host.name}" in gone["hint"]
    host.install()
    checks = host.doctor()
    assert troubles(checks).keys() <= {"codex_hook_approval"}
    assert checks["plugin_hook_runtime"]["status"] == "ok"
