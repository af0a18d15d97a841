"""Decide which coding agent a project uses, and so which files muscle writes for it."""

from collections.abc import Mapping
from typing import get_args

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.text import one_line
from muscle_daemon.system.settings import Platform, Settings

VARIABLE = "MUSCLE_FORCE_PLATFORM"

_INSTRUCTIONS = {"claude-code": "CLAUDE.md", "codex": "AGENTS.md", "opencode": "AGENTS.md"}
_FOLDERS_NOT_READ = {
    "claude-code": (".agents/", ".codex/"),
    "codex": (".claude/",),
    "opencode": (".claude/", ".codex/"),
}


def chosen(settings: Settings, env: Mapping[str, str]) -> str:
    name = env.get(VARIABLE, "").strip().lower() or settings.project.platform
    if name not in get_args(Platform):
        message = f"{VARIABLE} is `{one_line(name, 40)}`, which is no platform."
        hint = f"Choose from {', '.join(get_args(Platform))}, or unset it."
        raise MuscleError("INVALID_SETTINGS", message, hint)
    return name


def instruction_files(platform: str, present: list[str]) -> list[str]:
    """List the instruction files to update: all that are `present`, and the platform's own."""
    own = [_INSTRUCTIONS[platform]] if platform in _INSTRUCTIONS else []
    return list(dict.fromkeys(present + own or _INSTRUCTIONS.values()))


def reads(platform: str, path: str) -> bool:
    return not path.startswith(_FOLDERS_NOT_READ.get(platform, ()))
