"""Recommendations from the record, applied and undone."""

from tests.support.model import claim, completion, verdict
from tests.support.project import CLEAN


def recommended(project):
    found = project.json("optimize", "recommendations")["recommendations"]
    return [(each["key"], each["value"], each["safe"]) for each in found]


def many_files(project, count):
    for number in range(count):
        project.write(f"m{number}.py", CLEAN + "#" * 400)


def test_passes_that_find_nothing_new_are_dropped_and_restored(project, model):
    text = "# Ours.\nreview:\n  intensity: exhaustive  # For now.\n  bundle_bytes: 500\n"
    project.configure(text)
    many_files(project, 9)

    def script(request):
        if request.refutes:
            return verdict("confirmed", "x")
        new = "race" in request.section("LENS") and request.files == ["m0.py"]
        return [claim(request.files[0], 2, "sum(prices)")] + [claim("m0.py", 1, "def total")] * new

    model.script = script
    for _ in range(2):  # Reused answers are no evidence.
        project.review()
        assert recommended(project) == []
    many_files(project, 10)
    project.review()
    assert recommended(project) == [("review.intensity", "intensive", True)]
    assert [each["new"] for each in project.json("optimize", "status")["passes"]] == [0, 1, 0, 0]
    assert "Over 10 bundles" in project.run("optimize", "status").stdout

    project.run("optimize", "apply")
    assert project.review("m1.py")["coverage"]["intensity"] == "intensive"
    project.run("optimize", "undo")
    assert (project.root / ".muscle/config.yaml").read_text().split() == text.split()
    assert project.json("optimize", "apply")["tunings"] == []
    assert "undone" in project.run("optimize", "history").stdout

    [tuning] = project.json("optimize", "apply", "--no-safe-only")["tunings"]
    project.run("settings", "set", "review.intensity", "minimal")
    assert project.error("optimize", "undo", tuning["id"], status=4)["code"] == "SETTING_CHANGED"


def test_a_noisy_rule_is_switched_off_but_not_a_security_rule_unasked(project):
    for number in range(3):
        project.write(f"m{number}.py", f"def f{number}(items=[]):\n    return eval(items)\n")
    found = project.review()["issues"]
    assert recommended(project) == []
    for finding in found:
        project.run("findings", "dismiss", finding["id"], "--reason", "Intended.")
    key = "review.disabled_rules"
    assert recommended(project) == [(key, "B006", True), (key, "S307", False)]
    [left] = project.json("optimize", "apply")["left"]
    first = project.json("optimize", "history")["tunings"][0]
    assert project.json("optimize", "apply", left["id"])["tunings"][0]["after"] == ["B006", "S307"]
    project.run("optimize", "undo", first["id"])
    shown = {each["key"]: each["value"] for each in project.json("settings", "show")["settings"]}
    assert shown[key] == ["S307"]
    project.error("optimize", "apply", "nothing")


def test_bundles_that_keep_being_cut_off_are_halved_once(project, model):
    many_files(project, 8)
    cut = completion('{"findings": [', "length")
    model.script = lambda request: cut if len(request.files) > 2 else []
    project.review()
    assert recommended(project) == [("review.bundle_bytes", 24_000, False)]
    assert project.json("optimize", "status")["tokens_wasted"] == 330
    project.run("optimize", "apply", "--no-safe-only")
    assert recommended(project) == []
