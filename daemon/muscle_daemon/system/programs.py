"""Find a program on the caller's PATH. Workers use this too, so it loads no library."""

import os
import shutil
from collections.abc import Mapping


def find_program(name: str, env: Mapping[str, str]) -> str | None:
    # A relative entry would pick up a program from inside the repository under review.
    folders = [part for part in env.get("PATH", os.defpath).split(":") if os.path.isabs(part)]
    return shutil.which(name, path=":".join(folders))
