"""Jupyter notebooks are code to every stage, and their outputs go nowhere."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muscle_daemon.workspace import notebooks
from tests.daemon.lessons.test_lessons import STATED, call, learn
from tests.support.fixing import auto_fix, fixing, outcomes
from tests.support.hooks import Agent
from tests.support.model import claim
from tests.support.project import places, reasons

TOKEN = "ghp_" + "k3Zq8Lm1Xv7Rt2Wn9Bc4Yd6Hf0Js5Pa1Ue3G"
LAYOUTS = [{}, {"indent": None}, {"as_lines": False}, {"indent": 2, "ensure_ascii": True}]


def notebook(*sources, output="A SHOWN TABLE\n", language="python", as_lines=True, **layout):
    """A source that starts with `>` is Markdown."""

    def cell(source):
        own = {"metadata": {}, "source": source.splitlines(True) if as_lines else source}
        if source.startswith(">"):
            return {"cell_type": "markdown"} | own
        shown = {"output_type": "stream", "name": "stdout", "text": output.splitlines(True)}
        return {"cell_type": "code", "execution_count": 1, "outputs": [shown]} | own

    kernel = {"display_name": language, "language": language, "name": language}
    about = {"metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 4}
    layout = {"indent": 1, "ensure_ascii": False} | layout
    return json.dumps({"cells": [*map(cell, sources)]} | about, **layout) + "\n"


def cells(findings):
    return [(each["cell"]["number"], each["cell"]["line"]) for each in findings]


def line_of(project, finding):
    return (project.root / finding["file"]).read_text().split("\n")[finding["line"] - 1]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_finding_has_its_cell_and_its_line_in_the_file(project, layout):
    project.write(
        "n.ipynb", notebook("> Café\n", "import os", "\nos.getcwd()\nprint(lost)", **layout)
    )
    listed = [project.review()["issues"], project.json("findings", "list")["findings"]]
    for [finding] in listed:
        assert cells([finding]) == [(3, 3)] and "print(lost)" in line_of(project, finding)
    assert "n.ipynb, cell 3, line 3" in (text := project.run("review").stdout)
    assert "> 3 | print(lost)" in text and "import os" not in text
    [result] = json.loads(project.run("review", "--format", "sarif").stdout)["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["region"]["startLine"] == finding["line"]


def test_a_finding_follows_its_cell_and_running_again_is_no_change(project):
    project.commit({"n.ipynb": notebook("x = 1", "print(lost)")})
    [found] = project.review()["issues"]
    project.write("n.ipynb", notebook("x = 1", "print(lost)", output="more\n" * 9))
    assert reasons(project.review("--changed")) == {"n.ipynb": "no line changed"}
    project.write("n.ipynb", notebook("> New", "x = 1", "print(lost)"))
    shown = project.json("findings", "show", found["id"])
    assert cells([shown]) == [(3, 1)] and "print(lost)" in line_of(project, shown)
    assert not project.review("--changed")["issues"]
    project.write("n.ipynb", notebook("x = 1", "print(x)"))
    assert project.review()["fixed"] == [found["id"]]


def test_magics_and_the_ways_of_cells_are_no_mistakes(project):
    sources = [
        "%matplotlib inline\n!pip install \\\n  numpy\npip install scipy\nimport os",
        "files = !ls\nos.path?\n%timeit max(1,\n  2)\n%time total = len(files)",
        "if total:\n    !echo $total\nshare = (total\n% 2)",
        " def plot(limits=[0, 5]):\n     return limits[0]",
        "%%bash\nfor f in *; do echo $f; done",
        "%%capture said\nprint(share)",
        "import os, asyncio\nawait asyncio.sleep(said)\ndisplay(_)\ntotal == 2",
        'text = """\n%s (\n!"""\nprint(text, lost)',
        "def add(item, items=[0]):\n    items.append(item)",
    ]
    project.write("n.ipynb", notebook(*sources))
    project.write("other.ipynb", notebook("%run n.ipynb", "print(total)"))
    project.write("set.ipynb", notebook("globals().update(a=1)", "print(a)"))
    project.write("r.ipynb", notebook("x <- c(1, 2)", language="R"))
    report = project.review()
    assert cells(report["issues"]) == [(8, 4), (9, 1)]
    assert report["coverage"]["without_rules"] == {"notebook": 1}


def test_a_model_gets_the_code_and_no_output(project, model):
    picture = "A" * 1_200_000
    project.write(
        "n.ipynb", notebook("> Totals", "total = 1 - 2", output=f"SHOWN {picture} {TOKEN}")
    )
    project.write("broken.ipynb", notebook("x = 1")[:-40])
    model.script = [claim("n.ipynb", 1, "total = 1 - 2")]
    report = project.review("-i", "minimal")
    assert cells(report["issues"]) == [(2, None), (2, 1)]
    assert TOKEN in line_of(project, report["issues"][0])
    assert "not a valid notebook" in reasons(report)["broken.ipynb"]
    project.review("-t", "broken.ipynb")
    sent = json.dumps([request.body for request in model.requests])
    assert "# > Totals" in sent and "SHOWN" not in sent and TOKEN not in sent


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_fix_changes_only_its_cell_and_can_be_undone(project, model, layout):
    project.commit({"n.ipynb": (before := notebook("> é", "a = 1\ntotal = a - 2", **layout))})
    model.script = [fixing("total = a - 2", 'b = "2"\ntotal = a + int(b)', file="n.ipynb")]
    report = auto_fix(project, "-i", "minimal")
    assert outcomes(report) == [("unverified", False)]
    project.run("fixes", "apply", fix := report["fixes"][0]["id"])
    after = notebook("> é", 'a = 1\nb = "2"\ntotal = a + int(b)', **layout)
    assert (project.root / "n.ipynb").read_text() == after
    project.run("fixes", "undo", fix)
    assert (project.root / "n.ipynb").read_text() == before


LINES = st.lists(st.sampled_from(["", "a = 1", '"source": ["x"]', "é\\", "# %% [code cell] "]))


@given(st.lists(LINES.map("\n".join), min_size=1, max_size=3), LINES, st.sampled_from(LAYOUTS))
def test_any_edit_to_a_cell_is_written_back(sources, lines, layout):
    before, after = (
        notebook(*own, **layout) for own in (sources, ["\n".join(lines), *sources[1:]])
    )
    script = notebooks.as_script("n.ipynb", after)
    assert len(script.file_lines) == script.text.count("\n")
    assert json.loads(notebooks.with_script(before, script.text)) == json.loads(after)


def test_a_fix_in_a_notebook_is_learned_from_and_found_in_another(project):
    project.commit({f"{name}.ipynb": notebook("%ls", call(name)) for name in "ab"})
    project.write("a.ipynb", notebook("%ls", call("a", ", timeout=5"), output="RERUN\n" * 400))
    project.git("commit", "-qam", "Fix a hang")
    result, served = learn(project)
    assert "timeout=5" in served[0]["prompt"] and "RERUN" not in json.dumps(served)
    assert [place["file"] for place in served[1]["places"]] == ["b.ipynb"] and result["rules"]


def test_an_agent_hears_of_its_edit_and_can_answer_a_lesson(project):
    project.write("n.ipynb", before := notebook("print(old)"))
    project.run("rules", "add", "--file", "-", stdin=json.dumps(STATED))
    project.write("n.ipynb", notebook("print(old)", "print(lost)\n" + call("a"), as_lines=False))
    edit = {"notebook_path": str(project.root / "n.ipynb")}
    heard = Agent(project).hears(
        "PostToolUse",
        tool_name="NotebookEdit",
        tool_input=edit,
        tool_response={"original_file": before},
    )
    assert "n.ipynb, cell 2, line 1" in heard and "`old`" not in heard
    [match] = [each for each in project.review()["issues"] if each["source"] == "learned"]
    [rule] = [each for each in project.json("rules", "list")["rules"] if each["check"]]
    at = f"n.ipynb:{match['line']}"
    project.run("rules", "judge", rule["id"], "--at", at, "--verdict", "no", "--reason", "Local.")
    assert "learned" not in [each["source"] for each in project.review()["issues"]]


def test_the_project_s_own_ruff_is_placed_by_its_cell(project):
    project.write("ruff.toml", "[lint]\nselect = ['F401']\n")
    project.commit({"a.py": "", "n.ipynb": notebook("> Text", "x = 1", "\nimport os")})
    for result in (project.review(), project.json("check", status=1)):
        [finding] = result["issues"]
        assert cells([finding]) == [(3, 2)] and "import os" in line_of(project, finding)
    assert places(project.review("-l", "python", "--no-linters")) == []
