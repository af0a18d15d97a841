"""`scripts/stress`, small, and against a database that breaks its promise."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SCRIPTS = Path(__file__).parents[2] / "scripts/stress_trials"

FORGETFUL = """
import stress_kit, stress_main

set_up = stress_kit.Trial.set_up

def sabotaged(trial):
    set_up(trial)
    trial.column(
        "CREATE TRIGGER forget AFTER INSERT ON notes BEGIN DELETE FROM notes WHERE id = 3; END"
    )

stress_kit.Trial.set_up = sabotaged
raise SystemExit(stress_main.main())
"""

CARELESS = """
import sqlite3, stress_main, stress_team

audit = stress_team.Team.audit

def sabotaged(team, done):
    state = team.trial.root / ".muscle"
    sqlite3.connect(state / "project_memory.db", timeout=30).executescript(
        "DELETE FROM verdicts; INSERT INTO answers_ever SELECT * FROM answers_ever"
    )
    for path in state.glob("team/notes/*.toml"):
        path.write_text(path.read_text()[:-1])
    for path in state.glob("rules/check-*.yml"):
        path.unlink()
    audit(team, done)

stress_team.Team.audit = sabotaged
raise SystemExit(stress_main.main())
"""


def stress(*arguments):
    env = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=SCRIPTS, env=env, capture_output=True, text=True)


def test_a_small_crowd_loses_nothing():
    done = stress("stress_main.py", "--only", "kills", "--clients", "4", "--kills", "2")
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert "4 clients, 2 kills" in done.stdout and done.stdout.endswith("1 passed.\n")


def test_a_lost_write_fails_it():
    done = stress("-c", FORGETFUL, "--only", "moved")
    assert done.returncode == 1 and "1 acknowledged notes were lost" in done.stdout


def test_lost_doubled_and_half_written_work_of_a_team_fails_it():
    done = stress("-c", CARELESS, "--only", "kills", "--clients", "1", "--kills", "1")
    assert done.returncode == 1, done.stdout
    for broken in (
        "acknowledged verdicts were lost",
        "answers are there twice",
        "is half-written",
        "lessons in shared files were lost",
    ):
        assert broken in done.stdout
