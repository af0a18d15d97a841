"""Nothing that a user sets for git changes what muscle makes of git's output."""

import json
import re
import shutil

import pytest

from muscle_daemon.workspace.git import OLDEST_GIT
from tests.daemon.investigation.scripting import lifeline
from tests.support.project import BUG, CLEAN, places

SETTINGS = """
[blame]
ignoreRevsFile = /no/such/file
showRoot = true
showEmail = true
coloring = repeatedLines
[color]
ui = always
diff = always
grep = always
status = always
[column]
ui = always
[core]
abbrev = 4
bigFileThreshold = 1
quotePath = false
pager = false
attributesFile = {home}/attributes
[diff]
algorithm = patience
autoRefreshIndex = false
context = 0
external = false
ignoreSubmodules = all
interHunkContext = 20
mnemonicPrefix = true
noprefix = true
orderFile = /no/such/file
relative = true
renameLimit = 1
renames = copies
srcPrefix = old/
submodule = diff
suppressBlankEmpty = true
[diff "shout"]
textconv = tr a-z A-Z <
command = false
[format]
pretty = oneline
[grep]
column = true
fullName = true
lineNumber = true
patternType = fixed
[i18n]
logOutputEncoding = UTF-16
[init]
defaultObjectFormat = sha256
[log]
abbrevCommit = true
date = relative
decorate = full
follow = true
mailmap = false
showRoot = false
showSignature = true
[merge]
conflictStyle = diff3
[notes]
displayRef = refs/notes/*
[status]
branch = true
renames = copies
short = true
showStash = true
showUntrackedFiles = no
[submodule]
recurse = true
"""
VARIABLES = {
    "GIT_ATTR_SOURCE": "nothing",
    "GIT_CONFIG": "/no/such/file",
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "i18n.logOutputEncoding",
    "GIT_CONFIG_VALUE_0": "UTF-16",
    "GIT_CONFIG_PARAMETERS": "'color.grep=always'",
    "GIT_DEFAULT_HASH": "sha256",
    "GIT_DIFF_OPTS": "-u9",
    "GIT_EXTERNAL_DIFF": "false",
    "GIT_GLOB_PATHSPECS": "1",
    "GIT_ICASE_PATHSPECS": "1",
    "GIT_NOGLOB_PATHSPECS": "1",
    "GIT_TRACE": "/dev/stdout",
    "GIT_TRACE2": "/dev/stdout",
    "LANG": "de_DE.UTF-8",
    "LANGUAGE": "de",
}
FETCH = "import requests\n\n\ndef fetch(url):\n    return requests.get(url)\n"
TEST = "from net import fetch\n\n\ndef test_fetch():\n    assert fetch\n"
COMMANDS = [
    "review",
    "review --changed",
    "review --staged",
    "review --commit HEAD",
    "review --base HEAD~2",
    "learn",
    "rules list",
    "findings list",
    "pack --task timeout",
    "lifeline --prompt fetch --history",
    "lifeline --prompt fetch --bisect-cmd ./check",
    "lane create build A --objective Ship",
    "lane resume build A",
]
# These differ between any two runs.
VOLATILE = re.compile(r"_at$|^at$|seconds$|^(session|job|handoff)_id$|^review_token$|^log$")


def build(project):
    project.env |= {f"GIT_{who}_DATE": "2026-01-02T03:04:05Z" for who in ("AUTHOR", "COMMITTER")}
    project.write("check", "#!/bin/sh\n! grep -q timeout net.py\n").chmod(0o755)
    project.commit({"net.py": FETCH, "test_net.py": TEST, "é [a].py": CLEAN, "old.py": BUG * 3})
    project.write("net.py", FETCH.replace("(url)\n", "(url, timeout=5)\n"))
    project.write("test_net.py", TEST + "    assert fetch.__name__\n")
    project.git("commit", "-qam", "Fix a hang in the café")
    project.git("notes", "add", "-m", "This is a revert")
    project.commit({"é [a].py": BUG, "other.py": FETCH})
    project.write("old.py", "stashed = 1\n")
    project.git("stash", "-q")
    project.git("mv", "old.py", "moved.py")
    project.write("net.py", FETCH)
    project.git("add", "net.py")
    project.write("new.py", BUG)


def steady(value):
    if isinstance(value, dict):
        return {key: steady(each) for key, each in value.items() if not VOLATILE.search(key)}
    return [*map(steady, value)] if isinstance(value, list) else value


def answers(project, env):
    found = {}
    for command in COMMANDS:
        with project.spawn(*command.split(), "--json", env=env) as process:
            text = process.communicate(timeout=120)[0].replace(str(project.root), "ROOT")
        text = re.sub(r"\br-[0-9a-f]{10}\b", "RULE", text)
        assert "error" not in json.loads(text), text
        answer = steady(json.loads(text))
        if command.endswith(" list"):  # Ties are ordered by random ids and by the clock.
            answer[command.split()[0]].sort(key=json.dumps)
        found[command] = process.returncode, answer
    return found


@pytest.mark.long
def test_the_main_commands_answer_the_same_under_hostile_settings(make_project):
    plain, hostile = make_project("a/shop"), make_project("b/shop")
    for project in (plain, hostile):
        build(project)
    expected = answers(plain, {})
    assert "Fix a hang in the café" in str(expected["review --staged"])
    (hostile.home / "attributes").write_text("*.py diff=shout\n")
    (hostile.home / ".gitconfig").write_text(SETTINGS.format(home=hostile.home))
    for command, answer in answers(hostile, VARIABLES).items():
        assert json.dumps(answer, indent=1) == json.dumps(expected[command], indent=1), command


def test_a_git_that_is_too_old_is_named(project):
    project.commit({"a.py": CLEAN})
    old = project.write(
        "../old/git",
        '#!/bin/sh\ncase "$*" in\n*--version) echo git version 2.30.2 ;;\n'
        "*--diff-merges=*) echo 'fatal: unknown value for --diff-merges' >&2 && exit 128 ;;\n"
        f'*) exec {shutil.which("git")} "$@" ;;\nesac\n',
    )
    old.chmod(0o755)
    project.env["PATH"] = f"{old.parent.resolve()}:{project.env['PATH']}"
    error = project.error("learn")
    assert error["code"] == "GIT_TOO_OLD" and "git 2.31 or newer" in error["message"]
    (item,) = [i for i in project.json("doctor", status=1)["checks"] if i["key"] == "git"]
    assert (item["status"], item["detail"]) == ("fail", error["message"])


def test_the_oldest_git_is_the_one_that_is_tested_and_documented(pytestconfig):
    oldest = ".".join(map(str, OLDEST_GIT))
    assert f"git={oldest} " in (pytestconfig.rootpath / "scripts/test-gits").read_text()
    assert f"git {oldest}" in (pytestconfig.rootpath / "docs/contributing.md").read_text()


def test_the_tests_use_the_format_of_refs_that_was_asked_for(project):
    is_reftable = project.env.get("GIT_DEFAULT_REF_FORMAT") == "reftable"
    assert (project.root / ".git/reftable").is_dir() == is_reftable


def test_switching_branch_is_not_learned_as_a_fix(project):
    project.commit({"a.py": CLEAN})
    project.git("checkout", "-qb", "topic")
    project.commit({"a.py": BUG})
    project.review()
    assert project.json("findings", "list")["findings"][0]["seen"]["branches"] == ["topic"]
    project.git("checkout", "-q", "main")
    report = project.review()
    assert (
        report["fixed"] == report["learned"] == project.query("SELECT id FROM lesson_queue") == []
    )


def test_a_revert_under_way_is_known_to_be_meant(project):
    build(project)
    project.shell("git reset -q --hard && git revert --no-commit HEAD^")
    report = project.review("--staged")
    assert "fix-undone" in [lead["rule"] for lead in report["leads"]]


def clone_of(project, make_project, *options):
    """Return a clone, and the commits of a history in which the fourth broke `state.txt`."""
    commits = [
        project.commit({"state.txt": f"{'fine' if n < 3 else 'broken'} {n}\n"}) for n in range(6)
    ]
    project.git("tag", "-am", "A release", "v1", commits[1])
    project.git("config", "uploadpack.allowFilter", "true")
    clone = make_project("clone", git=False, init=False)
    clone.git("clone", "-q", *options, f"file://{project.root}", ".")
    return clone, commits


@pytest.mark.parametrize("option", ["--filter=blob:none", "--filter=tree:0", "--depth=5"])
def test_a_bisect_in_a_clone_that_lacks_objects(project, make_project, option):
    clone, commits = clone_of(project, make_project, option)
    check = "git describe && git log >/dev/null || exit 125; grep -q fine state.txt"
    result = lifeline(clone, "Why?", "--bisect-cmd", check, "--good", commits[1])["bisect"]
    assert result["culprit"]["commit"] == commits[3]


def test_a_partial_clone_that_cannot_fetch_says_so(project, make_project):
    clone, _ = clone_of(project, make_project, "--filter=blob:none")
    clone.git("remote", "set-url", "origin", project.root / "gone")
    with clone.spawn(
        "lifeline", "--prompt", "Why?", "--bisect-cmd", "grep -q fine state.txt"
    ) as process:
        said = "".join(process.communicate(timeout=120))
    assert process.returncode and "and cannot fetch them" in said


def test_a_clean_filter_runs_as_the_security_page_says(project, pytestconfig):
    project.commit({"a.py": CLEAN, ".gitattributes": "*.py filter=mark\n"})
    project.git("config", "filter.mark.clean", "touch ../ran; cat")
    project.write("a.py", BUG)
    assert places(project.review("--changed")) == [("a.py", 2)]
    assert (project.root / "../ran").exists()
    assert "`filter.*.clean`" in (pytestconfig.rootpath / "docs/reference/security.md").read_text()
