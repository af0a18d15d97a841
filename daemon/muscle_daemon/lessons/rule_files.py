"""Read and write triggers as ordinary ast-grep rule files in `.muscle/rules/`, for committing."""

from __future__ import annotations

import os
from typing import Any

from pydantic import ValidationError

from muscle_client.wire.project import STATE_NAME
from muscle_daemon.analyzers.learned import GRAMMAR_NAMES, TEXT, RunnableTrigger
from muscle_daemon.domain import globs
from muscle_daemon.domain.encoding import data_fault
from muscle_daemon.domain.finding import CATEGORIES, SEVERITIES, Origin, Severity
from muscle_daemon.domain.memory import COPY, OPENED, Rule, Trigger
from muscle_daemon.domain.text import one_line, plain
from muscle_daemon.languages import is_test
from muscle_daemon.system import yaml_text
from muscle_daemon.system.yaml_text import InvalidYamlError
from muscle_daemon.workspace.record_files import MalformedError as MalformedError
from muscle_daemon.workspace.record_files import read as read

FOLDER = f"{STATE_NAME}/rules"
PREFIX = "check-"
SUFFIXES = (".yml", ".yaml")

_LEVELS: dict[str, Severity] = {"error": "HIGH", "warning": "MEDIUM", "info": "LOW", "hint": "LOW"}
_LEVELS |= {name.lower(): name for name in SEVERITIES if name != "INFO"}
_AST_GREP_LEVELS = {"CRITICAL": "error", "HIGH": "error", "MEDIUM": "warning"}
_MATCHING = ("rule", "constraints", "utils", "transform", "fix", "rewriters")
_MOST_GLOBS = 1000
_LONGEST_GLOB = 1000


def runnables(rule: Rule) -> list[RunnableTrigger]:
    """Return a learned rule's trigger in runnable form, once for each of its languages."""
    trigger = rule.check
    assert trigger and rule.kind
    body = _body(trigger)
    return [
        RunnableTrigger(
            rule.kind,
            language,
            body,
            tuple(trigger.needs),
            rule.text,
            rule.severity,
            rule.category,
            tuple(trigger.origins),
            rule.gating,
            trigger.local or rule.status == "quiet",
            skips_tests=rule.origin != "user" and not any(map(is_test, trigger.paths)),
            files=tuple(trigger.paths),
            vouched=rule.confirmed,
            question=trigger.question,
            good=trigger.good,
            is_copy=trigger.edit == COPY,
            diff=trigger.diff,
        )
        for language in trigger.languages
    ]


def dump(rule: Rule) -> str:
    documents = []
    for index, each in enumerate(runnables(rule)):
        level = _AST_GREP_LEVELS.get(each.severity, "info")
        document: dict[str, Any] = {
            "id": each.id + (f"@{each.language}" if index else ""),
            "language": each.language,
            "severity": level if each.gating else "hint",
            "message": each.title,
        }
        if each.local:
            document["files"] = sorted({f"**/{origin.file}" for origin in each.origins})
        elif each.files:
            document["files"] = list(each.files)
        metadata: dict[str, Any] = {
            "origins": [origin.model_dump() for origin in each.origins],
            "needs": list(each.needs),
            "lead": not each.gating,
            "local": each.local,
            "category": each.category,
            "severity": each.severity,
        }
        if each.question:
            metadata |= {
                "question": each.question,
                "good": each.good,
                "tests": not each.skips_tests,
            }
        words = next((key for key in rule.shared if key != rule.kind), None)
        metadata |= {key: text for key, text in (("diff", each.diff), ("rule", words)) if text}
        documents.append(document | each.body | {"metadata": {"muscle": metadata}})
    return yaml_text.dump(documents)


def names_in(checkout: str) -> list[str]:
    found = os.walk(os.path.join(checkout, FOLDER))
    paths = (os.path.join(folder, name) for folder, _, names in found for name in names)
    wanted = (path for path in paths if path.lower().endswith(SUFFIXES))
    return sorted(os.path.relpath(path, checkout) for path in wanted)


def made_gating(text: str, trigger_id: str) -> str:
    """Rewrite a rule file so that one trigger gives findings, keeping what was edited by hand."""
    documents = [each for each in yaml_text.load_all(text) if each is not None]
    for document in documents:
        if (
            _level(document) != "off"
            and (trigger := _runnable(document)).id == trigger_id
            and not trigger.gating
        ):
            document["severity"] = _AST_GREP_LEVELS.get(trigger.severity, "info")
            document["metadata"]["muscle"]["lead"] = False
    return yaml_text.dump(documents)


def parse(text: str) -> list[RunnableTrigger]:
    try:
        documents = [each for each in yaml_text.load_all(text) if each is not None]
        if not documents:
            raise MalformedError("it holds no rule")
        return [_runnable(d) for d in documents if not isinstance(d, dict) or _level(d) != "off"]
    except InvalidYamlError as error:
        place = f" at line {error.line}" if error.line else ""
        problem = one_line(error.problem, 100)
        raise MalformedError(f"it is not valid YAML{place}: {problem}") from None
    except (AttributeError, TypeError, ValueError, RecursionError, ValidationError):
        raise MalformedError("it is not in the form of an ast-grep rule") from None


def _runnable(document: dict[str, Any]) -> RunnableTrigger:
    for key in ("id", "language", "rule"):
        if not document.get(key):
            raise MalformedError(f"it has no `{key}`")
    named = str(document["language"]).strip().lower()
    if (language := TEXT if named == TEXT else GRAMMAR_NAMES.get(named)) is None:
        raise MalformedError(f"muscle runs no rules for {one_line(str(document['language']), 30)}")
    meta = (document.get("metadata") or {}).get("muscle") or {}
    name = one_line(str(document["id"]).partition("@")[0], 100)
    lead = bool(meta.get("lead")) and _level(document) == "hint"
    level = _LEVELS.get(_level(document), "MEDIUM")
    if level == "HIGH" and meta.get("severity") == "CRITICAL":  # ast-grep has no such level.
        level = "CRITICAL"
    body = {key: document[key] for key in _MATCHING if document.get(key) is not None}
    if fault := data_fault(body):
        raise MalformedError(fault)
    return RunnableTrigger(
        id=name,
        language=language,
        body=body,
        needs=_texts(meta.get("needs")),
        title=one_line(str(document.get("message") or name), 200),
        severity=next((s for s in SEVERITIES if lead and s == meta.get("severity")), level),
        category=meta["category"] if meta.get("category") in CATEGORIES else "correctness",
        origins=tuple(Origin(**origin) for origin in meta.get("origins") or []),
        # Raising an exported lead's severity by hand makes it a finding.
        gating=not lead,
        local=bool(meta.get("local")),
        skips_tests=bool(meta) and not meta.get("tests"),
        question=one_line(str(meta.get("question") or ""), 600),
        good=plain(str(meta.get("good") or ""), 1000),
        diff=plain(str(meta.get("diff") or ""), 6000),
        rule_id=one_line(str(meta.get("rule") or ""), 40),
        note=one_line(str(document.get("note") or ""), 1000),
        files=_globs(document, "files"),
        ignores=_globs(document, "ignores"),
        unknown_severity=None if _level(document) in _LEVELS else one_line(_level(document), 30),
    )


def _level(document: dict[str, Any]) -> str:
    return str(document.get("severity") or "warning").strip().lower()


def _globs(document: dict[str, Any], key: str) -> tuple[str, ...]:
    """Read a list of globs, refusing one that would take seconds to compile."""
    found = _texts(document.get(key))
    if any(len(glob) > _LONGEST_GLOB for glob in found):
        raise MalformedError(f"a glob in `{key}` is longer than {_LONGEST_GLOB:,} characters")
    choices = (choice for glob in found for choice in globs.alternatives(glob))
    if any(number >= _MOST_GLOBS for number, _ in enumerate(choices)):
        raise MalformedError(
            f"`{key}` has more than {_MOST_GLOBS:,} globs, counting each choice in braces: "
            "name folders instead"
        )
    return found


def _texts(value: Any) -> tuple[str, ...]:
    """Read a list of strings, accepting a single string too, as people often omit the list."""
    return (value,) if value and isinstance(value, str) else tuple(map(str, value or []))


def _body(trigger: Trigger) -> dict[str, Any]:
    if not trigger.fix or OPENED not in trigger.fix:
        return (
            {"rule": trigger.rule} | trigger.beside | ({"fix": trigger.fix} if trigger.fix else {})
        )
    steps = {
        "OPENED": ("$CALL", r",?\s*\)$", ","),
        "ADDED": (OPENED, r"$", trigger.fix.removeprefix(OPENED)),
        "FIXED": ("$ADDED", r"^([^(]*)\(, ", "$1("),  # The call had no arguments.
    }
    transform = {
        name: {"replace": {"source": source, "replace": old, "by": new}}
        for name, (source, old, new) in steps.items()
    }
    rule = {"all": [trigger.rule, {"pattern": "$CALL"}]}
    return {"rule": rule, "transform": transform, "fix": "$FIXED"}
