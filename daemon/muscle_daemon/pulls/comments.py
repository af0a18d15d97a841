"""Write the comments on findings, and read them and maintainers' replies back."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from muscle_client.wire import markdown
from muscle_daemon.domain.finding import Finding
from muscle_daemon.domain.text import one_line, plain
from muscle_daemon.memory import marks
from muscle_daemon.memory.marks import Mark
from muscle_daemon.pulls.forge import Comment, Forge, Thread
from muscle_daemon.system.masking import mask

SUMMARY_MARKER = "<!-- muscle:summary -->"

Standing = Literal["open", "closed"]

_MARKER = re.compile(r"<!-- muscle:finding ([0-9a-f]{12}) (open|closed) ([\w=-]{1,60000}) -->")
_DISMISS = re.compile(r"(?im)^[ \t]*[/@]?muscle:?[ \t]+dismiss\b[ \t:]*([^\n]*(?:\n[^\n]+)*)")
_NAMED = re.compile(r"(?s)`?([0-9a-f]{12})`?\b[\s:]*(.*)")


@dataclass(frozen=True)
class Rejection:
    author: str
    reason: str


@dataclass(frozen=True)
class Posted:
    """A comment that muscle has posted on a finding."""

    thread: Thread
    finding: str
    standing: Standing
    mark: Mark


@dataclass(frozen=True)
class Conversation:
    summary: Thread | None = None
    posted: Sequence[Posted] = ()
    rejections: Sequence[tuple[str, Rejection]] = ()
    """Each rejection comes with the id of the finding that it names, or in whose thread it is."""


async def read(forge: Forge, threads: Sequence[Thread]) -> Conversation:
    summary, posted, rejections = None, [], []
    for thread in threads:
        first, own = thread.comments[0], _as_posted(thread)
        if own and await forge.may_be_ours(first):
            posted.append(own)
        else:
            own = None
        is_a_summary = not thread.is_inline and first.body.startswith(SUMMARY_MARKER)
        if is_a_summary and not summary and await forge.may_be_ours(first):
            summary = thread
        for comment in (each for each in thread.comments if not is_marked(each)):
            asked = [pair for text in _DISMISS.findall(comment.body) if (pair := _asked(text, own))]
            if asked and await forge.is_by_a_maintainer(comment):
                rejections += [(name, Rejection(comment.author, why)) for name, why in asked]
    return Conversation(summary, posted, rejections)


def is_marked(comment: Comment) -> bool:
    return comment.body.startswith("<!-- muscle:")


def on_finding(finding: Finding, suggestion: tuple[str, str] | None = None) -> str:
    """Write the comment on a finding. `suggestion` is the tag of a code fence, and the new code."""
    blocks = [f"**{finding.severity.title()}: {inert(finding.title)}**", *explanation(finding)]
    if suggestion:
        blocks += ["Suggested, and not verified:", fenced(suggestion[1], suggestion[0])]
    elif finding.fix:
        sides = (("-", finding.fix.old), ("+", finding.fix.new))
        rows = [sign + row for sign, text in sides for row in text.splitlines()]
        blocks += ["Suggested, and not verified:", fenced("\n".join(rows), "diff")]
    names = f"{span(finding.rule or finding.source)} {span(finding.id)}"
    blocks.append(f"{names} · If this is wrong, a maintainer can reply `/muscle dismiss REASON`.")
    return "\n\n".join([_marker(finding.id, "open", marks.of(finding)), *blocks])


def closed(posted: Posted, outcome: str) -> str:
    """Rewrite a comment to say what came of it. Its suggestion can then no longer be applied."""
    said = posted.thread.comments[0].body.partition("-->")[2].strip()
    said = re.sub(r"(?m)^(`{3,})suggestion\S*", r"\1", said)
    return "\n\n".join([_marker(posted.finding, "closed", posted.mark), outcome, said])


def explanation(finding: Finding) -> list[str]:
    advice = finding.suggestion and f"Fix: {finding.suggestion}"
    return [inert(text) for text in (finding.description, advice) if text]


def inert(text: str) -> str:
    return markdown.inert(plain(text, 2000))


def span(text: str) -> str:
    return markdown.span(one_line(text, 300))


def fenced(text: str, language: str) -> str:
    return markdown.fenced(plain(text, 20_000).removesuffix("\n"), language)


def _marker(finding_id: str, standing: Standing, mark: Mark) -> str:
    packed = base64.urlsafe_b64encode(mark.model_dump_json(exclude_defaults=True).encode())
    return f"<!-- muscle:finding {finding_id} {standing} {packed.decode()} -->"


def _as_posted(thread: Thread) -> Posted | None:
    if not thread.is_inline or not (found := _MARKER.match(thread.comments[0].body)):
        return None
    try:
        mark = Mark.model_validate_json(base64.urlsafe_b64decode(found[3]))
    except ValueError:
        return None
    return Posted(thread, found[1], "open" if found[2] == "open" else "closed", mark)


def _asked(text: str, posted: Posted | None) -> tuple[str, str] | None:
    """Return the finding and the reason that follow the word `dismiss`, if both are known."""
    named = _NAMED.fullmatch(text)
    finding, reason = (named[1], named[2]) if named else (posted.finding if posted else "", text)
    return (finding, one_line(mask(reason), 500)) if finding and reason.strip() else None
