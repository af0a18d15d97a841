"""Return the memory that a large job used to the system, since a daemon then idles for long."""

import contextlib
import gc


def release_memory() -> None:
    gc.collect()
    with contextlib.suppress(ImportError, OSError, AttributeError):  # Only glibc has this.
        import ctypes

        ctypes.CDLL(None).malloc_trim(0)
