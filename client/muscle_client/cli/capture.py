"""Run a command as the caller's shell would have, and hold back what it prints."""

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NoReturn

MOST_BYTES = 16 * 1024 * 1024
"""Longer output is passed on as it comes."""

_PASSED_ON = (
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGUSR1,
    signal.SIGUSR2,
)
_STRAGGLER_SECONDS = 0.5


@dataclass
class Stream:
    target: int
    pipe: int | None
    """None once nothing more can come."""
    data: bytearray = field(default_factory=bytearray)
    lost: bool = False

    def flush(self) -> None:
        try:
            while self.data:
                try:
                    del self.data[: os.write(self.target, self.data)]
                except BlockingIOError:
                    select.select([], [self.target], [])
        except OSError as error:  # The command learns of it as it would have, by a broken pipe.
            self.data.clear()
            self.close()
            if not isinstance(error, BrokenPipeError):
                self.lost = True
                with contextlib.suppress(OSError):
                    os.write(2, f"muscle: Cannot write the output: {error.strerror}.\n".encode())

    def close(self) -> None:
        if self.pipe is not None:
            os.close(self.pipe)
            self.pipe = None


@dataclass
class Held:
    streams: list[Stream]
    returncode: int = 0
    flowing: bool = False
    """Whether holding back was given up, for a signal or for the output's size."""

    @property
    def status(self) -> int:
        """As a shell reports it."""
        return 128 - self.returncode if self.returncode < 0 else self.returncode

    @property
    def is_filterable(self) -> bool:
        held = [stream.data for stream in self.streams]
        return not self.flowing and any(held) and not any(b"\0" in data for data in held)

    def release(self, instead: list[bytes] | None) -> None:
        for n, stream in enumerate(self.streams):
            if instead is not None:
                stream.data[:] = instead[n]
            stream.flush()
            if stream.pipe is not None:  # What was left running in the background goes on printing.
                with contextlib.suppress(OSError):
                    actions = [
                        (os.POSIX_SPAWN_DUP2, stream.pipe, 0),
                        (os.POSIX_SPAWN_DUP2, stream.target, 1),
                    ]
                    os.posix_spawnp("cat", ["cat"], os.environ, file_actions=actions)

    def end(self) -> int:
        """A shell stops a loop for a command that a signal ended, so we end the same way."""
        if self.returncode < 0:
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            with contextlib.suppress(OSError, ValueError):  # SIGKILL has no handler to reset.
                signal.signal(-self.returncode, signal.SIG_DFL)
            os.kill(os.getpid(), -self.returncode)
        return self.status or int(any(stream.lost for stream in self.streams))


def become(command: list[str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these for itself.
        signal.signal(number, signal.SIG_DFL)
    if not command[0]:
        raise FileNotFoundError(0, "its name is empty")
    os.execvp(command[0], command)


def run(command: list[str]) -> Held:
    # Two streams that go to one place share a pipe, which keeps their order.
    pipes = [os.pipe() for _ in range(1 if os.path.sameopenfile(1, 2) else 2)]
    held = Held([Stream(target, pipe[0]) for target, pipe in enumerate(pipes, 1)])
    arrived: list[int] = []
    with on_signals(arrived.append):
        child = subprocess.Popen(command, stdout=pipes[0][1], stderr=pipes[-1][1], close_fds=False)
        for _, writing in pipes:
            os.close(writing)
        deadline = None
        while deadline is None or (time.monotonic() < deadline and _open(held)):
            while arrived:
                held.flowing = True
                if not _came_from_the_terminal(number := arrived.pop(0)):
                    child.send_signal(number)
            _pump(held)
            if deadline is None and child.poll() is not None:
                deadline = time.monotonic() + _STRAGGLER_SECONDS
    held.returncode = child.returncode
    return held


@contextlib.contextmanager
def on_signals(action: Callable[[int], object]) -> Iterator[None]:
    """Those that the caller ignores, as under `nohup`, stay ignored for the command too."""
    heeded = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
    earlier = [signal.signal(number, lambda got, _: action(got)) for number in heeded]
    try:
        yield
    finally:
        for number, handler in zip(heeded, earlier, strict=True):
            signal.signal(number, handler)


def _open(held: Held) -> dict[int, Stream]:
    return {stream.pipe: stream for stream in held.streams if stream.pipe is not None}


def _pump(held: Held) -> None:
    streams = _open(held)
    for pipe in select.select(list(streams), [], [], 0.05 if streams else 0.005)[0]:
        if chunk := os.read(pipe, 1 << 20):
            streams[pipe].data += chunk
        else:
            streams[pipe].close()
    held.flowing |= sum(len(stream.data) for stream in held.streams) > MOST_BYTES
    for stream in held.streams if held.flowing else ():
        stream.flush()


def _came_from_the_terminal(number: int) -> bool:
    """A terminal signals the whole group. Passing it on would make one Ctrl-C into two."""
    if number not in (signal.SIGINT, signal.SIGQUIT):
        return False
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
