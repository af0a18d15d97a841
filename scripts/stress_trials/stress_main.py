"""Mistreat daemons that this script starts itself, and exit 1 if muscle breaks a promise."""

import argparse
import contextlib
import random
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import stress_crowd
import stress_disk
import stress_mishaps
from muscle_client.wire.errors import MuscleError
from stress_kit import CannotRunError, Trial

SCENARIOS: dict[str, Callable[[Trial], str]] = {
    "kills": stress_crowd.kills,
    "full-disk": stress_disk.full_disk,
    "moved": stress_mishaps.moved,
    "deleted": stress_mishaps.deleted,
    "frozen": stress_mishaps.frozen,
    "deaf-client": stress_mishaps.deaf_client,
}
_MOST_SHOWN = 10


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/stress", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="chooses the work and when to kill")
    parser.add_argument("--clients", type=_count, default=64, help="in `kills` (default: 64)")
    parser.add_argument("--kills", type=_count, default=100, help="in `kills` (default: 100)")
    parser.add_argument("--only", action="append", choices=SCENARIOS, help="may be repeated")
    # The full disk runs this script again, in a namespace that has a small file system there.
    parser.add_argument("--disk", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it still cleans up.
    if options.disk:
        return stress_disk.inside(_trial(options.disk, options))
    outcomes = [_run(name, options) for name in options.only or SCENARIOS]
    counts = ", ".join(f"{outcomes.count(word)} {word}" for word in dict.fromkeys(outcomes))
    print(f"Seed {options.seed}: {counts}.")
    return int("FAILED" in outcomes)


def _run(name: str, options: argparse.Namespace) -> str:
    started, outcome, detail = time.monotonic(), "passed", "it could not go on"
    with tempfile.TemporaryDirectory(prefix="muscle-stress-") as folder:
        trial = _trial(Path(folder).resolve(), options)
        with contextlib.closing(trial):
            try:
                detail = SCENARIOS[name](trial)
            except CannotRunError as reason:
                outcome, detail = "skipped", str(reason)
            except MuscleError as error:
                trial.broken.append(f"{error.code}: {error.message}")
            except TimeoutError as error:
                trial.broken.append(str(error))
    broken = list(dict.fromkeys(trial.broken))
    outcome = "FAILED" if broken else outcome
    print(f"{outcome:8}{name:12}{time.monotonic() - started:5.0f} s  {detail}", flush=True)
    for promise in broken[:_MOST_SHOWN]:
        print(f"        - {promise}", flush=True)
    if len(broken) > _MOST_SHOWN:
        print(f"        - and {len(broken) - _MOST_SHOWN:,} more", flush=True)
    return outcome


def _trial(folder: Path, options: argparse.Namespace) -> Trial:
    return Trial(folder, options.seed, random.Random(options.seed), options.clients, options.kills)


def _count(text: str) -> int:
    if not text.isdigit() or not 1 <= int(text) <= 1000:
        raise argparse.ArgumentTypeError("it should be a number from 1 to 1000")
    return int(text)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
