"""Find a Ruby project's checks: the interpreter's syntax check, and RSpec or Minitest."""

import glob
import json
import re
from collections.abc import Iterator

from muscle_daemon.domain.evaluation import Counts
from muscle_daemon.languages import is_test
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
_SPECS = "spec/**/*_spec.rb"
_TESTS = ("test/**/*_test.rb", "test/**/test_*.rb", "test/**/spec_*.rb", "test/**/*_spec.rb")
_RSPEC_OPTIONS = ("--no-fail-fast", "-f", "progress", "-f", "json", "-o", f"{OUT}/out.json")
_LOAD_ALL = "files = ARGV.dup; ARGV.replace(['-v']); files.each { |file| require file }"
_ABSENT = (
    r"Bundler::GemNotFound|Could not find (?:gem )?\S+.* in (?:locally|any of)|command not found",
    "Run `bundle install`.",
)
_TEST_UNIT = re.compile(
    r"(?m)^(\d+) tests, \d+ assertions, (\d+) failures, (\d+) errors, (\d+) pendings, (\d+) omis"
)
_MINITEST = re.compile(r"(?ms)^([\w:]+[^\n#]*#[^\n]*?) = (?:(?!^[\w:]+#).)*?[\d.]+ s = ([.FES])$")


def detect(site: ToolSite, selection: Selection) -> Iterator[Tool]:
    selection = selection.of("ruby")
    homes = selection.homes(lambda folder: _is_a_project(site, folder))
    # A repository of several gems keeps each one's tests in its own folder.
    gems = [f for f in selection.folders() if not is_test(f + "/") and _found(site, f, "*.gemspec")]
    ruby = site.program("ruby")
    if loose := selection.outside(homes):
        if ruby:
            yield from _syntax(ruby, "", loose)
        else:
            yield from missing("ruby", ["compile"], "", "Install Ruby.")
    for home in dict.fromkeys(homes + gems):
        if not ruby:
            yield from missing("ruby", ["compile", "test"], home, "Install Ruby.")
            continue
        if home in homes:
            yield from _syntax(ruby, home, selection.under(home))
        yield from _tests(site, home, ruby, selection.tests_seen_from(home))


def _syntax(ruby: str, home: str, paths: list[str]) -> Iterator[Tool]:
    # A generator's templates are named like Ruby, and hold ERB.
    if files := [path for path in paths if not re.search("template|fixture", path)]:
        command = [ruby, "-W0", "-e", _COMPILE, "--", *files[:_MOST_PARSED]]
        yield Tool("ruby", "compile", home, command, diagnostics.lines)


def _tests(site: ToolSite, home: str, ruby: str, narrow: list[str]) -> Iterator[Tool]:
    bundle = site.program("bundle") if site.has(home, "Gemfile") else None
    start = [bundle, "exec"] if bundle else []
    specs, tests = _found(site, home, _SPECS), _found(site, home, *_TESTS)
    # As with `rails test`, those that need a browser run only if they are asked for.
    tests = [test for test in tests if narrow or not test.startswith("./test/system/")]
    helpers = "".join(site.text(home, name) for name in ("spec/spec_helper.rb", *specs[:1]))
    if "minitest/" in helpers and not site.has(home, ".rspec"):
        specs, tests = [], tests + specs
    if narrow and any(path.startswith(narrow[0]) for path in specs + tests):
        specs, tests = ([p for p in paths if p.startswith(narrow[0])] for paths in (specs, tests))
    else:
        narrow = []  # A helper holds no tests, and may matter to any.
    if specs:
        if rspec := "rspec" if bundle else site.program("rspec"):
            command = [*start, rspec, *_RSPEC_OPTIONS, *narrow]
            yield Tool("rspec", "test", home, command, _read_rspec, absent=_ABSENT)
        else:
            yield from missing("rspec", ["test"], home, "Run `gem install rspec`.")
    if tests:
        command = [*start, ruby, "-Ilib", "-Itest", "-Ispec", "-e", _LOAD_ALL, "--", *tests]
        yield Tool("minitest", "test", home, command, _read_minitest, absent=_ABSENT)


def _is_a_project(site: ToolSite, folder: str) -> bool:
    marks = ("*.gemspec", "spec/*_spec.rb", "test/*_test.rb", "test/test_*.rb")
    return site.has(folder, "Gemfile", "Rakefile", ".rspec") or bool(_found(site, folder, *marks))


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
    parsed = ParsedOutput(counts=Counts())
    if summary := _TEST_UNIT.search(output.stdout):
        ran, failures, errors, pending, omitted = map(int, summary.groups())
        failed, skipped = failures + errors, pending + omitted
        parsed.counts = Counts(passed=ran - failed - skipped, failed=failed, skipped=skipped)
    for name, sign in _MINITEST.findall(output.stdout):
        heading = rf"(?s)(?:Failure|Error):\n{re.escape(name)}(?: \[(.*?)\])?:\n(.*?)\n\n"
        detail = re.search(heading, output.stdout) if sign in "FE" else None
        outcome = test_results.outcome_of({".": "pass", "S": "skip"}.get(sign, "fail"))
        message, trace = (detail[2], detail[1] or detail[2]) if detail else ("", "")
        test_results.add(parsed, name, outcome, message, trace)
    return parsed
