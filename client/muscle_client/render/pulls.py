"""Render the review of a pull request: what was posted, or what would be."""

from typing import Any

from muscle_client.render import review
from muscle_client.render.exports import export
from muscle_client.render.terminal import count, indented, one_line, styled


def reviewed(result: dict[str, Any]) -> list[str]:
    if result["fallback"]:
        return [export("github", result)]
    if result["dry_run"]:
        return _planned(result)
    if not result["posted"]:
        return review.review(result)
    where = one_line(result["url"]) or f"request {result['number']}"
    return [*review.review(result), f"Updated the summary of {where}: {_tally(result)}."]


def _planned(result: dict[str, Any]) -> list[str]:
    lines = [styled("Summary", "bold"), *_text(result["summary_comment"])]
    for comment in result["comments"]:
        place = one_line(f"{comment['file']}:{comment['line']}")
        lines += [styled(f"Comment on {place}", "bold"), *_text(comment["body"])]
    return [*lines, f"Nothing was posted. There would be {_tally(result)}."]


def _text(body: str) -> list[str]:
    """Return a comment's lines, without the marker that readers do not see."""
    return [*indented(body.partition("\n\n")[2].split("\n")), ""]


def _tally(result: dict[str, Any]) -> str:
    parts = [count(len(result["comments"]), "new comment")]
    parts += [f"{len(result[key]):,} {key}" for key in ("resolved", "reopened") if result[key]]
    return ", ".join(parts)
