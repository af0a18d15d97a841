"""Measure `verify` against the plain suite, for a change to one function."""

import argparse
import statistics
import sys
from collections.abc import Iterator

from bench_kit import Bench, Figure, timed

_MODULES = 20
_FUNCTIONS = 5
_SUITE_SECONDS = 20
_IDENTITY = ("-c", "user.name=Bench", "-c", "user.email=bench@example.test")
_FUNCTION = """
def step_{number}(rounds):
    total = 0
    for index in range(rounds):
        total = mix(total, index)
    return {result}
"""
_TEST = """
@pytest.mark.parametrize("extra", range(4))
def test_step_{number}(extra):
    assert part_{module}.step_{number}({rounds} + extra) >= 0
"""


def suite(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    bench.muscle("settings", "set", "checks.python", sys.executable)
    pytest = sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"
    # The tests compute, and are sized so that they take long enough on this machine.
    _write(bench, 20_000)
    small = timed(lambda: bench.run(*pytest))
    _write(bench, 100_000)
    per_round = (timed(lambda: bench.run(*pytest)) - small) / 80_000
    _write(bench, int(1.35 * _SUITE_SECONDS / per_round))
    bench.run("git", "add", "-A")
    bench.run("git", *_IDENTITY, "commit", "-qm", "Start")
    plain = timed(lambda: bench.run(*pytest))
    assert plain >= _SUITE_SECONDS, f"The suite takes only {plain:.0f} seconds."

    def verified(module: int, *flags: str) -> float:
        path, function = bench.root / f"mill/part_{module}.py", f"def step_{module % _FUNCTIONS}"
        original = path.read_text()
        above, _, rest = original.partition(function)
        path.write_text(above + function + rest.replace("total = 0", "total = 1", 1))

        def verify() -> None:
            assert bench.muscle("verify", *flags)["verification"] == "passed"

        seconds = timed(verify)
        path.write_text(original)
        return seconds

    def figure(name: str, seconds: float, limit: float) -> Figure:
        return Figure(name, seconds / plain, limit, f"{seconds:.1f} s against {plain:.1f} s")

    yield figure("a first verify", verified(0), 2.5)
    yield figure("a later verify", verified(1), 1.3)
    quick = statistics.median(verified(module, "--quick") for module in range(_MODULES))
    yield figure(f"verify --quick, median of {_MODULES} functions", quick, 0.3)


def _write(bench: Bench, rounds: int) -> None:
    """Write a package in which each function calls the one before it, and all call one helper."""
    files = {
        "pyproject.toml": '[project]\nname = "mill"\nversion = "1"\n',
        "mill/__init__.py": "def mix(total, index):\n    return (total * 31 + index) % 65521\n",
    }
    for module in range(_MODULES):
        code, tests = "from mill import mix\n", f"import pytest\n\nfrom mill import part_{module}\n"
        for number in range(_FUNCTIONS):
            result = f"total + step_{number - 1}(1)" if number else "total"
            code += "\n" + _FUNCTION.format(number=number, result=result)
            tests += "\n" + _TEST.format(number=number, module=module, rounds=rounds)
        files |= {f"mill/part_{module}.py": code, f"tests/test_part_{module}.py": tests}
    for name, text in files.items():
        (bench.root / name).parent.mkdir(exist_ok=True)
        (bench.root / name).write_text(text)
