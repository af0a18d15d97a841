"""`muscle check` and `muscle verify` against the real tools of C, C++ and C#."""

import json
import os

import pytest

from tests.daemon.toolchain.test_check import named, states
from tests.daemon.toolchain.test_toolchains import found, spoil
from tests.support import native_samples as samples

STATUS = {"passed": 0, "failed": 1, "unverified": 3}
RUNNERS = {"cmake": "ctest", "meson": "meson test", "make": "make test"}


def answer(project, command, status=0):
    """Run a command whose builds can outlast the usual limit on a busy machine."""
    with project.spawn(command, "--json") as process:
        result = json.loads(process.communicate(timeout=900)[0])
    assert process.returncode == status, result
    return result


def assert_verdicts(project, edits):
    for path, old, new, expected, words in edits:
        assert old in (project.root / path).read_text()
        spoil(project, path, old, new)
        result = answer(project, "verify", STATUS[expected])
        assert result["verification"] == expected and words in (result["reason"] or ""), new
        project.git("checkout", "-q", ".")


@pytest.mark.parametrize("build", RUNNERS)
def test_c_is_checked(project, needs, build):
    needs(build, "cc")
    project.commit(samples.C | samples.C_BUILDS[build])
    result = answer(project, "check")
    assert states(result)[build] == states(result)[RUNNERS[build]] == "passed"
    if build == "cmake":
        assert named(result, "ctest")["tests"] == {"passed": 1, "failed": 0, "skipped": 1}
    spoil(project, "src/rates.c", "return 15", "return 16")
    assert states(answer(project, "check", 1))[RUNNERS[build]] == "failed"
    spoil(project, "src/rates.c", "return 16", "return nope")
    assert (build, "src/rates.c", 11) in found(answer(project, "check", 1))


@pytest.mark.parametrize("build", RUNNERS)
def test_c_is_verified(project, needs, build):
    needs(build, "cc")
    project.commit(samples.C | samples.C_BUILDS[build])
    # This leaves the output of a build, which must not stand in for a new one.
    answer(project, "check")
    assert_verdicts(
        project,
        [
            ("src/rates.c", "day * 10", "10 * day", "passed", ""),
            ("src/rates.h", "price * VAT", "VAT * price", "passed", ""),
            ("src/rates.h", "VAT 20", "VAT 30", "failed", ""),
            ("src/rates.c", "day * 10", "day * 11", "failed", ""),
            ("src/rates.c", "day * 10", "day * ten", "failed", "ten"),
            ("src/rates.c", "price / 2", "price / 3", "unverified", "src/rates.c:24"),
            ("src/rates.h", "/ 2)", "/ 3)", "unverified", "src/rates.h"),
            ("src/rates.c", "return -1", "return -2", "unverified", "src/rates.c:8"),
            ("src/rates.c", "return 20", "return 21", "unverified", "src/rates.c:13"),
            ("src/rates.c", "day % 5", "day % 4", "unverified", "src/rates.c:16"),
            ("src/rates.c", "day = day % 7", "day %= 7", "passed", ""),
            ("tests/test_rates.c", "assert(rate(6) == 15);", "", "failed", "weakens"),
        ],
    )


def test_googletest(project, needs):
    needs("cmake", "c++")
    if not os.path.isdir("/usr/include/gtest"):
        pytest.skip("needs GoogleTest, which Debian has in libgtest-dev")
    project.commit(samples.GOOGLETEST)
    assert_verdicts(
        project,
        [
            ("cart.h", "sum += price;", "sum = sum + price;", "passed", ""),
            ("cart.h", "sum += price;", "sum -= price;", "failed", "Cart.Adds"),
            ("cart.h", "prices_.size();", "prices_.size() + 1;", "unverified", "cart.h:13"),
        ],
    )
    spoil(project, "cart.h", "sum = 0", "sum = 1")
    assert ("ctest", "cart_test.cc", 7) in found(answer(project, "check", 1))


def test_csharp_is_checked(project, needs):
    needs("dotnet")
    project.commit(samples.CSHARP)
    result = answer(project, "check")
    assert states(result) == {"dotnet build": "passed", "dotnet test": "passed"}
    assert named(result, "dotnet test")["tests"] == {"passed": 2, "failed": 0, "skipped": 1}
    spoil(project, "Shop/Rates.cs", "day * 10", "day * 11")
    assert ("dotnet test", "Shop.Tests/RatesTests.cs", 6) in found(answer(project, "check", 1))
    spoil(project, "Shop/Rates.cs", "day * 11", "day * nope")
    assert ("dotnet build", "Shop/Rates.cs", 22) in found(answer(project, "check", 1))


def test_csharp_is_verified(project, needs):
    needs("dotnet")
    project.commit(samples.CSHARP)
    answer(project, "check")
    assert_verdicts(
        project,
        [
            ("Shop/Rates.cs", "day * 10", "day * 11", "failed", "RatesTests.Weekday"),
            ("Shop/Rates.cs", "price / 2", "price / 3", "unverified", "Shop/Rates.cs:27"),
            ("Shop/Rates.cs", "price * Vat", "Vat * price", "passed", ""),
            ("Shop/Rates.cs", "return 15", "return 10 + 5", "passed", ""),
            ("Shop/Rates.cs", "=> 50", "=> 5", "unverified", "Shop/Rates.cs:7"),
            ("Shop/Rates.cs", "return -1", "return -2", "unverified", "Shop/Rates.cs:14"),
        ],
    )
