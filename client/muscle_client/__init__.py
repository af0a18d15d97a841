"""The clients of muscle's daemon, starting with the Python API, `Client`.

`client` sends requests through `link`, which uses `wire` to find or start the project's daemon.
`cli`, `mcp`, `lsp` and `tui` are built on `Client`, and `render` and `dashboard` display results.
"""

import importlib
from typing import TYPE_CHECKING, Any

from muscle_client.wire.errors import MuscleError
from muscle_client.wire.version import VERSION as __version__

if TYPE_CHECKING:
    from muscle_client.client import Client

__all__ = ["Client", "MuscleError", "__version__"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that importing the wire alone stays cheap.
    if name == "Client":
        return importlib.import_module("muscle_client.client").Client
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
