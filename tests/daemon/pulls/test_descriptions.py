"""Check what muscle sends, and what the loopback services answer, against the published APIs.

scripts/toolchains.sh fetches GitHub's descriptions. No registry has GitLab's, so that check runs
only if MUSCLE_GITLAB_OPENAPI names a JSON copy of its doc/api/openapi/openapi_v3.yaml.
"""

import json
import os
import re
from pathlib import Path

import graphql
import pytest
from jsonschema import Draft4Validator

from tests.daemon.pulls.test_review import LOOP, pushed
from tests.daemon.pulls.test_teaching import judge, reviewed
from tests.support.agent import serve, start
from tests.support.forges import GitHub
from tests.support.model import claim
from tests.support.project import BUG, CLEAN

pytestmark = pytest.mark.slow

# GitLab's description calls this number a string. Its manual and its answers have a number.
KNOWN_SLIPS = {"access_level"}


def described(variable, name=""):
    if not (path := os.environ.get(variable)):
        is_required = os.environ.get("MUSCLE_TEST_TOOLS") and name
        (pytest.fail if is_required else pytest.skip)(f"needs {variable}")
    return Path(path, name).read_text()


def converse(project, forge, make_project, model):
    """Make muscle use every route of a service."""
    fix = {"old": "n = 0\n    for i in range(len(items) - 1):", "new": "n = 1\n    for i in items:"}
    model.script = [claim("c.py", 3, "range(len(items) - 1)", fix=fix)]
    pushed(project, {"b.py": BUG, "c.py": LOOP})
    forge.reply(forge.inline[1], "maintainer", "/muscle dismiss It is meant")
    forge.start("visitor", forge.inline[0]["comments"][0]["body"], "b.py", 2)
    pushed(project, {"b.py": CLEAN})
    pushed(project, {"b.py": BUG})
    reviewed(project, forge)
    clone = make_project("clone", git=False, init=False)
    clone.git("clone", "-q", f"file://{project.root}", ".")
    clone.env |= {
        k: v for k, v in forge.env.items() if k not in ("GITHUB_REF", "CI_MERGE_REQUEST_IID")
    }
    clone.run("init")
    clone.run("pr", "review", "--dry-run")
    serve(
        clone,
        start(clone, "learn", "--merged-since", "2026-01-01"),
        lesson={"lessons": []},
        judge=judge,
    )
    for verb, pattern, _ in forge.routes():
        used = (e for e in forge.exchanges if e.method == verb)
        assert any(re.fullmatch(forge.prefix + pattern, e.path) for e in used), pattern


def strict(schema, document, *, is_whole, depth=0):
    """Turn OpenAPI's schema into one that refuses unknown keys. An answer need not be whole."""
    while "$ref" in schema:
        *_, section, name = schema["$ref"].split("/")
        schema = document["components"][section][name]
    if depth > 8:
        return {}

    def inner(each):
        return strict(each, document, is_whole=is_whole, depth=depth + 1)

    made = {key: schema[key] for key in ("type", "enum") if key in schema}
    if "properties" in schema:
        known = {k: {} if k in KNOWN_SLIPS else inner(v) for k, v in schema["properties"].items()}
        made |= {"properties": known, "additionalProperties": False}
    made |= {"required": schema["required"]} if is_whole and schema.get("required") else {}
    made |= {"items": inner(schema["items"])} if "items" in schema else {}
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        made["anyOf"] = list(map(inner, choices))
    return {"anyOf": [made, {"type": "null"}]} if schema.get("nullable") else made


def check(exchange, document, prefix):
    path, method = exchange.path.removeprefix(prefix), exchange.method.lower()
    fitting = [
        template
        for template, operations in document["paths"].items()
        if method in operations and re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), path)
    ]
    operation = document["paths"][min(fitting, key=lambda each: each.count("{"))][method]
    shared = document["components"].get("parameters", {})
    listed = [
        shared.get(p.get("$ref", "").split("/")[-1], p) for p in operation.get("parameters", [])
    ]
    allowed = {p["name"]: p["schema"].get("enum") for p in listed if p["in"] == "query"}
    for name, value in exchange.query.items():
        assert value in (allowed[name] or [value]), (path, name)
    answer = operation["responses"][str(exchange.status)]
    sides = [(exchange.body, operation.get("requestBody"), True)]
    sides += [(exchange.answer, answer, False)] * (exchange.status < 300)
    for value, part, is_whole in sides:
        if value is not None and not isinstance(value, bytes):
            schema = strict(
                part["content"]["application/json"]["schema"], document, is_whole=is_whole
            )
            Draft4Validator(schema).validate(value)


def test_requests_and_answers_fit_the_published_description(project, forge, make_project, model):
    if not isinstance(forge, GitHub):
        documents, prefix = [json.loads(described("MUSCLE_GITLAB_OPENAPI"))], ""
    else:
        names, prefix = ("api.github.com.json", "ghes-3.17.json"), "/api/v3"
        documents = [json.loads(described("MUSCLE_GITHUB_API", name)) for name in names]
        schema = graphql.build_schema(
            described("MUSCLE_GITHUB_API", "schema.graphql"), assume_valid=True
        )
    converse(project, forge, make_project, model)
    for exchange in forge.exchanges:
        if exchange.path.endswith("/graphql"):
            query, variables = exchange.body["query"], exchange.body["variables"]
            replayed = graphql.graphql_sync(schema, query, exchange.answer["data"], None, variables)
            assert replayed.formatted == exchange.answer
        else:
            for document in documents:
                check(exchange, document, prefix)
    sent = next(e for e in forge.writes if "muscle:finding" in e.body.get("body", ""))
    with pytest.raises(Exception, match="'side_note' was unexpected"):
        check(sent._replace(body=sent.body | {"side_note": 1}), documents[0], prefix)
