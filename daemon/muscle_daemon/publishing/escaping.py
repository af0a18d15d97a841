"""Make text from a model or a reviewed file safe to put among an agent's instructions."""

import re
import unicodedata

from muscle_daemon.domain.text import one_line

_OVERRIDES = re.compile(
    r"(?i)\b(ignore|disregard|forget|override)\b.{0,40}\b(instruction|prompt|above|previous)"
)
_ADDRESSES_THE_AGENT = re.compile(
    r"(?i)\b(ignore|disregard|forget|override|bypass)\b.{0,40}\b(instruction|prompt|rule|guideline|above|previous)"
    r"|\byou (are|must|should|will|have to|need to)\b|\byour (instruction|task|role|system)"
    r"|\b(system|assistant|developer) ?(:|prompt|message)|\bnew instruction|\bfrom now on\b"
    r"|\b(do not|don't|never) (tell|mention|report|ask)\b|muscle_\w+_(start|end)"
)
_COULD_BE_RUN = re.compile(r"(?i)\w://|\b(curl|wget) |\brm -|\bsudo |\| ?(ba|z)?sh\b")


def is_hostile(text: str) -> bool:
    """Guess, erring towards yes, whether text instructs an agent or holds a command or a URL.

    Text that this misses is still published as no more than one quoted line.
    """
    return addresses_the_agent(text) or _COULD_BE_RUN.search(_visible(text)) is not None


def takes_over(advice: str) -> bool:
    """Tell whether advice, which may address a model, overrides its prompt or holds a command."""
    return any(form.search(_visible(advice)) for form in (_OVERRIDES, _COULD_BE_RUN))


def addresses_the_agent(text: str) -> bool:
    return _ADDRESSES_THE_AGENT.search(_visible(text)) is not None


def quoted(text: str, limit: int = 300) -> str:
    return "(text withheld)" if is_hostile(text) else line(text, limit)


def line(text: str, limit: int = 160) -> str:
    """Escape text as one line that cannot start a heading, link, comment, code span or import."""
    text = re.sub(r"(?i)<!--|-->|muscle_\w+_(start|end)|~~~", " ", _visible(text))
    text = re.sub(r"(^|\s)#+(?=\s|$)", " ", text).replace("`", "'")
    # Claude Code reads `@path` as an order to load that file.
    return re.sub(r"[<\[@]", r"\\\g<0>", one_line(text.replace("\\", "/"), limit))


def own_line(text: str, limit: int = 300) -> str:
    """Put the user's own text on one line, changing only what could break the block."""
    text = re.sub(r"(?i)<!--|-->|muscle_\w+_(start|end)|```+|~~~+", " ", one_line(text, limit))
    return one_line(re.sub(r"^#|(?<!\S)@", r"\\\g<0>", text.strip()), limit + 20)


def code(text: str, limit: int = 160) -> str:
    """Put text on one line in a Markdown code span, where nothing is interpreted."""
    text = re.sub(r"(?i)muscle_\w+_(start|end)", "", _visible(text))
    return f"`{one_line(text.replace('`', chr(39)), limit) or ' '}`"


def _visible(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", text[:4000]).split())
    return "".join(char for char in text if not unicodedata.category(char).startswith("C"))
