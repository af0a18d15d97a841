"""Time reviews in a project without `init`, as CI and a first try run them, against 0.1.0."""

import argparse
import functools
import json
import os
import shutil
import sys
import sysconfig
import textwrap
import venv
from collections.abc import Iterator
from pathlib import Path

from bench_kit import Bench, Figure

_FIRST_RELEASE = "6f890f7"
_ROOT = Path(__file__).resolve().parents[2]
_BUG = "\n\ndef total(plans):\n    return sum(plan.price for plan in plnas)\n"
_RULE = {"id": "no-sleep", "language": "python", "rule": {"pattern": "sleep($$$)"}}


def suite(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    file = Path(shutil.copy(textwrap.__file__, bench.root / "wrapping.py"))
    yield bench.compare(
        "one edited file after init",
        3,
        lambda: bench.muscle("review", "--target", file.name),
        lambda: bench.muscle("status"),
        lambda: file.write_text(file.read_text() + "# Edited.\n"),
    )
    bench.muscle("uninstall", "--force")
    programs = [str(Path(sys.executable).with_name("muscle"))], _install_first_release(bench)

    def compare(name: str, limit: float, findings: int, *scope: str) -> Figure:
        def review(program: list[str]) -> None:
            report = json.loads(bench.run(*program, "review", *scope, "--json"))
            assert len(report["issues"]) == findings and not report["stored"], report

        ours, first = (functools.partial(review, program) for program in programs)
        return bench.compare(name, limit, ours, first)

    bench.run("git", "add", "-A")
    bench.run("git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-qm", "Wrap")
    yield compare("one file without init", 0.5, 0, "--target", file.name)
    file.write_text(file.read_text() + _BUG)
    yield compare("the same, with a finding", 0.5, 1, "--target", file.name)
    # These two do more than 0.1.0 did: they check the change, and mirror the rules in a database.
    bench.run("git", "add", "-A")
    yield compare("the same, as --staged", 1, 1, "--staged")
    (rules := bench.root / ".muscle/rules").mkdir(parents=True)
    (rules / "no-sleep.yml").write_text(json.dumps(_RULE))
    yield compare("one file, with a committed rule", 1, 1, "--target", file.name)


def _install_first_release(bench: Bench) -> list[str]:
    """Install 0.1.0 from git, with this environment's libraries, and return its command."""
    source, environment = bench.folder / "first-source", bench.folder / "first"
    bench.run("git", "clone", "-q", "--no-checkout", str(_ROOT), str(source))
    bench.run("git", "-C", str(source), "checkout", "-q", _FIRST_RELEASE)
    venv.create(environment, symlinks=True)
    ours = [str(source / part) for part in ("client", "daemon", "hooks", "migrations", "plugin")]
    (packages,) = environment.glob("lib/python*/site-packages")
    (packages / "muscle.pth").write_text("\n".join([*ours, sysconfig.get_path("purelib")]))
    for analyzer in ("ruff", "ast-grep"):
        os.symlink(Path(sys.executable).with_name(analyzer), environment / "bin" / analyzer)
    script = "from muscle_client.cli.main import main; main()"
    return [str(environment / "bin/python"), "-c", script]
