"""Find a Ruby project's checks: the interpreter's syntax check, and RSpec or Minitest."""

import glob
import json
import re
from collections.abc import Iterator

from muscle_daemon.domain.evaluation import Counts
from muscle_daemon.languages.tooling import diagnostics, test_results
from muscle_daemon.languages.tooling.test_results import UNLOADABLE
from muscle_daemon.languages.tooling.tool import (
    OUT,
    Output,
    ParsedOutput,
    Selection,
    Tool,
    ToolSite,
    missing,
)

_MOST_PARSED = 2000
_COMPILE = """\
failed = ARGV.reject do |path|
  RubyVM::InstructionSequence.compile_file(path)
rescue SyntaxError => error
  line, cause = error.message.match(/:(\\d+): (.*)/)&.captures
  puts "#{path}:#{line || 1}: error: #{cause || 'syntax error'} [invalid-syntax]"
end
exit failed.empty?
"""
_LOAD_ALL = "files = ARGV.dup; ARGV.replace(['-v']); files.each { |file| require file }"
_ABSENT = (
    r"Bundler::GemNotFound|Could not find (?:gem )?\S+.* in (?:locally|any of)|command not found",
    "Run `bundle install`.",
)
_MINITEST = re.compile(r"(?ms)^([\w:]+[^\n#]*#[^\n]*?) = (?:(?!^[\w:]+#).)*?[\d.]+ s = ([.FES])$")


def detect(site: ToolSite, selection: Selection) -> Iterator[Tool]:
    selection = selection.of("ruby")
    for home in selection.homes(lambda folder: _is_a_project(site, folder)):
        if not (ruby := site.program("ruby")):
            yield from missing("ruby", ["compile", "test"], home, "Install Ruby.")
            continue
        files = [f for f in selection.under(home) if "template" not in f and "fixture" not in f]
        command = [ruby, "-W0", "-e", _COMPILE, "--", *files[:_MOST_PARSED]]
        yield Tool("ruby", "compile", home, command, diagnostics.lines)
        bundle = site.program("bundle") if site.has(home, "Gemfile") else None
        start, narrow = [bundle, "exec"] if bundle else [], selection.tests_seen_from(home)
        if _found(site, home, "spec/**/*_spec.rb"):
            if rspec := "rspec" if bundle else site.program("rspec"):
                options = [
                    "--no-fail-fast",
                    "-f",
                    "progress",
                    "-f",
                    "json",
                    "-o",
                    f"{OUT}/out.json",
                ]
                command = [*start, rspec, *options, *narrow]
                yield Tool("rspec", "test", home, command, _read_rspec, absent=_ABSENT)
            else:
                yield from missing("rspec", ["test"], home, "Run `gem install rspec`.")
        if tests := _found(site, home, "test/**/*_test.rb", "test/**/test_*.rb"):
            wanted = [test for test in tests if test.startswith(tuple(narrow or ["./"]))]
            command = [*start, ruby, "-Ilib", "-Itest", "-e", _LOAD_ALL, "--", *(wanted or tests)]
            yield Tool("minitest", "test", home, command, _read_minitest, absent=_ABSENT)


def _is_a_project(site: ToolSite, folder: str) -> bool:
    return site.has(folder, "Gemfile", "Rakefile", ".rspec") or bool(
        _found(site, folder, "*.gemspec")
    )


def _found(site: ToolSite, home: str, *patterns: str) -> list[str]:
    root = site.path(home)
    paths = (path for each in patterns for path in glob.glob(each, root_dir=root, recursive=True))
    return sorted({f"./{path}" for path in paths})


def _read_rspec(output: Output) -> ParsedOutput:
    parsed, report = ParsedOutput(counts=Counts()), json.loads(output.file("out.json"))
    for case in report["examples"]:
        file, message = case["file_path"], (case.get("exception") or {}).get("message", "")
        name, place = f"{file[2:]}::{case['full_description']}", f"{file}:{case['line_number']}"
        outcome = test_results.outcome_of(case["status"])
        test_results.add(parsed, name, outcome, message, place)
    for message in report.get("messages", []):
        if file := re.search(r"An error occurred while loading (\S+)\.\n", message):
            test_results.add(parsed, file[1] + UNLOADABLE, "failed", message, message)
    return parsed


def _read_minitest(output: Output) -> ParsedOutput:
    parsed = ParsedOutput()
    for name, sign in _MINITEST.findall(output.stdout):
        heading = rf"(?s)(?:Failure|Error):\n{re.escape(name)}(?: \[(.*?)\])?:\n(.*?)\n\n"
        detail = re.search(heading, output.stdout) if sign in "FE" else None
        outcome = test_results.outcome_of({".": "pass", "S": "skip"}.get(sign, "fail"))
        message, trace = (detail[2], detail[1] or detail[2]) if detail else ("", "")
        test_results.add(parsed, name, outcome, message, trace)
    return parsed
