"""Build a virtual environment with pinned versions: with uv if present, else venv and pip.

Runs on the machine's own Python, before anything is installed.
"""

from __future__ import annotations

import argparse
import compileall
import fcntl
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONSTRAINTS = ROOT / "constraints.txt"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("venv", type=Path)
    parser.add_argument("kind", choices=["run", "dev", "user"])
    options = parser.parse_args()
    venv: Path = options.venv.absolute()
    try:
        venv.mkdir(parents=True, exist_ok=True)
        with (venv / "setup.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if options.kind == "user" or not is_current(venv / f"ready-{options.kind}"):
                install(venv, options.kind)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(
            f"muscle: set-up in {venv} failed: {error}\n"
            "It needs a package index, and uv or Python's venv module (Debian: python3-venv)."
        )


def is_current(stamp: Path) -> bool:
    """Say whether the environment is up to date, as when another process has just built it."""
    newest = max(path.stat().st_mtime for path in (ROOT / "pyproject.toml", CONSTRAINTS))
    return (
        stamp.exists()
        and (stamp.parent / "bin/python").exists()
        and stamp.stat().st_mtime > newest
        and stamp.read_text() == f"{ROOT}\n"
    )


def install(venv: Path, kind: str) -> None:
    print(f"muscle: setting up {venv}", file=sys.stderr, flush=True)
    python = venv / "bin/python"
    uv = shutil.which("uv")
    if uv:
        if not python.exists():
            run(uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, venv)
        command = [uv, "pip", "install", "--compile-bytecode", "--python", str(python)]
        command += ["--reinstall-package", "muscle-harness"]
    else:
        if not python.exists() or not (venv / "bin/pip").exists():
            for link in venv.glob("bin/python*"):  # They may point at a removed interpreter.
                link.unlink()
            run(sys.executable, "-m", "venv", venv)
        command = [str(python), "-m", "pip", "install", "--disable-pip-version-check"]
    # Relative names, because both installers split a constraints path at spaces.
    command += ["--quiet", "--constraint", CONSTRAINTS.name]
    if kind == "user":
        run(*command, ".")
        return
    run(*command, "--editable", ".[dev]" if kind == "dev" else ".")
    for folder in ("client", "daemon", "migrations"):
        compileall.compile_dir(ROOT / folder, quiet=2)
    for name in {"run", kind}:
        (venv / f"ready-{name}").write_text(f"{ROOT}\n")


def run(*command: str | Path) -> None:
    # Standard output is kept for the command that the user asked for, which may print JSON.
    subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)


if __name__ == "__main__":
    main()
