"""Find a Rust project's compiler, linter and tests, which Cargo runs."""

import re
from collections.abc import Iterator
from typing import Any

from muscle_daemon.domain.evaluation import Problem, Replacement
from muscle_daemon.domain.globs import folders_above
from muscle_daemon.languages.tooling import diagnostics, test_results
from muscle_daemon.languages.tooling.tool import (
    Output,
    ParsedOutput,
    Selection,
    Tool,
    ToolSite,
    missing,
)


def detect(site: ToolSite, selection: Selection) -> Iterator[Tool]:
    selection = selection.of("rust")
    homes = selection.homes(lambda folder: site.has(folder, "Cargo.toml"))
    if selection.files and not homes:
        yield Tool("cargo", "compile", "", skip=("there is no Cargo.toml", "Run `cargo init`."))
    for home in homes:
        if not (cargo := site.program("cargo")):
            yield from missing("cargo", ["compile", "test"], home, "Install Rust, as with rustup.")
            continue
        # A worktree gets its own build folder, or Cargo's timestamps would reuse the wrong code.
        built = any(site.has(folder, "target") for folder in folders_above(home + "/"))
        keep = site.root in site.homes and (built or "CARGO_TARGET_DIR" in site.env)
        env = {} if keep else {"CARGO_TARGET_DIR": site.cache_for("cargo", home)}
        whole = ["--workspace"] if "[workspace]" in site.text(home, "Cargo.toml") else []
        options, turn = [*whole, "--all-targets", "--message-format=json"], f"cargo {home}"
        check, clippy = [cargo, "check", *options], [cargo, "clippy", *options]
        yield Tool("cargo check", "compile", home, check, read_cargo, env, turn=turn)
        absent = ("no such (sub)?command|is not installed", "Run `rustup component add clippy`.")
        yield Tool("clippy", "lint", home, clippy, read_cargo, env, absent=absent, turn=turn)
        one = re.fullmatch(r"\./tests/([\w-]+)\.rs", selection.seen_from(home))
        test = [cargo, "test", "--no-fail-fast", *(["--test", one[1]] if one else whole)]
        yield Tool(
            "cargo test", "test", home, test, test_results.any_runner, env, turn=turn, is_plain=True
        )


def read_cargo(output: Output) -> ParsedOutput:
    parsed = ParsedOutput()
    for row in diagnostics.values(output.stdout):
        note = row.get("message") if row.get("reason") == "compiler-message" else None
        spans = [span for span in note["spans"] if span["is_primary"]] if note else []
        if note and spans:
            file, first, last = (spans[0][k] for k in ("file_name", "line_start", "line_end"))
            rule, warning = (note.get("code") or {}).get("code"), note["level"] != "error"
            rewrite = next(filter(None, (_rustc_rewrite(c, file) for c in note["children"])), ())
            problem = Problem(file, first, note["message"], rule, warning, last, rewrite)
            parsed.problems.append(problem)
    return parsed


def _rustc_rewrite(child: Any, file: str) -> tuple[Replacement, ...]:
    spans = child["spans"]
    sure = all(
        span.get("suggestion_applicability") == "MachineApplicable" and span["file_name"] == file
        for span in spans
    )
    keys = ("line_start", "column_start", "line_end", "column_end", "suggested_replacement")
    return tuple(Replacement(*map(span.get, keys)) for span in spans if sure)
