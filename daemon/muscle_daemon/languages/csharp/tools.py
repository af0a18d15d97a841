"""Find how a C# project is built and tested, and read what `dotnet` reports."""

import glob
import os
import re
from collections.abc import Iterator
from xml.etree import ElementTree

from muscle_client.wire.files import read_or_empty
from muscle_daemon.domain.evaluation import Counts, Outcome, Problem
from muscle_daemon.languages.tooling import test_results
from muscle_daemon.languages.tooling.tool import (
    OUT,
    Output,
    ParsedOutput,
    Selection,
    Tool,
    ToolSite,
    missing,
)

_SOLUTIONS, _PROJECTS = (".sln", ".slnx"), (".csproj",)
_HAS_TESTS = re.compile(r"(?i)test|xunit|nunit")
_ENV = {"DOTNET_CLI_UI_LANGUAGE": "en", "DOTNET_NOLOGO": "1", "MSBUILDTERMINALLOGGER": "off"}
_PROBLEM = re.compile(
    r"(?m)^\s*(?P<file>[^\s(][^\n(]*?)(?:\((?P<line>\d+)[\d,]*\))? ?: (?P<level>error|warning) "
    r"(?P<rule>\w+): (?P<message>.*?)(?: \[[^\[\]\n]*\])?$"
)
_OUTCOMES: dict[str, Outcome] = {
    "Passed": "passed",
    **dict.fromkeys(["NotExecuted", "Inconclusive", "NotRunnable", "Pending"], "skipped"),
}


def detect(site: ToolSite, selection: Selection) -> Iterator[Tool]:
    selection = selection.of("csharp")
    homes = selection.homes(lambda folder: bool(_listed(site, folder, _SOLUTIONS)))
    homes = homes or selection.homes(lambda folder: bool(_listed(site, folder, _PROJECTS)))
    if selection.files and not homes:
        yield Tool("dotnet", "compile", "", skip=("there is no .csproj", "Run `dotnet new`."))
    for home in homes:
        if not (dotnet := site.program("dotnet")):
            yield from missing("dotnet", ["compile", "test"], home, "Install the .NET SDK.")
            continue
        # Of several solutions, the one with the most in it is the likeliest to hold the tests.
        names = _listed(site, home, _SOLUTIONS) or _listed(site, home, _PROJECTS)
        name = max(names, key=lambda each: site.text(home, each).count("proj"))
        # A build server would be killed with the process group, whatever it was doing.
        options = [f"./{name}", "-nodeReuse:false", "-p:UseSharedCompilation=false"]
        # Only a project that is compiled anew repeats its warnings.
        build = [dotnet, "build", *options, "--no-incremental"]
        yield Tool("dotnet build", "compile", home, build, read_build, _ENV, turn="dotnet")
        if name.endswith(_SOLUTIONS) or _HAS_TESTS.search(name + site.text(home, name)):
            test = [dotnet, "test", *options, "--logger=trx", f"--results-directory={OUT}"]
            if "Microsoft.Testing.Platform" in site.text(home, "global.json"):
                test = [dotnet, "test"]  # That runner refuses the options of the usual one.
            yield Tool("dotnet test", "test", home, test, read_tests, _ENV, turn="dotnet")


def _listed(site: ToolSite, folder: str, suffixes: tuple[str, ...]) -> list[str]:
    names = glob.glob("*", root_dir=site.path(folder))
    return sorted(name for name in names if name.endswith(suffixes))


def read_build(output: Output) -> ParsedOutput:
    found = _PROBLEM.finditer("\n".join(line[:2000] for line in output.text.split("\n")))
    return ParsedOutput(
        [
            Problem(f["file"], int(f["line"] or 1), f["message"], f["rule"], f["level"] != "error")
            for f in found
        ]
    )


def read_tests(output: Output) -> ParsedOutput:
    reports = sorted(glob.glob("*.trx", root_dir=output.out))
    if not reports and "Test run summary:" in output.text:
        return ParsedOutput()  # The newer runner writes no report, so its exit status decides.
    # A project that does not build leaves its tests out, while the others still report.
    is_built = all(problem.warning for problem in read_build(output).problems)
    parsed = ParsedOutput(counts=Counts()) if is_built else test_results.not_built(output)
    for name, outcome, message, trace in sorted(
        each for report in reports for each in _results(os.path.join(output.out, report))
    ):
        test_results.add(parsed, name, outcome, message, trace.replace(":line ", ":"))
    if "Test Run Aborted" in output.text:
        test_results.add(parsed, "the run to its end", "failed", "The test host crashed.", "")
    return parsed


def _results(path: str) -> Iterator[tuple[str, Outcome, str, str]]:
    """Yield the name, outcome, message and stack trace of each test in a TRX report."""
    try:
        run = ElementTree.fromstring(read_or_empty(path).encode(errors="replace"))
    except ElementTree.ParseError as error:
        raise ValueError(f"its report is not XML ({error})") from None
    classes = {
        test.get("id"): method.get("className", "")
        for test in run.iterfind(".//{*}UnitTest")
        for method in test.iterfind("{*}TestMethod")
    }
    for result in run.iterfind("{*}Results/{*}UnitTestResult"):
        # xUnit's names start with the class, and those of NUnit and MSTest do not.
        owner, name = classes.get(result.get("testId"), ""), result.get("testName", "")
        yield (
            name if name.startswith(owner) else f"{owner}.{name}",
            _OUTCOMES.get(result.get("outcome", ""), "failed"),
            result.findtext(".//{*}Message") or "",
            result.findtext(".//{*}StackTrace") or "",
        )
