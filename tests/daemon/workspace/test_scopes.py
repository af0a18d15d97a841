import os
import subprocess

import pytest

from tests.support.project import BUG, CLEAN, MUSCLE, places, reasons

OLD = "print(old_debt)\n" + "x = 1\n" * 5
NEW = "print(new_bug)\n"


def test_folder_and_file_targets_give_paths_from_the_root(project):
    project.commit({"a.py": BUG, "src/b.py": BUG, "src/[c] *.py": BUG, "srcs/d.py": BUG})
    assert places(project.review("-t", "src")) == [("src/[c] *.py", 2), ("src/b.py", 2)]
    assert places(project.review("-t", "[c] *.py", cwd=project.root / "src")) == [
        ("src/[c] *.py", 2)
    ]
    report = project.review("-t", project.root / "a.py", cwd=project.home)
    assert places(report) == [("a.py", 2)] and report["stored"]


def test_a_missing_target_is_an_error_and_an_empty_one_is_not_a_pass(project):
    project.commit()
    for scope in ([], ["--changed"], ["--commit", "HEAD"]):
        assert project.error("review", "-t", "missing", *scope)["code"] == "TARGET_NOT_FOUND"
    assert project.review()["status"] == "empty"
    report = project.review("--changed", "--fail-on", "info")
    assert (report["status"], report["scope"]["head"]) == ("empty", "working tree")
    text = project.run("review", "--staged").stdout
    assert (
        "Nothing to review" in text
        and report["scope"]["base"][:8] in text
        and "No findings" not in text
    )


def test_changed_reports_the_change_and_untracked_files_but_no_old_debt(project):
    project.commit({"a.py": OLD, "untouched.py": BUG, "gone.py": CLEAN})
    project.write("a.py", "# moved down\n" + OLD + NEW)
    project.write("new.py", NEW)
    (project.root / "gone.py").unlink()
    report = project.review("--changed")
    assert places(report) == [("a.py", 8), ("new.py", 1)]
    assert report["scope"]["files"] == ["a.py", "new.py"]
    assert (reasons(report), report["coverage"]["outside_change"]) == ({"gone.py": "deleted"}, 1)


def test_a_change_answers_for_what_it_breaks_elsewhere_in_the_file(project):
    project.commit({"a.py": "import os\n" + OLD + "print(os.sep)\n"})
    project.write("a.py", OLD + "print(os.sep)\n")
    assert places(project.review("--changed")) == [("a.py", 7)]


@pytest.mark.parametrize("staged", [False, True])
def test_moving_a_file_or_changing_its_line_ends_brings_no_old_debt(project, staged):
    project.commit({"a.py": OLD, "b.py": BUG})
    (project.root / "a.py").unlink()
    project.write("moved.py", OLD + NEW)
    project.write("b.py", BUG.replace("\n", "\r\n"))
    if staged:
        project.git("add", "-A")
    assert places(project.review("--staged" if staged else "--changed")) == [("moved.py", 7)]


def test_staged_reads_the_index_even_before_the_first_commit(project):
    project.write("a.py", BUG)
    project.write("b.py", CLEAN)
    project.git("add", "a.py", "b.py")
    (project.root / "a.py").unlink()
    project.write("b.py", BUG)
    assert places(project.review("--staged")) == [("a.py", 2)]
    assert places(project.review("--staged", "-t", "a.py")) == [("a.py", 2)]
    assert places(project.review("--changed")) == [("b.py", 2)]


def test_staged_inside_a_git_hook_sees_what_is_being_committed(project):
    project.commit({"a.py": CLEAN})
    hook = project.write(
        ".git/hooks/pre-commit", f'#!/bin/sh\nexec "{MUSCLE}" review --staged --fail-on high\n'
    )
    hook.chmod(0o755)
    project.write("a.py", BUG)
    done = subprocess.run(
        ["git", "commit", "-am", "x"], cwd=project.root, env=project.env, capture_output=True
    )
    assert done.returncode == 1 and b"a.py:2" in done.stderr


def test_base_compares_with_the_fork_point_and_commit_with_the_parent(project):
    first = project.commit({"a.py": OLD, "b.py": BUG})
    project.commit({"b.py": CLEAN})
    project.git("checkout", "-q", "-b", "topic", first)
    second = project.commit({"a.py": OLD + NEW})
    project.commit({"a.py": "\n" + OLD + NEW})
    project.write("c.py", NEW)
    report = project.review("--base", "main")
    assert places(report) == [("a.py", 8), ("c.py", 1)] and report["scope"]["base"] == first
    assert places(project.review("--commit", second)) == [("a.py", 7)]
    assert places(project.review("--commit", first)) == [("a.py", 1), ("b.py", 2)]


@pytest.mark.parametrize("option", ["--base", "--commit"])
def test_bad_revisions(project, option):
    project.commit({"a.py": BUG})
    for revision in (
        "nowhere",
        "--output=x",
        "",
        "HEAD:a.py",
        "HEAD..HEAD",
        "HEAD@{99}",
        "@{upstream}",
    ):
        assert project.error("review", f"{option}={revision}")["code"] == "BAD_REVISION"


def test_a_shallow_clone_does_not_pass_its_whole_tree_off_as_a_change(project, make_project):
    project.commit({"a.py": BUG})
    project.commit({"b.py": CLEAN})
    clone = make_project("clone", git=False, init=False)
    clone.git("clone", "-q", "--depth=1", f"file://{project.root}", ".")
    assert "--unshallow" in clone.error("review", "--commit", "HEAD")["hint"]


def test_an_unresolved_conflict_is_not_covered(project):
    project.commit({"a.py": "x = 1\n"})
    project.git("branch", "other")
    project.commit({"a.py": "x = 2\n"})
    project.git("checkout", "-q", "other")
    project.commit({"a.py": "x = 3\n"})
    subprocess.run(["git", "merge", "main"], cwd=project.root, env=project.env, capture_output=True)
    assert "conflict" in reasons(project.review("--staged", status=3), "failed")["a.py"]


def test_the_user_s_git_configuration_does_not_change_the_result(project):
    project.commit({"é a.py": OLD})
    project.write("é a.py", OLD + "++ x\n" + NEW)
    (project.home / ".gitconfig").write_text(
        "[diff]\nexternal = false\nnoprefix = true\nrelative = true\ninterHunkContext = 9\n"
        "[color]\nui = always\n"
    )
    assert places(project.review("--changed", env={"GIT_DIR": "/nonexistent"})) == [
        ("é a.py", 7),
        ("é a.py", 8),
    ]


@pytest.mark.parametrize("scope", [[], ["--changed"], ["--staged"]])
def test_what_is_skipped_is_named(project, scope):
    project.configure("review: {max_file_bytes: 5000, exclude: ['legacy/', '*.old.py']}")
    files = {
        "logo.png": ("binary", b"\x89PNG"),
        "blob.py": ("binary", b"\0\1\2" * 50),
        "big.py": ("oversized", BUG * 200),
        "vendor/lib.py": ("vendored", BUG),
        "yarn.lock": ("generated", "a\n"),
        "api.py": ("generated", "# Code generated by a tool. DO NOT EDIT.\n" + BUG),
        "packed.js": ("generated", "a();" * 1000),
        "marked.py": ("generated", BUG),
        "src/legacy/a.py": ("excluded", BUG),
        "src/a.old.py": ("excluded", BUG),
    }
    for name, (_, content) in files.items():
        project.write(name, content)
    project.write(".gitattributes", "marked.py linguist-generated\n")
    project.write(".gitignore", "ignored/\n")
    project.write("ignored/a.py", BUG)
    project.write("real.py", "# The id is generated by the server.\n" + BUG)
    (project.home / "outside.py").write_text(BUG)
    (project.root / "link.py").symlink_to(project.home / "outside.py")
    project.git("add", "-A")
    report = project.review(*scope)
    assert places(report) == [("real.py", 3)] and report["status"] == "complete"
    expected = {name: reason for name, (reason, _) in files.items()} | {"link.py": "symbolic"}
    assert {name: reason.split()[0] for name, reason in reasons(report).items()} == expected
    assert places(project.review("-t", "vendor")) == [("vendor/lib.py", 2)]
    assert reasons(project.review("-t", "ignored")) == {"ignored/": "ignored by git"}


def test_a_crowded_vendored_folder_is_named_once(project):
    for number in range(150):
        project.write(f"node_modules/p{number}/index.js", "a()\n")
    [gap] = project.review()["coverage"]["skipped"]
    assert (gap["file"], gap["files"]) == ("node_modules/", 150)


def test_a_tracked_folder_that_became_a_link_is_not_followed(project):
    project.commit({"src/a.py": CLEAN})
    (project.root / "src").rename(project.home / "src")
    (project.home / "src/a.py").write_text(BUG)
    (project.root / "src").symlink_to(project.home / "src")
    assert project.review()["issues"] == []


def test_a_worktree_is_read_itself_and_shares_the_state(project, tmp_path):
    project.commit({"a.py": CLEAN})
    project.git("worktree", "add", "-q", tmp_path / "stale")
    (tmp_path / "stale").rename(tmp_path / "elsewhere")
    project.git("worktree", "add", "-q", tree := tmp_path / "topic")
    (tree / "only_here.py").write_text(BUG)
    for scope in ([], ["--changed"]):
        assert places(project.review(*scope, cwd=tree)) == [("only_here.py", 2)]
    assert project.review()["issues"] == []
    assert project.json("status")["reviews"] == 3
    assert not (tree / ".muscle/project_memory.db").exists()


def test_a_bare_repository_with_worktrees(uninitialised, make_project, tmp_path):
    uninitialised.commit({"a.py": BUG})
    uninitialised.git("clone", "-q", "--bare", ".", bare := tmp_path / "bare.git")
    one, two = (make_project(name, git=False, init=False) for name in ("one", "two"))
    for tree in (one, two):
        uninitialised.git("-C", bare, "worktree", "add", "-q", tree.root)
    one.run("init")
    assert places(two.review("--commit", "HEAD")) == [("a.py", 2)]
    assert one.json("status")["reviews"] == 1


def test_a_folder_without_git(make_project):
    project = make_project(git=False)
    for name, content in {"src/a.py": BUG, "out/b.py": BUG, ".gitignore": "out/\n"}.items():
        project.write(name, content)
    assert places(project.review(cwd=project.root / "src")) == [("src/a.py", 2)]
    assert places(project.review()) == [("src/a.py", 2)]
    assert project.error("review", "--changed")["code"] == "NOT_A_REPOSITORY"
    assert project.review("-t", "src", env={"PATH": "/nonexistent"})["summary"]["high"] == 1


def test_missing_git_is_named(project):
    assert project.error("review", env={"PATH": "/nonexistent"})["code"] == "GIT_MISSING"


def test_odd_encodings_and_names_keep_their_line_numbers(project):
    text = "# café\n\x0c\nname = 'é\u2028'\nprint(missing)\n"
    files = {
        "crlf.py": text.replace("\n", "\r\n").encode(),
        "cr.py": text.replace("\n", "\r").encode(),
        "bom.py": text.encode("utf-8-sig"),
        "utf16.py": text.encode("utf-16"),
        "unmarked16.py": text.encode("utf-16-be"),
        "latin1.py": text.encode("latin-1", "ignore"),
        "syntax.py": b"\n\n\ndef broken(:\n",
        "-rf $(x) 'a\"\n.py": text.encode(),
        "script": b"#!/usr/bin/env python3\n\n\nprint(missing)",
        "utf16.ts": "// é\r\n\r\n\r\neval(input)\r\n".encode("utf-16"),
    }
    project.commit(files)
    for scope in ([], ["--commit", "HEAD"]):
        assert places(project.review(*scope)) == sorted((name, 4) for name in files)


def test_a_name_that_is_not_utf8(project):
    try:
        project.write(name := os.fsdecode(b"caf\xe9.py"), BUG)
    except OSError:
        pytest.skip("this file system refuses such names")
    for scope in ([], ["--changed"], ["-t", name]):
        assert places(project.review(*scope, env={"ODD": name})) == [("caf\\xe9.py", 2)]


def test_language_narrows_the_scope(project):
    project.commit({"a.py": BUG, "b.js": "eval(x)\n"})
    assert places(project.review("-l", "js")) == [("b.js", 1)]
    assert "python" in project.error("review", "-l", "klingon")["hint"]
