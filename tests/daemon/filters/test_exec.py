"""`muscle exec` runs a command as a shell would, and never hides that it failed."""

import fcntl
import os
import re
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muscle_client.cli.capture import MOST_BYTES
from muscle_client.mcp import tools
from muscle_client.wire.errors import MuscleError
from muscle_daemon.filters import cutting
from muscle_daemon.filters.definitions import Filter
from tests.support.project import MUSCLE, until

TOKEN = "ghp_" + "Zq7Lm2Xv9Rt4Bn8Kc3Wd6Hs1Jf5Py0Ag7Ue2"


def noisy(script):
    return "exec", "--", "sh", "-c", script, "noisy"


def whole(text):
    return Path(re.search(r"Whole output: (.*)\]", text)[1]).read_text()


def test_cuts_are_marked_counted_and_recoverable(project, write_filters):
    write_filters()
    script = f"cat; seq -f 'NOISE %g' 99; echo $WORD; echo NOISE {TOKEN} >&2; echo e >&2; exit 3"
    done = project.run(*noisy(script), stdin="in\n", env={"WORD": "out"}, status=3)
    assert done.stdout.startswith(
        "in\n[... 99 lines cut ...]\nout\n[muscle: the command FAILED with exit status 3. "
        "Filter drop-noise cut 100 of 103 lines."
    )
    assert done.stderr == "[... 1 line cut ...]\ne\n"
    raw = "in\n" + "".join(f"NOISE {n}\n" for n in range(1, 100)) + f"out\nNOISE {TOKEN}\ne\n"
    assert whole(done.stdout) == raw.replace(TOKEN, "[MASKED]")
    sums = ("filter", "drop-noise", 1, len(raw), len(done.stdout + done.stderr))
    assert project.query("SELECT kind, subject, times, before, after FROM tallies") == [sums]


def test_streams_that_share_a_place_keep_their_order(project, write_filters):
    write_filters()
    script = "echo 1; echo 2 >&2; echo NOISE; echo 3 >/dev/stdout; echo 4 >&2"
    with project.spawn(*noisy(script), stderr=subprocess.STDOUT) as process:
        assert process.stdout.read().startswith("1\n2\n[... 1 line cut ...]\n3\n4\n[muscle: Filter")


def test_a_success_message_never_stands_for_a_failure(project, write_filters):
    write_filters("filters: [{name: calm, success_message: no issues, unless: warning}]")
    assert project.run(*noisy("seq 9")).stdout.startswith("no issues\n[muscle: Filter calm cut 9")
    assert project.run(*noisy("echo odd; exit 1"), status=1).stdout == "odd\n"
    assert project.run(*noisy("echo 'a.c:1: error: x' | cat")).stdout == "a.c:1: error: x\n"
    calm = Filter(name="calm", success_message="fine", unless="warning").model_dump()
    for line in ("BUILD FAILURE", "Failures: 2, Errors: 0", "make: *** Error 1", "npm ERR! code 1"):
        assert cutting.cut(calm, [line], failed=False).message is None
    assert cutting.cut(calm, ["Failures: 0, Errors: 0\n0 failed"], failed=False).message == "fine"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_that_cannot_be_written_is_a_failure(project, write_filters):
    write_filters()
    with open("/dev/full", "w") as full, project.spawn(*noisy("seq 9"), stdout=full) as process:
        assert "No space left" in process.stderr.read() and process.wait() == 1


@given(
    st.lists(st.sampled_from(["ok", "NOISE", "", "3 passed", "error: boom"]), max_size=60),
    st.fixed_dictionaries(
        {"name": st.just("any")},
        optional={
            "keep_regex": st.sampled_from(["passed", "nothing"]),
            "strip_regex": st.sampled_from([".*", "NOISE", "error"]),
            "line_cap": st.integers(1, 9),
            "success_message": st.just("all good"),
            "unless": st.just("nothing"),
        },
    ),
)
def test_no_filter_hides_a_failure_or_a_cut(lines, rule):
    text = "".join(line + "\n" for line in lines)
    [shown] = cutting.cut(Filter.model_validate(rule).model_dump(), [text], failed=True).shown()
    assert "all good" not in shown and ("error: boom" in shown) == ("error: boom" in lines)
    position = 0
    for line in shown.splitlines():
        mark = re.fullmatch(r"\[\.\.\. (\d+) lines? cut \.\.\.\]", line)
        assert mark or line == lines[position]
        position += int(mark[1]) if mark else 1
    assert position == len(lines)


@pytest.mark.long
@pytest.mark.parametrize("label", ["noisy", "unmatched"])
def test_what_is_not_cut_is_passed_on_byte_for_byte(project, write_filters, label):
    write_filters()
    for script, expected in [
        (r"printf 'a\377\r\n\033[1mb'", b"a\xff\r\n\x1b[1mb"),
        (r"printf 'NOISE\0\n'", b"NOISE\0\n"),
        (f"yes NOISE | head -c {MOST_BYTES + 2}", b"NOISE\n" * (MOST_BYTES // 6 + 1)),
        ("(sleep 1; echo late) & echo early", b"early\nlate\n"),
    ]:
        command = [MUSCLE, "exec", "sh", "-c", script, label, "--json"]
        done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        assert done.stdout == expected, script
    assert "Cannot run" in project.run("exec", "--", f"./{label}", status=127).stderr
    project.write(label, "")
    project.run("exec", "--", f"./{label}", status=126)


@pytest.mark.parametrize(
    ("number", "trap", "status"),
    [(signal.SIGINT, "trap 'echo caught; exit 9' INT", 9), (signal.SIGTERM, ":", -signal.SIGTERM)],
)
def test_a_signal_reaches_the_command(project, write_filters, number, trap, status):
    write_filters()
    script = f"{trap}; echo NOISE; touch ready; while :; do sleep 0.05; done"
    with project.spawn(*noisy(script), start_new_session=True) as process:
        until((project.root / "ready").exists)
        process.send_signal(number)
        assert process.stdout.read() == "NOISE\n" + "caught\n" * (status == 9)
    assert process.returncode == status


def test_one_ctrl_c_on_a_terminal_is_one_interrupt(project, write_filters):
    write_filters()
    ours, theirs = os.openpty()
    script = "trap 'echo caught' INT; sh -c ': > ready; exec sleep 30'; sleep 0.5; exit 4"

    def take_the_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    options = {"stdin": theirs, "start_new_session": True, "preexec_fn": take_the_terminal}
    with project.spawn(*noisy(script), **options) as process:
        until((project.root / "ready").exists)
        os.write(ours, b"\x03")
        assert process.stdout.read() == "caught\n"
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 4


@pytest.mark.long
def test_trouble_on_our_side_costs_only_the_filtering(project, write_filters):
    write_filters()

    def assert_unfiltered(before=":"):
        done = project.run(*noisy(f"{before}; echo a; echo NOISE; exit 6"), status=6)
        assert done.stdout == "a\nNOISE\n" and "not filtered" in done.stderr

    assert_unfiltered("touch .muscle/output")  # The whole output cannot be kept.
    os.kill(pid := project.daemon()["pid"], signal.SIGSTOP)
    try:
        assert_unfiltered()
    finally:
        os.kill(pid, signal.SIGCONT)


def test_only_the_latest_outputs_are_kept_and_a_checks_are_not_pushed_out(project, write_filters):
    write_filters()
    of_a_check = project.write(".muscle/output/job/pytest.log", "")
    for n in range(25):
        os.utime(project.write(f".muscle/output/exec/{n}/output.log", "").parent, (n, n))
    assert whole(project.run(*noisy("echo NOISE")).stdout) == "NOISE\n"
    assert len(os.listdir(project.root / ".muscle/output/exec")) == 20 and of_a_check.exists()


def test_agents_cannot_reach_it_through_mcp(tmp_path):
    for name in ("exec", "filters.apply", "filters.match", "filters.trust"):
        with pytest.raises(MuscleError):
            tools.request("command", {"name": name}, str(tmp_path))


def many(template):
    return "".join(template.replace("NAME", f"fine{n}") + "\n" for n in range(30))


TOOLS = {
    "pytest-progress": (
        [sys.executable, "-m", "pytest", "-v"],
        {"test_a.py": many("def test_NAME(): pass") + "def test_bad(): assert 0, 'the cause'\n"},
    ),
    "npm-noise": (
        ["npm", "test", "--no-update-notifier"],
        {
            "package.json": '{"scripts": {"test": "node --test"}}',
            "a.test.js": "const t = require('node:test');\n"
            + many("t('NAME', () => {});")
            + "t('bad', () => { throw new Error('the cause') });",
        },
    ),
    "cargo-progress": (
        ["cargo", "test", "--offline"],
        {
            "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": many("#[test] fn NAME() {}") + '#[test] fn bad() { panic!("the cause") }',
        },
    ),
    "go-progress": (
        ["go", "test", "-v", "./..."],
        {
            "go.mod": "module a\ngo 1.20\n",
            "a_test.go": 'package a\nimport "testing"\n'
            + many("func Test_NAME(t *testing.T) {}")
            + 'func TestBad(t *testing.T) { t.Error("the cause") }\n',
        },
    ),
}


@pytest.mark.parametrize("name", TOOLS)
def test_a_built_in_filter_on_its_real_tool(project, needs, name):
    command, files = TOOLS[name]
    needs(command[0])
    project.commit(files)
    done = project.run("exec", "--", *command, status=101 if "cargo" in name else 1)
    shown = done.stdout + done.stderr
    assert "the cause" in shown and "FAILED with exit status" in shown and f"Filter {name}" in shown
    assert "fine7" not in shown and "fine7" in whole(shown)
