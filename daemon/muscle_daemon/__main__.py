"""Run the daemon: `python -m muscle_daemon CHECKOUT STATE LOCK LISTENER [LIFELINE]`."""

import contextlib
import gc
import os
import shutil
import sys

from muscle_client.wire import attempts
from muscle_client.wire.address import Address, address_of
from muscle_client.wire.errors import MuscleError
from muscle_client.wire.files import remove_if_present
from muscle_client.wire.launch import private_address
from muscle_daemon.system import lazy_imports


def main() -> None:
    if len(sys.argv) not in (5, 6):
        sys.exit("Clients start the daemon when they need it. See `muscle daemon --help`.")
    checkout, state = sys.argv[1:3]
    lock, listener, *lifeline = descriptors = [int(number) for number in sys.argv[3:]]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    if not lifeline and os.fork():
        os._exit(0)
    address = private_address(state) if lifeline else address_of(state)
    # A short interval makes a thread that scans text yield to the event loop sooner.
    sys.setswitchinterval(0.001)
    gc.disable()  # Importing makes no garbage, and collecting would take a tenth of the start-up.
    # The library's front loads a schema validator and an HTTP server, and we use neither.
    lazy_imports.skip_init("jsonrpcserver")
    if lifeline:  # A project's daemon loads its code up front, so that no hook waits for it.
        lazy_imports.postpone("muscle_daemon")
    from muscle_daemon.server.daemon import Launch, run

    # A review makes many small objects, and hardly any cycles. So does a private daemon's loading.
    gc.set_threshold(300_000 if lifeline else 50_000)
    gc.enable()
    try:
        run(Launch(checkout, state, address, lock, listener, lifeline[0] if lifeline else None))
    except MuscleError as error:
        attempts.note_failure(address, state, error)
        os._exit(1)
    _clean_up(address, state if lifeline else None)
    os._exit(0)  # Tearing down the interpreter would only keep the client waiting.


def _clean_up(address: Address, throwaway: str | None) -> None:
    from muscle_daemon.system.scratch import remove_tree

    remove_tree(address.scratch)
    with contextlib.suppress(OSError):
        remove_if_present(address.pid_file)
        if not os.path.getsize(address.stderr_file):
            remove_if_present(address.stderr_file)
    if throwaway and not os.path.exists(address.attempt_file):
        shutil.rmtree(throwaway, ignore_errors=True)


if __name__ == "__main__":
    main()
