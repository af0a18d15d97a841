"""shellcheck, actionlint and hadolint join in where they are installed."""

import json
import shutil

import pytest

from tests.daemon.toolchain.test_check import states
from tests.daemon.toolchain.test_toolchains import found

WORKFLOW = """\
on: push
jobs:
  build:
    runs-on: our-own-runner
    steps:
      - run: echo $HOME "${{ github.%s }}"
"""


def test_shellcheck_and_actionlint(project, needs):
    needs("shellcheck", "actionlint")
    project.write("bin/clean", '#!/bin/bash\nunused=1\necho $1\nrm -rf "$2/"*\n')
    project.write("prompt.zsh", "print ${(U)name}\n")
    project.commit({".github/workflows/ci.yml": WORKFLOW % "sha"})
    result = project.json("check")
    assert states(result) == {"shellcheck": "passed", "actionlint": "passed"}
    assert found(result) == {("shellcheck", "bin/clean", 4)}
    project.write("-a b.sh", '#!/bin/sh\nif [ "$1"="a" ]; then echo; fi\n')
    project.write(".github/workflows/ci.yml", WORKFLOW % "shaa")
    wanted = {("shellcheck", "-a b.sh", 2), ("actionlint", ".github/workflows/ci.yml", 6)}
    assert found(project.review("--changed")) == wanted
    assert set(states(project.json("check", status=1)).values()) == {"failed"}


@pytest.mark.skipif(not shutil.which("hadolint"), reason="needs hadolint")
def test_hadolint(project):
    project.write("ops/Dockerfile.web", "FROM debian\nWORKDIR app\nRUN apt-get install -y curl\n")
    report = project.review()
    assert found(report) == {("hadolint", "ops/Dockerfile.web", 2)}, json.dumps(report)
