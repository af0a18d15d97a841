"""This module runs in the project's own interpreter, and records which tests run which functions.

A set of tests is a number with one bit for each. `domain.evaluation.Usage` reads the result.
"""

from __future__ import annotations

import atexit
import dis
import functools
import io
import json
import os
import re
import sys
import threading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    Place = tuple[str, int]

_EVERY_TEST = -1
_UNBOUNDED = ("", 0)
_FINDER, _WATCHER = 3, 4  # No tool has these ids of `sys.monitoring` set aside.
_STARTS_A_PROCESS = frozenset(
    ["subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn"]
)
_CACHING_DECORATOR = re.compile(r"(?i)\s*@.*(?:cache|memo|once|lazy|singleton|reify)")
_CACHE_NAME = re.compile(r"(?i).*(?:cache|memo(?!ry)|_instance)")
_GROWS = frozenset(["setdefault", "append", "add", "update", "extend", "insert"])
_MONITORING: Any = getattr(sys, "monitoring", None)


class Recorder:
    def __init__(self, root: str, folder: str) -> None:
        self._root, self._report = root + "/", f"{folder}/usage-{os.getpid()}.json"
        self._process = os.getpid()
        self._tests: list[str] = []
        self._bit = _EVERY_TEST
        self._fixtures: list[str] = []
        self._ran: dict[Place, int] = {}
        self._in_fixture: dict[str, set[Place]] = {}
        self._fixture_users: dict[str, int] = {}
        self._keepers: dict[Place, set[Place]] = {}
        self._paths: dict[str, str | None] = {}
        self._keeping: dict[int, tuple[CodeType, str]] = {}
        self._seen: dict[int, CodeType] = {}

    def start(self) -> None:
        if _MONITORING:
            # The first tool sees each function once. The second sees the project's once a test.
            for tool, callback in ((_FINDER, self._found), (_WATCHER, self._entered)):
                _MONITORING.use_tool_id(tool, "muscle")
                _MONITORING.register_callback(tool, _MONITORING.events.PY_START, callback)
            _MONITORING.set_events(_FINDER, _MONITORING.events.PY_START)
        else:
            threading.setprofile(self._profile)
            sys.setprofile(self._profile)
        sys.addaudithook(self._audit)
        atexit.register(self.save)

    def begin_test(self, name: str) -> None:
        self._bit = 1 << len(self._tests)
        self._tests.append(name)
        self._watch_again()

    def end_test(self, fixtures: list[str]) -> None:
        for name in fixtures:
            self._fixture_users[name] = self._fixture_users.get(name, 0) | self._bit
        if not _MONITORING and sys.getprofile() != self._profile:  # The test profiled something.
            self._note(_UNBOUNDED)
            sys.setprofile(self._profile)
        self._bit = _EVERY_TEST
        self._watch_again()

    def begin_fixture(self, name: str) -> None:
        self._fixtures.append(name)
        self._watch_again()

    def end_fixture(self) -> None:
        self._fixtures.pop()

    def save(self) -> None:
        if os.getpid() != self._process:
            return
        ran = dict(self._ran)
        for name, places in self._in_fixture.items():
            for place in places:
                ran[place] |= self._fixture_users.get(name, 0)
        for place, keepers in self._keepers.items():
            for keeper in keepers:
                ran[place] |= ran.get(keeper, 0)
        functions: dict[str, dict[int, str]] = {}
        for (path, line), tests in ran.items():
            functions.setdefault(path, {})[line] = format(max(tests, _EVERY_TEST), "x")
        try:
            with open(self._report, "w", encoding="utf-8") as file:
                json.dump({"tests": self._tests, "functions": functions}, file)
        except OSError:
            pass

    def _watch_again(self) -> None:
        seen, self._seen = self._seen, {}
        for code in list(seen.values()) if _MONITORING else ():
            _MONITORING.set_local_events(_WATCHER, code, _MONITORING.events.PY_START)

    def _found(self, code: CodeType, _: int) -> Any:
        if self._path_of(code.co_filename):
            self._enter(sys._getframe(1))
        return _MONITORING.DISABLE

    def _entered(self, code: CodeType, _: int) -> None:
        _MONITORING.set_local_events(_WATCHER, code, 0)
        self._enter(sys._getframe(1))

    def _profile(self, frame: FrameType, event: str, _: Any) -> None:
        code = frame.f_code
        if event == "call" and id(code) not in self._seen and self._path_of(code.co_filename):
            self._enter(frame)

    def _enter(self, frame: FrameType) -> None:
        code = frame.f_code
        self._seen[id(code)] = code
        if code.co_name == "<module>":
            return
        place = self._place_of(code)
        self._note(place)
        # A result that is kept also reaches the tests that come later.
        caller: FrameType | None = frame
        while caller and self._ran[place] >= 0:
            if caller.f_code.co_name == "_call_with_frames_removed":  # A module is being imported.
                self._ran[place] = _EVERY_TEST
            elif self._path_of(caller.f_code.co_filename):
                keeps = self._how_it_keeps(caller)
                if keeps == "for all":
                    self._ran[place] = _EVERY_TEST
                elif keeps == "for its callers":
                    self._keepers.setdefault(place, set()).add(self._place_of(caller.f_code))
            caller = caller.f_back

    def _note(self, place: Place) -> None:
        self._ran[place] = self._ran.get(place, 0) | self._bit
        for name in self._fixtures:
            self._in_fixture.setdefault(name, set()).add(place)

    def _how_it_keeps(self, frame: FrameType) -> str:
        code = frame.f_code
        if id(code) not in self._keeping:
            self._keeping[id(code)] = code, ""  # Reading the code may call back into the recorder.
            steps = [(step.opname, step.argval) for step in dis.get_instructions(code)]
            shared = (frame.f_globals.get(name) for step, name in steps if step == "LOAD_GLOBAL")
            stores = any(step == "STORE_SUBSCR" for step, _ in steps) or _GROWS & {*code.co_names}
            if _is_cached(code) or any(step == "STORE_GLOBAL" for step, _ in steps):
                self._keeping[id(code)] = code, "for all"
            elif any(map(_CACHE_NAME.match, code.co_names + code.co_freevars)) or (
                stores and any(issubclass(type(each), (dict, list, set)) for each in shared)
            ):
                self._keeping[id(code)] = code, "for its callers"
        return self._keeping[id(code)][1]

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._bit == _EVERY_TEST:  # A Python that starts outside a test reports for itself.
            return
        if event in _STARTS_A_PROCESS:
            self._note(_UNBOUNDED)
        elif event == "open" and (name := str(arguments[0])).endswith(".py"):
            path = self._path_of(_absolute(name))
            if path:
                self._note((path, 0))

    def _place_of(self, code: CodeType) -> Place:
        return self._path_of(code.co_filename) or "", code.co_firstlineno

    def _path_of(self, name: str) -> str | None:
        if name not in self._paths:
            full = "" if name.startswith("<") else _absolute(name)
            is_own = full.startswith(self._root) and "/site-packages/" not in full
            self._paths[name] = full[len(self._root) :] if is_own else None
        return self._paths[name]


def _is_cached(code: CodeType) -> bool:
    for number in range(code.co_firstlineno, code.co_firstlineno + 20):
        line = "".join(_lines_of(code.co_filename)[number - 1 : number])
        if _CACHING_DECORATOR.match(line) or not line or "def " in line:
            return bool(_CACHING_DECORATOR.match(line))
    return False


@functools.lru_cache(maxsize=64)
def _lines_of(path: str, opener: Any = io.FileIO) -> list[str]:
    """Read a source file past any mock of `open`. Its path as bytes escapes the audit hook."""
    try:
        with opener(os.fsencode(path)) as file:
            return str(file.read().decode(errors="replace")).split("\n")
    except OSError:
        return []


def _absolute(path: str) -> str:
    try:
        return os.path.abspath(path)
    except OSError:  # A test has deleted the working directory.
        return ""
