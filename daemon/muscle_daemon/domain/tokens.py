"""Estimate how many tokens a text takes, without a model's tokenizer."""

import math

PROSE_BYTES = 4
"""The bytes that a token of English usually covers."""
CODE_BYTES = 3
"""The same for code. It overestimates prose, so hard limits use it for any text."""


def estimate(text: str, bytes_per_token: int = CODE_BYTES) -> int:
    return math.ceil(len(text.encode(errors="replace")) / bytes_per_token)
