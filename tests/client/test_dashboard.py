"""The dashboard, as headless Chromium reads it."""

import os
import subprocess
from html.parser import HTMLParser

from tests.support.model import claim
from tests.support.project import BUG, CLEAN

HOSTILE = "</td><script>document.title='taken'</script><img src=x onerror=alert(1)>&amp;\"'"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.texts.append(data)


def rendered(path, profile):
    """With every name unresolvable, as the page may need none."""
    quiet = "gpu quic background-networking component-update sync"
    options = [f"--disable-{name}" for name in quiet.split()]
    options += [
        "--no-first-run",
        f"--user-data-dir={profile}",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    options += ["--no-sandbox"] * (os.getuid() == 0)  # As root, it does not start otherwise.
    command = ["chromium", "--headless", *options, "--dump-dom", f"file://{path}"]
    env = {"PATH": os.environ["PATH"], "HOME": str(profile)}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return Page(done.stdout)


def test_findings_by_day_and_by_file_follow_the_ledger(project):
    def review_on(day, code):
        project.commit({"a.py": code, "b.py": BUG})
        project.review()
        project.query(f"UPDATE audit SET at = '{day}T12:00:00Z' WHERE at > '2021'")

    for day, code in (("2020-01-01", BUG), ("2020-01-03", CLEAN), ("2020-01-09", BUG)):
        review_on(day, code)
    other = project.json("findings", "list", "--file", "b.py")["findings"][0]
    project.run("findings", "dismiss", other["id"], "--reason", "Not ours.")
    with project.client() as client:
        data = client.call("overview")
    assert [(day["open"], day["fixed"]) for day in data["days"]] == [(2, 0), (1, 1), (2, 0), (1, 0)]
    assert data["hotspots"] == [
        {"file": "a.py", "findings": 1, "open": 1, "fixed": 0, "returns": 1}
    ]
    assert "2020-01-01" in open_text(project.json("dashboard")["file"])


def open_text(path):
    with open(path, encoding="utf-8") as file:
        return file.read()


def test_hostile_text_stays_text_in_a_browser(project, model, needs, tmp_path):
    needs("chromium")
    name = "<img src=x onerror=alert(1)>.py"
    project.commit({name: BUG})
    model.script = [claim(name, 1, "def total(prices)", title=HOSTILE)]
    project.review(env={"MUSCLE_MODEL": HOSTILE})
    project.run("rules", "add", f"Rule `{HOSTILE}` here")
    project.run("lane", "create", "build", "A", "--objective", HOSTILE)
    project.run("directives", "send", "build", HOSTILE)
    page = rendered(project.json("dashboard")["file"], tmp_path / "profile")
    assert (
        page.texts.count(HOSTILE) >= 5 and name in page.texts and "project - muscle" in page.texts
    )
    assert {"svg", "table"} <= page.tags and not page.tags & {"script", "img", "a", "link"}
    assert not page.attributes & {"src", "href", "onerror"}


def test_an_empty_project_and_files_that_are_not_ours(project, make_project):
    for _ in range(2):
        project.run("dashboard", "--output", "site/index.html")
    assert "No finding is on record" in open_text(project.root / "site/index.html")
    project.write("notes.html", "mine")
    project.error("dashboard", "-o", "notes.html", status=4)
    assert open_text(project.root / "notes.html") == "mine"
    assert make_project("other", init=False).error("dashboard")["code"] == "NOT_INITIALISED"
