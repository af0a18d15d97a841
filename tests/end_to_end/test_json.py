"""What a release promises to programs that read its output."""

import json

import pytest

from tests.support.project import BUG

COMMANDS = [
    "review --format json",
    "review --format json --output review.json",
    "doctor --json",
    "savings --json",
    "discover --json",
    "foresight --task smoke --no-write --json",
    "filters verify --json",
    "check --format json",
    "cost delegation-report --format json",
    "cache stats --json",
    "optimize status --json",
    "model status --json",
]


@pytest.mark.long
@pytest.mark.parametrize("init", [True, False])
def test_json_starts_at_the_first_byte(make_project, init):
    project = make_project(init=init)
    project.commit({"a.py": BUG})
    for command in COMMANDS:
        with project.spawn(*command.split()) as process:
            stdout, _ = process.communicate(timeout=120)
        assert stdout.startswith("{"), command
        assert "error" not in json.loads(stdout), command
    assert json.loads((project.root / "review.json").read_text())["issues"]
