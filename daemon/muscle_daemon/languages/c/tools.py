"""Find how a C or C++ project is built and tested."""

import functools
import os
import re
import shlex
from collections.abc import Iterator

from muscle_daemon.languages.c import results
from muscle_daemon.languages.tooling import diagnostics, test_results
from muscle_daemon.languages.tooling.tool import OUT, Selection, Tool, ToolSite, missing
from muscle_daemon.system.recording import shell

_MOST_OUTPUT = 4_000_000
_CPPCHECK = "--template={file}:{line}: {severity}: {message} [{id}]"


def detect(site: ToolSite, selection: Selection) -> Iterator[Tool]:
    selection = selection.of("c", "cpp")
    # A folder's own CMakeLists.txt is usually part of one further up.
    cmake = selection.homes(
        lambda f: re.search(r"(?im)^\s*project\s*\(", site.text(f, "CMakeLists.txt")) is not None
    )
    meson = selection.homes(
        lambda f: not cmake and bool(re.search(r"(?m)^project\s*\(", site.text(f, "meson.build")))
    )
    make = [] if cmake or meson else selection.homes(lambda folder: bool(_makefile(site, folder)))
    for home in cmake:
        yield from _cmake(site, home)
    for home in meson:
        yield from _meson(site, home)
    for home in make:
        yield from _make(site, home)
    # An extension of another language's project needs that project's headers and flags.
    hosted = site.has("", "pyproject.toml", "setup.py", "package.json", "Cargo.toml", "go.mod")
    if not (cmake or meson or make or hosted):
        yield from _bare_compilers(site, selection)
    if selection.files and not hosted and (cppcheck := site.program("cppcheck")):
        command = [cppcheck, "--quiet", _CPPCHECK, selection.seen_from("")]
        yield Tool("cppcheck", "lint", "", command, diagnostics.lines, sets_verdict=True)


def _cmake(site: ToolSite, home: str) -> Iterator[Tool]:
    if not site.program("cmake"):
        yield from missing("cmake", ["compile", "test"], home, "Install CMake.")
        return
    folder, turn = shlex.quote(site.cache_for("cmake", home)), f"cmake {home}"
    build = f"cmake -S . -B {folder} && cmake --build {folder} --parallel {os.cpu_count() or 1}"
    yield Tool("cmake", "compile", home, shell(build), diagnostics.lines, turn=turn)
    # CTest would cut a program's output, and with it the names of its cases.
    sizes = " ".join(f"--test-output-size-{kind} {_MOST_OUTPUT}" for kind in ("passed", "failed"))
    report = f"--output-junit {OUT}/{test_results.JUNIT_NAME}"
    test = f"{build} && ctest --test-dir {folder} {sizes} {report}"
    yield Tool("ctest", "test", home, shell(test), results.ctest, turn=turn)


def _meson(site: ToolSite, home: str) -> Iterator[Tool]:
    if not site.program("meson"):
        yield from missing("meson", ["compile", "test"], home, "Install Meson.")
        return
    cache, turn = site.cache_for("meson", home), f"meson {home}"
    folder, read = shlex.quote(cache), functools.partial(results.built_in, cache)
    setup = f"{{ test -f {folder}/build.ninja || meson setup {folder}; }}"
    build = f"{setup} && meson compile -C {folder}"
    yield Tool("meson", "compile", home, shell(build), read, turn=turn)
    log = f"{folder}/meson-logs/{results.MESON_LOG}"
    test = (
        f"rm -f {log}; {setup} && meson test -C {folder}; status=$?; cp {log} {OUT}; exit $status"
    )
    yield Tool("meson test", "test", home, shell(test), results.meson, turn=turn)


def _makefile(site: ToolSite, folder: str) -> str:
    """Return a Makefile's text if it builds C or C++, as any other's target may do anything."""
    text = "".join(site.text(folder, name) for name in ("GNUmakefile", "makefile", "Makefile"))
    builds_c = re.search(r"\b(CC|CXX|CFLAGS|CXXFLAGS|g?cc|clang)\b|[gc]\+\+|\.o\b", text)
    return text if builds_c else ""


def _make(site: ToolSite, home: str) -> Iterator[Tool]:
    if not (make := site.program("make")):
        yield from missing("make", ["compile"], home, "Install make.")
        return
    turn, text = f"make {home}", _makefile(site, home)
    # Old objects would stand in for changed code where make does not know which headers they use.
    is_reliable = re.search(r"-MM?D?\b|DEPDIR|CMAKE_", text)
    program = [make] if is_reliable else [make, "--always-make"]
    yield Tool("make", "compile", home, [*program, "--keep-going"], diagnostics.lines, turn=turn)
    if goal := re.search(r"(?m)^(test|check)\s*:", text):
        # Make stops at the first test program that fails.
        name, command = f"make {goal[1]}", [*program, goal[1]]
        yield Tool(name, "test", home, command, results.make, turn=turn, bails=True)


def _bare_compilers(site: ToolSite, selection: Selection) -> Iterator[Tool]:
    paths = selection.under("")
    headers = sorted({os.path.dirname(path) for path in paths if path.endswith((".h", ".hpp"))})
    for name, suffixes in (("cc", (".c",)), ("c++", (".cc", ".cpp", ".cxx"))):
        if not (files := [file for file in paths if file.endswith(suffixes)]):
            continue
        if program := site.program(name):
            options = ["-fsyntax-only", "-Wall", "-Iinclude", *(f"-I{path}" for path in headers)]
            yield Tool(name, "compile", "", [program, *options, *files], diagnostics.lines)
        else:
            yield from missing(name, ["compile"], "", "Install gcc or clang.")
