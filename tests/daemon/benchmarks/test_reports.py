import pytest

from muscle_daemon.benchmarks import archive
from tests.support.model import Raw, claim, verdict
from tests.support.project import BUG, CLEAN, tree


@pytest.mark.long
def test_a_deep_review_makes_several_passes_and_is_saved_as_plain_text(project, model):
    project.commit({"a.py": CLEAN})
    found = claim("a.py", 2, "sum(prices)", title="<img src=x> [link](y)")
    model.script = lambda request: verdict("confirmed", "[]") if request.refutes else [found]
    result = project.json("long-eval", "run", "-t", "a.py")
    assert (result["coverage"]["intensity"], result["issues"][0]["passes"]) == ("intensive", 3)
    assert r"\<img src=x> \[link]" in (project.root / result["report"]["markdown_file"]).read_text()
    [listed] = project.json("long-eval", "reports")["reports"]
    assert listed["outcome"] == "complete: 1 high (scripted at intensive)"

    model.script = Raw(401, {"error": {"message": "no"}})
    project.write("a.py", BUG)
    project.run("long-eval", "run", status=3)
    assert (
        project.json("long-eval", "reports", "-n", "1")["reports"][0]["outcome"][:10]
        == "incomplete"
    )


def test_cleanup_asks_first_and_deletes_only_old_reports(project):
    project.commit({"a.py": BUG})
    old, new = (project.json("long-eval", "run")["report"] for _ in range(2))
    shelf = project.root / ".muscle/reports/reviews"
    for path in shelf.glob(f"*-{old['id']}.*"):
        path.rename(shelf / f"20200101T000000Z-{old['id']}{path.suffix}")
    project.query(
        f"UPDATE evaluations SET created_at='2020-01-01T00:00:00Z' WHERE id='{old['id']}'"
    )
    (shelf / "mine.md").write_text("Notes")
    assert project.error("long-eval", "cleanup")["code"] == "CONFIRMATION_REQUIRED"
    assert project.json("long-eval", "cleanup", "--force") == {"removed": [old["id"]], "kept": 1}
    assert {name[-3:] for name in tree(shelf) if new["id"] in name} == {".md", "son"}
    assert len(tree(shelf)) == 3
    assert project.error("long-eval", "show", old["id"])["code"] == "REPORT_NOT_FOUND"
    assert "a.py:2" in project.run("long-eval", "show", new["id"]).stdout


def test_only_the_newest_of_a_kind_are_kept(project):
    project.commit({"a.py": BUG})
    with project.client() as client:
        ids = [client.call("long-eval.run")["report"]["id"] for _ in range(archive.KEPT + 1)]
        kept = client.call("long-eval.reports", limit=1000)["reports"]
    assert [report["id"] for report in kept] == ids[:0:-1]
    assert len(tree(project.root / ".muscle/reports")) == 2 * archive.KEPT


def test_a_report_is_not_written_through_a_link_and_is_still_delivered(project, tmp_path):
    project.commit({"a.py": BUG})
    (outside := tmp_path / "outside").mkdir()
    (project.root / ".muscle/reports").symlink_to(outside)
    result = project.json("long-eval", "run", status=3)
    assert result["issues"] and result["report"] is None and tree(outside) == {}
    assert "was not saved" in result["warnings"][-1]
