"""What a review leaves out inside a submodule or a nested repository is named, with a way in."""

import re
import shlex

import pytest

from tests.support.project import BUG, CLEAN, places, reasons


def add_submodule(project, make_project, path="lib"):
    library = make_project("library", init=False)
    library.commit({"helper.py": CLEAN})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, path)
    return project.commit({"a.py": "a = 1\n"})


def followed(project, *scope):
    """Review, run the command that the one warning advises, and return what that finds."""
    (warning,) = project.review(*scope)["warnings"]
    assert "was not reviewed" in warning
    return places(project.json(*shlex.split(re.findall(r"`muscle (.*?)`", warning)[-1])))


@pytest.mark.long
@pytest.mark.parametrize("ignore", ["none", "all"])
@pytest.mark.parametrize("name", ["helper.py", "new.py"])
def test_edits_inside_a_submodule(project, make_project, name, ignore):
    add_submodule(project, make_project, "my lib")
    project.git("config", "submodule.my lib.ignore", ignore)
    project.git("config", "--global", "status.showUntrackedFiles", "no")
    assert project.review("--changed")["warnings"] == []
    project.write(f"my lib/{name}", BUG)
    assert reasons(project.review("--changed")) == {"my lib": "submodule"}
    for scope in (["--changed"], ["--base", "HEAD"], []):
        assert followed(project, *scope) == [(name, 2)]
    assert project.review("--staged")["warnings"] == []
    project.git("-C", "my lib", "add", name)
    assert followed(project, "--staged") == [(name, 2)]
    assert project.review("--changed", "--target", "a.py")["warnings"] == []


def test_a_moved_pointer(project, make_project):
    start = add_submodule(project, make_project)
    project.run("git-hooks", "install")
    project.write("lib/helper.py", BUG)
    project.git("-C", "lib", "commit", "-qam", "change")
    assert followed(project, "--changed") == [("helper.py", 2)]
    project.git("add", "lib")
    assert followed(project, "--staged") == [("helper.py", 2)]
    assert "muscle review --target lib --base" in project.shell("git commit -qm move 2>&1")
    assert followed(project, "--commit", "HEAD") == [("helper.py", 2)]
    assert followed(project, "--base", start) == [("helper.py", 2)]


def test_a_new_submodule_and_one_that_is_not_checked_out(project, make_project):
    add_submodule(project, make_project)
    (warning,) = project.review("--commit", "HEAD")["warnings"]
    assert warning.endswith("Run `muscle review --target lib`.")
    project.git("submodule", "deinit", "-q", "lib")
    assert "git submodule update --init" in project.review("--commit", "HEAD")["warnings"][0]
    assert project.review()["warnings"] == project.review("--changed")["warnings"] == []


def test_a_nested_repository(project):
    project.commit({"a.py": "a = 1\n"})
    project.git("init", "-q", "inner")
    project.write("inner/b.py", BUG)
    assert followed(project, "--changed") == followed(project) == [("b.py", 2)]


def test_a_broken_submodule_hides_no_other_change(project, make_project):
    add_submodule(project, make_project)
    (project.root / ".git/modules/lib/index").write_text("This is no index.")
    project.write("a.py", BUG)
    assert places(project.review("--changed")) == [("a.py", 2)]


def test_the_hook_of_the_first_release_is_replaced(project):
    project.run("git-hooks", "install")
    hook = project.root / ".git/hooks/pre-commit"
    present = hook.read_text()
    hook.write_text(re.sub(r"(?m)^0\) .*\n4\) ;;", "0 | 4) ;;", present))
    assert hook.read_text() != present
    project.run("git-hooks", "install")
    assert hook.read_text() == present
