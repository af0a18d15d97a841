"""Build click commands from the catalog, each only when it is invoked or listed."""

import functools
from typing import Any

import click

from muscle_client import catalog
from muscle_client.cli import invoke, output, refusals
from muscle_client.cli.contents import CONTENTS, EVERY_DAY
from muscle_client.wire.errors import MuscleError
from muscle_client.wire.version import LOCAL_COMMANDS, VERSION

_HELP = """Review code, prove fixes, and keep a project from making a mistake twice.

`muscle COMMAND --help` has a command's options. Most take --json."""
_THE_REST = "`muscle --help-all` lists every command."
_SHOW_A_JOB = ("diagnosis", "jobs.show")
_TYPES: dict[str, click.ParamType[Any]] = {"integer": click.INT, "number": click.FLOAT}


class Group(click.Group):
    """A command group that prints its help, without failing, when no subcommand is given."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if args or ctx.resilient_parsing else ["--help"])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not args[0].startswith("-") and not ctx.resilient_parsing:
            import difflib

            close = difflib.get_close_matches(args[0], names, n=1)
            if ctx.parent is None and args[0] in refusals.INSTEAD:
                close = [f"muscle {refusals.INSTEAD[args[0]]}"]
            hint = f" Did you mean '{close[0]}'?" if close else ""
            ctx.fail(f"No such command '{args[0]}'.{hint}")
        return super().resolve_command(ctx, args)


class _CatalogGroup(Group):
    prefix = ""

    def list_commands(self, ctx: click.Context) -> list[str]:
        names = {
            name.removeprefix(self.prefix).partition(".")[0]
            for name, entry in catalog.load()["operations"].items()
            if entry["command"] and name.startswith(self.prefix)
        }
        return sorted(names.union(() if self.prefix else LOCAL_COMMANDS))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        path = self.prefix + cmd_name
        if path in LOCAL_COMMANDS:
            from muscle_client.cli import local

            return local.COMMANDS[path]
        if summary := catalog.load()["groups"].get(path):
            group = _CatalogGroup(cmd_name, help=summary)
            group.prefix = path + "."
            return group
        entry = catalog.operation(path)
        if not entry.get("command"):
            return None
        operations = catalog.load()["operations"].items()
        if any(name.startswith(path + ".") and other["command"] for name, other in operations):
            return _CommandWithVerbs(path, _command(path, entry))
        return _command(path, entry)


class _CommandWithVerbs(_CatalogGroup):
    """A command that also has subcommands, as `pack --task TEXT` has `pack list`."""

    def __init__(self, path: str, own: click.Command) -> None:
        super().__init__(
            own.name,
            help=own.help,
            params=own.params,
            invoke_without_command=True,
            subcommand_metavar="| COMMAND [ARGS]...",
        )
        self.prefix, self.own = path + ".", own

    def make_context(
        self,
        info_name: str | None,
        args: list[str],
        parent: click.Context | None = None,
        **extra: Any,
    ) -> click.Context:
        asks_for_help = args[:1] in (["-h"], ["--help"])
        if asks_for_help or extra.get("resilient_parsing"):
            return super().make_context(info_name, args, parent, **extra)
        if not args or args[0].startswith("-"):
            return self.own.make_context(info_name, args, parent, **extra)
        if args[0] not in (verbs := self.list_commands(click.Context(self))):
            raise click.UsageError(
                f"No such command '{args[0]}'. Choose from {', '.join(verbs)}, or pass --task.",
                click.Context(self, parent, info_name),
            )
        return super().make_context(info_name, args, parent, **extra)


class _Root(_CatalogGroup):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        shows_all = ctx.meta.get("help_all", False)
        for heading, names in (CONTENTS if shows_all else EVERY_DAY).items():
            commands = filter(None, (self.get_command(ctx, name) for name in names.split()))
            rows = [(f"{each.name:10}", each.get_short_help_str(200)) for each in commands]
            with formatter.section(heading):
                formatter.write_dl(rows, col_max=10)
        if not shows_all:
            formatter.write_paragraph()
            formatter.write_text(_THE_REST)


def _show_all(ctx: click.Context, param: click.Parameter, is_asked_for: bool) -> None:
    if is_asked_for and not ctx.resilient_parsing:
        ctx.meta["help_all"] = True
        click.echo(ctx.get_help())
        ctx.exit()


def build_root() -> click.Group:
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
    help_all = click.Option(
        ["--help-all"],
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=_show_all,
        help="List every command and exit.",
    )
    root = _Root("muscle", help=_HELP, context_settings=settings, params=[help_all])
    return click.version_option(VERSION, message="muscle %(version)s")(root)


def _command(name: str, entry: dict[str, Any]) -> click.Command:
    params = [param for option in entry["options"] for param in _params(option)]
    short = all("-f" not in param.opts for param in params)
    taken = any(param.name == "output" for param in params)
    flags = ("--output-file", "-O") if taken else ("--output", "-o")
    to_file = flags if entry["job"] or name in (*_SHOW_A_JOB, "lane.export") else ()
    params += output.options(to_file=to_file, short=short, for_ci=name in ("review", *_SHOW_A_JOB))
    params += [_retired(key, advice) for key, advice in entry["retired"].items() if "=" not in key]
    positional = [option for option in entry["options"] if option.get("positional")]
    arguments = [f"{refusals.spelling(option)}: {option['help']}" for option in positional]
    command = refusals.Command(
        name.rpartition(".")[2],
        params=params,
        callback=functools.partial(invoke.run, name),
        help="\n\n".join([entry["help"], *arguments]),
    )
    command.retired = entry["retired"]
    return command


def _params(option: dict[str, Any]) -> list[click.Parameter]:
    name, spellings = option["name"], option.get("flags", [])
    flag = "--" + name.replace("_", "-")
    if option.get("positional"):
        label = refusals.spelling(option)
        usage = label if option.get("required") else f"[{label}]"
        argument = click.Argument([name], required=False, metavar=usage)
        return [argument, click.Option([flag, *spellings, name + invoke.OTHERWISE], hidden=True)]
    kind, metavar = _TYPES.get(option["type"], click.STRING), option.get("metavar")
    if "choices" in option:
        kind = click.Choice(option["choices"], case_sensitive=False)
    elif metavar == "PATH":
        kind = click.Path(readable=False)
    text = option["help"] + (f"  [default: {option['default']}]" if "default" in option else "")
    if option.get("required"):
        text += "  [required]"
    if name == "target":  # People also type the path bare.
        bare = click.Argument(
            [name + invoke.OTHERWISE], required=False, metavar="[PATH]", type=kind
        )
        return [click.Option([flag, *spellings], type=kind, metavar="PATH", help=text), bare]
    if option["type"] == "array":
        return [click.Option([flag, name], multiple=True, metavar=metavar, help=text)]
    if value := option.get("bare"):
        return [click.Option([flag, name], type=kind, is_flag=False, flag_value=value, help=text)]
    if option.get("negatable"):
        pair = f"{flag}/--no-{flag[2:]}"
        return [click.Option([pair, *spellings, name], default=None, help=text)]
    if option["type"] == "boolean":
        return [click.Option([flag, *spellings, name], is_flag=True, help=text)]
    return [click.Option([flag, *spellings, name], type=kind, metavar=metavar, help=text)]


def _retired(name: str, advice: str) -> click.Option:
    flag = "--" + name.replace("_", "-")

    def refuse(ctx: click.Context, param: click.Parameter, value: object) -> None:
        if isinstance(value, str):
            raise MuscleError("USAGE", f"There is no {flag} option.", advice)

    return click.Option(
        [flag], is_flag=False, flag_value="", hidden=True, expose_value=False, callback=refuse
    )
