"""Render the results of `muscle filters`, which tests and trusts output filters."""

from collections.abc import Callable
from typing import Any

from muscle_client.render.terminal import count, one_line, styled, table


def verified(result: dict[str, Any]) -> list[str]:
    results, lines = result["results"], []
    rows = table(
        [
            _outcome(each),
            each["name"],
            styled("built in" if each["source"] == "builtin" else "project", "dim"),
            count(each["tests"], "test") if each["tests"] else "",
        ]
        for each in results
    )
    for row, each in zip(rows, results, strict=True):
        lines.append(row)
        lines += [f"  {fault}" for fault in (each["reason"] or "").splitlines()]
        lines += [styled(f"  {one_line(warning)}", "yellow") for warning in each["warnings"]]
    if failed := sum(not each["passed"] for each in results):
        return [*lines, styled(f"{failed} of {len(results)} failed.", "bold red")]
    tested = sum(bool(each["tests"]) for each in results)
    verdict = [styled(f"{count(tested, 'filter')} passed.", "bold green")] if tested else []
    if tested < len(results):
        verdict.append(f"{len(results) - tested} untested.")
    return [*lines, " ".join(verdict)]


def trusted(result: dict[str, Any]) -> list[str]:
    names = ", ".join(map(one_line, result["filters"])) or "no filters"
    return [
        f"Trusted .muscle/filters.yaml ({names}) until it is edited.",
        styled(f"SHA-256 {result['filters_sha256']}, in {one_line(result['trust_path'])}", "dim"),
    ]


def untrusted(result: dict[str, Any]) -> list[str]:
    if not result["removed"]:
        return ["This project's filters were not trusted."]
    return ["This project's filters are no longer trusted. The built-in ones still apply."]


def _outcome(each: dict[str, Any]) -> str:
    if not each["passed"]:
        return styled("failed", "bold red")
    return styled("passed", "green") if each["tests"] else styled("untested", "yellow")


RENDERERS: dict[str, Callable[[dict[str, Any]], list[str]]] = {
    "filters.trust": trusted,
    "filters.untrust": untrusted,
    "filters.verify": verified,
}
