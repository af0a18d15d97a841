"""Make a project's Python import the copy under test, and record which statements it runs."""

import json
import os
from collections.abc import Mapping, Sequence

_SHIM = os.path.join(os.path.dirname(__file__), "shim")


def environment(
    env: Mapping[str, str],
    root: str,
    homes: Sequence[str],
    marks: Mapping[str, Mapping[int, str]] | None = None,
) -> dict[str, str]:
    """Return `env` with a shim that redirects imports from the `homes` checkouts to `root`.

    An editable install would otherwise import a checkout's code. `marks` gives, by file and line, a
    path to create when the statement there runs. Line 0 stands for the whole module.
    """
    others = [home for home in homes if home != root]
    if not others and not marks:
        return dict(env)
    watched = {os.path.join(root, path): lines for path, lines in (marks or {}).items()}
    return {
        **env,
        "MUSCLE_PYTHON_SHIM": json.dumps({"root": root, "homes": others, "marks": watched}),
        "PYTHONPATH": ":".join(filter(None, [_SHIM, env.get("PYTHONPATH")])),
    }
