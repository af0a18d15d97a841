"""Score the offline router on labelled tasks, by their words alone: no files, record or model."""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

from muscle_daemon.routing import tiers
from muscle_daemon.routing.cues import TIERS, Tier


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help='JSON lines of {"task": ..., "tier": ...}')
    parser.add_argument("--misses", action="store_true", help="also list the tasks that it missed")
    options = parser.parse_args()
    rows = [(task, tier, tiers.judge(task)) for task, tier in labelled(options.file)]
    right = [tier == judged.tier for _, tier, judged in rows]
    sure = [
        ok
        for ok, row in zip(right, rows, strict=True)
        if row[2].confidence >= tiers.SURE_CONFIDENCE
    ]
    print(f"Accuracy:          {_share(sum(right), len(rows))}")
    print(f"Would ask a model: {_share(len(rows) - len(sure), len(rows))}")
    print(f"Right when sure:   {_share(sum(sure), len(sure))}\n")
    matrix = Counter((tier, judged.tier) for _, tier, judged in rows)
    print(f"{'label / answer':<15}" + "".join(f"{tier:>15}" for tier in TIERS))
    for label in TIERS:
        print(f"{label:<15}" + "".join(f"{matrix[label, tier]:>15}" for tier in TIERS))
    for task, tier, judged in rows:
        if options.misses and tier != judged.tier:
            print(f"{tier} taken for {judged.tier} ({judged.confidence}): {task!r}")


def labelled(path: Path) -> list[tuple[str, Tier]]:
    try:
        lines = path.read_text(encoding="utf-8").split("\n")
    except (OSError, UnicodeError) as error:
        sys.exit(f"Cannot read {path}: {error}")
    found: list[tuple[str, Tier]] = []
    for number, line in enumerate(lines, 1):
        try:
            match json.loads(line):
                case {"task": str(task), "tier": str(tier)} if tier in TIERS:
                    found.append((task, tier))
                    continue
        except ValueError:
            pass
        if line.strip():
            sys.exit(f"{path}:{number} should hold a task, and a tier: {', '.join(TIERS)}.")
    return found


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole}" + (f" ({part / whole:.1%})" if whole else "")


if __name__ == "__main__":
    main()
