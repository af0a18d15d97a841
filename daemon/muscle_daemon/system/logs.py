"""Set up the daemon's rotating log, in which secrets are masked."""

import contextlib
import logging
import logging.handlers
import os

from muscle_daemon.domain.text import plain
from muscle_daemon.system.masking import mask

_MAX_BYTES = 1_000_000


class _MaskingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return plain(mask(super().format(record)), 20_000)


def start_log(path: str) -> None:
    """Start logging to a file. A failure to write the log never stops the daemon's work."""
    logging.raiseExceptions = False
    handler: logging.Handler = logging.NullHandler()
    with contextlib.suppress(OSError):
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        handler = logging.handlers.RotatingFileHandler(
            path, maxBytes=_MAX_BYTES, backupCount=1, encoding="utf-8"
        )
    handler.setFormatter(_MaskingFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("muscle_daemon").setLevel(logging.INFO)
