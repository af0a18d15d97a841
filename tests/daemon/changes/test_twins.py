"""Each kind of mistake is found in a change, and the change's honest twin is left alone.

In a file of cases, `===` starts a case with its rule, and `---` a file. `<<old||bad||good>>` gives
a text at the base and in the two changes, in which `¦¦` stands for `||`. A file that comes out
empty does not exist. The finding must mention any further words after the rule.
"""

import re
import shutil
from pathlib import Path

import pytest

from muscle_daemon.domain.change_rules import RULES

CASES = Path(__file__).with_name("cases")
CHOICE = re.compile(r"<<(.*?)\|\|(.*?)\|\|(.*?)>>", re.S)
LANGUAGES = ["python", "javascript", "go", "rust", "java", "c", "cpp", "csharp"]
OLD, BAD, GOOD = 1, 2, 3


def cases(name):
    for block in re.split("(?m)^=== ", (CASES / f"{name}.cases").read_text())[1:]:
        heading, *parts = re.split(r"(?m)^--- (.*)\n", block)
        yield heading.split(), dict(zip(parts[::2], parts[1::2], strict=True))


def lay_out(project, files, side):
    for path in project.root.iterdir():
        if path.name not in (".git", ".muscle"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    for name, template in files.items():
        if (text := CHOICE.sub(lambda found: found[side], template)).strip():
            project.write(name, text.replace("¦¦", "||"))


def found_in(project):
    report = project.review("--changed", "--no-linters", "--no-db")
    issues = [each for each in report["issues"] if each["source"] == "change"]
    assert all(each["description"] and each["suggestion"] for each in issues)
    return [(f["rule"], f"{f['file']}:{f['line']} {f['title']} {f['description']}") for f in issues]


@pytest.mark.long
@pytest.mark.parametrize("name", [*LANGUAGES, "settings"])
def test_mistakes_are_found_and_their_twins_are_not(project, name):
    project.write(".git/info/exclude", ".muscle\n")
    wrong = []
    for (rule, *words), files in cases(name):
        if rule == "fix-undone":  # The bad twin is also how the code was before its fix.
            lay_out(project, files, BAD)
            project.commit()
        lay_out(project, files, OLD)
        project.git("add", "-A")
        subject = "Fix the refund" if rule == "fix-undone" else "Start"
        project.git("commit", "-qm", subject, "--allow-empty")
        lay_out(project, files, BAD)
        bad = found_in(project)
        lay_out(project, files, GOOD)
        good = found_in(project)
        is_found = [each for each, _ in bad] == [rule] and all(word in bad[0][1] for word in words)
        if not is_found or good:
            wrong.append(f"{rule} {CHOICE.search(''.join(files.values()))[0]!r}: {bad} {good}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("name", LANGUAGES)
def test_every_rule_has_a_case_in_each_language_that_it_covers(name):
    elsewhere = {"check-relaxed", "duplicate-function"}
    has_manifests = name not in ("java", "c", "cpp", "csharp")
    not_covered = set() if has_manifests else {"undeclared-import", "stale-lock"}
    assert {
        rule for (rule, *_), _ in cases(name)
    } - elsewhere == RULES.keys() - elsewhere - not_covered
