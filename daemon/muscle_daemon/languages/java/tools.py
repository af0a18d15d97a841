"""Find how a Java or Kotlin project is built and tested."""

import os
from collections.abc import Iterator

from muscle_daemon.domain.globs import folders_above
from muscle_daemon.languages.tooling import diagnostics, test_results
from muscle_daemon.languages.tooling.tool import OUT, Selection, Tool, ToolSite, missing

_GRADLE = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")


def detect(site: ToolSite, selection: Selection) -> Iterator[Tool]:
    selection = selection.of("java", "kotlin")
    homes = selection.homes(lambda folder: site.has(folder, "pom.xml", *_GRADLE))
    for home in homes:
        if site.has(home, "pom.xml"):
            name, reports = "mvn", "**/target/surefire-reports/TEST-*.xml"
            build, test = ["-B", "test-compile"], ["-B", "test", "--fail-at-end"]
        else:
            # Gradle's daemon would be killed with the process group, whatever it was doing.
            name, reports = "gradle", "**/build/test-results/**/TEST-*.xml"
            build = ["--no-daemon", "testClasses"]
            test = ["--no-daemon", "--continue", "cleanTest", "test"]
        wrappers = [site.path(folder, name + "w") for folder in folders_above(home + "/")]
        if not (program := next(filter(os.path.exists, wrappers), None) or site.program(name)):
            yield from missing(name, ["compile", "test"], home, f"Install {name}.")
            continue
        yield Tool(name, "compile", home, [program, *build], diagnostics.lines, turn=name)
        read = test_results.reports(reports)
        yield Tool(f"{name} test", "test", home, [program, *test], read, turn=name)
    if not homes and (files := selection.of("java").under("")):
        if javac := site.program("javac"):
            paths = ["-sourcepath", ".:src:src/main/java", "-d", OUT]
            yield Tool("javac", "compile", "", [javac, *paths, *files], diagnostics.lines)
        else:
            yield from missing("javac", ["compile"], "", "Install a JDK.")
