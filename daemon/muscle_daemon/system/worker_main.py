"""Serve as a worker process: read one pickled call from stdin, and write its results to stdout."""

import importlib
import pickle
import sys
from types import GeneratorType

HEADER_BYTES = 8
"""Each pickled result is preceded by its length, which takes this many bytes."""


def main() -> None:
    module, name, args, kwargs = pickle.load(sys.stdin.buffer)
    result = getattr(importlib.import_module(module), name)(*args, **kwargs)
    for each in result if isinstance(result, GeneratorType) else [result]:
        data = pickle.dumps(each)
        sys.stdout.buffer.writelines([len(data).to_bytes(HEADER_BYTES, "big"), data])
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
