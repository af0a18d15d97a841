"""Reduce the rules and findings in a result to what a model acts on.

This is done only for the hosts, where a model reads the result. Other programs get every key.
"""

from typing import Any

HOSTS = ("claude-code", "codex-mcp-client")
"""These are the names by which Claude Code and Codex introduce themselves."""

_RULE = "id text advice severity scope status citation contract"
_FINDING = (
    "id file line cell severity state title description quote suggestion rule question reason "
    "auto_fixable learned_from second_opinion"
)
_LISTS = {
    "rules.list": {"rules": _RULE},
    "findings.list": {"findings": _FINDING},
    **{name: {"issues": _FINDING, "leads": _FINDING} for name in ("review", "diagnosis")},
}
_MORE = "`why` with an id gives more on a rule or a finding."


def of(operation: str, result: dict[str, Any]) -> dict[str, Any]:
    short = {
        name: [{key: row[key] for key in keys.split() if row.get(key)} for row in result[name]]
        for name, keys in _LISTS.get(operation, {}).items()
        if result.get(name)
    }
    return result | short | ({"note": _MORE} if short else {})
