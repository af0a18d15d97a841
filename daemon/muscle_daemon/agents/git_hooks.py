"""Install git hooks that review commits. A user's hook is renamed, never edited, and runs first."""

import os
import re
import shlex
from collections.abc import Collection

from pydantic import Field

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError, write_error
from muscle_client.wire.files import read_or_empty, write_atomically
from muscle_client.wire.project import Project, is_within, resolve
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import shown_path
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import bundled

_MARK = "# Written by muscle. `muscle git-hooks uninstall` removes it."
_SUFFIX = ".before-muscle"
_COMMANDS = {
    "pre-commit": "review --staged --automatic --fail-on {level}",
    "post-commit": "review --commit HEAD --automatic --shadow",
}
_OPENING = """\
#!/bin/sh
{mark}
if [ -x "$0{suffix}" ]; then
    "$0{suffix}" "$@" || exit
fi
muscle={program}
[ -x "$muscle" ] || muscle=$(command -v muscle) || exit 0
"""
_ENDINGS = {
    # Only a finding blocks a commit. A disabled project is silent. Other errors are shown, and so
    # is a submodule whose change was passed over.
    "pre-commit": """\
report=$("$muscle" {command} 2>&1)
case $? in
{passed}
1) printf '%s\\n' "$report" "To commit anyway, use --no-verify." >&2 && exit 1 ;;
*) printf '%s\\n' "$report" >&2 ;;
esac
""",
    "post-commit": '"$muscle" {command} >/dev/null 2>&1 </dev/null\nexit 0\n',
}
_PASSED = """\
0) printf '%s\\n' "$report" | grep 'was not reviewed' >&2 || true ;;
4) ;;"""
_PASSED_AS_RELEASED = "0 | 4) ;;"
_USES_OWN_NAME = re.compile(r"basename\W+\$\{?0|\$\{0##|basename\((\$0|sys\.argv|__file__)")


class Hooks(Record):
    installed: list[str]
    removed: list[str]
    kept: list[str] = Field(description="Your own hooks, which run first.")
    restored: list[str] = Field(default=[], description="Your own hooks, back in their place.")
    warnings: list[str]


async def install(request: Request, wanted: Collection[str], level: str) -> Hooks:
    """Install the `wanted` git hooks, and remove muscle's other ones."""
    project = request.project
    if project.common_dir is None:
        message = "Git hooks need a repository, and this is none."
        raise MuscleError("NOT_A_REPOSITORY", message, "Run `git init`.")
    folder = os.path.join(project.common_dir, "hooks")
    result = Hooks(installed=[], removed=[], kept=[], warnings=[])
    if wanted:
        configured = await request.git.line("rev-parse", "--git-path", "hooks")
        used = resolve(project.checkout, configured or folder)
        if not is_within(used, project.common_dir) or used != folder:
            message = f"git takes its hooks from {shown_path(used)}, which others may share."
            raise _conflict_error(message, wanted, level)
    for name in wanted:
        path = os.path.join(folder, name)
        if not _is_ours(path) and os.path.lexists(path) and os.path.lexists(path + _SUFFIX):
            message = f"Both {shown_path(path)} and {name}{_SUFFIX} are hooks of your own."
            hint = "Delete the one that is out of date."
            raise MuscleError("HOOK_CONFLICT", message, hint, EXIT_REFUSED)
        if _is_ours(path) and _was_edited(path, name):
            message = f"You have edited the {name} hook that muscle wrote."
            hint = f"Move your lines to {name}{_SUFFIX}, which runs first, and delete the hook."
            raise MuscleError("HOOK_CONFLICT", message, hint, EXIT_REFUSED)
        if _USES_OWN_NAME.search(read_or_empty(path)):
            message = f"Your {name} hook goes by its own name, so it cannot be renamed."
            raise _conflict_error(message, wanted, level)
    try:
        for name in wanted:
            _write_hook(os.path.join(folder, name), level, result)
        _remove_hooks(folder, [name for name in _COMMANDS if name not in wanted], result)
    except OSError as error:
        raise write_error(error, folder) from error
    return result


def remove(project: Project, warnings: list[str] | None = None) -> list[str]:
    """Remove muscle's unedited git hooks for `muscle uninstall`. This may raise OSError."""
    result = Hooks(installed=[], removed=[], kept=[], warnings=[])
    if project.common_dir:
        _remove_hooks(os.path.join(project.common_dir, "hooks"), list(_COMMANDS), result)
    if warnings is not None:
        warnings += result.warnings
    return result.removed


def _script(name: str, program: str, level: str, passed: str = _PASSED) -> str:
    opening = _OPENING.format(mark=_MARK, suffix=_SUFFIX, program=program)
    return opening + _ENDINGS[name].format(
        command=_COMMANDS[name].format(level=level), passed=passed
    )


def _was_edited(path: str, name: str) -> bool:
    scripts = (_script(name, "PROGRAM", "LEVEL", each) for each in (_PASSED, _PASSED_AS_RELEASED))
    pattern = "|".join(map(re.escape, scripts)).replace("PROGRAM", ".+").replace("LEVEL", r"\w+")
    return not re.fullmatch(pattern, read_or_empty(path))


def _write_hook(path: str, level: str, result: Hooks) -> None:
    name, program = os.path.basename(path), shlex.quote(bundled.locate("muscle") or "muscle")
    script = _script(name, program, level)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if os.path.lexists(path) and not _is_ours(path):
        os.link(path, path + _SUFFIX, follow_symlinks=False)  # Unlike a rename, leaves no gap.
    write_atomically(path, os.fsencode(script), 0o755)
    result.installed.append(name)
    if os.path.lexists(path + _SUFFIX):
        result.kept.append(name + _SUFFIX)


def _remove_hooks(folder: str, names: list[str], result: Hooks) -> None:
    for name in names:
        path = os.path.join(folder, name)
        # The pre-commit framework moves a hook that it finds to this name, and goes on calling it.
        ours = next(filter(_is_ours, (path, path + ".legacy")), None)
        if ours and _was_edited(ours, name):
            result.warnings.append(
                f"You have edited {shown_path(ours)}, so it stays. Take muscle's lines out of it."
            )
            continue
        if ours and os.path.lexists(path + _SUFFIX):
            os.rename(path + _SUFFIX, ours)
            result.restored.append(name)
        elif ours:
            os.unlink(ours)
        elif os.path.lexists(path + _SUFFIX):
            result.warnings.append(
                f"Another {name} hook has taken the place of ours, so {name}{_SUFFIX} was left."
            )
        if ours:
            result.removed.append(name)


def _is_ours(path: str) -> bool:
    return not os.path.islink(path) and _MARK in read_or_empty(path)[:200]


def _conflict_error(message: str, wanted: Collection[str], level: str) -> MuscleError:
    lines = (
        f"`muscle {_COMMANDS[name].format(level=level)}` to your {name} hook" for name in wanted
    )
    return MuscleError("HOOK_CONFLICT", message, f"Add {', and '.join(lines)}.", EXIT_REFUSED)
