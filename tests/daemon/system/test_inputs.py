"""Files that people write: in the forms that they are saved in, and past their limits."""

import json
import os

import pytest

from muscle_client import MuscleError
from muscle_client.wire.decoding import decode
from muscle_daemon.filters import definitions
from muscle_daemon.generation import exchange
from muscle_daemon.lanes import checkpoint, deltas
from muscle_daemon.lessons import rule_files
from muscle_daemon.sharing.model_packs import bundles
from muscle_daemon.system import settings_file

PACK = bundles.shipped()["minimax-m3-core"].files()
RULE = "id: a\nlanguage: python\nseverity: error\nfiles: [src/**]\nrule:\n  pattern: print($A)\n"
REMEDY = {"pattern": "No module", "solution": "Install é", "language": "python"}
CHECKPOINT = checkpoint.render(checkpoint.blank("shop", "build", "A"))


def remedies(data):
    found = exchange.parse(decode(data), "remedies", exchange.RemedyEntry)
    return [e.remedy("imported", str).model_dump(exclude={"id", "created_at"}) for e in found]


READERS = {
    "settings": lambda data: settings_file.values_in(decode(data), "config.yaml"),
    "filters": definitions.parse,
    "rule": lambda data: rule_files.parse(decode(data)),
    "pack": lambda data: bundles.parse((PACK | {bundles.LESSONS: decode(data)}).get),
    "remedies": remedies,
    "checkpoint": lambda data: checkpoint.parse(decode(data)),
    "delta": lambda data: deltas.build({}, decode(data), str).items,
}
SAMPLES = {
    "settings": "review:\n  severity: high\n  exclude: [café/]\n",
    "filters": "filters:\n- name: é\n  tests:\n  - input: |\n      a\n    expected: a\n",
    "rule": RULE,
    "pack": PACK[bundles.LESSONS],
    "remedies": json.dumps([REMEDY], indent=1, ensure_ascii=False),
    "checkpoint": CHECKPOINT,
    "delta": '{\n"next": "é"\n}',
}


def refusal(kind, text):
    with pytest.raises((MuscleError, definitions.InvalidFileError, rule_files.MalformedError)) as e:
        READERS[kind](text.encode())
    return str(e.value)


@pytest.mark.parametrize("kind", SAMPLES)
def test_files_saved_on_windows(kind):
    read, text = READERS[kind], SAMPLES[kind]
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        assert read(text.replace("\n", "\r\n").encode(encoding)) == read(text.encode())


@pytest.mark.parametrize(
    ("kind", "usual", "typed"),
    [
        ("settings", "high", "' High '"),
        ("settings", "review:", "hooks:\nreview:\n  intensity:"),
        ("rule", "error", "Error"),
        ("rule", "error", "HIGH"),
        ("rule", "python", "' Python'"),
        ("rule", "[src/**]", "src/**"),
        ("rule", "rule:", "ignores:\nconstraints:\nmetadata: {muscle: }\nrule:"),
        ("pack", '"portability": "portable"', '"portability": null'),
        ("remedies", '"python"', '"Python ", "uses": null'),
    ],
)
def test_letter_case_spaces_and_empty_values(kind, usual, typed):
    read, text = READERS[kind], SAMPLES[kind]
    assert usual in text and read(text.replace(usual, typed).encode()) == read(text.encode())


def test_a_rule_is_switched_off_and_found_in_any_case(tmp_path):
    assert rule_files.parse(RULE.replace("error", "OFF")) == []
    (tmp_path / rule_files.FOLDER).mkdir(parents=True)
    (tmp_path / rule_files.FOLDER / "A.YML").write_text(RULE)
    assert list(map(os.path.basename, rule_files.names_in(str(tmp_path)))) == ["A.YML"]


@pytest.mark.parametrize("kind", ["pack", "remedies", "checkpoint"])
def test_an_empty_file_is_called_so(kind):
    assert "is empty" in refusal(kind, "\n")


def doubling(form):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {form.replace('*', f'*a{n}')}\n" for n in range(28)
    )


@pytest.mark.parametrize("kind", ["settings", "filters", "rule"])
def test_yaml_that_is_too_deep_or_expands_too_far(kind):
    for text in ("a: " + "[" * 100_000, "- " * 70 + "a", "- " * 5000, "a: &a [*a]"):
        assert "nested over 64 deep" in refusal(kind, text)
    long_text = f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 300}]"
    for text in (doubling("[*, *]"), doubling("{<<: [*, *]}"), long_text):
        assert "aliases expand" in refusal(kind, text)


def test_a_refused_settings_file_is_parsed_once(monkeypatch):
    first = refusal("settings", "review: {severity: grave}")
    monkeypatch.setattr(settings_file, "_parse", None)
    assert refusal("settings", "review: {severity: grave}") == first


def test_ordinary_aliases_work():
    text = "filters:\n  - &a {name: a, line_cap: 5}\n  - {<<: *a, name: b}"
    assert [(f.name, f.line_cap) for f in definitions.parse(text.encode())] == [("a", 5), ("b", 5)]


@pytest.mark.parametrize("kind", ["pack", "remedies", "delta"])
@pytest.mark.parametrize("depth", [65, 100_000])
def test_json_that_is_too_deep(kind, depth):
    assert "nested over 64 deep" in refusal(kind, "[" * depth + "]" * depth)


def test_a_long_run_of_spaces_in_a_heading_does_not_stall_the_parser():
    text = CHECKPOINT.replace("## Completed", "## C" + " " * 250_000 + "x")
    assert "`## Completed` should come here" in refusal("checkpoint", text)


def test_requests_past_their_limits_store_nothing(project):
    project.write("a.py", "x = 1\n")
    claim = {"file": "a.py", "line": 1, "quote": "x = 1", "title": "Bad", "severity": " High"}
    claim["category"] = "Security "
    requests = [
        ("notes.add", {"category": "gotcha", "title": "a", "content": "x" * (2**20 + 1)}),
        ("findings.add", {"content": json.dumps({"findings": [claim] * 10_001})}),
        ("lane.save", {"role": "build", "completed": ["a"] * 10_001}),
    ]
    with project.client() as client:
        for method, params in requests:
            with pytest.raises(MuscleError) as refused:
                client.call(method, **params)
            assert refused.value.code == "TOO_LARGE"
        with pytest.raises(MuscleError, match="nested over 64 deep"):
            client.call("findings.add", content="[" * 100_000)
        assert project.query("SELECT id FROM notes UNION SELECT id FROM findings") == []
        text = "\ufeff" + json.dumps({"findings": [claim]}, indent=1).replace("\n", "\r\n")
        [added] = client.call("findings.add", content=text)["findings"]
    assert (added["severity"], added["category"]) == ("HIGH", "security")


def test_a_rule_with_a_mistyped_severity_runs_and_says_so(project):
    project.write(".muscle/rules/a.yml", RULE.replace("error", "eror"))
    project.write("src/a.py", "print(1)\n")
    report = project.review()
    assert [finding["severity"] for finding in report["issues"]] == ["MEDIUM"]
    assert "`eror`" in report["warnings"][0]
