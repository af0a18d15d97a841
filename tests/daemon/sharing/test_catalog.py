"""The catalog in the user's folder."""

import contextlib
import json
import shutil
import sqlite3

import pytest

from muscle_daemon.sharing import manifests

WEB = {
    "pyproject.toml": '[project]\nname = "x"\ndependencies = ["Django>=4", "requests[socks]"]\n',
    "src/app.py": "def hidden_name():\n    pass\n",
}


def catalog(project):
    return project.home / ".muscle/system.db"


def sql(project, statement):
    with contextlib.closing(sqlite3.connect(catalog(project))) as connection, connection:
        return connection.execute(statement).fetchall()


def names(project, *options):
    return [each["name"] for each in project.json("memory", "related", *options)["projects"]]


def enter(project, make_project, name, files=WEB):
    other = make_project(name)
    other.commit(files)
    project.run("memory", "refresh-catalog", "--project", other.root)
    return other


def test_projects_are_ranked_with_reasons(project, make_project):
    project.commit(WEB)
    assert names(project, "--no-refresh") == [] and not catalog(project).exists()
    enter(project, make_project, "script", {"run.py": "", "requirements.txt": "requests==2\n"})
    enter(project, make_project, "twin", WEB | {"payroll/x.py": ""})
    enter(project, make_project, "gopher", {"src/main.go": "package main\n"})
    result = project.json("memory", "related")
    twin, script = result["projects"]
    assert (twin["score"], script["score"], result["unrelated"]) == (1, 0.65, 1)
    assert twin["reasons"] == [
        "languages: python",
        "frameworks: django",
        "dependencies: requests",
        "layout: src",
    ]
    assert "100%  twin" in project.run("memory", "related").stdout
    data = catalog(project).read_bytes()
    assert b"hidden_name" not in data and b"payroll" not in data
    assert catalog(project).stat().st_mode & 0o777 == 0o600


def test_stale_projects_are_hidden_and_pruned(project, make_project):
    project.commit(WEB)
    old, gone = (enter(project, make_project, name) for name in ("old", "gone"))
    sql(project, "UPDATE project_fingerprints SET refreshed_at = refreshed_at - 100 * 86400")
    shutil.rmtree(gone.root)
    assert (names(project, "--hide-stale"), names(project, "--stale-days", 200)) == ([], ["old"])
    assert names(project, "--include-stale") == ["gone", "old"]
    pruned = project.json("memory", "refresh-catalog", "--prune-stale", "--missing-only")["pruned"]
    assert pruned == [str(gone.root)]
    pruned = project.json("memory", "related", "--refresh", "--prune-stale")["pruned"]
    assert (pruned, names(project, "--include-stale")) == ([str(old.root)], [])


def test_off_and_uninstall_take_only_that_project_out(project, make_project):
    project.commit(WEB)
    shy, redone, removed, _ = (enter(project, make_project, n) for n in ("shy", "b", "c", "stays"))
    redone.run("init", "--related-mode", "off")
    assert "catalog" in removed.run("uninstall", "--force").stdout
    assert len(sql(project, "SELECT * FROM project_fingerprints")) == 2
    shy.run("settings", "set", "project.related_project_mode", "off")
    assert names(project, "--include-stale") == ["stays"]
    assert "is off" in shy.run("memory", "related").stdout
    assert project.json("memory", "refresh-catalog", "--project", shy.root)["fingerprint"] is None
    assert b"/shy" not in catalog(project).read_bytes()


def test_many_daemons_make_and_fill_it_at_once(make_project):
    projects = [make_project(f"p{number}") for number in range(5)]
    for each in projects:
        each.commit(WEB)
        each.run("daemon", "start")
    running = [each.spawn("memory", "related", "--json") for each in projects * 3]
    assert all(json.loads(p.communicate(timeout=120)[0])["enabled"] for p in running)
    assert names(projects[0]) == ["p1", "p2", "p3", "p4"]


def test_a_newer_or_damaged_catalog_is_named_and_left_alone(project):
    project.run("memory", "related")
    sql(project, "PRAGMA user_version = 99")
    assert project.error("memory", "related", status=5)["code"] == "CATALOG_TOO_NEW"
    catalog(project).write_bytes(b"rubbish" * 1000)
    assert project.error("memory", "related", status=5)["code"] == "CATALOG_CORRUPT"
    assert "still be in the catalog" in project.json("uninstall", "--force")["warnings"][0]
    assert catalog(project).read_bytes() == b"rubbish" * 1000


@pytest.mark.parametrize(
    ("path", "text", "needed"),
    [
        ("Cargo.toml", '[dependencies]\ntokio = { version = "1" }\n', ["tokio"]),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython = "3"\nA_b = "1"\n', ["a-b"]),
        ("pyproject.toml", '[dependency-groups]\ndev = ["ruff", {include-group = "x"}]', ["ruff"]),
        ("pyproject.toml", "[project", []),
        ("package.json", '{"dependencies": {"react": "1", "@types/node": "1"}}', ["react"]),
        ("package.json", "[]", []),
        (
            "go.mod",
            "module a/b\nrequire (\n\tx.io/y v1.0.0\n\tx.io/z v1 // indirect\n)",
            ["x.io/y"],
        ),
        ("requirements-dev.txt", "# a\n-r b.txt\ngit+https://x/y\nflask>=1\n", ["flask"]),
        ("pom.xml", "<artifactId>me</artifactId><dependencies><artifactId>j</artifactId>", ["j"]),
        ("build.gradle", "implementation 'org.a:guava:1'", ["guava"]),
    ],
)
def test_manifests(path, text, needed):
    assert manifests.parse(path, text).dependencies == needed
