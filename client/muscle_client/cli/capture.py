"""Run a command as the caller's shell would, but buffer its output so that it can be filtered."""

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
"""Output beyond this size is no longer buffered, and is passed on as it arrives."""

_FORWARDED_SIGNALS = (
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGUSR1,
    signal.SIGUSR2,
)
_DRAIN_SECONDS = 0.5


@dataclass
class Stream:
    target: int
    pipe: int | None
    """This is the descriptor that the command's output is read from, or None once it is closed."""
    data: bytearray = field(default_factory=bytearray)
    lost: bool = False

    def flush(self) -> None:
        try:
            while self.data:
                try:
                    del self.data[: os.write(self.target, self.data)]
                except BlockingIOError:
                    select.select([], [self.target], [])
        except OSError as error:  # Closing the pipe gives the command the usual broken pipe.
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
    """This is true once buffering has stopped, because of a signal or the output's size."""

    @property
    def status(self) -> int:
        """The command's exit status as a shell reports it, which is 128 + N for signal N."""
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
            if stream.pipe is not None:  # A background process may still print, so `cat` relays it.
                with contextlib.suppress(OSError):
                    actions = [
                        (os.POSIX_SPAWN_DUP2, stream.pipe, 0),
                        (os.POSIX_SPAWN_DUP2, stream.target, 1),
                    ]
                    os.posix_spawnp("cat", ["cat"], os.environ, file_actions=actions)

    def end(self) -> int:
        """Return the exit status, or die by the command's signal so that a shell loop stops."""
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
        while deadline is None or (time.monotonic() < deadline and _open_streams(held)):
            while arrived:
                held.flowing = True
                # Forwarding a terminal's signal would turn one Ctrl-C into two.
                if not _came_from_the_terminal(number := arrived.pop(0)):
                    child.send_signal(number)
            _pump(held)
            if deadline is None and child.poll() is not None:
                deadline = time.monotonic() + _DRAIN_SECONDS
    held.returncode = child.returncode
    return held


@contextlib.contextmanager
def on_signals(action: Callable[[int], object]) -> Iterator[None]:
    """Call `action` on each forwardable signal, except those already ignored, as under `nohup`."""
    handled = [
        number for number in _FORWARDED_SIGNALS if signal.getsignal(number) != signal.SIG_IGN
    ]
    earlier = [signal.signal(number, lambda got, _: action(got)) for number in handled]
    try:
        yield
    finally:
        for number, handler in zip(handled, earlier, strict=True):
            signal.signal(number, handler)


def _open_streams(held: Held) -> dict[int, Stream]:
    return {stream.pipe: stream for stream in held.streams if stream.pipe is not None}


def _pump(held: Held) -> None:
    streams = _open_streams(held)
    for pipe in select.select(list(streams), [], [], 0.05 if streams else 0.005)[0]:
        if chunk := os.read(pipe, 1 << 20):
            streams[pipe].data += chunk
        else:
            streams[pipe].close()
    held.flowing |= sum(len(stream.data) for stream in held.streams) > MOST_BYTES
    if held.flowing:
        for stream in held.streams:
            stream.flush()


def _came_from_the_terminal(number: int) -> bool:
    """Tell whether the terminal sent this signal to the whole group, so the command has it too."""
    if number not in (signal.SIGINT, signal.SIGQUIT):
        return False
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
