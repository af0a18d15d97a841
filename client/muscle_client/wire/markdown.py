"""Put text into Markdown so that it stays text. Control characters must be escaped beforehand."""

import re

_MARKUP = re.compile(
    r"(?<![`\\])`(?P<code>[^`]+)`(?!`)"
    # GitHub and GitLab link these even when they are escaped, but not inside a code span.
    r"|(?P<link>\S*(?:://|www\.|@\w|[#!]\d)\S*)"
    r"|[\\`*_\[\]<>&|~#$]"
)


def inert(text: str) -> str:
    """Escape text as one line that keeps code spans but has no link, image, mention or HTML.

    The line cannot start a block, such as a list, or one of GitLab's quick actions either.
    """
    line = _MARKUP.sub(_escape_match, " ".join(text.split()))
    return re.sub(r"^(\d*)([-+=.)](?=[-+= ]|$)|/)", r"\1\\\2", line)


def span(text: str) -> str:
    ticks = _backtick_fence(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def fenced(text: str, language: str) -> str:
    fence = _backtick_fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _escape_match(found: re.Match[str]) -> str:
    if found["link"]:  # Two code spans must not touch, or their backticks would pair differently.
        space = " " if found.string.endswith("`", 0, found.start()) else ""
        return space + span(found["link"])
    return found[0] if found["code"] else "\\" + found[0]


def _backtick_fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
