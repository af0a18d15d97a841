"""Every pinned version installs without a compiler on the platforms that muscle is written for."""

import importlib.metadata
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

pytestmark = pytest.mark.slow

CONSTRAINTS = Path(__file__).parents[2] / "constraints.txt"
# The oldest and the newest Python. On a Mac ast-grep-py has no wheel for 3.10, so 3.11 is needed.
PYTHONS = {"Darwin": ["3.11", "3.14"], "Linux": ["3.10", "3.14"]}


def glibc(machine):
    return [
        f"manylinux2014_{machine}",
        *(f"manylinux_2_{minor}_{machine}" for minor in range(17, 29)),
    ]


# pip adds the older versions of macOS by itself, but not those of glibc.
PLATFORMS = {
    ("Darwin", "arm64"): ["macosx_13_0_arm64"],
    ("Darwin", "x86_64"): ["macosx_13_0_x86_64"],
    ("Linux", "aarch64"): glibc("aarch64"),
    ("Linux", "x86_64"): glibc("x86_64"),
}


def pins(system, machine, python):
    environment = {
        "platform_system": system,
        "sys_platform": system.lower(),
        "platform_machine": machine,
        "python_version": python,
        "python_full_version": f"{python}.9",
    }
    lines = (line.partition("#")[0].strip() for line in CONSTRAINTS.read_text().splitlines())
    listed = map(Requirement, filter(None, lines))
    return [pin for pin in listed if not pin.marker or pin.marker.evaluate(environment)]


def is_installed_as_pure_python(pin):
    try:
        installed = importlib.metadata.distribution(pin.name)
    except importlib.metadata.PackageNotFoundError:
        return False
    return installed.version in pin.specifier and "-none-any" in installed.read_text("WHEEL")


def pip(*arguments):
    command = [sys.executable, "-m", "pip", *arguments, "--disable-pip-version-check"]
    return subprocess.run(command, capture_output=True, text=True, timeout=900)


@pytest.fixture(scope="module")
def index():
    if pip("index", "versions", "anyio", "--retries=0", "--timeout=10").returncode:
        pytest.skip("needs pip, and a package index that it can reach")


@pytest.mark.parametrize(("system", "machine"), PLATFORMS)
def test_every_pin_has_a_wheel(index, tmp_path, system, machine):
    for python in PYTHONS[system]:
        applying = pins(system, machine, python)
        assert len({pin.name for pin in applying}) == len(applying)
        done = pip(
            *("download", "--no-deps", "--only-binary=:all:", f"--dest={tmp_path}"),
            f"--python-version={python}",
            *(f"--platform={tag}" for tag in PLATFORMS[system, machine]),
            *(f"{p.name}{p.specifier}" for p in applying if not is_installed_as_pure_python(p)),
        )
        assert not done.returncode, f"Python {python}: {done.stderr.splitlines()[-1]}"
