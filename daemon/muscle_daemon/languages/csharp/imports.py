"""Read the `using` directives of C#."""

import re
from collections.abc import Iterator

from muscle_daemon.languages.modules import STAR, Import

_USING = re.compile(r"using\s+(?:static\s+)?(?:(\w+)\s*=\s*)?(?:global::)?([\w.]+)")


def read_imports(directive: str) -> Iterator[Import]:
    if found := _USING.search(directive):
        namespace, _, name = found[2].rpartition(".")
        yield Import(found[1], namespace, name) if found[1] else Import(STAR, found[2])
