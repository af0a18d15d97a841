"""Compare `muscle verify` with a project's plain build and tests, on faults and on harmless edits.

The checkout needs its dependencies installed, a passing suite and no uncommitted change.
Each result goes into CHECKOUT.json at once, so a run that is stopped goes on where it was.
docs/reference/quality.md gives the method.
"""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anyio
import click

from muscle_daemon.benchmarks import faults
from muscle_daemon.benchmarks.faults import Fault
from muscle_daemon.fixes import structure
from quality_cases import git
from quality_kit import muscle, read, write

_FAULTS = 60
_HARMLESS = 20
_SECONDS = 30
_DOES_NOTHING = {"py": "len(())", "go": "_ = 0", "ts": "void 0;", "js": "void 0;"}
_MODES = {"verify": (), "quick": ("--quick",)}


@click.command(help=__doc__)
@click.argument("checkout", type=click.Path(path_type=Path, resolve_path=True, exists=True))
@click.option("--code", required=True, multiple=True, help="A git pathspec for the files to edit.")
@click.option("--build", default="true", help="The shell command that builds the project.")
@click.option("--test", required=True, help="The shell command that runs its tests.")
def main(checkout: Path, code: tuple[str, ...], build: str, test: str) -> None:
    saved = checkout.with_name(f"{checkout.name}.json")
    rows: dict[str, Any] = read(saved) if saved.exists() else {}
    paths = faults.eligible_files(git(checkout, "ls-files", "--", *code).splitlines())
    texts = {path: (checkout / path).read_text() for path in paths}
    planted = faults.choose(anyio.run(faults.possible, texts), _FAULTS)
    muscle(checkout, "init", "--non-interactive")
    muscle(checkout, "settings", "set", "checks.timeout_seconds", str(_SECONDS))
    if _suite(checkout, build, test) != "passes":
        raise click.ClickException("The suite fails without any edit.")

    def measure(name: str, path: str, text: str, *, is_a_fault: bool) -> None:
        if name not in rows:
            with _edited(checkout / path, text):
                row: dict[str, Any] = {
                    "is_a_fault": is_a_fault,
                    "suite": _suite(checkout, build, test),
                }
                # Where the suite passes a fault, no verdict on it can be called wrong.
                for mode, options in (
                    _MODES.items() if row["suite"] != "passes" or not is_a_fault else ()
                ):
                    row[mode] = muscle(checkout, "verify", *options)
            rows[name] = row
            write(saved, rows)

    for fault in planted:
        measure(_name(fault), fault.file, fault.planted_in(texts[fault.file]), is_a_fault=True)
    tested = [fault for fault in planted if rows[_name(fault)]["suite"] == "fails"]
    for name, (path, text) in _harmless(tested, texts).items():
        measure(name, path, text, is_a_fault=False)
    muscle(checkout, "daemon", "stop")
    _print(checkout.name, rows)


def _name(fault: Fault) -> str:
    return f"{fault.file}:{fault.line}: {fault.code} at {fault.start}"


def _harmless(tested: list[Fault], texts: dict[str, str]) -> dict[str, tuple[str, str]]:
    """Put a statement that does nothing before some statements that tests are seen to run."""
    parsed = anyio.run(structure.parse, [(f.file, texts[f.file], [[f.line]]) for f in tested])
    edits = {}
    for fault, found in zip(tested, parsed, strict=True):
        text = texts[fault.file]
        for site in found.sites[0][:1]:
            indent = text[text.rfind("\n", 0, site.start) + 1 : site.start]
            if site.function is not None and site.end is None and not indent.strip():
                added = f"{_DOES_NOTHING[fault.file.rpartition('.')[2]]}\n{indent}"
                edited = text[: site.start] + added + text[site.start :]
                edits[f"{fault.file}:{site.line}: harmless"] = fault.file, edited
    names = list(edits)
    spread = {names[n * len(names) // _HARMLESS] for n in range(_HARMLESS)} if names else ()
    return {name: edits[name] for name in names if name in spread}


@contextlib.contextmanager
def _edited(path: Path, text: str) -> Iterator[None]:
    original = path.read_bytes()
    try:
        path.write_text(text)
        yield
    finally:
        path.write_bytes(original)


def _suite(checkout: Path, build: str, test: str) -> str:
    env = {"HOME": str(checkout.parent), "PATH": os.environ["PATH"], "PYTHONDONTWRITEBYTECODE": "1"}
    for command, failure in ((build, "does not build"), (test, "fails")):
        with subprocess.Popen(
            command,
            shell=True,
            cwd=checkout,
            env=env | {"CI": "1"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as process:
            try:
                if process.wait(_SECONDS):
                    return failure
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                return "hangs"
    return "passes"


def _print(name: str, rows: dict[str, Any]) -> None:
    planted = [row for row in rows.values() if row["is_a_fault"]]
    caught = [row for row in planted if row["suite"] != "passes"]
    harmless = [row for row in rows.values() if not row["is_a_fault"]]

    def passed(some: list[Any]) -> list[int]:
        return [sum(row[mode].get("verification") == "passed" for row in some) for mode in _MODES]

    cells = [name, len(planted), len(caught), *passed(caught), len(harmless), *passed(harmless)]
    click.echo("| " + " | ".join(map(str, cells)) + " |")
    for place, row in rows.items():
        for mode in (mode for mode in _MODES if mode in row):
            if (row[mode].get("verification") == "passed") == row["is_a_fault"]:
                click.echo(f"{place}: {mode}: {row[mode].get('reason') or row[mode].get('error')}")


if __name__ == "__main__":
    main()
