import os
import time

from muscle_daemon.domain.source import Source
from muscle_daemon.languages import language_of
from muscle_daemon.stages import static
from muscle_daemon.stages.context import StageContext
from muscle_daemon.store.cache import Cache
from muscle_daemon.store.database import Database
from muscle_daemon.system import bundled
from muscle_daemon.system.tasks import KeyedLocks
from muscle_daemon.workspace.content import FileCache
from tests.support.project import BUG, CLEAN, places, reasons


def test_the_report_has_the_documented_shape_and_is_stored(project):
    project.write("src/a.py", BUG)
    report = project.review("--mode", "review", "--intensity", "minimal")
    [finding] = report["issues"]
    wanted = {
        "file": "src/a.py",
        "line": 2,
        "end_line": 2,
        "severity": "HIGH",
        "category": "correctness",
    }
    wanted |= {
        "quote": "return sum(prcies)",
        "auto_fixable": False,
        "source": "ruff",
        "rule": "F821",
    }
    assert finding.items() >= wanted.items()
    assert report["summary"] == {"critical": 0, "high": 1, "medium": 0, "low": 0, "info": 0}
    wanted = {"files": 1, "semantic": "off", "skipped": [], "failed": [], "dropped_findings": 0}
    assert report["coverage"].items() >= wanted.items()
    assert (report["status"], report["leads"], report["fixes"]) == ("complete", [], [])
    assert project.query("SELECT id, finding_ids FROM review_runs") == [
        (report["session_id"], f'["{finding["id"]}"]')
    ]


def test_no_db_stores_nothing(project, model):
    project.write("a.py", BUG)
    assert project.review("--no-db")["issues"]
    for table in ("jobs", "review_runs", "findings", "cache", "model_calls"):
        assert project.query(f"SELECT * FROM {table}") == []
    assert project.json("probe")["jobs"] == []


def test_ids_stay_when_code_moves_and_differ_between_twins(project):
    project.write("a.py", "print(missing)\nprint(missing)\n")
    before = [finding["id"] for finding in project.review()["issues"]]
    project.write("a.py", "import os\n\nif os:\n    print(missing)\nprint(missing)\n")
    assert [finding["id"] for finding in project.review()["issues"]] == before
    assert len(set(before)) == 2


def test_severity_and_the_gate(project):
    project.write("a.py", "def add(items=[]):\n    return items\n")
    hidden = project.review("--severity", "high")
    assert (hidden["issues"], hidden["coverage"]["below_severity"]) == ([], 1)
    project.run("review", "--fail-on", "high")
    assert project.review("-s", "critical", "--fail-on", "MEDIUM", status=1)["issues"]
    assert project.review("--require-model", status=3)["status"] == "incomplete"
    project.run("review", "--require-model", "--fail-on", "low", status=1)
    project.configure("review: {fail_on: medium}")
    project.run("review", status=1)
    project.configure("review: {fail_on: medium, disabled_rules: [B006]}")
    assert project.review()["coverage"]["suppressed"] == 1


def test_comments_silence_only_what_they_name(project):
    silenced = {
        "py": [
            "f(a)  # noqa",
            "f(b)  # noqa: F821",
            "f(c)  # muscle: ignore",
            "# muscle: ignore[F821] why\nf(d)",
            "eval(input())  # nosec B307",
        ],
        "js": [
            "eval(a) // muscle: ignore",
            "eval(b) // noqa",
            "// eslint-disable-next-line no-eval\neval(c)",
            "eval(d) /* muscle: ignore[js-eval] */",
        ],
    }
    loud = {
        "py": [
            "print(a)  # noqa: E501",
            "print(b)  # muscle: ignore[S307]",
            "x = 1  # muscle: ignore\nprint(c)",
        ],
        "js": ["eval(a) // eslint-disable-line no-console", "eval(b + 'muscle: ignore')"],
    }
    for suffix in silenced:
        project.write(f"quiet.{suffix}", "\n".join(silenced[suffix]))
        project.write(f"loud.{suffix}", "\n".join(loud[suffix]))
    assert places(project.review()) == [
        ("loud.js", 1),
        ("loud.js", 2),
        ("loud.py", 1),
        ("loud.py", 2),
        ("loud.py", 4),
    ]


def test_the_project_s_linter_configuration_and_style_do_not_count(project):
    project.write("ruff.toml", "exclude = ['*']\nnot valid")
    project.write("sgconfig.yml", "not: [valid")
    project.write("pkg/__init__.py", "__all__ = ['submodule']\n")
    project.write("a.py", "import os,sys\nl=lambda:0;assert l\n" + BUG)
    assert places(project.review()) == [("a.py", 4)]


def test_tests_may_do_unsafe_things_but_not_wrong_ones(project):
    project.write("tests/test_a.py", "eval(input())\n" + BUG)
    assert places(project.review()) == [("tests/test_a.py", 3)]
    assert len(project.review("-s", "info")["issues"]) == 2


def test_coverage_names_what_no_rule_could_see(project):
    project.write("a.lua", "print(1)\n")
    project.write("b.ts", "eval(x);\nconst = = ;\n")
    report = project.review()
    assert report["coverage"]["without_rules"] == {"lua": 1}
    assert "line 2" in reasons(report)["b.ts"] and places(report) == [("b.ts", 1)]


def test_conflict_markers_are_a_finding_in_any_code(project):
    for name in ("a.c", "b.js", "guide.md"):
        project.write(
            name, "a();\n" + "<" * 7 + " HEAD\nb();\n" + "=" * 7 + "\n" + ">" * 7 + " topic\n"
        )
    assert places(project.review()) == [("a.c", 2), ("b.js", 2)]


def test_unchanged_files_are_not_analyzed_again(project):
    project.commit({"a.py": BUG, "b.go": "package b\n"})
    first = project.review()
    project.run("daemon", "restart")
    again = project.review()
    assert again["issues"] == [finding | {"new": False} for finding in first["issues"]]
    assert (first["coverage"]["analyzer_runs"], again["coverage"]["analyzer_runs"]) == (3, 0)
    project.write("a.py", CLEAN)
    edited = project.review()
    assert (edited["issues"], edited["coverage"]["stages"]["static"]["cached"]) == ([], 1)


def test_an_edit_that_keeps_size_and_time_is_still_seen(tmp_path, monkeypatch):
    path, memory, later = tmp_path / "a.py", FileCache(), time.time() + 60
    monkeypatch.setattr("time.time", lambda: later)
    path.write_text(CLEAN)
    first, status = memory.open(str(tmp_path), "a.py", 1000), path.stat()
    time.sleep(0.02)
    path.write_text(BUG)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert memory.open(str(tmp_path), "a.py", 1000).facts.digest != first.facts.digest


async def test_a_failed_analyzer_is_not_a_pass_and_is_not_cached(project, tmp_path, monkeypatch):
    database = Database(str(project.database), throwaway=False)
    context = StageContext(
        Cache(database, writable=True),
        KeyedLocks(),
        str(tmp_path / "run/scratch"),
        frozenset(),
        lambda *_: None,
    )
    sources = [Source("a.py", language_of("a.py"), "digest", len(BUG), 2, lambda: BUG)]
    try:
        with monkeypatch.context() as patch:
            patch.setattr(bundled, "locate", lambda _: None)
            assert "ruff is missing" in (await static.review(sources, context)).failed[0].reason
        assert len((await static.review(sources, context)).findings) == 1
    finally:
        database.close()
