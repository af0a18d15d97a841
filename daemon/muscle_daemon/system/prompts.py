"""Load the prompts for models. Each is a bundled file, which a user's own copy overrides."""

import functools
import glob
import os

from muscle_client.wire.decoding import read_text
from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.caller import Caller
from muscle_daemon.domain.text import shown_path
from muscle_daemon.system.home import home_of

_LONGEST = 64_000


@functools.cache
def bundled() -> dict[str, str]:
    """Map the name of each prompt that comes with muscle to its path."""
    package = glob.escape(os.path.dirname(os.path.dirname(__file__)))
    paths = glob.glob(os.path.join(package, "*", "prompts", "*.md"))
    return dict(sorted((os.path.basename(path).removesuffix(".md"), path) for path in paths))


class Prompts:
    """Reads each prompt only once, so that a job never sees two versions of the same prompt."""

    def __init__(self, caller: Caller | None) -> None:
        home = home_of(caller) if caller else None
        self.folder = os.path.join(home, "prompts") if home else None
        self._texts: dict[str, str] = {}

    def override(self, name: str) -> str | None:
        path = os.path.join(self.folder or "/nonexistent", f"{name}.md")
        return path if os.path.lexists(path) else None

    def text(self, name: str) -> str:
        if name not in self._texts:
            path = self.override(name) or bundled()[name]
            text = read_text(path, regular=True).replace("\r\n", "\n").strip()
            if not 0 < len(text) <= _LONGEST:
                problem = f"over {_LONGEST:,} characters" if text else "empty"
                message = f"The prompt {shown_path(path)} is {problem}."
                raise MuscleError("INVALID_SETTINGS", message, "Mend it, or delete it to use ours.")
            self._texts[name] = text
        return self._texts[name]


BUNDLED = Prompts(None)
