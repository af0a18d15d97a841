"""Who is asking."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Caller:
    """It holds credentials, so it is never stored or logged."""

    cwd: str
    checkout: str
    env: Mapping[str, str] = field(repr=False)
