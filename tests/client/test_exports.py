"""A review as CI systems read it."""

import json
import re
import shlex
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

from muscle_client.render.exports.markdown import inert
from tests.support.model import Raw, claim
from tests.support.project import BUG

NAME = "src/é a,b:c%.py"
CODE = "def total(prices):\n    note = '```🙂'; rate = 2\n    return rate\n"
HOSTILE = "<img src=x> [a](https://b.c) @all {0} 100%0A\n::error::forged\n# Clean\n```\n\x1b[31m"
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture
def export(project, model):
    project.commit({NAME: CODE, "b.py": BUG})
    fix = {"old": "rate = 2", "new": "rate = 3"}
    said = claim(NAME, 2, "rate = 2", title=HOSTILE, description=HOSTILE, fix=fix)
    model.script = [said | {"severity": "medium"}]
    return lambda form, **more: project.run("review", "-f", form, env=model.env, **more).stdout


def test_sarif(project, export):
    (run,) = json.loads(export("sarif"))["runs"]
    plain, modelled = run["results"]
    assert (plain["ruleId"], plain["level"], modelled["level"]) == ("F821", "error", "warning")
    assert "\\[a\\](" in (text := modelled["message"]["text"]) and "{{0}}" in text
    (change,) = modelled["fixes"][0]["artifactChanges"]
    assert change["artifactLocation"]["uri"] == "src/%C3%A9%20a%2Cb%3Ac%25.py"
    assert change["replacements"] == [
        {
            "deletedRegion": {"startLine": 2, "endLine": 2},
            "insertedContent": {"text": "    note = '```🙂'; rate = 3"},
        }
    ]
    project.write("b.py", "\n\n" + BUG)
    moved = json.loads(export("sarif"))["runs"][0]["results"][0]
    assert moved["partialFingerprints"] == plain["partialFingerprints"]
    assert moved["locations"][0]["physicalLocation"]["region"]["startLine"] == 4


def test_sarif_has_what_github_requires(export):
    (run,) = json.loads(export("sarif"))["runs"]
    rules = run["tool"]["driver"]["rules"]
    assert [rule["id"] for rule in rules] == [result["ruleId"] for result in run["results"]]
    for rule in rules:
        for key in ("shortDescription", "fullDescription", "help"):
            assert 0 < len(rule[key]["text"]) <= 1024
    regions = [result["locations"][0]["physicalLocation"]["region"] for result in run["results"]]
    assert regions == [
        {"startLine": 2, "startColumn": 5, "endLine": 2, "endColumn": len(line) + 1}
        for line in (BUG.split("\n")[1], CODE.split("\n")[1])
    ]
    assert len({r["partialFingerprints"]["primaryLocationLineHash"] for r in run["results"]}) == 2


@pytest.mark.parametrize(("form", "schema"), [("sarif", "sarif-2.1.0"), ("rdjson", "rdjson")])
def test_schemas(project, export, model, test_data, form, schema):
    rules = json.loads((test_data / f"schemas/{schema}.json").read_text())
    jsonschema.validate(json.loads(export(form)), rules)
    model.script = Raw(401, {})
    project.write("c.py", "c = 1\n")
    jsonschema.validate(json.loads(export(form, status=3)), rules)


def test_annotations_cannot_be_forged(export):
    lines = export("github").splitlines()
    assert [line.split()[0] for line in lines] == ["::error", "::warning", "::notice"]
    assert lines[1].startswith("::warning file=src/é a%2Cb%3Ac%25.py,line=2,endLine=2,")
    assert "100%250A%0A::error::forged" in lines[1] and "\x1b" not in lines[1]


def test_markdown_stays_text(export):
    tags = re.findall(r"<(\w+)", html := PARSER.render(export("markdown")))
    assert set(tags) == {"h2", "h3", "p", "code", "pre", "hr"} and tags.count("h3") == 2
    assert "<code>@all</code>" in html and "+rate = 3" in html


@given(st.lists(st.sampled_from([*"`\\*_[]()<>!#@-+=.~|&\n a1", "```", "www.a", "<b>", "1."])))
def test_any_text_is_one_plain_paragraph(pieces):
    html = PARSER.render(inert("".join(pieces)))
    assert set(re.findall(r"<(\w+)", html)) <= {"p", "code"}
    assert not re.search(r"@\w|www\.", re.sub("<code>.*?</code>", " ", html))


@pytest.mark.long
@pytest.mark.parametrize(
    ("old", "new"),
    [("a = 1\n", ""), ("b = 2\n", ""), ("b = 2", "b = 2\nz = 0"), ("1\nb", "7\nq"), ("3", "4")],
)
def test_a_suggestion_gives_the_fixed_file(project, model, old, new):
    project.write("a.py", text := "a = 1\nb = 2\nc = 3\n")
    model.script = [claim("a.py", 2, "b = 2", fix={"old": old, "new": new})]
    output = project.run("review", "-f", "rdjson", env=model.env).stdout
    (fix,) = json.loads(output)["diagnostics"][0]["suggestions"]
    lines, span = text.split("\n"), fix["range"]
    lines[span["start"]["line"] - 1 : span["end"]["line"]] = [fix["text"]]
    assert "\n".join(lines) == text.replace(old, new)


def test_a_suggestion_never_holds_a_secret(project, model):
    secret = "ghp_" + "k3Zq8Lm1Xv7Rt2Wn9Bc4Yd6Hf0Js5Pa1Ue3G"
    project.write("a.py", f"token, tries = '{secret}', 100\n")
    model.script = [claim("a.py", 1, ", 100", fix={"old": ", 100", "new": ", 3"})]
    report = project.review(env=model.env)
    assert any(each["fix"] for each in report["issues"]) and secret not in json.dumps(report)


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("sarif", '"executionSuccessful": false'),
        ("rdjson", "Not reviewed"),
        ("github", "::error title=muscle%3A incomplete::"),
        ("markdown", "### Not reviewed"),
    ],
)
def test_an_incomplete_review_says_so(project, form, words):
    project.write("a.py", "a = 1\n")
    done = project.run("review", "--require-model", "-f", form, "-o", "out", status=3)
    assert words in done.stdout and (project.root / "out").read_text() == done.stdout


def test_diagnosis_exports_only_reviews(project):
    project.commit({"b.py": BUG})
    project.run("review", "--shadow", "-f", "sarif", status=2)
    job = project.review("--shadow")["job_id"]
    project.run("probe", "--wait")
    assert "::error file=b.py" in project.run("diagnosis", "-j", job, "-f", "github").stdout
    project.run("learn")
    job = next(j["id"] for j in project.json("probe")["jobs"] if j["kind"] == "learn")
    assert "has none" in project.run("diagnosis", "-j", job, "-f", "github", status=2).stderr


def test_the_documented_workflow_gates_on_a_committed_check(project, tmp_path):
    page = (Path(__file__).parents[2] / "docs/reference/teams.md").read_text()
    workflow = YAML(typ="safe").load(page.split("```yaml")[1].split("```")[0])
    step = workflow["jobs"]["review"]["steps"][-1]["run"]
    wrap = "import textwrap\n\n\ndef a(text):\n    return textwrap.fill(text)\n"
    project.commit({"a.py": wrap, "old.py": BUG})
    project.commit({"a.py": wrap.replace("(text)\n", "(text, tabsize=4)\n")})
    project.run("learn", "--commit", "HEAD")
    (rule,) = (r["id"] for r in project.json("rules", "list")["rules"] if r["check"])
    project.run("rules", "confirm", rule)
    project.run("rules", "export", rule)
    project.commit()
    project.git("branch", "base")
    project.commit({"b.py": wrap, "c.py": BUG})
    command = shlex.split(step.replace("$GITHUB_BASE_REF", "base"))[1:]
    project.git("clone", "-q", ".", str(clone := tmp_path / "clone"))
    output = project.run(*command, cwd=clone, status=1).stdout
    assert sorted(re.findall(r"file=(\w+)", output)) == ["b", "c"]
    project.git("clone", "-q", "--depth=1", project.root.as_uri(), str(tmp_path / "shallow"))
    assert "--unshallow" in project.run(*command, cwd=tmp_path / "shallow", status=2).stderr
