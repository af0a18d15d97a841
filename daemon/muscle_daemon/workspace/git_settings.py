"""Overrule the git settings that change what git prints, or make it run other programs.

Settings that say what a checkout holds, such as line ends, filters and ignore files, still apply.
`git_environment` in the wire does the same for environment variables.
"""

import os
from collections.abc import Sequence

_SETTINGS = (
    # These would start programs, or write to the repository.
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    # A command's own colour setting wins over `color.ui`.
    *(f"color.{name}=false" for name in ("ui", "diff", "grep", "status", "push", "transport")),
    "column.ui=never",
    "core.abbrev=auto",
    "core.bigFileThreshold=512m",
    "core.quotePath=true",
    "diff.algorithm=myers",
    "diff.autoRefreshIndex=true",
    "diff.context=3",
    "diff.dstPrefix=b/",
    "diff.ignoreSubmodules=untracked",
    "diff.indentHeuristic=true",
    "diff.interHunkContext=0",
    "diff.mnemonicPrefix=false",
    "diff.noprefix=false",
    f"diff.orderFile={os.devnull}",
    "diff.relative=false",
    "diff.renameLimit=1000",
    "diff.renames=true",
    "diff.srcPrefix=a/",
    "diff.submodule=short",
    "diff.suppressBlankEmpty=false",
    "format.pretty=medium",
    "grep.column=false",
    "grep.extendedRegexp=false",
    "grep.fullName=false",
    "grep.lineNumber=false",
    "grep.patternType=default",
    "i18n.commitEncoding=UTF-8",
    "i18n.logOutputEncoding=UTF-8",
    "init.defaultObjectFormat=sha1",
    "log.abbrevCommit=false",
    "log.date=default",
    "log.decorate=false",
    "log.follow=false",
    "log.mailmap=true",
    "log.showRoot=true",
    "log.showSignature=false",
    "status.branch=false",
    "status.relativePaths=false",
    "status.renames=true",
    "status.short=false",
    "status.showStash=false",
    "status.showUntrackedFiles=normal",
    "status.submoduleSummary=false",
)
OVERRIDES = tuple(word for setting in _SETTINGS for word in ("-c", setting))

# No value of a setting switches these off.
_NO_DRIVERS = ("--no-ext-diff", "--no-textconv")
_OPTIONS = {
    "blame": ("--no-textconv", "--no-ignore-revs-file"),
    "diff": _NO_DRIVERS,
    "log": (*_NO_DRIVERS, "--no-notes"),
    "show": (*_NO_DRIVERS, "--no-notes"),
}


def with_plain_output(arguments: Sequence[str]) -> list[str]:
    """Add the options that keep a command from using the user's diff drivers and notes."""
    at = 0
    while arguments[at] in ("-c", "-C"):
        at += 2
    return [*arguments[: at + 1], *_OPTIONS.get(arguments[at], ()), *arguments[at + 1 :]]
