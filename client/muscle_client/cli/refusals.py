"""Reject bad command lines before the daemon is asked, and reword the daemon's param errors."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import click

from muscle_client.wire.errors import MuscleError

# An option with one of these metavars may be repeated, as after an alias, and the last one wins.
_OVERRIDABLE = ("AMOUNT", "FILE", "REF", "REV", "TIME", "TOKENS", "WHEN")

_PARAM = r"`(\w+)(?:\.[^`]*)?`(?:: (?:Input|String|List)(?= should)|(?=: | holds a character))"

INSTEAD = {
    "bye": "lane close",
    "cancel": "jobs cancel",
    "config": "settings",
    "fix": "review --mode auto-fix",
    "help": "--help",
    "pressure": "review --mode pressure",
    "rescue": "lifeline",
    "result": "jobs show",
    "save": "lane save",
    "setup": "init",
    "version": "--version",
}
"""This maps the plugin's skill names, and other words that people try, to the real commands."""


class Command(click.Command):
    """A command that rejects a repeated text option, where click would keep only the last value."""

    retired: Mapping[str, str] = {}

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.parent and ctx.parent.info_name == "lane":
            args = _without_lane_word(args)
        if not ctx.resilient_parsing:
            given, _, order = self.make_parser(ctx).parse_args(list(args))
            for param, times in Counter(order).items():
                if isinstance(param, click.Option):
                    self._check(ctx, param, given.get(param.name or ""), times)
        return super().parse_args(ctx, args)

    def _check(self, ctx: click.Context, option: click.Option, value: object, times: int) -> None:
        flag = option.opts[0]
        if advice := self.retired.get(f"{option.name}={value}".lower()):
            raise MuscleError("USAGE", f"There is no {flag} {value}.", advice)
        is_text = option.type is click.STRING or isinstance(option.type, click.Path)
        if times > 1 and is_text and not option.multiple and option.metavar not in _OVERRIDABLE:
            ctx.fail(f"{flag} was given {times} times, and takes one value.")


def _without_lane_word(args: list[str]) -> list[str]:
    """Drop the word "Lane" from unquoted arguments such as `strategy Lane A`."""
    has_word = len(args) > 2 and args[1].lower() == "lane"
    has_word = has_word and not any(word.startswith("-") for word in args[:3])
    return [args[0], *args[2:]] if has_word else args


def spelling(option: Mapping[str, Any]) -> str:
    """Spell a catalog param as `--help` shows it."""
    if option.get("positional"):
        return str(option.get("metavar", option["name"].upper()))
    return "--" + str(option["name"]).replace("_", "-")


def as_typed(error: MuscleError, options: Sequence[Mapping[str, Any]]) -> MuscleError:
    """Reword an error from the daemon so that it names a param as the user typed it."""
    named = re.match(_PARAM, error.message)
    option = next((each for each in options if named and each["name"] == named[1]), None)
    if error.code == "INVALID_PARAMS" and named and option:
        error.message = spelling(option) + error.message[named.end() :]
    return error
