"""Lessons in PHP and Ruby, whose variables can look like ast-grep's metavariables."""

import json

import pytest

from tests.support.project import places


def leads(report):
    return sorted(lead["file"] for lead in report["leads"])


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "trigger", "bad", "good"),
    [
        ("a.php", {"pattern": "$_GET[$KEY]"}, "show($_GET['a']);", "show($rows['a']);"),
        ("a.php", {"pattern": "$DB->query($SQL)"}, "$DB->query($text);", "$log->query($text);"),
        ("a.php", {"pattern": "$DB->query($$$)"}, "$pdo->query($text);", "$pdo->prepare($text);"),
        (
            "a.php",
            {"pattern": "show($A)", "not": {"has": {"stopBy": "end", "pattern": "$_SESSION"}}},
            "show($rows['a']);",
            "show($_SESSION['a']);",
        ),
        ("a.rb", {"pattern": "$LOAD_PATH << $DIR"}, "$LOAD_PATH << folder", "rows << folder"),
        ("a.rb", {"pattern": "$A.update_column($$$)"}, "a.update_column :b, 1", "a.update b: 1"),
    ],
)
def test_a_stated_lesson_tells_variables_from_metavariables(project, name, trigger, bad, good):
    language, head = ("php", "<?php") if name.endswith("php") else ("ruby", "")
    project.commit({name: f"{head}\n{bad}\n{good}\n"})
    lesson = {"mistake": "Not so", "language": language, "trigger": trigger}
    lesson |= {"bad": bad, "good": good}
    project.json("rules", "add", "--file", "-", stdin=json.dumps(lesson))
    assert places(project.review()) == [(name, 2)]


def learn(project, suffix, frame, old, new, other):
    texts = {"a": old, "b": old, "c": other}
    project.commit({f"{name}.{suffix}": frame % (name, code) for name, code in texts.items()})
    project.write(f"a.{suffix}", frame % ("a", new))
    project.git("commit", "-qam", "Fix it")
    project.json("learn", "--commit", "HEAD")


PHP = "<?php\nfunction %s($url) {\n    %s\n}\n"
RUBY = "def %s(url)\n  %s\nend\n"
PYTHON = "def %s(shell):\n    %s\n"


@pytest.mark.long
@pytest.mark.parametrize(
    ("suffix", "frame", "old", "new", "other"),
    [
        ("php", PHP, "in_array($url, ALL);", "in_array($url, ALL, true);", "in_list($url, ALL);"),
        ("php", PHP, "showRow($url);", "showRow(htmlspecialchars($url));", "showRow(1);"),
        ("php", PHP, "$_SESSION['uid'] = 1;", "$_SESSION['user'] = 1;", "$rows['uid'] = 1;"),
        ("rb", RUBY, "api.fetch_page(url)", "api.fetch_page(url, timeout: 5)", "api.ping(url)"),
        ("rb", RUBY, "YAML.load(url)", "YAML.safe_load(url)", "JSON.load(url)"),
        ("py", PYTHON, 'shell.run_line("ls")', 'shell.run_line("$_R")', 'shell.run_line("cd")'),
    ],
)
def test_the_miner_learns_a_check_that_runs(project, suffix, frame, old, new, other):
    learn(project, suffix, frame, old, new, other)
    report = project.review()
    assert leads(report) == [f"b.{suffix}"] and report["coverage"]["failed"] == []


def test_a_stored_rewrite_that_ast_grep_rejects_stops_no_other_check(project):
    learn(project, "rb", RUBY, "YAML.load(url)", "YAML.safe_load(url)", "JSON.load(url)")
    learn(project, "php", PHP, "in_array($url, ALL);", "in_array($url, ALL, true);", "f();")
    project.stop()
    (column,) = [
        name
        for _, name, *_ in project.query("PRAGMA table_info(rules)")
        if project.query(f'SELECT 1 FROM rules WHERE "{name}" LIKE \'%"fix"%\'')
    ]
    project.query(f"UPDATE rules SET \"{column}\" = replace(\"{column}\", ', true)', ', $_R)')")
    report = project.review(status=3)
    (gap,) = report["coverage"]["failed"]
    assert "cannot run" in gap["reason"] and leads(report) == ["b.rb"]
