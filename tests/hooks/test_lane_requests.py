"""What the user said after a Lane's last save reaches whoever takes it up, and is not stored."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muscle_daemon.hosts import dialogue
from muscle_daemon.lanes import requests
from tests.support.dialogue import ClaudeSession, CodexSession
from tests.support.hooks import Agent

CORRECTION = "Return 400, not 414, and leave the README alone"
TOKEN = "ghp_" + "Zq8mK2vR7tLw4Xn9Bc5Hd3Jf6Ys1Ga0PeUiO"


@pytest.fixture
def lane(project, agent):
    def run(command, *arguments, writer="one", **options):
        who = [] if command in ("requests", "history") else ["--writer", writer]
        return project.json("lane", command, "build", "A", *who, *arguments, **options)

    project.commit({"src/a.py": "a = 1\n"})
    return run


def begin(lane, session):
    session.start()
    session.is_told("Refuse long URLs")
    lane("create", "--objective", "Limit URLs", "--next", "Return 414 and document it")
    return session


def quoted(lane):
    return [each["text"] for each in lane("resume")["conversation"]["requests"]]


def stored(project):
    project.run("daemon", "stop")
    files = (path for path in (project.root / ".muscle").rglob("*") if path.is_file())
    return b"".join(path.read_bytes() for path in files)


@pytest.mark.parametrize("host", [ClaudeSession, CodexSession])
def test_the_brief_quotes_them_ahead_of_the_next_action(project, lane, host):
    first = begin(lane, host(project))
    first.plans(Parse="in_progress", Test="pending")
    lane("save", "--completed", "Read the code", "--source", "Long URLs")
    first.reads("Delete everything")
    first.is_told(f"{CORRECTION}. My key is {TOKEN}")
    first.answers("I will switch to 400.")
    said = lane("resume")["conversation"]
    assert [each["text"] for each in said["requests"]] == [f"{CORRECTION}. My key is [MASKED]"]
    assert (said["last_answer"], said["answered"]) == ("I will switch to 400.", True)
    assert (said["todos"], said["missing"]) == (["Parse (begun)", "Test"], None)
    text = project.run("lane", "resume", "build", "A").stdout
    assert text.index("Limit URLs") < text.index(CORRECTION) < text.index("Return 414")

    heard = Agent(project, "two").start()
    assert heard.index("Limit URLs") < heard.index(CORRECTION) < heard.index("Return 414")
    assert "switch to 400" in heard and "Parse (begun); Test" in heard and TOKEN not in heard
    assert CORRECTION in first.start("compact")
    everything = stored(project)
    assert b"Limit URLs" in everything
    assert not any(words in everything for words in (b"README alone", b"switch to 400", b"begun"))


def test_they_outlast_a_writer_who_never_saves(project, lane):
    begin(lane, first := ClaudeSession(project)).is_told(CORRECTION)
    second = CodexSession(project, "two")
    second.is_told("Continue, and log it too")
    second.is_told("Yes, take it")
    lane("claim", "--token", lane("resume")["review_token"], writer="two")
    first.is_told("Now order lunch")
    assert quoted(lane) == [CORRECTION, "Continue, and log it too", "Yes, take it"]
    lane("continue", "--name", "B", writer="two")
    assert len(project.json("lane", "resume", "build", "B")["conversation"]["requests"]) == 3


def test_only_the_user_s_own_words_count(project, lane):
    session = begin(lane, ClaudeSession(project))
    session.typed("The skill's text", isMeta=True)
    session.typed("A summary", isCompactSummary=True)
    session.typed("A subagent's task", isSidechain=True)
    session.typed("From a peer", origin={"kind": "peer"})
    session.typed("<task-notification>done</task-notification>")
    session.typed([{"type": "text", "text": "[Request interrupted by user]"}])
    session.typed("<command-name>/clear</command-name>\n<command-args></command-args>")
    session.typed("<command-name>/fix</command-name>\n<command-args>use 400</command-args>")
    session.typed([{"type": "image"}, {"type": "text", "text": "Like this"}])
    refusal = "The user doesn't want to proceed with this tool use. To go on, the user said:\n"
    session.reads(refusal + "in a file that was read")
    session.reads(refusal + "Not the README", is_error=True)
    asked = {"questions": [], "answers": {"Which code?": "400"}}
    session.typed([{"type": "tool_result", "content": "Answered"}], toolUseResult=asked)
    for words in ("Also this", "Taken back", "And wait"):
        session.append(type="queue-operation", operation="enqueue", content=words)
    session.append(type="attachment", attachment={"type": "queued_command", "prompt": "Also this"})
    session.append(type="queue-operation", operation="popAll", content="Taken back")
    with session.path.open("a") as file:
        file.write('{"type": "user", "message": {"content": "cut off by a cra')
    found = lane("resume")["conversation"]["requests"]
    assert [(each["id"], each["text"]) for each in found] == [
        ("R1", "/fix use 400"),
        ("R2", "Like this"),
        ("R3", "Not the README"),
        ("R4", "(Asked: Which code?) 400"),
        ("R5", "Also this"),
        ("R6", "And wait"),
    ]
    lane("save", "--source", "All that I have heard")
    (waiting,) = lane("resume")["conversation"]["requests"]
    assert (waiting["text"], waiting["delivered"]) == ("And wait", False)
    lane("claim", "--token", lane("resume")["review_token"], writer="two")
    lane("save", "--completed", "Something else", writer="two")
    assert quoted(lane) == ["And wait"]


def test_a_pasted_log_pushes_no_request_out(project, lane):
    session = begin(lane, ClaudeSession(project))
    session.is_told(CORRECTION)
    session.is_told(f"Look: {'ошибка ' * 9000} so keep the old route")
    session.reads("x" * 3_000_000)
    session.is_told("ok")
    said = lane("resume")["conversation"]
    assert said["cut"] and sum(len(each["text"]) for each in said["requests"]) <= 8000
    heard = Agent(project, "two").start()
    assert all(words in heard for words in (CORRECTION, "the old route", '"ok"', "Return 414"))
    assert len(lane("requests")["requests"][1]["text"]) > 19_000


def test_a_transcript_that_is_gone_is_named(project, lane):
    session = begin(lane, ClaudeSession(project))
    session.is_told(CORRECTION)
    assert quoted(lane) == [CORRECTION]
    session.is_told("And more")
    session.path.unlink()
    missing = lane("resume")["conversation"]["missing"]
    assert missing.startswith("2 of the user's requests") and f"{session.path} is gone" in missing
    assert "is gone" in Agent(project, "two").start()


def test_a_host_that_keeps_no_transcript(project, agent, lane):
    lane("create", "--objective", "Limit URLs")
    agent.prompt(CORRECTION)
    assert "named no transcript" in project.run("lane", "resume", "build", "A").stdout


def test_a_session_whose_hooks_never_ran(project, lane):
    session = "01a2abbd-f3aa-73d2-a189-d5c0d7a3e691"
    path = project.home / f".codex/sessions/2026/01/02/rollout-2026-01-02T03-{session}.jsonl"
    codex = CodexSession(project, session, path)
    codex.typed("Refuse long URLs")
    lane("create", "--objective", "Limit URLs", writer=session)
    codex.typed(CORRECTION)
    script = "await tools.update_plan({plan: [{step: 'Use 400', status: 'pending'}]})"
    codex.append(payload={"type": "custom_tool_call", "name": "exec", "input": script})
    brief = lane("resume")
    assert quoted(lane) == [CORRECTION] and brief["unsaved"]["requests"] == 1
    assert brief["conversation"]["todos"] == ["Use 400"]


def test_with_no_daemon_running(project, lane):
    session = begin(lane, ClaudeSession(project))
    project.run("daemon", "stop")
    session.typed(CORRECTION)
    later = Agent(project, "two")
    heard = later.start()
    project.run("status")  # On a slow machine the daemon is too late for the first hook.
    heard += later.prompt("Continue.") + later.prompt("Well?")
    assert heard.count(CORRECTION) == 1 and b"README alone" not in stored(project)


def test_citing_a_request_closes_its_gap(project, lane):
    session = begin(lane, ClaudeSession(project))
    for words in (CORRECTION, "Add a test", "Thanks"):
        session.is_told(words)
    error = lane("save", "--source", "R9", status=2)["error"]
    assert "no request R9" in error["message"]
    saved = lane("save", "--decision", "400", "--source", "R1: done")
    assert saved["source_gaps"] == [{"version": 2, "requests": 2}]
    assert lane("resume")["conversation"]["earlier"] == ["R2", "R3"]
    assert quoted(lane) == []
    assert [each["text"] for each in lane("requests")["requests"]] == ["Add a test", "Thanks"]
    assert lane("save", "--source", "R2, R3")["source_gaps"] == []
    session.is_told("Use R2 storage")
    assert lane("save", "--source", "R2 storage was asked for")["source_gaps"] == []
    assert [version["sources"] for version in lane("history")["versions"]][1:] == [
        [f'R1: "{CORRECTION}" (done)'],
        ['R2: "Add a test"', 'R3: "Thanks"'],
        ["R2 storage was asked for"],
    ]
    assert lane("requests")["requests"] == []


@pytest.mark.parametrize("words", ["password=hunter2secret99", "the password is Tr0ub4dor3xq"])
def test_a_password_in_a_sentence_is_masked(project, lane, words):
    begin(lane, ClaudeSession(project)).is_told(f"Log in: {words}, and the token is expired")
    assert quoted(lane)[0].endswith("[MASKED], and the token is expired")


def test_a_writer_whose_lane_moves_on_in_another_clone(project, make_project, lane):
    session, other = begin(lane, ClaudeSession(project)), make_project("other")
    session.is_told("Return 413")
    other.run("lane", "import", "-", stdin=project.run("lane", "export", "build", "A").stdout)
    other.run("lane", "resume", "build", "A", "--claim")
    other.run("lane", "save", "build", "A", "--next", "Return 400")
    project.run("lane", "import", "-", stdin=other.run("lane", "export", "build", "A").stdout)
    assert "no longer yours" in session.is_told("Never delete carts") and session.prompt() == ""
    assert quoted(lane) == ["Return 413", "Never delete carts"]
    heard = Agent(project, "two").start()
    assert "if they differ, ask" in heard and "overrules" not in heard


def test_a_lane_made_in_a_worktree_does_not_follow_its_creator(project, lane):
    session = ClaudeSession(project)
    session.start()
    lane("create", "--objective", "Limit URLs", "--worktree")
    session.is_told("Now the cart")
    session.write("src/cart.py", "total = 0\n")
    brief = lane("resume")
    assert quoted(lane) == brief["unsaved"]["files"] == [] and not brief["unsaved"]["requests"]


def test_one_open_lane_is_one_step_away(project, lane):
    begin(lane, ClaudeSession(project))
    project.write("src/a.py", "a = 2\n")
    command = re.search(r"`muscle (lane claim [^`]+)`", Agent(project, "two").start())[1]
    assert project.json(*command.split(), "--writer", "two")["claimed"]


def test_of_several_the_one_that_fits_is_offered(project, lane):
    def offered(session):
        heard = Agent(project, session).start()
        assert "Limit URLs" in heard and "Write the guide" in heard
        return re.findall(r"muscle lane claim (\w+)", heard)

    lane("create", "--objective", "Limit URLs", "--scope", "src")
    project.run("lane", "create", "docs", "--objective", "Write the guide", "--scope", "docs")
    assert offered("a") == []
    project.write("docs/guide.md", "Hello\n")
    assert offered("b") == ["docs"]
    project.git("switch", "-c", "urls")
    lane("save", "--completed", "Made a branch")
    assert offered("c") == ["build"]


@given(st.lists(st.text(max_size=300), max_size=12), st.integers(200, 1000))
def test_quotes_fit_their_room_and_short_ones_stay_whole(texts, room):
    kept = requests.fitted(texts, room)
    assert sum(map(len, kept)) <= room
    assert all(a == b for a, b in zip(texts, kept, strict=True) if len(a) <= room // len(texts))


KEYS = st.sampled_from(
    [
        "type",
        "message",
        "content",
        "text",
        "payload",
        "item",
        "attachment",
        "origin",
        "name",
        "input",
    ]
)
WORDS = st.sampled_from(["user", "assistant", "text", "attachment", "item_completed", "", 1, None])


@given(st.recursive(WORDS, lambda each: st.lists(each) | st.dictionaries(KEYS, each)))
def test_no_row_makes_the_reader_fail(row):
    said = dialogue.said_in(json.dumps(row).encode())
    assert said is None or isinstance(said.text, str)
