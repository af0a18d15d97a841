"""Estimate how many tokens a text takes, without a model's tokenizer."""

PROSE_BYTES = 4
"""A token of English prose usually covers this many bytes."""
CODE_BYTES = 3
"""A token of code covers about this many bytes. Hard limits use it for prose too, to be safe."""


def estimate(text: str, bytes_per_token: int = CODE_BYTES) -> int:
    return len(text.encode(errors="replace")) // bytes_per_token
