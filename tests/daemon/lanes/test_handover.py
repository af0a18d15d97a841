import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from muscle_client import MuscleError
from muscle_daemon.lanes import scopes
from tests.support.project import BUG


def test_a_claim_fences_the_old_writer_across_a_restart(project, lane):
    brief = lane("resume", writer="two")
    assert brief["writer"] == "one" and not brief["yours"]
    assert lane("resume", "--claim", writer="two", status=4)["code"] == "STALE_WRITER"
    assert lane("claim", "--token", brief["review_token"], writer="two")["writer"] == "two"
    project.kill_daemon()
    assert lane("save", "--completed", "Late", status=4)["code"] == "STALE_WRITER"
    assert lane("history")["attempts"][0]["details"]["delta"] == {"completed": ["Late"]}
    assert lane("show")["checkpoint"]["completed"] == []
    lane("release", writer="two")
    session = {"CLAUDE_CODE_SESSION_ID": "three"}
    assert project.json("lane", "resume", "build", "A", "--claim", env=session)["writer"] == "three"
    assert 'platform: "claude"' in lane("export")["markdown"]


def test_the_token_pins_the_checkpoint_and_all_content(project, lane):
    def same_size_and_time():
        status = (path := project.root / "src/a.py").stat()
        path.write_text("a = 3\n")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    odd = 'src/"é\n x.py'
    moves = [
        lambda: lane("save", "--next", "x"),
        lambda: project.write("src/a.py", "a = 2\n"),
        same_size_and_time,
        lambda: project.git("add", "src"),
        lambda: project.write(odd, "1"),
        lambda: project.write(odd, "2"),
        lambda: (project.root / odd).chmod(0o755),
        lambda: (project.root / "link").symlink_to("nowhere"),
        lambda: (project.root / "docs/a.md").unlink(),
        lambda: project.commit(),
        lambda: project.git("init", "-q", "nested"),
        lambda: project.write("nested/file", "1"),
    ]
    with project.client() as client:
        who = {"role": "build", "lane": "A", "writer": "two"}
        for move in moves:
            token = client.call("lane.resume", **who)["review_token"]
            move()
            with pytest.raises(MuscleError, match="has changed"):
                client.call("lane.claim", token=token, **who)
    assert lane("resume")["drift"]["partial"] is False


def test_what_muscle_writes_and_other_lanes_work_move_no_token(project, lane):
    project.run("lane", "create", "docs", "--objective", "Write", "--scope", "docs")
    token = lane("resume")["review_token"]
    project.run("rules", "add", "Prices are in cents.")
    project.write("docs/b.md", "B\n")
    assert (project.root / "CLAUDE.md").exists() and lane("claim", "--token", token, writer="two")[
        "claimed"
    ]


def test_drift_and_stale_evidence(project, lane):
    project.write("src/b.py", BUG)
    project.write("notes.txt", "1")
    project.review()
    lane("save", "--verification", "pytest passes", "--artifact", "notes.txt: what was found")
    project.commit({"docs/a.md": "B\n"})  # Committing saved work is no change to it.
    brief = lane("resume")
    assert brief["drift"]["changed"] == ["docs/a.md"] and brief["stale_evidence"] == []
    assert [finding["file"] for finding in brief["findings"]] == ["src/b.py"]
    project.commit({"src/a.py": "a = 2\n", "notes.txt": "2"})
    lane("save", "--completed", "More")
    assert [each["reason"] for each in lane("resume")["stale_evidence"]] == [
        "src/a.py changed afterwards",
        "notes.txt has changed",
    ]
    lane("save", "--verification", "pytest passes")
    assert "notes.txt has changed" in project.run("lane", "resume", "build", "A").stdout
    assert len(lane("resume")["stale_evidence"]) == 1


def test_many_files_are_all_covered_and_an_unreadable_one_is_named(project, lane):
    for number in range(4500):
        project.write(f"src/many/{number}.txt", str(number))
    lane("save", "--next", "x")
    project.write("src/many/4499.txt", "changed")
    (project.root / "src/a.py").unlink()
    os.mkfifo(project.root / "src/a.py")
    drift = lane("resume")["drift"]
    assert drift["changed"] == ["src/a.py", "src/many/4499.txt"] and drift["files"] == 4500
    assert drift["partial"] and list(drift["unread"]) == ["src/a.py"]


def test_a_folder_without_git(make_project):
    plain = make_project("plain", git=False)
    plain.write("a.txt", "1")
    plain.run("lane", "create", "ops", "--objective", "Tidy")
    plain.write("a.txt", "2")
    assert plain.json("lane", "resume", "ops")["drift"]["changed"] == ["a.txt"]


def test_of_32_racing_claims_one_wins(project, lane):
    token = lane("resume")["review_token"]

    def claim(number):
        params = {"role": "build", "lane": "A", "token": token, "writer": f"w{number}"}
        answer = project.rpc(
            "lane.claim", caller={"cwd": str(project.root), "env": project.env}, **params
        )
        return answer["result"]["writer"] if "result" in answer else answer["error"]["data"]["code"]

    with ThreadPoolExecutor(32) as pool:
        outcomes = list(pool.map(claim, range(32)))
    assert [each for each in outcomes if each != "STALE_REVIEW"] == [lane("show")["writer"]]


def test_overlapping_scopes_need_a_worktree(project, lane, tmp_path):
    create = ["lane", "create", "qa", "B", "--objective", "Test", "--scope", "**/*.py"]
    error = project.error(*create, status=4)
    assert error["code"] == "SCOPE_CONFLICT" and "git worktree add" in error["hint"]
    project.git("worktree", "add", "-q", "-b", "qa", tmp_path / "qa")
    project.run(*create, cwd=tmp_path / "qa")
    assert (
        project.error("lane", "resume", "qa", "B", "--claim", status=4)["code"] == "SCOPE_CONFLICT"
    )
    lane("release")
    project.run("lane", "resume", "qa", "B", "--claim")
    assert lane("resume", "--claim", status=4)["code"] == "SCOPE_CONFLICT"


@pytest.mark.parametrize(
    ("a", "b", "overlap"),
    [
        ("src", "docs", False),
        ("src/**/*.py", "src/**/*.js", False),
        ("src/*.py", "src/ui/**/*.py", False),
        ("docs/a.md", "*.py", False),
        ("src/api", "src/apiary", False),
        ("src/", "src/a/b.py", True),
        ("*.md", "docs", True),
        ("src/a*", "src/*b/c.py", True),
        ("app/[id]/page.tsx", "app/[id]", True),
    ],
)
def test_which_scopes_overlap(a, b, overlap):
    assert bool(scopes.overlap([a], [b])) == bool(scopes.overlap([b], [a])) == overlap


GLOBS = st.lists(
    st.sampled_from(["a", "b", "*", "**", "a*", "?", "*.py", "[ab]", "a.py"]),
    min_size=1,
    max_size=3,
).map("/".join)
PATHS = st.lists(st.sampled_from(["a", "b", "ab", "a.py"]), min_size=1, max_size=3).map("/".join)


@pytest.mark.long
@settings(max_examples=1000)
@given(GLOBS, GLOBS, PATHS)
def test_scopes_that_share_a_path_overlap(a, b, path):
    assert scopes.overlap([a], [b]) or not (scopes.covers([a], path) and scopes.covers([b], path))


@pytest.mark.slow
def test_no_acknowledged_save_is_lost_and_no_stale_one_is_taken(project):
    project.commit({"a.txt": "0"})
    writers, names = st.sampled_from(["x", "y", "z"]), iter(range(10**6))

    class Handover(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.name, self.client = f"L{next(names)}", project.client()
            self.call("create", "x", objective="Go")
            self.state, self.writer, self.saves, self.tokens, self.epoch = "active", "x", [], {}, 0

        def call(self, command, writer, **params):
            try:
                return self.client.call(
                    f"lane.{command}", role="r", lane=self.name, writer=writer, **params
                )
            except MuscleError as error:
                assert error.exit_code == 4, error.message
                return None

        def attempt(self, allowed, command, writer, state, holder, **params):
            assert bool(self.call(command, writer, **params)) == allowed
            if allowed:
                self.state, self.writer, self.epoch = state, holder, self.epoch + 1
            return allowed

        @rule(writer=writers)
        def resume(self, writer):
            self.tokens[writer] = self.call("resume", writer)["review_token"], self.epoch

        @rule(writer=writers, fresh=st.booleans())
        def claim(self, writer, fresh):
            if fresh:
                self.resume(writer)
            token, epoch = self.tokens.get(writer, ("none", -1))
            self.attempt(
                epoch == self.epoch and self.state != "closed",
                "claim",
                writer,
                "active",
                writer,
                token=token,
            )

        @rule(writer=writers)
        def save(self, writer):
            text = f"Step {next(names)}"
            if self.attempt(
                writer == self.writer, "save", writer, "active", writer, completed=[text]
            ):
                self.saves.append(text)

        @rule(writer=writers)
        def release(self, writer):
            self.attempt(writer == self.writer, "release", writer, "released", None)

        @rule(writer=writers)
        def close(self, writer):
            if self.state == "closed":
                self.attempt(True, "reopen", writer, "active", writer)
            else:
                self.attempt(writer == self.writer, "close", writer, "closed", None, checks=False)

        @rule()
        def edit(self):
            project.write("a.txt", str(next(names)))
            self.epoch += 1

        @rule(now=st.sampled_from([False, False, True]))
        def restart(self, now):
            if now:
                project.kill_daemon()
                self.client.close()

        @invariant()
        def agrees(self):
            shown = self.client.call("lane.show", role="r", lane=self.name)
            assert (shown["state"], shown["writer"]) == (self.state, self.writer)
            assert shown["checkpoint"]["completed"] == self.saves

        def teardown(self):
            self.client.close()

    bounds = settings(
        max_examples=15, stateful_step_count=25, suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(Handover, settings=bounds)
