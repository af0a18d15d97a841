import json

from tests.daemon.generation.replies import SECRET
from tests.daemon.investigation.scripting import PRICES
from tests.support.model import claim
from tests.support.project import tree

TASK = "Handle unknown regions in tax rates"


def foresee(project, task=TASK, *more):
    return project.json("foresight", "--task", task, *more)


def files(answer):
    return [each["file"] for each in answer["files"]]


def rows(project):
    names = project.query("select name from sqlite_master where type = 'table'")
    return {name: project.query(f"select * from {name}") for (name,) in names}


def test_it_prints_json_without_init_or_git(make_project, tmp_path):
    bare = make_project(git=False, init=False)
    for env in ({}, {"PATH": str(tmp_path / "nothing")}):
        answer = bare.json("foresight", "--task", "smoke", "--no-write", env=env)
        assert (answer["files"], answer["written"]) == ([], False)
    assert tree(bare.root) == {}


def test_it_gathers_bugs_rules_companions_and_checks(shop, model):
    for n in range(4):
        shop.write("shop/prices.py", PRICES + f"LIMIT = {n}\n")
        shop.write("schema.sql", f"-- {n}\n")
        shop.git("add", "-A")
        shop.git("commit", "-qm", f"Fix rounding {n} with {SECRET}")
    found = {"findings": [claim("shop/prices.py", 7, "return RATES[region]")]}
    shop.run("findings", "add", "--file", "-", stdin=json.dumps(found))
    shop.run("notes", "add", "-c", "gotcha", "-t", "Rates", "-m", "Rates are fractions.")
    shop.run("settings", "set", "checks.test", "touch ran")
    answer = foresee(shop)
    assert files(answer)[0] == "shop/prices.py" and "shop/mail.py" not in files(answer)
    assert [(f["line"], f["state"]) for f in answer["findings"]] == [(7, "open")]
    assert answer["past_fixes"][0]["subject"] == "Fix rounding 3 with [MASKED]"
    assert any("Rates are fractions." in rule["text"] for rule in answer["rules"])
    assert [(c["file"], c["together"]) for c in answer["changes_with"]] == [("schema.sql", 3)]
    assert answer["tests"] == ["tests/test_prices.py"]
    assert answer["checks"][-1]["command"] == "touch ran"
    text = shop.run("foresight", "-t", TASK).stdout
    assert all(part in text for part in ("schema.sql", "touch ran", "shop/prices.py:7"))
    assert not (shop.root / "ran").exists() and not model.requests


def test_files_are_found_by_name_definition_and_like_commits(shop):
    assert files(foresee(shop, "Tax rate by region is wrong, see mail.py"))[0] == "shop/mail.py"
    assert foresee(shop, "Speed up gross_price")["files"][0]["why"].startswith(
        "defines gross_price"
    )
    shop.write("shop/mail.py", "x = 1\n")
    shop.git("commit", "-qam", "Support umlauts")
    assert files(foresee(shop, "More umlauts")) == ["shop/mail.py"]
    for flag in ("--scope", "--target"):
        assert files(foresee(shop, TASK, flag, "tests")) == ["tests/test_prices.py"]


def test_a_task_cannot_probe_a_secret(shop):
    shop.write("shop/keys.py", 'db_password = "walrus-9Xq2-77Lm"\n')
    assert files(foresee(shop, "password")) == ["shop/keys.py"]
    assert files(foresee(shop, "walrus")) == []


def test_the_projects_own_interpreter_is_not_run(shop):
    shop.write(".venv/bin/python", f"#!/bin/sh\ntouch {shop.root}/ran\n").chmod(0o755)
    assert "ruff" in [check["name"] for check in foresee(shop)["checks"]]
    assert not (shop.root / "ran").exists()


def test_it_writes_only_bounded_short_term_state_and_none_if_told(shop):
    shop.run("status")
    before = rows(shop)
    assert not foresee(shop, TASK, "--no-write")["written"] and rows(shop) == before
    assert foresee(shop)["written"]
    assert [name for name, now in rows(shop).items() if now != before[name]] == ["preflights"]
    (other,) = foresee(shop, "Rename tax_rate")["overlaps"]
    assert (other["task"], other["files"]) == (TASK, ["shop/prices.py"])
    shop.query("update preflights set created_at = '2001-01-01T00:00:00Z'")
    assert foresee(shop, "Document tax_rate")["overlaps"] == []
    assert shop.query("select count(*) from preflights") == [(1,)]
