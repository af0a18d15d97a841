"""The user's files, while fixes come and go."""

import codecs
import os
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muscle_client.wire.decoding import decode
from muscle_daemon.fixes import patch
from muscle_daemon.workspace import editing
from tests.support.fixing import (
    PRICES,
    RIGHT,
    SHOP,
    TENTH,
    WRONG,
    auto_fix,
    fixing,
    make_shop,
    outcomes,
    script,
    text,
    user_files,
)
from tests.support.project import Project, tree, until

pytestmark = pytest.mark.slow

SAME = fixing("return cents // 100", "return int(cents // 100)")


def pause_at(project, run):
    """Makes that run of the tests wait. Returns a wait for it, and what lets it go on."""
    log, gate = project.home / "runs", project.home / "gate"
    project.write(
        "conftest.py",
        f"import os, time\nwith open({str(log)!r}, 'a') as file:\n    file.write('x')\n"
        f"while os.path.getsize({str(log)!r}) == {run} and not os.path.exists({str(gate)!r}):\n"
        "    time.sleep(0.02)\n",
    )
    return lambda: until(lambda: log.exists() and len(log.read_text()) == run), gate.touch


@pytest.mark.parametrize("install", ["path", "finder", "copy"])
def test_a_worktree_tests_the_fixed_code(project, model, install):
    packages = make_shop(project)
    if install == "finder":
        (packages / "editable.pth").write_text("import finder\n")
        (packages / "finder.py").write_text(
            "import sys, importlib.machinery as m\n"
            "class F:\n    def find_spec(name, path, target=None):\n"
            f"        return m.PathFinder.find_spec(name, [{str(project.root / 'src')!r}])\n"
            "sys.meta_path.append(F)\n"
        )
    elif install == "copy":
        (packages / "editable.pth").unlink()
        for name, data in tree(project.root / "src").items():
            project.write(packages / name, data)
    project.write("tests/test_tenth.py", TENTH)  # Not committed, and failing.
    script(model, [fixing(WRONG, RIGHT)])
    before, repository = user_files(project), tree(project.root / ".git/refs")
    (fix,) = auto_fix(project, "--execution", "worktree")["fixes"]
    expected = ("unverified", False) if install == "copy" else ("passed", True)
    assert (fix["verification"], fix["proven"]) == expected and fix["state"] == "waiting"
    assert user_files(project) == before and tree(project.root / ".git/refs") == repository
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert os.listdir(project.address.scratch) == []


def test_only_the_patch_comes_back_from_a_worktree(shop, model):
    litter = "mkdir -p .muscle; echo '#' | tee -a .muscle/project_memory.db made.txt pyproject.toml"
    shop.run("settings", "set", "checks.test", litter)
    script(model, [fixing(WRONG, RIGHT)])
    before = user_files(shop)
    (fix,) = auto_fix(shop, "--execution", "worktree")["fixes"]
    shop.run("fixes", "apply", fix["id"])
    after = {name: data for name, data in user_files(shop).items() if name != "CLAUDE.md"}
    assert after == before | {PRICES: before[PRICES].replace(WRONG.encode(), RIGHT.encode())}
    assert shop.query("PRAGMA integrity_check") == [("ok",)]


def test_waiting_fixes_come_and_go_in_any_order(shop, model):
    shop.run("settings", "review", "--execution", "worktree")
    original = codecs.BOM_UTF8 + text(shop).replace("\n", "\r\n").encode()
    shop.write(PRICES, original).chmod(0o755)
    script(model, [fixing(WRONG, f"# Off, not of.\n    {RIGHT}"), SAME])
    first, second = (fix["id"] for fix in auto_fix(shop)["fixes"])
    assert len(shop.json("fixes", "list", "--state", "waiting")["fixes"]) == 2
    assert len(shop.json("fixes", "apply", "--all")["fixes"]) == 2
    data = (shop.root / PRICES).read_bytes()
    assert data.startswith(codecs.BOM_UTF8) and data.count(b"\n") == data.count(b"\r\n") == 11
    assert shop.error("fixes", "apply", first)["code"] == "FIX_APPLIED"
    shop.run("fixes", "undo", first)
    assert WRONG in text(shop) and "int(cents" in text(shop)
    shop.run("fixes", "undo", second)
    assert (shop.root / PRICES).read_bytes() == original and os.access(shop.root / PRICES, os.X_OK)
    assert {f["state"] for f in shop.json("findings", "list")["findings"]} == {"open"}


def test_a_file_edited_since_is_not_overwritten(shop, model):
    script(model, [fixing(WRONG, RIGHT)])
    (fix,) = auto_fix(shop, "--execution", "worktree")["fixes"]
    shop.write(PRICES, edited := "# Mine.\n" + text(shop))
    assert shop.error("fixes", "apply", fix["id"], status=4)["code"] == "FILE_CHANGED"
    assert text(shop) == edited
    shop.run("fixes", "apply", fix["id"], "--merge")
    assert text(shop) == edited.replace(WRONG, RIGHT)
    shop.write(PRICES, "x = 1\n")
    assert (
        shop.error("fixes", "undo", fix["id"], "--merge", status=4)["code"] == "FIX_DOES_NOT_APPLY"
    )


@pytest.mark.parametrize("run", [1, 2])
def test_an_edit_during_the_tests_is_kept(shop, model, run):
    reached, go_on = pause_at(shop, run)
    script(model, [fixing(WRONG, RIGHT), fixing("f'${", "'$' + f'{", "src/shop/report.py", 5)])
    with shop.spawn("review", "--mode", "auto-fix") as client:
        reached()
        assert shop.error("review", "--mode", "auto-fix", status=4)["code"] == "CHECKOUT_BUSY"
        assert shop.review()["fixed"] == []  # What is only being tried closes no finding.
        shop.write(PRICES, edited := text(shop) + "# Mine.\n")
        go_on()
        output, warnings = client.communicate()
    assert text(shop) == edited and "edited in the meantime" in output
    assert ("may still hold that fix" in warnings) == (run == 2)
    assert "'$' + " in text(shop, "src/shop/report.py")


@pytest.mark.parametrize("edit", [False, True])
@pytest.mark.parametrize("run", [1, 2, 3, 4])
def test_a_kill_at_each_stage_loses_no_edit(shop, model, run, edit):
    """The stages are the run before, the run after, and the regression test's two."""
    reached, go_on = pause_at(shop, run)
    shop.write(PRICES, "# Uncommitted.\n" + text(shop))
    script(model, [fixing(WRONG, RIGHT)], tests=[{"file": "tests/test_tenth.py", "content": TENTH}])
    before = user_files(shop)
    with shop.spawn("review", "--mode", "auto-fix") as client:
        reached()
        assert (RIGHT in text(shop)) == (run == 2)
        client.send_signal(signal.SIGKILL)
        shop.kill_daemon()
        client.communicate()
    if edit:
        shop.write(PRICES, text(shop) + "# Later.\n")
        before[PRICES] = text(shop).encode()
    said = shop.run("fixes", "list").stderr
    assert user_files(shop) == before
    assert ("may still hold" in said) == (edit and run == 2)
    assert ("taken back" in said) == (not edit and run == 2)
    go_on()
    (job,) = shop.json("probe")["jobs"]
    if not edit:
        assert outcomes(shop.json("resume", job["id"])) == [("passed", True)]


def test_a_cancelled_fix_is_taken_back(shop, model):
    reached, _ = pause_at(shop, 2)
    script(model, [fixing(WRONG, RIGHT)])
    before = user_files(shop)
    with shop.spawn("review", "--mode", "auto-fix") as client:
        reached()
        client.send_signal(signal.SIGINT)
        client.communicate()
    assert client.returncode == 130 and user_files(shop) == before


def test_a_kill_after_the_record_keeps_the_fix(shop, model):
    reached, go_on = pause_at(shop, 2)
    script(model, [fixing(WRONG, RIGHT)])
    with shop.spawn("review", "--mode", "auto-fix") as client:
        reached()
        (manifest,) = (shop.root / ".muscle/fixes").glob("*/pending.json")
        pending = manifest.read_bytes()
        go_on()
        client.communicate()
    shop.kill_daemon()
    manifest.write_bytes(pending)
    assert shop.json("fixes", "list")["fixes"][0]["applied"] and RIGHT in text(shop)
    assert (manifest.parent / f"files/{PRICES}.orig").read_text() == SHOP[PRICES]


def test_a_bare_repository_with_hooks_and_a_stale_worktree(shop, model, tmp_path):
    bare = tmp_path / "bare.git"
    shop.git("clone", "-q", "--bare", ".", bare)
    for name in ("gone", "work"):
        shop.git("-C", bare, "worktree", "add", "-q", "--detach", tmp_path / name)
    (tmp_path / "gone").rename(tmp_path / "moved")
    shop.write(bare / "hooks/post-checkout", f"#!/bin/sh\ntouch {tmp_path}/ran; exit 1\n").chmod(
        0o755
    )
    work = Project(tmp_path.resolve() / "work", shop.home)
    work.env = shop.env | {
        "VIRTUAL_ENV": str(shop.root / ".venv"),
        "PYTHONPATH": str(work.root / "src"),
    }
    script(model, [fixing(WRONG, RIGHT)])
    try:
        work.run("init")
        assert outcomes(auto_fix(work, "--execution", "worktree")) == [("passed", False)]
        work.run("fixes", "apply", "--all")
        assert work.json("verify")["verification"] == "passed" and not (tmp_path / "ran").exists()
    finally:
        work.stop()


def test_fixing_needs_init_and_a_record(uninitialised):
    assert uninitialised.error("review", "--mode", "auto-fix")["code"] == "NOT_INITIALISED"
    for extra in (["--mode", "hybrid", "--no-db"], ["--max-fixes", "1"]):
        assert uninitialised.error("review", *extra)["code"] == "INVALID_PARAMS"


LINES = st.lists(st.sampled_from(["a", "b", "é", "", "  c"]), max_size=8).map("\n".join)


@given(LINES, LINES)
def test_edits_lead_there_and_back(before, after):
    edits = patch.edits_between("f", before, after)
    assert patch.applied(before, edits) == after
    assert patch.applied(after, patch.inverse(edits)) == before


@given(LINES, st.text("ab\n", max_size=3), st.none() | st.tuples(*[st.integers(1, 8)] * 2))
def test_a_replacement_changes_one_place_or_is_refused(before, old, near):
    places = [at for at in range(len(before)) if old and before.startswith(old, at)]
    try:
        after = patch.replaced(before, old, "!", near)
    except patch.PatchError:
        assert len(places) != 1
        return
    assert after.count("!") == 1 and after.replace("!", old) == before
    line = after.count("\n", 0, after.index("!")) + 1
    assert len(places) == 1 or near[0] - old.count("\n") <= line <= near[1]


@given(
    LINES,
    LINES,
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_a_file_keeps_its_encoding_and_line_ends(before, after, encoding, end):
    def saved(content):
        return f"# é\n{content}".replace("\n", end).encode(encoding)

    assert editing.encoded_like(saved(before), decode(saved(after))) == saved(after)


def test_mixed_line_ends_stay_mixed():
    assert editing.encoded_like(b"a\r\nb\nc\r\nd", "a\nB\nc\nd") == b"a\r\nB\nc\r\nd"
    with pytest.raises(editing.EditError):
        editing.encoded_like(b"caf\xe9\n", "caf\u0416\n")


TWINS = "".join(
    f"def {name}(price, percent):\n    percent = abs(percent)\n    {line}\n\n\n"
    for name, line in (("discounted", WRONG), ("rebated", RIGHT))
)


def test_a_merge_leaves_a_twin_of_the_function_alone(shop, model):
    shop.commit({PRICES: TWINS + "def rounded(cents):\n    return cents // 100\n"})
    script(model, [fixing(WRONG, RIGHT)])
    (fix,) = auto_fix(shop)["fixes"]
    shop.write(PRICES, mine := text(shop).replace(RIGHT, "return price", 1))
    error = shop.error("fixes", "undo", fix["id"], "--merge", status=4)
    assert error["code"] == "FIX_DOES_NOT_APPLY" and text(shop) == mine


def test_a_place_with_an_exact_twin_is_never_merged():
    block = "if a:\n    log()\n    x = {}\n    log()\n"
    [edit] = patch.edits_between("a.py", block.format(1) + block.format(2), block.format(2) * 2)
    with pytest.raises(patch.PatchError, match="twin"):
        patch.relocated(block.format(2), patch.inverse([edit])[0])


def killed_in_a_trial(shop, model, meanwhile=lambda: None):
    reached, go_on = pause_at(shop, 2)
    script(model, [fixing(WRONG, RIGHT)])
    with shop.spawn("review", "--mode", "auto-fix") as client:
        reached()
        meanwhile()
        client.send_signal(signal.SIGKILL)
        shop.kill_daemon()
        client.communicate()
    go_on()
    assert RIGHT in text(shop)


@pytest.mark.parametrize("command", ["uninstall --force", "daemon status", "init", "status"])
def test_any_command_restores_a_killed_fix_in_a_project_that_has_moved(shop, model, command):
    killed_in_a_trial(shop, model)
    scratch = shop.address.scratch
    shop.root = shop.root.rename(shop.root.with_name("moved"))
    shop.run(*command.split())
    assert text(shop) == SHOP[PRICES]
    assert not os.path.exists(scratch) or not os.listdir(scratch)


def test_uninstall_keeps_an_original_that_it_could_not_restore(shop, model):
    killed_in_a_trial(shop, model)
    shop.write(PRICES, text(shop) + "# Mine.\n")
    assert "may still hold that fix" in shop.run("uninstall", "--force").stderr
    (backup,) = shop.root.glob(".muscle/fixes/**/*.orig")
    assert backup.read_text() == SHOP[PRICES]


def test_a_commit_of_a_killed_fix_is_warned_of(shop, model):
    killed_in_a_trial(shop, model, shop.commit)
    assert f"Commit {shop.git('rev-parse', 'HEAD')[:10]} took {PRICES}" in shop.run("status").stderr


@pytest.mark.parametrize(
    ("command", "words"), [("commit -qam Mine", "Commit"), ("add -u", "The index")]
)
def test_a_rejected_fix_that_git_took_is_warned_of(shop, model, command, words):
    reached, go_on = pause_at(shop, 2)
    script(model, [fixing(WRONG, "return 0")])
    with shop.spawn("review", "--mode", "auto-fix") as client:
        reached()
        shop.git(*command.split())
        go_on()
        warnings = client.communicate()[1]
    assert words in warnings and "was not kept" in warnings and text(shop) == SHOP[PRICES]


@pytest.mark.parametrize("new", [RIGHT, "return 0"])
def test_a_file_keeps_its_group(shop, model, new):
    groups = [4321] if os.geteuid() == 0 else sorted(set(os.getgroups()) - {os.getegid()})
    if not groups:
        pytest.skip("needs a second group")
    os.chown(shop.root / PRICES, -1, groups[0])
    script(model, [fixing(WRONG, new)])
    auto_fix(shop)
    assert (shop.root / PRICES).stat().st_gid == groups[0]


def test_a_git_hook_that_was_edited_stays(project):
    project.run("git-hooks", "install")
    hook = project.root / ".git/hooks/pre-commit"
    hook.write_text(mine := hook.read_text() + "./my-check\n")
    assert project.error("git-hooks", "install", status=4)["code"] == "HOOK_CONFLICT"
    assert "edited" in project.run("git-hooks", "uninstall").stderr
    assert "edited" in project.run("uninstall", "--force").stderr
    assert hook.read_text() == mine


@pytest.mark.parametrize("command", ["check", "verify"])
@pytest.mark.parametrize("home", ["src/shop/keys.py", ".env"])
def test_a_secret_that_a_test_prints_is_masked(shop, command, home):
    secret = "Zr7Kw2Nq9Lt4Vb8Hm3Xc6Jd1Pf5Gs0Ya"
    shop.write(".gitignore", ".env\n")
    shop.write(home, f'DB_PASSWORD = "{secret}"\n')
    shop.commit()
    value = f"open({home!r}).read().split('\"')[1]"
    test = (
        f"import pytest\n\n@pytest.mark.parametrize('it', [{value}])\ndef test_it(it):\n"
        "    assert it == 'x'\n"
    )
    shop.write("tests/test_keys.py", test)
    shown = shop.run(command, "--json", status=1).stdout
    shop.stop()
    stored = b"".join(tree(shop.root / ".muscle").values())
    assert "[MASKED]" in shown
    assert not any(part in shown or part.encode() in stored for part in (secret[:10], secret[-10:]))
