"""Read the `using` directives of C#, and find the files of the namespaces that they name."""

import posixpath
import re
from collections.abc import Iterator

from muscle_daemon.languages.modules import OWN_FOLDER, STAR, Import, ProjectFiles

_USING = re.compile(r"using\s+(?:static\s+)?(?:(\w+)\s*=\s*)?(?:global::)?([\w.]+)")


def read_imports(directive: str) -> Iterator[Import]:
    if directive.startswith("namespace"):
        yield Import(STAR, OWN_FOLDER)
    elif found := _USING.search(directive):
        namespace, _, name = found[2].rpartition(".")
        yield Import(found[1], namespace, name) if found[1] else Import(STAR, found[2])


def locate(files: ProjectFiles, importer: str, module: str) -> list[str]:
    """List a namespace's files. By custom, `A.B.C` is in `A/B/C`, `A.B/C` or `A.B.C`."""
    if module == OWN_FOLDER:
        return files.inside(posixpath.dirname(importer), ".cs")
    names = module.split(".")
    tails = ("/".join([".".join(names[:n]), *names[n:]]) for n in range(1, len(names) + 1))
    return [
        path
        for tail in tails
        for path in (
            *files.ending(f"{tail}.cs"),  # `using static` names a class.
            *(each for at in files.folders_ending(tail) for each in files.inside(at, ".cs")),
        )
    ]
