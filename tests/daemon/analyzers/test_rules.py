"""Each rule finds its bug, and leaves the bug's clean twin alone.

In a file of cases, `[[bad||good]]` marks where the twins differ. The finding is expected on the
line that ends in `<<<`, else on the first line that differs. `¦¦` stands for `||`.
"""

import re
from pathlib import Path

import pytest

from muscle_daemon.analyzers import astgrep

CASES = Path(__file__).with_name("cases")
TWINS = re.compile(r"\[\[(.*?)\|\|(.*?)\]\]")
IMPORTS = (
    "asyncio, json, logging, os, pickle, requests, subprocess, tempfile, threading, time, yaml"
)
SETTINGS = {
    "py": ("python", f"import {IMPORTS}\nvalue = input()\n", ""),
    "js": ("js", "", ""),
    "ts": ("js", "", ""),
    "go": ("go", "package main\nfunc run() error {\n", "}\n"),
    "rs": ("rust", "async fn save() {}\nasync fn run() {\n", "}\n"),
    "java": ("java", "class Example {\nvoid run() {\n", "}\n}\n"),
    "c": ("c", "int run(const char *text, int values[], int n) {\n", "}\n"),
    "cpp": ("cpp", "void run(std::string name, std::vector<int> &items) {\n", "}\n"),
    "cs": ("csharp", "class Example {\nasync Task Run(string name, int count) {\n", "}\n}\n"),
}


def cases(suffix):
    name, head, tail = SETTINGS[suffix]
    for block in re.split("(?m)^=== ", (CASES / f"{name}.cases").read_text())[1:]:
        rule, _, body = block.partition("\n")
        text = head + body + tail
        line = text[: text.index("<<<" if "<<<" in text else "[[")].count("\n") + 1
        text = text.replace(" <<<", "")
        yield rule, line, *(TWINS.sub(side, text).replace("¦¦", "||") for side in (r"\1", r"\2"))


@pytest.mark.long
@pytest.mark.parametrize("suffix", SETTINGS)
def test_bugs_are_found_and_their_twins_are_not(project, suffix):
    expected = set()
    for number, (rule, line, bad, good) in enumerate(cases(suffix)):
        project.write(f"bad{number}.{suffix}", bad)
        project.write(f"good{number}.{suffix}", good)
        expected.add((f"bad{number}.{suffix}", line, rule))
    report = project.review()
    assert {(f["file"], f["line"], f["rule"]) for f in report["issues"]} == expected
    assert report["coverage"]["skipped"] == []
    assert len({rule for _, _, rule in expected}) >= 15
    assert all(f["title"] and f["description"] and f["suggestion"] for f in report["issues"])
    assert not any("$" in f["title"] for f in report["issues"])


@pytest.mark.parametrize("suffix", ["py", "ts", "go", "rs", "java", "cpp", "cs"])
def test_every_rule_of_our_own_has_a_case(suffix):
    rules = set(re.findall(r"(?m)^id: (?!.*-unparsed)(.*)", astgrep.rule_text(suffix)))
    shared = cases("c") if suffix == "cpp" else ()
    assert rules and rules <= {rule for rule, *_ in (*cases(suffix), *shared)}
