"""Commands that must work with no daemon, or without starting one."""

import os
import sys
from collections.abc import Callable
from typing import Any

import click

from muscle_client.cli import output
from muscle_client.cli.tree import Group
from muscle_client.client import restore_killed_fixes, working_folder
from muscle_client.link import Link
from muscle_client.wire import control
from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import Project, locate, tracked_state

Action = Callable[..., dict[str, Any]]

daemon = Group("daemon", help="Look at this project's daemon, or start or stop it.")


def _daemon_command(*params: click.Parameter) -> Callable[[Action], Action]:
    def register(action: Action) -> Action:
        def callback(**values: Any) -> None:
            destination = output.Output.take_from(values)
            project = locate(cwd := working_folder("."))
            caller = {"cwd": cwd, "checkout": project.checkout, "env": dict(os.environ)}
            restore_killed_fixes(project, caller, output.notify)
            destination.show(f"daemon.{name}", action(project, **values))

        name, options = action.__name__, [*params, *output.options()]
        command = click.Command(name, params=options, callback=callback, help=action.__doc__)
        daemon.add_command(command)
        return action

    return register


_FORCE = click.Option(["--force"], is_flag=True, help="Kill a daemon that does not answer.")


@_daemon_command()
def status(project: Project) -> dict[str, Any]:
    """Say whether it runs. This starts nothing."""
    return control.observe(project)


@_daemon_command()
def start(project: Project) -> dict[str, Any]:
    """Start it now. Other commands start it when they need it."""
    if not project.has_database() or tracked_state(project, os.environ):
        message = f"{project.home} is not initialised, so each command there has its own daemon."
        raise MuscleError("NOT_INITIALISED", message, "Run `muscle init` first.")
    link = Link(project, os.environ, output.notify, private=False, back_off=False)
    try:
        return link.request("daemon.status", {}, repeatable=True, timeout=30)
    finally:
        link.close()


@_daemon_command(_FORCE)
def stop(project: Project, force: bool) -> dict[str, Any]:
    """Stop it. Running jobs are interrupted, and can be resumed."""
    return control.stop(project, force=force)


@_daemon_command(_FORCE)
def restart(project: Project, force: bool) -> dict[str, Any]:
    """Stop it, then start it."""
    return control.stop(project, force=force) | start(project)


@_daemon_command(
    click.Option(
        ["--lines", "-n"], type=click.IntRange(0), default=50, show_default=True, help="How many."
    )
)
def logs(project: Project, lines: int) -> dict[str, Any]:
    """Print the end of its log."""
    return control.read_log(project, lines)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete muscle's commands.

    For bash or zsh, put `eval "$(muscle completion bash)"` in its start-up file.
    For fish, save the script as ~/.config/fish/completions/muscle.fish.
    """
    from click.shell_completion import get_completion_class

    kind = get_completion_class(shell)
    assert kind is not None
    click.echo(kind(context.find_root().command, {}, "muscle", "_MUSCLE_COMPLETE").source())


@click.command()
@click.option(
    "--few-tools", is_flag=True, help="List only what an agent usually needs, to save its context."
)
def mcp(few_tools: bool) -> None:
    """Serve this project to a coding agent, as MCP tools on standard input and output.

    A host starts it, outside its sandbox. `muscle plugin install` sets that up.
    """
    from muscle_client.mcp import handshake

    unread = handshake.answer(sys.stdin.buffer, sys.stdout.buffer, few=few_tools)
    from muscle_client.mcp.server import serve  # This loads the SDK, so the handshake goes first.

    serve(unread, few=few_tools)


@click.command()
def lsp() -> None:
    """Serve findings to an editor, as a language server on standard input and output."""
    from muscle_client.lsp.server import serve

    serve()


@click.command()
def tui() -> int:
    """Triage findings in the terminal, and follow jobs, Lanes and memory as they change."""
    from muscle_client.tui.app import run

    return run()


@click.command(params=output.options())
@click.option("--output", "-o", "file", metavar="FILE", help="By default, under .muscle/reports/.")
def dashboard(file: str | None, **values: Any) -> None:
    """Write one HTML page of findings over time, rules, Lanes and spend. It needs no server."""
    from muscle_client.cli.dashboard import write

    write(file, as_json=output.Output.take_from(values).as_json)


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def exec_(command: tuple[str, ...]) -> int:
    """Run a command, and shorten its output with the first filter that matches it.

    As in `muscle exec -- pytest -v`. It has your input, environment and signals, and its exit code
    is kept. Each cut is marked, and a last line says where the whole output is.
    """
    from muscle_client.cli import execution

    return execution.run(list(command))


COMMANDS: dict[str, click.Command] = {
    "completion": completion,
    "daemon": daemon,
    "dashboard": dashboard,
    "exec": exec_,
    "lsp": lsp,
    "mcp": mcp,
    "tui": tui,
}
