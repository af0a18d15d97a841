"""Find committed secrets in many texts. Large amounts are scanned in a worker."""

from collections.abc import Collection, Sequence

from muscle_daemon.system.secrets import find_secrets, find_tokens


def scan(
    texts: Sequence[tuple[str, bool]], tokens_only: Collection[int] = ()
) -> list[tuple[int, int, str, str]]:
    """Return the index, line, rule and label of each likely secret in (text, is code) pairs."""
    return [
        (index, text.count("\n", 0, secret.start) + 1, secret.rule, secret.label)
        for index, (text, code) in enumerate(texts)
        for secret in (find_tokens(text) if index in tokens_only else find_secrets(text, code=code))
        if secret.likely
    ]
