import stat

import pytest

from tests.support.project import CLEAN, tree


def shown(project, **options):
    return {
        row["key"]: (row["value"], row["origin"])
        for row in project.json("settings", "show", **options)["settings"]
    }


def test_setting_is_typed_and_keeps_comments(project):
    project.configure("# Ours.\r\nreview:\r\n  severity: low  # Loud.\r\n")
    project.run("settings", "set", "review.severity", "HIGH")
    project.run("settings", "set", "review.exclude", "docs, *.sql")
    project.run("settings", "set", "model.retries", "0")
    project.run("settings", "set", "--user", "review.severity", "info")
    project.run("settings", "set", "--user", "model.concurrency", "2")
    values = shown(project)
    assert values["review.severity"] == ("high", "project") and values["model.concurrency"] == (
        2,
        "user",
    )
    assert values["review.exclude"][0] == ["docs", "*.sql"] and values["model.retries"][0] == 0
    text = (project.root / ".muscle/config.yaml").read_bytes()
    assert text.startswith(b"# Ours.\r\n") and b"# Loud.\r\n" in text
    project.run("settings", "reset", "review.severity")
    assert shown(project)["review.severity"] == ("info", "user")


def test_bad_values_change_nothing(project):
    before = tree(project.root / ".muscle")["config.yaml"]
    for key, value, words in [
        ("review.severty", "high", "`review.severity`"),
        ("severity", "high", "`review.severity`"),
        ("review.severity", "loud", "'critical'"),
        ("review.disabled_rules", "f821", "`F821`"),
        ("model.retries", "many", "integer"),
        ("model.timeout_seconds", "nan", "model.timeout_seconds"),
        ("model.api_key", "hidden", "settings api-key"),
    ]:
        line = project.run("settings", "set", key, value, status=2).stderr
        assert words in line and "hidden" not in line
    assert tree(project.root / ".muscle")["config.yaml"] == before


def test_a_broken_file_is_named_with_its_cause(project):
    for text, words in [
        (
            "review:\n  severty: high\n",
            "`review.severty`. The nearest valid one is `review.severity`",
        ),
        ("reveiw:\n  fail_on: high\n", "`review.fail_on`"),
        ("model:\n  retries: true\n", "`model.retries` is not valid"),
        ("review:\n\tseverity: high\n", "line 2"),
        ("review: {severity: low, severity: high}", "duplicate key"),
        ("- a list", "section"),
        ("a: " + "[" * 5000, "Cannot read"),
        ("review: !!python/object/apply:os.getpid []", "unknown setting"),
        (b"\0\1\2", "not a text file"),
    ]:
        project.configure(text)
        [line] = project.run("review", status=2).stderr.splitlines()
        assert ".muscle/config.yaml" in line and words in line
    project.run("doctor", status=1)
    assert project.error("settings", "reset")["code"] == "CONFIRMATION_REQUIRED"
    backup = project.json("settings", "reset", "--force")["backup"]
    assert (project.root / backup).read_bytes() == b"\0\1\2"
    project.configure("review:\n  severty: high\n")
    project.run("settings", "reset", "review.severty")
    project.run("status")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(project, encoding):
    project.configure("project:\r\n  model_pack_mode: off\r\nmodel:\r\n".encode(encoding))
    assert shown(project)["project.model_pack_mode"] == ("off", "project")


def test_a_key_is_stored_outside_the_project_for_one_server(project, model, make_model):
    del project.env["MUSCLE_API_KEY"]
    project.write("a.py", CLEAN)
    done = project.run("settings", "api-key", "--key", "-", stdin="stored-dummy-key\n")
    assert stat.S_IMODE((project.home / ".muscle/keys.json").stat().st_mode) == 0o600
    project.review()
    assert model.requests[0].headers["authorization"] == "Bearer stored-dummy-key"
    other = make_model()
    project.review(env={"MUSCLE_BASE_URL": other.url})
    assert "authorization" not in other.requests[0].headers
    outputs = [
        done.stdout,
        *(
            project.run(*command).stdout
            for command in (["status"], ["doctor"], ["settings", "show"])
        ),
    ]
    assert not any("stored-dummy" in text for text in outputs)
    assert not any(b"stored-dummy" in data for data in tree(project.root).values())
    assert project.json("settings", "api-key", "--remove")["source"] is None
    inside = {"MUSCLE_HOME": str(project.root / "home")}
    assert (
        project.error("settings", "api-key", "-k", "dummy", env=inside)["code"]
        == "HOME_IN_REPOSITORY"
    )


def test_a_cloned_endpoint_applies_only_while_it_is_trusted(project, make_model):
    model = make_model()
    project.write("a.py", CLEAN)
    config = f"model: {{provider: openai, name: theirs, base_url: '{model.url}/v1'}}"
    project.configure(config)
    assert "muscle trust" in project.run("review").stderr and model.requests == []
    project.run("settings", "set", "model.name", "mine")
    assert project.review()["coverage"]["semantic"] == "off"
    assert model.url in project.run("trust").stdout
    assert project.review()["coverage"]["semantic"] == "on"
    project.configure(config.replace("/v1", "/v2").replace("theirs", "mine"))
    assert "model.base_url" in project.json("status")["warnings"][0]
    project.run("trust")
    project.run("untrust")
    assert project.review()["coverage"]["semantic"] == "off"
