import shutil
import threading

from tests.support.project import BUG, is_alive, tree, until


def titles(project):
    return [note["title"] for note in project.json("notes", "list")["notes"]]


def note(project, title):
    project.run("notes", "add", "-c", "gotcha", "-t", title)


def test_a_restore_can_itself_be_undone(project):
    note(project, "first")
    backup = project.json("backups", "create")["id"]
    note(project, "second")
    assert project.json("backups", "restore", backup, "--dry-run")["rows"]["notes"] == 1
    assert titles(project) == ["second", "first"]
    replaced = project.json("backups", "restore", backup)["replaced"]
    assert titles(project) == ["first"] and project.json("audit", "list", "-a", "restore")["events"]
    project.run("backups", "restore", replaced)
    assert titles(project) == ["second", "first"]
    assert project.error("backups", "restore", "../project_memory")["code"] == "BACKUP_NOT_FOUND"


def test_restore_works_on_a_corrupt_database_and_refuses_a_corrupt_backup(project):
    note(project, "kept")
    good, bad = (project.json("backups", "create") for _ in range(2))
    project.stop()
    for path in (project.database, project.root / bad["path"]):
        path.write_bytes(b"damage" * 1000)
    assert good["id"] in project.run("backups", "list").stdout
    assert project.json("backups", "show", bad["id"])["problem"]
    assert project.error("backups", "restore", bad["id"])["code"] == "BACKUP_UNUSABLE"
    replaced = project.json("backups", "restore", good["id"])["replaced"]
    assert titles(project) == ["kept"]
    assert (project.root / f".muscle/backups/{replaced}.db").read_bytes() == b"damage" * 1000


def test_backups_are_whole_during_writes_and_bounded(project):
    done = threading.Event()

    def write():
        with project.client() as client:
            while not done.is_set():
                client.call("notes.add", category="gotcha", title="busy", content="x" * 5000)

    (writer := threading.Thread(target=write)).start()
    try:
        with project.client() as client:
            for _ in range(13):
                assert client.call("backups.show", id=client.call("backups.create")["id"])["rows"]
    finally:
        done.set()
        writer.join()
    assert len(project.json("backups", "list", "--type", "manual")["backups"]) == 10


def test_git_clean_cannot_erase_memory(project):
    project.write("a.py", BUG)
    project.review()
    note(project, "written after the daily backup")
    pid = project.daemon()["pid"]
    project.git("clean", "-xfdq")
    until(lambda: not is_alive(pid))
    [backup] = project.json("backups", "list")["backups"]
    assert backup["id"] in project.run("init").stderr
    note(project, "in the new database")
    project.run("backups", "restore", backup["id"])
    assert titles(project) == ["written after the daily backup"]


def test_the_original_s_state_is_kept_and_imported(uninitialised, test_data):
    project = uninitialised
    state = shutil.copytree(test_data / "fixtures/original-state", project.root / ".muscle")
    project.shell("chmod -R u+w .muscle")  # The sample may be read-only.
    before = tree(state)
    assert "muscle init" in project.error("review", status=5)["hint"]
    project.review("--no-db")
    imported = project.json("init")["imported"]
    del before["filters.yaml"]
    assert tree(project.root / imported["backup"]) == before
    assert {"project.review_gate", "project.automation_level"} <= set(imported["settings_left_out"])
    texts = {rule["text"] for rule in project.json("rules", "list")["rules"]}
    assert (
        len(texts) == 4 and {"eval on caller input", "Shell injection in compile_catalog"} < texts
    )
    assert len(titles(project)) == 2 and (state / "filters.yaml").exists()
    assert project.json("init")["imported"] is None
    project.run("doctor")


def test_the_original_s_markdown_is_imported_even_if_its_database_is_corrupt(uninitialised):
    project = uninitialised
    project.configure('{"project": {"automation_level": "auto-fix", "model_pack_mode": "off"}}')
    project.database.write_bytes(b"damage" * 1000)
    rule = "- Retry without limit — use\na cap (confidence: low, validated: 2x)"
    project.write(
        ".muscle/CLAUDE.md", f"<!-- MUSCLE_RULES_START -->\n{rule}\n<!-- MUSCLE_RULES_END -->"
    )
    result = project.json("init")
    assert result["warnings"] and result["model_pack_mode"] == "off"
    [found] = project.json("rules", "list")["rules"]
    assert (found["text"], found["advice"]) == ("Retry without limit", "use a cap")
