"""`muscle tui`, typed at on a pseudo-terminal of 80 by 24."""

import json
import signal
import threading
import time

import pytest

from muscle_client.tui.views import VIEWS
from tests.support import fixing
from tests.support.model import claim
from tests.support.project import BUG, places, until
from tests.support.terminal import Screen, on_a_terminal

DOWN, END, ESCAPE = "\x1b[B", "\x1b[F", "\x1b"


@pytest.fixture
def tui(project):
    opened = []

    def start(**options):
        opened.append(Screen(project, "tui", **options))
        opened[-1].expect("live")
        return opened[-1]

    yield start
    for screen in opened:
        screen.close()


def states(project):
    return dict(project.query("SELECT file, state FROM findings"))


def test_a_fix_that_waits_for_an_agent_says_so(project, tui):
    project.commit({"c.py": BUG})
    project.review()
    screen = tui(env={"MUSCLE_PROVIDER": "agent"})
    screen.expect("1 of 1 unresolved")
    screen.type("f")
    screen.expect("waits for an agent")


@pytest.mark.long
def test_a_real_review_is_triaged(project, model, tui, tmp_path):
    fixing.make_shop(project)
    call = "def get(client, url):\n    return client.fetch_page(url{})\n"
    project.commit({"a.py": call.format(""), "b.py": call.format(""), "c.py": BUG})
    project.write("a.py", call.format(", timeout=5"))
    project.git("commit", "-qam", "Fix a hang")
    project.write("tests/test_tenth.py", fixing.TENTH)
    project.run("learn")
    fixing.script(model, [fixing.fixing(fixing.WRONG, fixing.RIGHT, title="Wrong discount")])
    editor = tmp_path / "an editor"
    editor.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/opened\n')
    editor.chmod(0o755)
    screen = tui(env={"EDITOR": str(editor)})
    screen.expect("not reviewed yet", "Nothing to triage")
    screen.type("r\r")
    screen.expect("1 of 3 unresolved", "2 open, 1 lead", "return sum(prcies)")

    project.write("c.py", "\n\n\n" + BUG)
    screen.type("o")
    until(lambda: screen.text and (tmp_path / "opened").exists())
    screen.expect("c.py:5")
    assert (tmp_path / "opened").read_text() == f"+5 {project.root}/c.py\n"

    screen.type("dfine for q fixtures\r")  # Typed ahead, and full of keys that are commands.
    screen.expect("1 of 2 unresolved", "price * percent")
    screen.type("f")
    screen.expect("1 of 1 unresolved", "Fix applied")
    assert fixing.RIGHT in fixing.text(project)

    screen.expect("Confirm")
    screen.type("c")
    screen.expect("1 open, 0 leads, 1 fixed")
    assert states(project) == {"b.py": "open", "c.py": "dismissed", fixing.PRICES: "fixed"}
    assert project.query("SELECT reason FROM findings WHERE reason NOT NULL") == [
        ("fine for q fixtures",)
    ]
    assert places(project.review("--fail-on", "medium", status=1)) == [("b.py", 2)]

    screen.type("F")
    screen.expect("applied", "Undo")
    screen.type("u")
    screen.expect("undone")
    assert fixing.WRONG in fixing.text(project)
    screen.type("q")
    until(lambda: screen.text and screen.process.poll() is not None)
    assert screen.process.returncode == 0


def test_what_is_mended_in_the_editor_is_closed(project, tui):
    project.commit({"a.py": BUG})
    project.review()
    screen = tui(env={"VISUAL": "sh -c 'perl -pi -e s/prcies/prices/ $2' editor"}, size=(44, 10))
    screen.expect("1 of 1")
    screen.type("o")
    screen.expect("Nothing to triage")
    until(lambda: states(project) == {"a.py": "fixed"})
    screen.type("J")
    screen.expect("review", "succeeded")


@pytest.mark.long
def test_a_job_shows_progress_and_is_cancelled(project, model, tui):
    project.commit({"a.py": BUG})
    release = threading.Event()
    model.script = lambda request: release.wait(60) and []
    screen = tui()
    project.run("review", "--shadow")
    screen.type("J")
    screen.expect("running", "0/1", "Cancel")
    screen.type("x")
    screen.expect("cancelled", "Resume")
    release.set()
    assert project.json("probe")["jobs"][0]["state"] == "cancelled"


def test_it_ends_with_its_terminal(project, tui):
    screen = tui()
    screen.hang_up()
    until(lambda: screen.process.poll() is not None)
    assert screen.process.returncode == 128 + signal.SIGHUP
    assert project.daemon()["running"]


@pytest.mark.long
def test_it_outlives_its_daemon_and_does_not_start_another(project, tui):
    screen = tui()
    screen.expect("Nothing to triage", "not reviewed yet")
    for number, end in enumerate((project.stop, project.kill_daemon), 1):
        # It hears of the change only when the daemon has gone.
        screen.process.send_signal(signal.SIGSTOP)
        project.write(f"{number}.py", BUG)
        project.review()
        end()
        screen.process.send_signal(signal.SIGCONT)
        screen.expect("daemon stopped")
        time.sleep(1)
        assert not project.daemon()["running"]
        screen.expect("daemon stopped", gone=["not running"])
        project.run("daemon", "start")
        screen.expect("● live", f"of {number} unresolved")

    project.stop()
    screen.expect("daemon stopped")
    screen.type("J")
    screen.expect("● live", "succeeded")


@pytest.mark.long
def test_every_view_is_shown_empty_and_full_and_text_stays_text(project, model, tui):
    screen = tui(env={"NO_COLOR": "1"})
    for view in (view for view in VIEWS if view.empty):
        screen.type(view.key)
        screen.expect(view.empty[:20], gone=["Traceback"])
    hostile = "[red]x[/] [@click=app.quit]y[/b] \x1b]0;title\x07"
    project.commit({"[b].py": f"x = 1  # {hostile}\n"})
    model.script = [claim("[b].py", 1, "x = 1", title=hostile, description=hostile)]
    project.review()
    project.run("notes", "add", "-c", "gotcha", "-t", hostile, "-m", hostile)
    project.run("lane", "create", "build", "A", "--objective", "[red]x[/] [/b]")
    project.run("kb", "knowledge-add", "-p", hostile, "-s", hostile)
    project.run("backups", "create")
    shown = dict.fromkeys("TMNWUKHJ", "[red]x[/]") | {"B": "manual-", "S": "review.severity"}
    for key, text in shown.items():
        screen.type(key)
        screen.expect("1 of", text)
    screen.type("Td")
    screen.expect("Dismiss: [red]x[/]")
    screen.type("[/b]\r")
    screen.expect("is dismissed: [red]x[/]")
    screen.type("?")
    screen.expect("Dismiss it, with a reason", "Knowledge")
    assert b"]0;title\x07" not in screen.raw


@pytest.mark.long
def test_notes_and_settings_are_changed_through_questions(project, tui):
    screen = tui()
    screen.type("NnPorts\r\x1b[200~Tests use\r8099.\x1b[201~\r\r")
    screen.expect("Ports", "Tests use 8099.", "Delete")
    screen.type("d")
    screen.expect("go ahead")
    screen.type("y")
    screen.expect("No notes.")
    screen.type("S/review.severity\r")
    screen.expect("1 of 1", "Edit")
    screen.type("eloud\r")
    screen.expect("critical", "New value", "loud")
    screen.type("high\r")
    screen.expect("review.severity", "project ", "Reset")
    assert "severity: high" in (project.root / ".muscle/config.yaml").read_text()


@pytest.mark.long
def test_a_long_list_is_paged_and_searched_by_the_daemon(project, tui):
    project.write("a.py", "".join(f"print(name{n:04})\n" for n in range(900)))
    project.review()
    screen = tui()
    screen.expect("1 of 900")
    screen.type(END)
    screen.expect("900 of 900", "print(name0899)")
    screen.type("/name0412\r")
    screen.expect("1 of 1 ", "a.py:413")
    screen.type("/x")
    screen.expect("Nothing matches")
    screen.type(ESCAPE)
    screen.expect("1 of 900")
    screen.type(DOWN)
    screen.expect("2 of 900")
    first = project.json("findings", "list", "-n", "1")["findings"][0]
    project.run("findings", "dismiss", first["id"], "-r", "From a shell.")
    screen.expect("1 of 899", "Undefined name `name0001`")


def test_it_says_what_it_needs(project, make_project):
    assert "needs a terminal" in project.run("tui", status=2).stderr
    status, shown = on_a_terminal(make_project("other", init=False), "tui")
    assert status == 2 and "muscle init" in shown


@pytest.mark.long
def test_the_feed_names_what_changed_and_holds_no_daemon_back(project):
    def follow(**params):
        return project.rpc("changes.follow", **params)["result"]

    project.run("notes", "add", "-c", "gotcha", "-t", "First")
    cursor = follow()["cursor"]
    assert follow(cursor=cursor, timeout=0) == {"cursor": cursor, "changed": []}
    project.run("notes", "add", "-c", "gotcha", "-t", "Ports")
    project.run("settings", "set", "daemon.idle_seconds", "3")
    news = follow(cursor=cursor)
    assert {"notes", "settings"} <= set(news["changed"]) and "findings" not in news["changed"]
    assert follow(cursor=news["cursor"], topics=["notes"], timeout=50)["changed"] == []
    until(lambda: not project.daemon()["running"], seconds=10)
    project.run("status")
    assert "findings" in follow(cursor=news["cursor"])["changed"]
    assert "INVALID_PARAMS" in json.dumps(project.rpc("changes.follow", topics=["other"]))


def test_it_warns_of_a_file_that_may_hold_an_untested_fix(project, tui):
    fixing.leave_an_untested_fix(project)
    tui().expect("a.py was edited while")


def test_it_opens_on_a_few_tabs_and_the_rest_are_a_key_away(project, tui):
    project.run("lane", "create", "build", "A", "--objective", "Ship the cart")
    screen = tui()
    screen.expect("Triage", "Fixes", "? more")
    assert "Backups" not in screen.text
    screen.type("B")
    screen.expect("Backups")
    screen.type("\t")
    until(lambda: "Backups" not in screen.text)
    screen.type("W")
    screen.expect("WHERE", "OVERLAPS", "OBJECTIVE", "project (main)")
