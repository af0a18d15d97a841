"""Go, Rust, C, C++ and Java, through their build tools."""

import os
import re
import shlex
from collections.abc import Iterator

from muscle_daemon.domain.globs import folders_above
from muscle_daemon.system.recording import shell
from muscle_daemon.toolchain import diagnostics, fail_fast, test_results
from muscle_daemon.toolchain.tool import OUT, Selection, Tool, ToolSite, missing

_GOLANGCI = tuple(f".golangci.{suffix}" for suffix in ("yml", "yaml", "toml", "json"))
_GRADLE = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
_CPPCHECK = "--template={file}:{line}: {severity}: {message} [{id}]"


def go(site: ToolSite, selection: Selection) -> Iterator[Tool]:
    selection = selection.of("go")
    # `./...` stops at the next module, so each needs a run of its own.
    around = [f for f in folders_above(selection.target + "/") if site.has(f, "go.mod")][-1:]
    homes = around + [folder for folder in selection.folders() if site.has(folder, "go.mod")]
    if selection.files and not homes:
        yield Tool("go", "compile", "", skip=("there is no go.mod", "Run `go mod init`."))
    for home in dict.fromkeys(homes if selection.files else []):
        if not (program := site.program("go")):
            yield from missing("go", ["compile", "test"], home, "Install Go.")
            continue
        target = selection.seen_from(home)
        packages = os.path.dirname(target) if target.endswith(".go") else f"{target}/..."
        build = [program, "build", "-o", os.devnull, packages]
        yield Tool("go build", "compile", home, build, diagnostics.lines)
        vet = [program, "vet", "-json", packages]
        yield Tool("go vet", "lint", home, vet, diagnostics.go_vet, sets_verdict=True)
        if settings := "".join(site.text(home, name) for name in _GOLANGCI):
            yield _golangci(site, home, settings, packages)
        yield Tool("go test", "test", home, [program, "test", "-json", packages], test_results.go)


def _golangci(site: ToolSite, home: str, settings: str, packages: str) -> Tool:
    if not (program := site.program("golangci-lint")):
        return missing("golangci-lint", ["lint"], home, "Install golangci-lint.")[0]
    second = re.search(r"""version["']?\s*[:=]\s*["']?2""", settings)
    form = f"--output.sarif.path={OUT}/out.sarif" if second else "--out-format=sarif"
    return Tool("golangci-lint", "lint", home, [program, "run", form, packages], diagnostics.sarif)


def rust(site: ToolSite, selection: Selection) -> Iterator[Tool]:
    selection = selection.of("rust")
    homes = selection.homes(lambda folder: site.has(folder, "Cargo.toml"))
    if selection.files and not homes:
        yield Tool("cargo", "compile", "", skip=("there is no Cargo.toml", "Run `cargo init`."))
    for home in homes:
        if not (cargo := site.program("cargo")):
            yield from missing("cargo", ["compile", "test"], home, "Install Rust, as with rustup.")
            continue
        # A copy never shares a build folder: Cargo goes by times, and would reuse the wrong code.
        built = any(site.has(folder, "target") for folder in folders_above(home + "/"))
        keep = site.root in site.homes and (built or "CARGO_TARGET_DIR" in site.env)
        env = {} if keep else {"CARGO_TARGET_DIR": site.cache_for("cargo", home)}
        whole = ["--workspace"] * ("[workspace]" in site.text(home, "Cargo.toml"))
        options, turn = [*whole, "--all-targets", "--message-format=json"], f"cargo {home}"
        check, clippy = [cargo, "check", *options], [cargo, "clippy", *options]
        yield Tool("cargo check", "compile", home, check, diagnostics.cargo, env, turn=turn)
        absent = ("no such (sub)?command|is not installed", "Run `rustup component add clippy`.")
        yield Tool("clippy", "lint", home, clippy, diagnostics.cargo, env, absent=absent, turn=turn)
        one = re.fullmatch(r"\./tests/([\w-]+)\.rs", selection.seen_from(home))
        test = [cargo, "test", "--no-fail-fast", *(["--test", one[1]] if one else whole)]
        yield Tool("cargo test", "test", home, test, test_results.anything, env, turn=turn)


def native(site: ToolSite, selection: Selection) -> Iterator[Tool]:
    selection = selection.of("c", "cpp")
    # A folder's own CMakeLists.txt is usually part of one further up.
    cmake = selection.homes(
        lambda f: re.search(r"(?im)^\s*project\s*\(", site.text(f, "CMakeLists.txt")) is not None
    )
    make = [] if cmake else selection.homes(lambda folder: bool(_makefile(site, folder)))
    for home in cmake:
        yield from _cmake(site, home)
    for home in make:
        yield from _make(site, home)
    # An extension of another language's project needs that project's headers and flags.
    hosted = site.has("", "pyproject.toml", "setup.py", "package.json", "Cargo.toml", "go.mod")
    if not cmake and not make and not hosted:
        yield from _bare_compilers(site, selection)
    if selection.files and not hosted and (cppcheck := site.program("cppcheck")):
        command = [cppcheck, "--quiet", _CPPCHECK, selection.seen_from("")]
        yield Tool("cppcheck", "lint", "", command, diagnostics.lines, sets_verdict=True)


def _cmake(site: ToolSite, home: str) -> Iterator[Tool]:
    if not site.program("cmake"):
        yield from missing("cmake", ["compile", "test"], home, "Install CMake.")
        return
    folder, turn = shlex.quote(site.cache_for("cmake", home)), f"cmake {home}"
    build = f"cmake -S . -B {folder} && cmake --build {folder}"
    yield Tool("cmake", "compile", home, shell(build), diagnostics.lines, turn=turn)
    test = f"{build} && ctest --test-dir {folder} --output-junit {OUT}/{test_results.JUNIT_NAME}"
    yield Tool("ctest", "test", home, shell(test), test_results.anything, turn=turn)


def _makefile(site: ToolSite, folder: str) -> str:
    """If it builds C or C++. In other projects, its first target may do anything."""
    text = "".join(site.text(folder, name) for name in ("GNUmakefile", "makefile", "Makefile"))
    return (
        text if re.search(r"\b(CC|CXX|CFLAGS|CXXFLAGS|g?cc|clang)\b|[gc]\+\+|\.o\b", text) else ""
    )


def _make(site: ToolSite, home: str) -> Iterator[Tool]:
    if not (make := site.program("make")):
        yield from missing("make", ["compile"], home, "Install make.")
        return
    yield Tool(
        "make", "compile", home, [make, "--keep-going"], diagnostics.lines, turn=f"make {home}"
    )
    if goal := re.search(r"(?m)^(test|check)\s*:", _makefile(site, home)):
        command, bails = [make, goal[1]], fail_fast.may_stop_early(site, home, f"make {goal[1]}")
        yield Tool(
            f"make {goal[1]}",
            "test",
            home,
            command,
            test_results.anything,
            turn=f"make {home}",
            bails=bails,
        )


def _bare_compilers(site: ToolSite, selection: Selection) -> Iterator[Tool]:
    headers = sorted(
        {os.path.dirname(f) for f in selection.under("") if f.endswith((".h", ".hpp"))}
    )
    for name, suffixes in (("cc", (".c",)), ("c++", (".cc", ".cpp", ".cxx"))):
        if not (files := [file for file in selection.under("") if file.endswith(suffixes)]):
            continue
        if program := site.program(name):
            options = ["-fsyntax-only", "-Wall", "-Iinclude", *(f"-I{path}" for path in headers)]
            yield Tool(name, "compile", "", [program, *options, *files], diagnostics.lines)
        else:
            yield from missing(name, ["compile"], "", "Install gcc or clang.")


def java(site: ToolSite, selection: Selection) -> Iterator[Tool]:
    selection = selection.of("java", "kotlin")
    homes = selection.homes(lambda folder: site.has(folder, "pom.xml", *_GRADLE))
    for home in homes:
        if site.has(home, "pom.xml"):
            name, goals = "mvn", (["-B", "test-compile"], ["-B", "test", "--fail-at-end"])
            reports = "**/target/surefire-reports/TEST-*.xml"
        else:
            # Its own daemon would be killed with the process group, in the middle of anything.
            name, reports = "gradle", "**/build/test-results/**/TEST-*.xml"
            goals = (
                ["--no-daemon", "testClasses"],
                ["--no-daemon", "--continue", "cleanTest", "test"],
            )
        wrappers = [site.path(folder, name + "w") for folder in folders_above(home + "/")]
        if not (program := next(filter(os.path.exists, wrappers), None) or site.program(name)):
            yield from missing(name, ["compile", "test"], home, f"Install {name}.")
            continue
        yield Tool(name, "compile", home, [program, *goals[0]], diagnostics.lines, turn=name)
        read = test_results.reports(reports)
        yield Tool(f"{name} test", "test", home, [program, *goals[1]], read, turn=name)
    if not homes and (files := selection.of("java").under("")):
        if javac := site.program("javac"):
            paths = ["-sourcepath", ".:src:src/main/java", "-d", OUT]
            yield Tool("javac", "compile", "", [javac, *paths, *files], diagnostics.lines)
        else:
            yield from missing("javac", ["compile"], "", "Install a JDK.")
