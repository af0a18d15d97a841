"""Fill up a real file system that holds both the project and the daemon's own files."""

import contextlib
import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from muscle_client.wire.address import runtime_folder, secure_folder
from muscle_client.wire.errors import MuscleError
from stress_kit import MUSCLE, PATIENCE, CannotRunError, Trial, kill, wait_for

_NAMESPACE = ["unshare", "--user", "--mount", "--map-current-user", "--keep-caps", "sh", "-ec"]
_MOUNT = (
    'mount -t tmpfs -o size=16m none "$1"; mkdir -m 700 "$1/run"; mount --bind "$1/run" "$2"; '
    'shift 2; exec "$@"'
)


def full_disk(trial: Trial) -> str:
    if not shutil.which("unshare"):
        raise CannotRunError("it needs Linux's `unshare`, to mount a small file system")
    secure_folder(runtime_folder())
    mounted = [*_NAMESPACE, _MOUNT, "sh", str(trial.folder), runtime_folder()]
    if (probe := subprocess.run([*mounted, "true"], capture_output=True, text=True)).returncode:
        raise CannotRunError(f"no small file system can be mounted here: {probe.stderr.strip()}")
    again = [str(Path(__file__).with_name("stress_main.py")), "--seed", str(trial.seed)]
    command = [*mounted, sys.executable, *again, "--disk", str(trial.folder)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=5 * PATIENCE)
    except subprocess.TimeoutExpired:
        raise TimeoutError("it hung on the full disk") from None
    if done.returncode:
        trial.broken.append(f"it ended in {done.stderr[-400:]}")
        return "it could not go on"
    detail, *broken = json.loads(done.stdout)
    trial.broken += broken
    return str(detail)


def inside(trial: Trial) -> int:
    """Run the scenario inside the mount namespace, printing its result as JSON for `full_disk`."""
    try:
        detail = _fill_and_free(trial)
    finally:
        for pid in trial.daemons():
            kill(pid)
    print(json.dumps([detail, *trial.broken]))
    return 0


def _fill_and_free(trial: Trial) -> str:
    trial.set_up()
    trial.call("lane.create", role="build", lane="one", objective="Go on.")
    acknowledged: list[str] = []
    refused: Counter[str] = Counter()
    filler = trial.folder / "filler"

    def attempt(method: str, **params: object) -> bool:
        try:
            trial.call(method, **params)
        except MuscleError as error:
            refused[error.code] += 1
            said = f"`{method}` was told {error.code}: {error.message}"
            trial.require(error.code == "DISK_FULL", said)
            return False
        return True

    def write_until_refused(stage: str) -> None:
        for number in range(2000):
            title, words = f"{stage} {number}", "word " * trial.chance.randrange(4000)
            if not attempt("notes.add", category="gotcha", title=title, content=words):
                break
            acknowledged.append(title)
        else:
            trial.broken.append("no write was ever refused")
        attempt("lane.save", role="build", lane="one", completed=[stage])
        attempt("review")
        attempt("backups.create")
        attempt("settings.set", key="review.severity", value="high")
        for event in ("SessionStart", "Stop"):
            trial.hook(event, stage)

    _fill(filler, spare=trial.chance.randint(200_000, 600_000))
    write_until_refused("filling")
    _fill(filler, spare=0)
    write_until_refused("full")
    trial.require(attempt("notes.list"), "notes cannot be read while the disk is full")
    killed = {pid for pid in trial.daemons() if kill(pid)}
    wait_for("the killed daemon to go", lambda: killed.isdisjoint(trial.daemons()))
    _fill(filler, spare=0)
    write_until_refused("killed")
    filler.unlink()
    started = trial.run(MUSCLE, "daemon", "start")
    trial.require(not started.returncode, f"with room again, it did not start: {started.stderr}")
    with trial.client() as client:
        acknowledged.append(trial.add_note(client, "with room again"))
    trial.require(trial.call("review")["stored"], "with room again, a review was not stored")
    trial.require_clean_end()
    trial.require_notes(acknowledged)
    return f"{len(acknowledged)} notes kept, {refused.total()} requests refused as DISK_FULL"


def _fill(path: Path, spare: int) -> None:
    with path.open("ab", buffering=0) as file:
        with contextlib.suppress(OSError):
            while True:
                file.write(bytes(65536))
        file.truncate(path.stat().st_size - spare)
