"""Give back what a large job left behind, since a daemon then sits idle for a long time."""

import contextlib
import gc


def release_memory() -> None:
    gc.collect()
    with contextlib.suppress(ImportError, OSError, AttributeError):  # Only glibc has this.
        import ctypes

        ctypes.CDLL(None).malloc_trim(0)
