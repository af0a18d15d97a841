"""Forward a coding agent's hook payload to the project's daemon, and print the answer.

It runs on every prompt and edit, so it imports only what the interpreter has loaded anyway, and
the C halves of three modules. Whatever happens it exits 0 in time: 2 would block the agent.
"""

import _json
import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SILENCE = "MUSCLE_NO_HOOKS"
"""This variable turns hooks off. It is set for a host that muscle itself runs as a model."""

_EXIT_AFTER_SECONDS = 1.8
_TIMEOUTS = {"PostToolUse": 1.5, "Stop": 1.5}
_DEFAULT_TIMEOUT = 0.8
_GATE_WAS_LATE = (
    '{"systemMessage": "[muscle] The Stop gate got no answer in time, so it has not checked this '
    'change. Run `muscle review --changed`."}'
)
_BEFORE_A_TURN = ("SessionStart", "UserPromptSubmit")
_PATIENCE_FOR_A_LANE = 1.6
_MAX_PAYLOAD = 600_000
"""Longer payloads are cut, as requests are limited and escaping can make text six times as long."""


class _Decoder:
    """The attributes that the C scanner in `_json` reads from a JSON decoder."""

    strict, object_hook, object_pairs_hook = False, None, None
    parse_float, parse_int, parse_constant = float, int, str


def main(defaults: "dict[str, str] | None" = None) -> None:
    try:
        _signal.signal(_signal.SIGALRM, lambda *_: os._exit(0))
        _signal.setitimer(_signal.ITIMER_REAL, _EXIT_AFTER_SECONDS)
        if sys.argv[1:] in (["-h"], ["--help"]):
            os.write(1, b"Takes a coding agent's hook payload on stdin. See `muscle plugin -h`.\n")
        elif not os.environ.get(SILENCE) and (output := _forward(defaults or {})):
            sys.stdout.buffer.write(output.encode(errors="replace") + b"\n")
            sys.stdout.buffer.flush()
    finally:
        os._exit(0)


def _forward(defaults: "dict[str, str]") -> str:
    started, event_id = time.monotonic(), f"{time.time_ns()}-{os.getpid()}"
    text = "" if os.isatty(0) else sys.stdin.buffer.read().decode("utf-8-sig", "replace").strip()
    payload = {**defaults, **(_parse(text) if text else {})}
    name, tool_input = payload["hook_event_name"], payload.get("tool_input")
    folder = payload.get("cwd") or os.getcwd()
    edited = tool_input.get("file_path") if isinstance(tool_input, dict) else None
    nearest = None
    if isinstance(edited, str):
        nearest = find_state(os.path.dirname(os.path.join(folder, edited)))
    found, session_root = nearest or find_state(folder), os.environ.get("CLAUDE_PROJECT_DIR")
    # The agent may have gone into a repository that is nested in the session's project.
    if not found and session_root and folder.startswith(session_root + "/"):
        found = find_state(session_root)
    if not found:
        return ""
    checkout, state = found
    if defaults or len(text) > _MAX_PAYLOAD or "cwd" not in payload:
        from muscle_hooks import detour

        payload["cwd"] = folder
        text = detour.shortened(payload, _MAX_PAYLOAD)
    deadline = started + _TIMEOUTS.get(name, _DEFAULT_TIMEOUT)
    is_gated = False
    if name == "Stop":
        # Only a daemon that has just answered gets the longer time that a gate needs.
        answer = _ask(state, _request("host.patience", "", checkout), deadline, patient=True)
        if answer and answer["seconds"]:
            is_gated, deadline = True, started + answer["seconds"]
            _signal.setitimer(_signal.ITIMER_REAL, answer["seconds"] + 0.3)
    params = f'"id":"{event_id}","payload":{_json.encode_basestring_ascii(text)},'
    request = _request("host.event", params, checkout)
    if (answer := _ask(state, request, deadline, patient=name in _TIMEOUTS)) is not None:
        return str(answer["output"])
    from muscle_hooks import detour

    # The model's first request should hold an open Lane, so that is worth a daemon's start.
    is_down = time.monotonic() < deadline
    if name in _BEFORE_A_TURN and is_down and os.path.exists(state + "/cache/open-lanes"):
        detour.wake(checkout, state)
        while time.monotonic() < (deadline := started + _PATIENCE_FOR_A_LANE):
            if (answer := _ask(state, request, deadline, patient=True)) is not None:
                return str(answer["output"])
            time.sleep(0.02)
    output = detour.leave(event_id, {"cwd": folder, **payload}, checkout, state)
    return _GATE_WAS_LATE if is_gated else output


def find_state(folder: str) -> "tuple[str, str] | None":
    """Return the checkout and state folder for `folder`, or None if muscle is not set up there.

    This repeats `wire.project.locate`, which is too slow to import.
    """
    folder, above = os.path.realpath(folder), list[str]()
    while not above or folder != above[-1]:
        above.append(folder)
        folder = os.path.dirname(folder)
    # An empty .git is no repository. Codex's sandbox leaves one in each folder that it may write.
    marks = ((path, path + name) for path in above for name in ("/.git", "/.git/HEAD"))
    checkout = next((path for path, mark in marks if os.path.isfile(mark)), None)
    for home in _state_parents(checkout) if checkout else above:
        state = home + "/.muscle"
        if os.path.isfile(state + "/project_memory.db") and not os.path.islink(state):
            trusted = checkout or os.stat(state).st_uid == os.geteuid()
            return (checkout or home, state) if trusted else None
    # A submodule without a project of its own is part of the checkout that holds it.
    git_dir = _first_line(checkout + "/.git") if checkout and checkout != "/" else ""
    if checkout and "/modules/" in git_dir.partition(".git")[2]:
        return find_state(os.path.dirname(checkout))
    return None


def _state_parents(checkout: str) -> "list[str]":
    if not os.path.isfile(checkout + "/.git"):
        return [checkout]
    git_dir = _first_line(checkout + "/.git").removeprefix("gitdir:").strip()
    git_dir = os.path.join(checkout, git_dir)
    common = os.path.realpath(os.path.join(git_dir, _first_line(git_dir + "/commondir")))
    if common.endswith("/.git"):  # A linked worktree's state is in the main checkout.
        return [os.path.dirname(common), common, checkout]
    return [common, checkout]  # A bare repository, or a submodule.


def _first_line(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.readline()).strip()
    except OSError:
        return ""


def _request(method: str, params: str, checkout: str) -> bytes:
    """Build a request. `params` are the members of a JSON object, each followed by a comma."""
    quoted = _json.encode_basestring_ascii
    env = ",".join(f"{quoted(name)}:{quoted(value)}" for name, value in os.environ.items())
    caller = f'{{"cwd":{quoted(checkout)},"env":{{{env}}}}}'
    params = f'{{{params}"caller":{caller}}}'
    return f'{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}\n'.encode()


def _ask(state: str, request: bytes, deadline: float, *, patient: bool) -> "dict[str, Any] | None":
    """Send the request and return its result, or None if no daemon answers in time."""
    status, runtime = os.stat(state), f"/tmp/muscle-{os.geteuid()}"
    stem = f"{runtime}/{status.st_dev:x}-{status.st_ino:x}"
    try:
        # The request holds the caller's keys, so it goes only to a folder that is the caller's.
        folder = os.lstat(runtime)
        if folder.st_uid != os.geteuid() or folder.st_mode != 0o40700:
            return None
        if not patient and not os.path.exists(stem + ".pid"):  # The daemon is still starting.
            return None
        stream = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        try:
            reply = _exchange(stream, stem + ".sock", request, deadline)
        finally:
            stream.close()
    except OSError:
        return None
    return _parse(reply.decode()).get("result")


def _exchange(stream: _socket.socket, path: str, request: bytes, deadline: float) -> bytes:
    stream.setblocking(False)
    while True:  # A full queue fails at once. `wire.connection.dial` is too slow to import.
        try:
            stream.connect(path)
            break
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.01)
    stream.settimeout(max(0.001, deadline - time.monotonic()))
    stream.sendall(request)
    reply = b""
    while not reply.endswith(b"\n"):
        stream.settimeout(max(0.001, deadline - time.monotonic()))
        if not (part := stream.recv(65536)):
            raise ConnectionResetError
        reply += part
    return reply


def _parse(text: str) -> "dict[str, Any]":
    value: dict[str, Any] = _json.make_scanner(_Decoder)(text, 0)[0]  # type: ignore[arg-type]
    return value
