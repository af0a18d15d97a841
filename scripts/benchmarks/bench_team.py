"""Measure what a team's shared files cost, and how findings follow files that move."""

import argparse
import contextlib
import functools
import itertools
import time
from collections.abc import Iterator

import bench_lessons
from bench_kit import Bench, Figure, timed
from bench_samples import copy_corpus, corpus_of
from muscle_daemon.domain.finding import Finding
from muscle_daemon.memory import dismissals, marks, shared_files
from muscle_daemon.system import yaml_text
from muscle_daemon.team.formats import SharedNote, SharedRule

_SHARED = {"lessons": 200, "rules": 600, "notes": 400, "dismissals": 800}


def suite(bench: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    with _beside(bench, "plain") as plain:
        yield from _shared_files(bench, plain, options)
    with _beside(bench, "many") as many, _beside(bench, "few") as few:
        yield _moves(many, few)


@contextlib.contextmanager
def _beside(bench: Bench, name: str) -> Iterator[Bench]:
    (bench.folder / name).mkdir()
    other = Bench(bench.folder / name, bench.rounds)
    try:
        yield other
    finally:
        other.muscle("daemon", "stop", "--force")


def _shared_files(team: Bench, plain: Bench, options: argparse.Namespace) -> Iterator[Figure]:
    for bench in (plain, team):
        code = copy_corpus(corpus_of(options), bench.root)
    team.muscle("settings", "set", "team.enabled", "true")
    found = [Finding(**each) for each in team.muscle("review")["issues"]]
    rejected = found[::10]
    texts: dict[str, str] = {}
    for name in bench_lessons.rare_calls(code, _SHARED["lessons"]):
        lesson = {"lead": True, "needs": [name], "question": f"Is {name} safe here?"}
        rule: dict[str, object] = {"id": f"check-{name}", "language": "python", "severity": "hint"}
        # Nothing matches, so that both reviews have the same findings to report.
        rule |= {"rule": {"pattern": f"$A.{name}(unsafe=True)"}, "metadata": {"muscle": lesson}}
        texts[f".muscle/rules/check-{name}.yml"] = yaml_text.dump([rule])
    for number in range(_SHARED["rules"]):
        text = shared_files.dump(SharedRule(text=f"Rule {number}", scope=f"d{number % 50}/**"))
        texts[shared_files.name_for(shared_files.RULES, "rule", text)] = text
    for number in range(_SHARED["notes"]):
        text = shared_files.dump(
            SharedNote(category="gotcha", title=f"Note {number}", content="Mind. " * 40)
        )
        texts[shared_files.name_for(shared_files.NOTES, "note", text)] = text
    # Few findings are dismissed, so that the reports are alike. Other dismissed code has changed.
    for number, finding in zip(range(_SHARED["dismissals"]), itertools.cycle(found)):
        gone = {"quote": f"gone({number})"} if number >= len(found) or number % 10 else {}
        name, text = dismissals.file_for(marks.of(finding).model_copy(update=gone), "It is meant.")
        texts[name] = text
    assert len(texts) == sum(_SHARED.values())
    shared_files.write(str(team.root), texts)
    for bench in (plain, team):
        bench.run("git", "add", "-A")
    plain.muscle("review")
    first = timed(lambda: team.muscle("review"))
    print(f"       the first review with them took {first:.1f} s")
    assert team.muscle("review")["coverage"]["dismissed"] >= len(rejected) / 2
    time.sleep(2.5)  # Files changed a moment ago are always read again.
    with_them, without = (functools.partial(each.muscle, "review") for each in (team, plain))
    yield team.compare("unchanged review, 2,000 shared files", 1.2, with_them, without)


def _moves(many: Bench, few: Bench) -> Figure:
    counts, turns = {many: 4000, few: 400}, itertools.count()
    for bench, count in counts.items():
        (bench.root / "at0").mkdir()
        for number in range(count):
            code = f"def f{number}():\n    return lost{number}\n"
            (bench.root / f"at0/m{number}.py").write_text(code)
        bench.muscle("review")

    def move() -> None:
        turn = next(turns)
        for bench in counts:
            (bench.root / f"at{turn}").rename(bench.root / f"at{turn + 1}")

    def review(bench: Bench) -> None:
        report = bench.muscle("review")
        assert len(report["issues"]) == counts[bench] and not report["fixed"]
        assert not any(finding["new"] for finding in report["issues"])

    many.rounds = min(many.rounds, 3)
    both = functools.partial(review, many), functools.partial(review, few)
    return many.compare("moving 4,000 files, against 400", 12, *both, move)
