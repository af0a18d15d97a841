"""Find a Go project's compiler, linters and tests."""

import functools
import os
import re
from collections.abc import Iterator

from muscle_daemon.domain.evaluation import Problem
from muscle_daemon.domain.globs import folders_above
from muscle_daemon.languages.go import subsets
from muscle_daemon.languages.tooling import diagnostics, test_results
from muscle_daemon.languages.tooling.tool import (
    OUT,
    Output,
    ParsedOutput,
    Selection,
    Tool,
    ToolSite,
    missing,
)

_GOLANGCI = tuple(f".golangci.{suffix}" for suffix in ("yml", "yaml", "toml", "json"))


def detect(site: ToolSite, selection: Selection) -> Iterator[Tool]:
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
        yield Tool("go vet", "lint", home, vet, read_go_vet, sets_verdict=True)
        if settings := "".join(site.text(home, name) for name in _GOLANGCI):
            yield _golangci(site, home, settings, packages)
        # A result from Go's cache is no second run, and does not show how long the tests take.
        afresh = [] if site.root in site.homes else ["-count=1"]
        yield Tool(
            "go test",
            "test",
            home,
            [program, "test", "-json", *afresh, packages],
            test_results.go,
            only=subsets.only,
            is_plain=True,
            affected=functools.partial(subsets.affected, site),
        )


def _golangci(site: ToolSite, home: str, settings: str, packages: str) -> Tool:
    if not (program := site.program("golangci-lint")):
        return missing("golangci-lint", ["lint"], home, "Install golangci-lint.")[0]
    is_v2 = re.search(r"""version["']?\s*[:=]\s*["']?2""", settings)
    form = f"--output.sarif.path={OUT}/out.sarif" if is_v2 else "--out-format=sarif"
    # By default it shows only three issues of a kind, and its cache holds the paths of files.
    options = ["--max-same-issues=0", "--max-issues-per-linter=0", "--allow-parallel-runners"]
    command = [program, "run", form, *options, packages]
    env = {"GOLANGCI_LINT_CACHE": site.cache_for("golangci", home)}
    return Tool("golangci-lint", "lint", home, command, diagnostics.sarif, env)


def read_go_vet(output: Output) -> ParsedOutput:
    parsed = diagnostics.lines(output)  # Compile errors are printed as lines, not as JSON.
    for packages in diagnostics.values(output.text):
        for analyzer, rows in (pair for found in packages.values() for pair in found.items()):
            if isinstance(rows, list):
                for row in rows:
                    file, line, _ = row["posn"].rsplit(":", 2)
                    parsed.problems.append(Problem(file, int(line), row["message"], analyzer))
    return parsed
