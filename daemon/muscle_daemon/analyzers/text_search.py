"""Match regular expressions against texts. This runs in a worker process."""

import itertools
import re

_MOST_IN_A_FILE = 200


def spans(patterns: list[str], texts: list[str]) -> list[tuple[int, int, int, int]]:
    """List each match as the index of its pattern and of its text, and its first and last line."""
    found = []
    for number, pattern in enumerate(patterns):
        compiled = re.compile(pattern, re.MULTILINE)
        for index, text in enumerate(texts):
            matches = (match for match in compiled.finditer(text) if match[0].strip())
            for match in itertools.islice(matches, _MOST_IN_A_FILE):
                first = text.count("\n", 0, match.end() - len(match[0].lstrip())) + 1
                found.append((number, index, first, first + match[0].strip().count("\n")))
    return found
