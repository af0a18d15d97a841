"""Open a file at a line in the user's editor."""

import contextlib
import os
import shlex
import shutil
import subprocess

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.files import read_or_empty

_WITH_GOTO = ("code", "code-insiders", "codium", "cursor", "windsurf")
_WITH_COLON = ("hx", "helix", "subl", "zed")


def command(path: str, line: int) -> list[str]:
    """Build the editor's command line. `path` is absolute, so it cannot look like an option."""
    chosen = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        words = [chosen] if shutil.which(chosen) else shlex.split(chosen)
    except ValueError:
        words = []
    if not words or not shutil.which(words[0]):
        message = f"The editor `{chosen}` was not found."
        raise MuscleError("NO_EDITOR", message, "Set VISUAL or EDITOR.")
    if not os.path.isfile(path):
        raise MuscleError("TARGET_NOT_FOUND", f"{path} is gone.", "A review closes its findings.")
    name = os.path.basename(words[0])
    if name in _WITH_GOTO:
        return [*words, "--goto", f"{path}:{line}"]
    if name in _WITH_COLON:
        return [*words, f"{path}:{line}"]
    return [*words, f"+{line}", path]


def run(command: list[str], path: str) -> bool:
    """Run the editor and tell whether the file changed. It blocks, so nothing draws meanwhile."""
    before = read_or_empty(path)
    with contextlib.suppress(KeyboardInterrupt):
        subprocess.run(command, check=False)
    return read_or_empty(path) != before
