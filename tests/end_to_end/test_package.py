import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_generated_files_are_current():
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/generated.py", "--check"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_the_wheel_holds_every_file_of_every_package(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    [wheel] = tmp_path.glob("muscle_harness-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if not name.startswith("muscle_harness-")}
        assert any(name.endswith(".data/scripts/muscle-hook") for name in archive.namelist())
    files = [
        path for path in ROOT.glob("*/muscle_*/**/*") if path.is_file() and path.suffix != ".pyc"
    ]
    assert packed == {"/".join(path.relative_to(ROOT).parts[1:]) for path in files}
    hidden = (".mcp.json", ".claude-plugin/plugin.json", ".codex-plugin/plugin.json")
    assert {f"muscle_plugin/{name}" for name in hidden} <= packed
