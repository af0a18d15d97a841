"""Remember which versions of files hold an untested fix, so that no review trusts them."""

from dataclasses import dataclass, field


@dataclass
class TextsOnTrial:
    """Holds the digests of texts that were written to the user's files only to test a fix."""

    digests: set[str] = field(default_factory=set)
