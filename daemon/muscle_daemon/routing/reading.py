"""Find the cues in a task, ignoring those that it only quotes or rules out."""

import re
from typing import NamedTuple

from muscle_daemon.domain import wording
from muscle_daemon.routing.cues import CUES, Cue, compiled

_MAX_LENGTH = 3000
_MAX_OPENINGS = 3
_LONG_TASK_WORDS = 20
_MAX_WORDS = 40
"""The most words that are weighed singly. In a long text, their noise would drown the cues."""
_QUOTED = re.compile(r"""(?s)```.*?```|(?<!\w)(["'`“‘])(?:(?!\1)[^\n]){1,200}?["'`”’](?!\w)""")  # noqa: RUF001
_DOCUMENT = re.compile(r"(?i)\b(readme|changelog|contributing|license)\.\w+")
_FILE = re.compile(
    r"(?<![\w/.])(?!s/|console\.log|\w+\.js\b(?<=[Nn]ode\.js)|(?:and|ci|async|read|try|if|a|i)/)"
    r"(?:[\w.-]+/[\w./*-]*(?<!\.)|[\w-]{2,}\.[a-z]{1,4}\b)"
)
_ERROR = re.compile(r"\b[A-Z]\w+(?:Error|Exception)\b")
_NAME = re.compile(r"\b(?!__)(?:\w+_\w+|[a-z]{2,}[A-Z]\w*)(?:\(\))?|\b\w+\(\)")
_BREAK = re.compile(
    r"[.!?;:,]+(?:\s+|$)|\n+|\s[-–—]+\s|[()]"  # noqa: RUF001
    r"|\s(?=(?:then|but first|and (?:then|also|fix|add|design|plan|propose|decide|find out))\s)"
)
_POLITE = re.compile(
    r"^(?:(?:[-*]|\d+|hey|hi|ok|okay|so|and|also|then|now|first|please|pls|plz|just|kindly|quickly"
    r"|simply|maybe|todo|task|(?:can|could|would|will) (?:you|u|we|someone)|go ahead and|let'?s"
    r"|(?:i|we)(?:'d| would)? (?:really )?(?:need|want|like|have|ought|forgot)(?: you)? to|try to"
    r"|(?:it's )?time to|need to|help (?:me|us)(?: to)?|(?:we|you) should|mind"
    r"|go through(?: \S+){1,4} and) )+"
)
# "Don't redesign it" rules work out. "It doesn't load" and "I don't know why" describe a problem.
_RULED_OUT = re.compile(
    r"(?:^(?:but )?(?:don't|do not|never|no|not|nothing|avoid)|\b(?:but (?:don't|do not|no|not)"
    r"|and (?:don't|do not)|no need (?:to|for)|without|rather than|not (?:asking|looking) for"
    r"|(?:don't|do not) (?:need|want|have to)|(?:this|it) (?:is not|isn't|'s not) an?))"
    r" (?!know|sure|idea|clue|understand|see|downtime|longer|matter).*?(?= just | only | but |$)"
)
_STATEMENT = re.compile(
    r"¶ (?:the|our|my|this|these|that|there|it|its|some|when|after|since|every|we|i|users|\w+ing"
    r"|(?:[^ ¶]+ ){1,2}(?:is|are|was|were|has|have|does|\w+n't|keeps?|gets?|fails?|falls?))\b"
)
_SAME_BEHAVIOUR = re.compile(r"behaviou?r|logic|functional|anything else|nothing else|code change")
_SWEEPING = re.compile(r"\b(?:all|every|each|everywhere|across|throughout|whole|entire|\w+-wide)\b")


class MatchedCue(NamedTuple):
    cue: Cue
    phrase: str
    position: int
    times: int
    """The number of different phrases that matched the cue."""
    ordered: bool
    """Whether the match is in a clause that asks for something, rather than describing it."""


class TaskReading(NamedTuple):
    heard: list[MatchedCue]
    ruled_out: list[str]
    sweeping: bool
    """Whether the task asks for the same change everywhere, with words such as "all"."""
    features: list[str]
    """The regression's features: each clause's first word, word stems, and the task's form."""


def read(task: str) -> TaskReading:
    clauses, ruled_out = [], []
    for clause in _BREAK.split(_with_placeholders(task[:_MAX_LENGTH])):
        clause = " ".join(clause.split())
        if match := _RULED_OUT.search(clause):
            ruled_out.append(match[0])
            unchanged = _SAME_BEHAVIOUR.search(match[0]) and match[0].startswith(("no", "do"))
            marker = "UNCHANGED" if unchanged else ""
            clause = clause[: match.start()] + marker + clause[match.end() :]
        if clause := _POLITE.sub("", clause.strip()):
            clauses.append(clause)
    text = "".join(f" ¶ {clause}" for clause in clauses)
    matches = [
        MatchedCue(
            cue,
            found[0][0].replace("¶ ", ""),
            found[0].start(),
            len({m[0] for m in found}),
            any(_is_request(text, m) for m in found),
        )
        for cue in CUES
        if (found := list(compiled(cue.pattern).finditer(text)))
    ]
    opening = [f"^{clause.split()[0]}" for clause in clauses[:_MAX_OPENINGS]]
    stems = map(_word_feature, re.findall(r"[\w']+", text)[:_MAX_WORDS])
    forms = {
        "is a question": "?" in task,
        "is long": len(text.split()) > _LONG_TASK_WORDS,
        "only describes": all(_STATEMENT.match(f"¶ {clause}") for clause in clauses),
    }
    features = list(dict.fromkeys([*opening, *stems, *(name for name in forms if forms[name])]))
    return TaskReading(matches, ruled_out, bool(_SWEEPING.search(text)), features)


def _word_feature(word: str) -> str:
    if word.isupper():
        return word
    return "NUMBER" if word[0].isdigit() else wording.stem(word)


def _is_request(text: str, match: re.Match[str]) -> bool:
    return not _STATEMENT.match(text, text.rfind("¶", 0, match.start() + 1))


def _with_placeholders(task: str) -> str:
    """Replace quotes, paths and names with placeholders, as `redesign.md` is not a redesign."""
    text = _QUOTED.sub("\0q", task.replace("¶", " ").replace("\0", " ").replace("’", "'"))  # noqa: RUF001
    text = _FILE.sub("\0f", _DOCUMENT.sub(r"\1", text))
    text = _NAME.sub("\0n", _ERROR.sub("\0e", text)).lower()
    text = re.sub(r"\b(do|does|is|are|wo|ca)nt\b", r"\1n't", text).replace("vs.", "vs")
    for mark, word in (("q", "QUOTE"), ("f", "FILE"), ("n", "NAME"), ("e", "ERROR")):
        text = text.replace(f"\0{mark}", word)
    return text
