"""Turn a task into the cues that it holds, less those that it only quotes or rules out."""

import re
from typing import NamedTuple

from muscle_daemon.domain import wording
from muscle_daemon.routing.cues import CUES, Cue, compiled

_LONGEST = 3000
_MOST_OPENINGS = 3
_LONG = 20
_MOST_WORDS = 40
"""Of those that are weighed singly. In a long text, their noise would drown the cues."""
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
    """How many different phrases gave it."""
    ordered: bool
    """Whether it is in a clause that asks for something, as opposed to one that describes."""


class TaskReading(NamedTuple):
    heard: list[MatchedCue]
    ruled_out: list[str]
    sweeping: bool
    """Whether it asks for the same in every place."""
    features: list[str]
    """The words that open its clauses, the stems of all its words, and its form."""


def read(task: str) -> TaskReading:
    clauses, ruled_out = [], []
    for clause in _BREAK.split(_with_placeholders(task[:_LONGEST])):
        clause = " ".join(clause.split())
        if match := _RULED_OUT.search(clause):
            ruled_out.append(match[0])
            unchanged = _SAME_BEHAVIOUR.search(match[0]) and match[0].startswith(("no", "do"))
            clause = clause[: match.start()] + "UNCHANGED" * bool(unchanged) + clause[match.end() :]
        if clause := _POLITE.sub("", clause.strip()):
            clauses.append(clause)
    text = "".join(f" ¶ {clause}" for clause in clauses)
    heard = [
        MatchedCue(
            cue,
            found[0][0].replace("¶ ", ""),
            found[0].start(),
            len({m[0] for m in found}),
            any(_is_order(text, m) for m in found),
        )
        for cue in CUES
        if (found := list(compiled(cue.pattern).finditer(text)))
    ]
    opening = [f"^{clause.split()[0]}" for clause in clauses[:_MOST_OPENINGS]]
    forms = ["is a question"] * ("?" in task) + ["is long"] * (len(text.split()) > _LONG)
    forms += ["only describes"] * all(_STATEMENT.match(f"¶ {clause}") for clause in clauses)
    tokens = re.findall(r"[\w']+", text)[:_MOST_WORDS]
    stems = (
        token if token.isupper() else "NUMBER" if token[0].isdigit() else wording.stem(token)
        for token in tokens
    )
    features = list(dict.fromkeys([*opening, *stems, *forms]))
    return TaskReading(heard, ruled_out, bool(_SWEEPING.search(text)), features)


def _is_order(text: str, match: re.Match[str]) -> bool:
    return not _STATEMENT.match(text, text.rfind("¶", 0, match.start() + 1))


def _with_placeholders(task: str) -> str:
    """A file named `redesign.md` says nothing about the work."""
    text = _QUOTED.sub("\0q", task.replace("¶", " ").replace("\0", " ").replace("’", "'"))  # noqa: RUF001
    text = _FILE.sub("\0f", _DOCUMENT.sub(r"\1", text))
    text = _NAME.sub("\0n", _ERROR.sub("\0e", text)).lower()
    text = re.sub(r"\b(do|does|is|are|wo|ca)nt\b", r"\1n't", text).replace("vs.", "vs")
    for mark, word in (("q", "QUOTE"), ("f", "FILE"), ("n", "NAME"), ("e", "ERROR")):
        text = text.replace(f"\0{mark}", word)
    return text
