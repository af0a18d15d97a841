"""The manual's commands run, its output is real, and its links lead somewhere."""

import itertools
import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

from muscle_client.cli.tree import build_root
from tests.daemon.generation import replies
from tests.daemon.sharing import lending
from tests.support import fixing
from tests.support.project import BUG, Project

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
START = ROOT / "docs/guide/getting-started.md"
BETWEEN = "--- next command ---"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    tokens = MarkdownIt().parse(page.read_text())
    return [t for t in tokens if t.type == "fence" and t.info in ("sh", "console")]


def steps(block):
    """Each command, with the output that is shown for it, if any is."""
    if block.info == "sh":
        return [(block.content, None)]
    return re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.content)


def without_ids(text):
    return re.sub(r"\b[0-9a-f]{8,}\b|\d+\.\ds", "…", text).strip()


def follow(page, project):
    """What each step of the page prints, when they are all typed into one shell."""
    commands = [command for block in blocks(page) for command, _ in steps(block)]
    script = f"\necho '{BETWEEN}'\n".join(commands)
    env = project.env | {"PATH": f"{os.path.dirname(project.program)}:{project.env['PATH']}"}
    try:
        done = subprocess.run(
            ["bash", "-ec", script], cwd=project.root, env=env, capture_output=True, text=True
        )
    finally:
        Project(project.root / "shop", project.home).stop()
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout.split(BETWEEN + "\n")


def test_getting_started_prints_what_it_shows(make_project):
    shown = [output for block in blocks(START) for _, output in steps(block)]
    printed = follow(START, make_project(git=False, init=False))
    for expected, real in zip(shown, printed, strict=True):
        assert expected is None or without_ids(real) == without_ids(expected)


def command_lines(page):
    lines = (line for b in blocks(page) for text, _ in steps(b) for line in text.splitlines())
    found = (re.search(r"(?:^|&& )muscle (.*)", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in found if match]


# These need a real host, a remote, a data set or a terminal, and have tests of their own.
ELSEWHERE = {"plugin", "submit", "benchmark", "tui", "watch", "lsp", "mcp"}
WITH_COMMANDS = [page for page in PAGES if page != START and command_lines(page)]


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_COMMANDS, ids=name_of)
def test_the_commands_of_a_page_run(page, project, model, make_project):
    fixing.make_shop(project)
    texts = {"plan.md": "# Plan\n", "docs/queue.md": "# Queue\n", "repro.sh": "true\n"}
    code = dict.fromkeys(["src/cart.py", "src/auth/login.py", "src/payments/pay.py"], BUG)
    project.commit(texts | code)
    project.git("tag", "v2.1")
    project.commit({"m.py": "".join(f"def f{n}(x=[]):\n    return x\n" for n in range(3))})
    lending.teach_a_check(make_project("api"))
    model.script = lambda request: replies.PASSING if "### TASK" in request.prompt else []
    mutable = [f["id"] for f in project.review()["issues"] if f["rule"] == "B006"]
    taken_for_granted = {
        "docs/reference/models.md": [
            f"findings dismiss {finding} -r Intended" for finding in mutable
        ],
        "docs/reference/memory.md": [
            "model select --canonical-model minimax/m3@1",
            "rules add 'Close every cursor after an exception'",
        ],
    }
    for line in taken_for_granted.get(name_of(page), ()):
        project.run(*shlex.split(line))
    for sample in re.findall(r"(?s)```yaml\n(filters:.*?)```", page.read_text()):
        project.write(".muscle/filters.yaml", sample)
    for words in command_lines(page):
        if ELSEWHERE.intersection(words[:3]) or any("://" in word for word in words):
            continue
        if words[:2] == ["lane", "export"]:  # With --json, its file could not be imported.
            project.run(*words)
            continue
        with project.spawn(*words, *["--json"] * (words[0] not in ("exec", "completion"))) as ran:
            stdout, stderr = ran.communicate(timeout=300)
        error = json.loads(stdout).get("error") if stdout.startswith("{") else None
        # A word in capitals is for the reader to fill in, and only that may be found wanting.
        blank = any(re.fullmatch("[A-Z/]{2,}", word) for word in words)
        code = error["code"] if isinstance(error, dict) and "code" in error else None
        assert ran.returncode != 5 and code != "USAGE", (words, stdout, stderr)
        assert blank or code is None, (words, stdout)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_command_and_option_that_a_page_names_exists(page):
    spans = re.findall(r"`muscle ([a-z][^`]*)`", page.read_text().replace("\n", " "))
    for words in [*(span.split() for span in spans), *command_lines(page)]:
        command, rest = build_root(), list(itertools.takewhile("--".__ne__, words))
        while isinstance(command, click.Group) and rest and re.fullmatch("[a-z][a-z-]*", rest[0]):
            command = command.get_command(click.Context(command), rest.pop(0))
            assert command, words
        options = {name for p in command.params for name in (*p.opts, *p.secondary_opts)}
        named = {word for word in rest if re.fullmatch("--?[a-zA-Z][a-z-]*", word)}
        assert named <= options | {"--help"}, words


def test_links_lead_to_a_page_and_a_heading_and_the_readme_lists_every_page():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}

    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, name)
    assert [page for page in map(name_of, PAGES[1:]) if page not in PAGES[0].read_text()] == []
