"""Make a project's Python import the copy under test, and record which statements it runs."""

import glob
import json
import os
from collections.abc import Mapping, Sequence
from typing import Literal

from muscle_client.wire.files import read_or_empty
from muscle_daemon.domain.evaluation import Usage

_SHIM = os.path.join(os.path.dirname(__file__), "shim")


Recording = Literal["", "if free", "always"]
Marks = Mapping[str, Mapping[int, str] | Mapping[int | str, str]]


def environment(
    env: Mapping[str, str],
    root: str,
    homes: Sequence[str],
    marks: Marks | None = None,
    out: str | None = None,
    record: Recording = "",
) -> dict[str, str]:
    """Return `env` with a shim that redirects imports from the `homes` checkouts to `root`.

    An editable install would otherwise import a checkout's code. `marks` gives, by file and line or
    `line:column`, a path to create when the code there runs. Line 0 stands for the whole module.
    With `out`, pytest gets muscle's plugin, which leaves its reports in that folder.
    """
    others = [home for home in homes if home != root]
    if not others and not marks and not out:
        return dict(env)
    watched = {os.path.join(root, path): lines for path, lines in (marks or {}).items()}
    orders = {"root": root, "homes": others, "marks": watched, "out": out, "record": record}
    return {
        **env,
        "MUSCLE_PYTHON_SHIM": json.dumps(orders),
        "PYTHONPATH": ":".join(filter(None, [_SHIM, env.get("PYTHONPATH")])),
    }


def usage_in(out: str) -> list[Usage]:
    """Read what each Python process of a run has recorded. Without all of it, none is of use."""
    try:
        reports = glob.glob(f"{glob.escape(out)}/usage-*.json")
        found = [Usage(**json.loads(read_or_empty(path))) for path in reports]
    except ValueError:
        return []
    unbounded = sorted(set(read_or_empty(f"{out}/unbounded").splitlines()))
    every_one = format((1 << len(unbounded)) - 1, "x")
    return [*found, Usage(unbounded, {"": {"0": every_one}})] if found else []


def excused_in(out: str) -> set[str]:
    return set(read_or_empty(f"{out}/excused").splitlines())
