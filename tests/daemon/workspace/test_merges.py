"""A merge answers for what its author wrote, and not for what the other side brought."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muscle_daemon.workspace import conflicts
from tests.support.project import places, tree

GAP = "".join(f"n{number} = {number}\n" for number in range(8))
START = f"top = 1\n{GAP}middle = 1\n{GAP.replace('n', 'm')}bottom = 1\n"
MIDDLE = 10
TEST = "def test_it():\n    assert len('a') == 1\n    assert len('ab') == 2\n"


def edit(project, name, old, new):
    text = (project.root / name).read_text()
    assert old in text
    project.write(name, text.replace(old, new))


def resolve(project, text, name="a.py"):
    """Put `text` in the place of a file's conflict, and stage it."""
    whole = (project.root / name).read_text()
    start, end = whole.index("<<<<<<<"), whole.index("\n", whole.index(">>>>>>>")) + 1
    project.write(name, whole[:start] + text + whole[end:])
    project.git("add", name)


@pytest.fixture
def project(project):
    """`main` and `other` conflict in the middle of a.py, and each has bugs of its own."""
    project.commit({"a.py": START, "test_a.py": TEST, "lib.py": "def rate(a):\n    return a\n"})
    project.git("checkout", "-qb", "other")
    edit(project, "a.py", "middle = 1", "middle = their_middle")
    edit(project, "a.py", "bottom = 1", "bottom = their_bottom")
    edit(project, "test_a.py", "    assert len('ab') == 2\n", "")
    project.commit({"theirs.py": "print(their_file)\n"})
    project.git("checkout", "-q", "main")
    edit(project, "a.py", "middle = 1", "middle = our_middle")
    edit(project, "a.py", "top = 1", "top = our_top")
    project.commit()
    return project


def found(project, *scope):
    report = project.review(*scope, "--no-linters", "--no-db")
    assert not report["leads"]
    return places(report)


@pytest.mark.long
@pytest.mark.parametrize("how", ["merge", "merge --squash", "cherry-pick"])
def test_only_what_was_written_in_a_merge_is_reviewed(project, how):
    project.shell(f"! git {how} other")
    resolve(project, "middle = written_now\n")
    edit(project, "theirs.py", "\n", "\nprint(slipped_in)\n")
    project.git("add", "-u")
    before, written = tree(project.root / ".git"), [("a.py", MIDDLE), ("theirs.py", 2)]
    assert found(project, "--staged") == found(project, "--changed") == written
    assert found(project, "--base", "HEAD") == written
    assert tree(project.root / ".git") == before
    (warning,) = project.review("--staged")["warnings"]
    assert project.git("rev-parse", "other")[:12] in warning
    assert f"--base {project.git('merge-base', 'HEAD', 'other')[:12]}" in warning
    if how != "cherry-pick":
        project.git("commit", "--no-edit")
        assert found(project, "--commit", "HEAD") == written


@pytest.mark.parametrize(
    "kept",
    [["our"], ["their"], ["our", "their"], ["their", "our"], []],
    ids=lambda kept: "-".join(kept) or "neither",
)
def test_picking_lines_is_not_writing_them(project, kept):
    project.shell("! git -c merge.conflictStyle=diff3 merge other")
    resolve(project, "".join(f"middle = {side}_middle\n" for side in kept))
    assert found(project, "--staged") == []


@pytest.mark.parametrize("options", ["-s ours", "-X ours", "-X theirs"])
def test_a_strategy_writes_nothing(project, options):
    project.shell(f"git merge --no-edit {options} other")
    assert project.review("--commit", "HEAD")["status"] == "empty"


def test_the_git_hook_stops_only_the_author_s_own_bug(project):
    project.run("git-hooks", "install")
    project.shell("! git merge other")
    resolve(project, "middle = written_now\n")
    assert "written_now" in project.shell("! git commit --no-edit 2>&1")
    edit(project, "a.py", "written_now", "4")
    project.git("commit", "-a", "--no-edit")


def test_the_hook_can_run_before_a_clean_merge_too(project):
    project.git("reset", "-q", "--hard", "HEAD^")
    project.commit({"b.py": "b = 1\n"})
    project.run("git-hooks", "install")
    project.shell("cp .git/hooks/pre-commit .git/hooks/pre-merge-commit")
    project.git("merge", "--no-edit", "other")


def test_two_blocks_that_share_lines_are_kept_in_either_order(project):
    blocks = [
        f"def {name}():\n    try:\n        {name}_bug()\n    finally:\n        gone()\n"
        for name in ("ours", "theirs")
    ]
    for branch, block in zip(("main", "other"), blocks, strict=True):
        project.git("checkout", "-q", branch)
        project.commit({"lib.py": f"def rate(a):\n    return a\n\n\n{block}"})
    project.shell("git checkout -q main && ! git merge other")
    resolve(project, "")
    for order in (blocks, blocks[::-1]):
        project.write("lib.py", "\n\n".join(["def rate(a):\n    return a\n", *order]))
        assert found(project, "--changed") == []


def test_markers_that_are_left_are_the_author_s(project):
    project.shell("! git merge other")
    rules = {finding["rule"] for finding in project.review("--changed")["issues"]}
    assert "merge-conflict" in rules and "F821" not in rules


def test_the_checks_on_a_change_see_only_the_author_s_part(project):
    project.commit({"use.py": "from lib import rate\n\nrate(1)\n"})
    project.shell("! git merge other")
    resolve(project, "middle = 4\n")
    assert found(project, "--changed") == []
    edit(project, "lib.py", "rate(a)", "rate(a, b)")
    (finding,) = project.review("--changed", "--no-linters")["issues"]
    assert finding["source"] == "change" and "use.py" in finding["description"]


@pytest.mark.parametrize("mover", ["main", "other"])
def test_a_file_that_one_side_moved(project, mover):
    project.git("checkout", "-q", mover)
    project.git("mv", "a.py", "moved.py")
    project.commit()
    project.git("checkout", "-q", "main")
    project.shell("! git merge other")
    resolve(project, "middle = written_now\n", "moved.py")
    assert found(project, "--staged") == [("moved.py", MIDDLE)]


@pytest.mark.parametrize("deleter", ["main", "other"])
@pytest.mark.parametrize("choice", ["add", "rm"])
def test_a_file_that_one_side_deleted(project, deleter, choice):
    project.git("checkout", "-q", deleter)
    project.git("rm", "-q", "a.py")
    project.commit()
    project.git("checkout", "-q", "main")
    project.shell(f"! git merge other && git {choice} a.py")
    assert project.review("--staged")["status"] == "empty"


def test_both_sides_added_a_file_with_windows_line_ends(project):
    for branch, name in (("other", "their_new"), ("main", "our_new")):
        project.git("checkout", "-q", branch)
        project.commit({"new.py": f"import os\r\nos.stat({name})\r\n"})
    project.shell("! git merge other")
    resolve(project, "")
    project.write("new.py", "import os\r\nos.stat(our_new)\r\nos.stat(their_new)\r\nmine\r\n")
    assert set(found(project, "--changed")) == {("new.py", 4)}


def test_an_octopus(project):
    project.git("reset", "-q", "--hard", "HEAD^")
    project.git("checkout", "-qb", "third")
    edit(project, "a.py", "top = 1", "top = third_top")
    project.commit({"third.py": "print(third_file)\n"})
    project.git("checkout", "-q", "main")
    project.commit({"b.py": "b = 1\n"})
    project.git("merge", "--no-commit", "other", "third")
    edit(project, "a.py", "n3 = 3", "n3 = written_now")
    project.git("add", "-u")
    assert found(project, "--staged") == [("a.py", 5)]
    project.git("commit", "--no-edit")
    assert found(project, "--commit", "HEAD") == [("a.py", 5)]


def test_unrelated_histories(project):
    project.shell("git checkout -q --orphan apart && git rm -rqf .")
    project.commit({"apart.py": "print(apart)\n"})
    project.shell("git checkout -q main && git merge --no-edit --allow-unrelated-histories apart")
    assert project.review("--commit", "HEAD")["status"] == "empty"


def test_a_push_leaves_out_what_a_remote_has_but_a_pull_request_does_not(project):
    project.shell("git init -q --bare ../remote && git remote add origin ../remote")
    project.git("push", "-q", "origin", "main")
    project.shell("! git merge other")
    resolve(project, "middle = written_now\n")
    project.git("commit", "--no-edit")
    project.commit({"later.py": "print(later)\n"})
    own = [("a.py", MIDDLE), ("later.py", 1)]
    assert ("theirs.py", 1) in found(project, "--base", "origin/main")
    assert places(project.review("--base", "origin/main", "--automatic")) == own
    project.git("push", "-q", "origin", "other")
    assert found(project, "--base", "origin/main") == own
    project.git("checkout", "-q", "--detach")
    assert ("theirs.py", 1) in found(project, "--base", "origin/main")


def test_a_merge_that_was_given_up_hides_nothing(project):
    project.shell("! git merge other && git merge --abort")
    project.write("theirs.py", "print(their_file)\n")
    assert found(project, "--changed") == [("theirs.py", 1)]


SIDE = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "\n", "}\n"]), max_size=5).map("".join)


@given(SIDE, SIDE, SIDE)
def test_a_resolution_holds_no_line_that_its_author_wrote(ours, theirs, around):
    start, old, middle, end = (mark * conflicts.MARKER_SIZE for mark in "<|=>")
    conflicted = f"{around}{start} ours\n{ours}{old}\nd\n{middle}\n{theirs}{end} theirs\n{around}"
    resolved = conflicts.resolved_like(conflicted, f"{around}{ours}new\n{theirs}{around}")
    assert resolved.startswith(around) and resolved.endswith(around)
    assert set(resolved.splitlines()) <= set((ours + theirs + around).splitlines())
