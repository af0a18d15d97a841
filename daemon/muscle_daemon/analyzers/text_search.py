"""Match regular expressions against texts. This runs in a worker process."""

import itertools
import re
import signal
from collections.abc import Iterator

SECONDS_A_FILE = 2
"""This counts processor time, so that a busy machine does not make an expression too slow."""

_MOST_IN_A_FILE = 200

Span = tuple[int, int, int, int]


def spans(patterns: list[str], texts: list[str]) -> tuple[list[Span], list[int]]:
    """List the matches, and the indexes of the patterns that were given up as too slow.

    A match is the index of its pattern and of its text, and its first and last line.
    """
    found, slow = list[Span](), []
    signal.signal(signal.SIGVTALRM, _give_up)
    for number, pattern in enumerate(patterns):
        compiled = re.compile(pattern, re.MULTILINE)
        try:
            for index, text in enumerate(texts):
                signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS_A_FILE)
                found += [(number, index, *lines) for lines in _lines(compiled, text)]
        except TimeoutError:
            slow.append(number)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return found, slow


def _lines(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    matches = (match for match in pattern.finditer(text) if match[0].strip())
    for match in itertools.islice(matches, _MOST_IN_A_FILE):
        first = text.count("\n", 0, match.end() - len(match[0].lstrip())) + 1
        yield first, first + match[0].strip().count("\n")


def _give_up(*_: object) -> None:
    raise TimeoutError
