"""Ruby's and PHP's rules find their bugs, and leave valid code alone. See `test_rules`."""

import re

import pytest

from muscle_daemon.analyzers import astgrep
from tests.daemon.analyzers import test_rules

SETTINGS = {"rb": ("ruby", "", ""), "php": ("php", "<?php\n", "")}
MODERN = {
    "shop.gemspec": 'Gem::Specification.new { |spec| spec.name = "shop" }\n',
    "cart.rb": """\
Point = Data.define(:x, :y) do
  def moved(by:) = with(x: x + by, y:)
  def pass(*, **, &) = other(*, **, &)
  def all(...) = other(...)
end
case order
in {items: [first, *], total: Integer => total} if total > 0 then first
in [Point(x:), ^limit] | nil then rows.map { _1 * 2 }.each { it&.to_s }
end
config => {user:}
puts <<~TEXT.strip, 1r, ?a, (1..), %i[a b]
  #{user}
TEXT
__END__
<h1>Not code</h1>
""",
    "Cart.php": """\
<?php
declare(strict_types=1);
namespace App;
enum Suit: string { case Hearts = 'H'; const string WILD = 'W'; }
#[Entity(table: 'carts')]
final readonly class Cart {
    public private(set) string $name { get => strtoupper($this->name); }
    public function __construct(private (A&B)|null $owner = new Owner()) {}
    public function all(): never { $f = strlen(...); new Cart()->owner?->{$f}(...$rest, n: 1_0); }
}
""",
}


@pytest.fixture(autouse=True)
def _settings(monkeypatch):
    monkeypatch.setattr(test_rules, "SETTINGS", SETTINGS)


@pytest.mark.long
@pytest.mark.parametrize("suffix", SETTINGS)
def test_bugs_are_found_and_their_twins_are_not(project, suffix):
    test_rules.test_bugs_are_found_and_their_twins_are_not(project, suffix)


@pytest.mark.parametrize("suffix", SETTINGS)
def test_every_rule_has_a_case(suffix):
    rules = set(re.findall(r"(?m)^id: (?!.*-unparsed)(.*)", astgrep.rule_text(suffix)))
    assert len(rules) > 20 and rules == {rule for rule, *_ in test_rules.cases(suffix)}


def test_modern_code_is_read_whole(project):
    project.commit(MODERN)
    report = project.review()
    assert report["issues"] == [] and report["coverage"]["skipped"] == []


@pytest.mark.parametrize("name", ["config.ru", "shop.gemspec", "tasks/db.rake"])
def test_ruby_is_known_by_all_its_extensions(project, name):
    project.commit({name: "load path if File.exists?(path)\n"})
    assert [each["rule"] for each in project.review()["issues"]] == ["ruby-removed-method"]
