"""Write the files that follow from the daemon's declarations."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from muscle_client.cli.tree import build_root
from muscle_daemon.analyzers import astgrep, ruff
from muscle_daemon.server.catalog import OPERATIONS, for_clients
from muscle_daemon.system import yaml_text
from muscle_daemon.system.settings import FIELDS

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "<!-- Written by scripts/generate. -->"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only say which files are stale")
    check, stale = parser.parse_args().check, []
    for name, make in FILES.items():
        path, text = ROOT / name, make()
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            stale.append(name)
            if not check:
                path.write_text(text, encoding="utf-8")
    if check and stale:
        sys.exit(f"Stale: {', '.join(stale)}. Run scripts/generate.")


def catalog() -> str:
    return json.dumps(for_clients(), indent=1) + "\n"


def index() -> str:
    modules = {name: OPERATIONS[name].handler.__module__ for name in sorted(OPERATIONS)}
    return json.dumps(modules, indent=1) + "\n"


def commands() -> str:
    root = build_root()
    context = click.Context(root, info_name="muscle", terminal_width=100)
    return "\n\n".join(["# Commands", NOTICE, *_pages(root, context)]) + "\n"


def _pages(command: click.Command, context: click.Context) -> Iterator[str]:
    if not isinstance(command, click.Group) or command.invoke_without_command:
        yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```"
    if not isinstance(command, click.Group):
        return
    for name in command.list_commands(context):
        child = command.get_command(context, name)
        assert child is not None
        yield from _pages(child, click.Context(child, context, name))


def settings() -> str:
    """Build the page on settings, keeping the text above the notice, which is not generated."""
    head = (ROOT / "docs/reference/settings.md").read_text(encoding="utf-8").partition(NOTICE)[0]
    rows = [
        (f"`{key}`", f"`{json.dumps(f.default)}`", f.description or "") for key, f in FIELDS.items()
    ]
    return f"{head}{NOTICE}\n\n{_table(('Setting', 'Default', 'Meaning'), rows)}\n"


def rules() -> str:
    groups = {rule["codes"]: rule for rule in ruff.rules().values()}
    rows = [
        (", ".join(codes.split()), r["severity"].lower(), r["why"]) for codes, r in groups.items()
    ]
    parts = ["# Rules", NOTICE, "## Python, from ruff", _table(("Rules", "Severity", "Why"), rows)]
    titles = {
        "py": "Python, our own",
        "ts": "JavaScript and TypeScript",
        "go": "Go",
        "rs": "Rust",
        "java": "Java",
        "cpp": "C and C++",
        "cs": "C#",
        "rb": "Ruby",
        "php": "PHP",
    }
    for suffix, title in titles.items():
        ours = yaml_text.load_all(astgrep.rule_text(suffix))
        rows = [
            (f"`{rule['id']}`", rule["metadata"]["severity"], rule["note"])
            for rule in ours
            if rule["metadata"]["category"] != "coverage"
        ]
        parts += [f"## {title}", _table(("Rule", "Severity", "Why"), rows)]
    return "\n\n".join(parts) + "\n"


def _table(header: tuple[str, str, str], rows: list[tuple[str, str, str]]) -> str:
    lines = [header, ("---",) * 3, *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in lines
    )


# The catalog goes first, because the command reference is built from it.
FILES: dict[str, Callable[[], str]] = {
    "client/muscle_client/catalog.json": catalog,
    "daemon/muscle_daemon/runtime/index.json": index,
    "docs/reference/commands.md": commands,
    "docs/reference/settings.md": settings,
    "docs/reference/rules.md": rules,
}

if __name__ == "__main__":
    main()
