"""`python -m tests.released.freeze` writes this version's folder, once, when it is released."""

import contextlib
import json
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

from muscle_client import __version__
from muscle_client.wire.address import runtime_folder
from muscle_daemon.store import tables
from tests.daemon.generation import replies
from tests.daemon.lessons import test_lessons
from tests.daemon.sharing import lending
from tests.released import interface, python_api, stored
from tests.support import agent as as_model
from tests.support import fixing, transcripts
from tests.support.hooks import Agent
from tests.support.model import ScriptedModel, claim
from tests.support.project import BUG, CLEAN, Project


def main():
    (folder := Path(__file__).with_name(__version__)).mkdir()
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch, contextlib.ExitStack() as stack:

        def made(name):
            project = Project(Path(scratch, name), Path(scratch, "home"))
            project.home.mkdir(exist_ok=True)
            project.git("init", "-q")
            project.run("init")
            stack.callback(project.stop)
            return project

        project, reader = made("shop"), made("reader")
        live_in(project, made("other"), stack.enter_context(contextlib.closing(ScriptedModel())))
        project.stop()
        places = {scratch: "/work", sys.prefix: "/venv", sys.base_prefix: "/usr"}
        places[runtime_folder()] = "/run/muscle"
        copy(project.database, folder / stored.DATABASE, places)
        share(made("team"), folder / stored.SHARED)
        stored.restore(reader, folder / stored.DATABASE)
        with reader.client() as client:
            answers = [
                [method, params, stored.lasting(client.call(method, **params))]
                for method, params in stored.questions(reader)
            ]
    write(folder / "answers.json", map(json.dumps, answers), "[]")
    write_table(folder / "catalog.json", interface.described())
    write_table(folder / "python.json", python_api.described())
    write_table(folder / "schemas.json", interface.schemas())


def live_in(project, other, model):
    """Use every feature that stores something."""
    run = project.run
    fixing.make_shop(project)
    lending.teach_a_check(project)
    lending.learn(other, "a.py", "x = open(p)\n", "x = open(p, encoding='utf-8')\n")
    other.run("rules", "add", lending.RULE)
    lending.borrow(project, other)
    mutable = {f"m{n}.py": f"def f{n}(items=[]):\n    return items\n" for n in range(3)}
    project.commit({f"b{n}.py": BUG for n in range(5)} | mutable | {"lead.py": lending.call("a")})
    for finding in project.review()["issues"]:
        if finding["rule"] == "B006":
            run("findings", "dismiss", finding["id"], "--reason", "Jamais modifié 😀")
    run("optimize", "apply")
    project.commit({"b0.py": CLEAN, "b1.py": CLEAN})
    project.review()
    project.commit({"b0.py": BUG})
    [typo] = [rule for rule in project.json("rules", "list")["rules"] if rule["kind"] == "F821"]
    run("rules", "confirm", typo["id"])  # That makes a skill of it.
    run("rules", "add", "Prices are whole cents.", "--scope", "src/**")
    run("notes", "add", "-c", "gotcha", "-t", "Ports", "-m", "Tests use 8099.\n\n日本語も。")
    project.env |= model.env
    run("model", "packs", "install", "--pack-id", "minimax-m3-core")
    wrong = fixing.fixing(fixing.WRONG, fixing.RIGHT, title="The discount is inverted")
    fixing.script(model, [wrong, claim("src/shop/report.py", 5, "rounded(cents)")])
    fixing.auto_fix(project, "--target", "src")
    run("long-eval", "run", "--target", "src/shop/report.py", "--intensity", "minimal")
    model.in_turn(replies.FAILING, replies.MENDED)
    run(*replies.RUN)
    model.script = replies.FAILING
    run("run", "-t", "Add again", "-o", "again", "-n", "1", status=1)
    task = ("--task", "Round the refund in prices")
    run("route", *task, "--offline")
    run("pack", *task, "--scope", "src")
    run("foresight", *task)
    run("lane", "create", "build", "A", "--objective", "Mend refunds", "--scope", "src/**")
    run("lane", "save", "build", "A", "--decision", "Round down", "--next", "Add a test")
    run("lane", "create", "qa", "B", "--objective", "Check totals", "--scope", "tests/**")
    run("lane", "release", "qa", "B")
    run("directives", "send", "qa", "Try a refund of nothing.")
    agent = Agent(project)
    agent.start(), agent.prompt(), agent.write("c.py", BUG), agent.stop()
    host = transcripts.Claude(project.root)
    rows = host.start() + host.response("first", 10) + host.run("pytest", 1)
    transcripts.write(transcripts.folder(project, "claude") / "session.jsonl", rows)
    run("optimize", "import")
    run("probe", "--wait")
    test_lessons.commit_a_fix(project, "aqr")
    test_lessons.learn(project, "--commit", "HEAD", q="yes")
    as_model.start(project, "review", "--target", "q.py", "--intensity", "minimal")


def share(project, folder):
    """Write each kind of file that a team commits."""
    project.run("init", "--team")
    lesson = json.dumps(test_lessons.STATED)
    project.run("rules", "add", "--lesson", lesson)
    project.run("rules", "add", "Prices are whole cents.")
    project.run("notes", "add", "-c", "gotcha", "-t", "Ports", "-m", "Tests use 8099.")
    project.commit({"b.py": BUG})
    project.run("findings", "dismiss", project.review()["issues"][0]["id"], "--reason", "Known.")
    project.run("lane", "create", "build", "A", "--objective", "Mend refunds", "--scope", "src/**")
    project.run("lane", "share", "build", "A")
    for name in ("rules", "team"):
        shutil.copytree(project.root / ".muscle" / name, folder / name)


def copy(source, target, places):
    """Small, and with no path of the machine that made it."""
    with contextlib.closing(sqlite3.connect(source, isolation_level=None)) as connection:
        for name, table in tables.metadata.tables.items():
            assert connection.execute(f"SELECT 1 FROM {name}").fetchone(), f"{name} is empty"
            for column in (f'"{column.name}"' for column in table.c):
                connection.executemany(
                    f"UPDATE {name} SET {column} = replace({column}, ?1, ?2) "
                    f"WHERE typeof({column}) = 'text' AND instr({column}, ?1)",
                    places.items(),
                )
        connection.executescript("PRAGMA journal_mode = DELETE; PRAGMA page_size = 1024")
        connection.execute("VACUUM INTO ?", [str(target)])


def write_table(path, table):
    write(path, (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in table.items()), "{}")


def write(path, lines, brackets):
    path.write_text(brackets[0] + "\n" + ",\n".join(lines) + f"\n{brackets[1]}\n")


if __name__ == "__main__":
    main()
