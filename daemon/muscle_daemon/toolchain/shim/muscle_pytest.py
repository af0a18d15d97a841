"""This pytest plugin runs in the project's own interpreter, which may be Python 3.8.

It leaves out the tests that muscle does not ask for, and tells the shim which test is running.
"""

from __future__ import annotations

import json
import os
import sys

import pytest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_SHIM: Any = sys.modules["muscle_shim"]
_SHIM.forget_plugin()
_SHIM.running = ""
_CHOICE: dict[str, Any] = {}
if path := os.environ.get("MUSCLE_PYTEST_CHOICE"):
    with open(path, encoding="utf-8") as file:
        _CHOICE = json.load(file)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: Any) -> None:
    # Some of the tests cannot reach a threshold for coverage.
    if _CHOICE and (coverage := session.config.pluginmanager.get_plugin("_cov")):
        coverage.options.cov_fail_under = 0


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: Any) -> Iterator[None]:
    is_a_file = isinstance(collector, pytest.File)
    _SHIM.running = _SHIM.reported_name(collector.nodeid) if is_a_file else ""
    yield
    _SHIM.running = ""


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: Any, items: list[Any]) -> None:
    if _CHOICE:
        names = set(_CHOICE["names"])
        wanted: list[Any] = []
        left_out: list[Any] = []
        for item in items:
            is_named = _SHIM.reported_name(item.nodeid) in names
            (wanted if is_named == _CHOICE["wanted"] else left_out).append(item)
        items[:] = wanted
        config.hook.pytest_deselected(items=left_out)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: Any) -> Iterator[None]:
    _SHIM.running = name = _SHIM.reported_name(item.nodeid)
    if recorder := _SHIM.recorder:
        recorder.begin_test(name)
    yield
    if recorder:
        # Only the request knows the fixtures that a test asked for while it ran.
        recorder.end_test([*getattr(item, "fixturenames", ()), *getattr(item, "muscle_used", ())])
    _SHIM.running = ""


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item: Any) -> None:
    item.muscle_used = list(getattr(getattr(item, "_request", None), "fixturenames", ()))


@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef: Any) -> Iterator[None]:
    recorder = _SHIM.recorder if fixturedef.scope != "function" else None
    if recorder:
        recorder.begin_fixture(fixturedef.argname)
    yield
    if recorder:
        recorder.end_fixture()


def pytest_runtest_logreport(report: Any) -> None:
    if hasattr(report, "wasxfail"):
        _SHIM.excuse(_SHIM.reported_name(report.nodeid))


def pytest_sessionfinish() -> None:
    if _SHIM.recorder:  # A worker of pytest-xdist may not live until Python's own exit.
        _SHIM.recorder.save()
