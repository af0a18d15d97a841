"""List the names that platforms define for the Python code which they run."""

import re

from muscle_daemon.domain.source import Source

_SPARK = "spark sc sqlContext display displayHTML"
# Each pattern is looked for in a file's path, followed by a line break and its text.
_PLATFORMS = {
    r"(?m)^# (?:Databricks notebook source|COMMAND -{5})|\bdbutils\.": (
        f"{_SPARK} dbutils sql table udf getArgument _sqldf"
    ),
    r"(?m)^# (?:Fabric|Synapse Analytics) notebook source|\b(?:msspark|notebook)utils\.": (
        f"{_SPARK} mssparkutils notebookutils"
    ),
    r"\A.*\.ipynb\n": f"{_SPARK} get_ipython In Out _ __ ___",
    r"(?m)^# ?(?:%%|In\[)|\A.*ipython.*\n|\bget_ipython\(\)": "get_ipython display",
    r"\A.*(?:jupyter|ipython)\w*_config\.py\n|\bc = get_config\(\)": "c get_config load_subconfig",
    r"\A(?:.*/)?conf\.py\n": "tags",
    r"\bsnakemake\.(?:input|output|params|config|wildcards|log|threads)\b": "snakemake",
    r"(?m)^[ \t]*Import\([\"']|\A.*SCons(?:truct|cript)": (
        "Import Export Return env projenv Environment DefaultEnvironment SConscript Glob Default "
        "ARGUMENTS COMMAND_LINE_TARGETS BUILD_TARGETS AlwaysBuild Builder Action Exit"
    ),
    r"\A.*\blit\.[\w.]*cfg\.py\n": "config lit_config",
    r"\A.*qutebrowser/config\.py\n|\bconfig\.load_autoconfig\(": "c config",
    r"\A(?:.*/)?python_scripts/[^/\n]*\n(?s:.*)\bhass\.": "hass data logger output time datetime",
    r"\bgettext\.install\(|\bgettext\.translation\((?s:.{0,2000})\.install\(": "_ ngettext",
    r"(?m)^(?:import|from) (?:machine|micropython|utime)\b": "const micropython",
    r"(?m)^# ?@(?:category|menupath)\b": "currentProgram currentAddress monitor state",
}
_DEFINES_ANY = ("\n# MAGIC %run", "\nglobals().update(")
_KNOWN: dict[tuple[str, str, str], bool] = {}
"""This spares a review from reading again each unchanged file that has an undefined name."""
_MOST_KNOWN = 20_000


def defines(source: Source, name: str) -> bool:
    """Tell whether a platform gives a file this name, or the file defines names as it runs."""
    if (key := (source.path, source.digest, name)) not in _KNOWN:
        if len(_KNOWN) > _MOST_KNOWN:
            _KNOWN.clear()
        _KNOWN[key] = _look(source.path, source.read(), name)
    return _KNOWN.get(key, False)


def _look(path: str, text: str, name: str) -> bool:
    marks = (mark for mark, names in _PLATFORMS.items() if name in names.split())
    return any(re.search(m, f"{path}\n{text}") for m in marks) or any(
        map(text.__contains__, _DEFINES_ANY)
    )
