"""`verify` with the real RSpec, Minitest, Bundler and PHPUnit."""

import pytest

pytestmark = pytest.mark.slow

CART = """\
# frozen_string_literal: true

module Shop
  class Cart
    LIMIT = 100

    def total(prices)
      return 0 if prices.empty?

      prices.sum { |price| price * 1 }
    rescue TypeError
      -1
    end

    def label = "cart"

    def hook; end

    def receipt(name)
      <<~TEXT
        Dear #{name}
      TEXT
    end

    def discount(sum)
      sum - 5
    end

    def postage(sum)
      sum + 7
    end

    def tip(sum) = sum + 2
  end
end
__END__
data
"""
SPEC = """\
require "cart"

RSpec.describe Shop::Cart do
  it("adds") { expect(subject.total([1, 2])).to eq 3 }
  it("has words") { expect(subject.label + subject.receipt("A")).to start_with "cartDear A" }
  it("has a hook") { expect(subject.hook).to be_nil }
  it "posts" do
    pending "later"
    expect(subject.postage(1)).to eq 0
  end
end
"""
MINITEST = """\
require "minitest/autorun"
require "cart"

class CartTest < Minitest::Test
  def cart = Shop::Cart.new
  def test_adds = assert_equal(3, cart.total([1, 2]))
  def test_has_words = assert_match(/cartDear A/, cart.label + cart.receipt("A"))
  def test_has_a_hook = assert_nil(cart.hook)

  def test_posts
    cart.postage(1)
    skip "later"
  end
end
"""
RUBY_EDITS = [
    ("price * 1", "1 * price", "passed"),
    ('= "cart"', '= "ca" + "rt"', "passed"),
    ("def hook; end", "def hook(*); end", "passed"),
    ("Dear #{name}", "Dear #{name.to_s}", "passed"),
    ("LIMIT = 100", "LIMIT = 10 * 10", "passed"),
    ("price * 1", "price * 2", "failed"),
    ("return 0", "return 1", "unverified"),
    ("      -1", "      -2", "unverified"),
    ("sum - 5", "sum + 5", "unverified"),
    ("      sum - 5\n", "", "unverified"),
    ("sum + 2", "sum - 2", "unverified"),
    ("sum + 7", "sum + 8", "unverified"),
]
PHP_CART = """\
<?php

declare(strict_types=1);

namespace Shop;

use TypeError;

final class Cart
{
    const LIMIT = 100;

    public function total(array $prices): int
    {
        switch (count($prices)) {
            case 0:
                return 0;
            default:
                return array_sum(array_map(fn ($price) => $price * 1, $prices));
        }
    }

    public function hook(): void
    {
    }

    public function discount(int $sum)
    {
        return $sum - 5;
    }

    public function postage(int $sum): int
    {
        return $sum + 7;
    }

    public function tip(): callable
    {
        return fn ($sum) => $sum + 2;
    }
}
?>
"""
PHPUNIT = """\
<?php
class CartTest extends PHPUnit\\Framework\\TestCase {
    public function testAdds() {
        $cart = new Shop\\Cart();
        $cart->hook();
        $this->assertSame(3, $cart->total([1, 2]));
        $this->assertIsCallable($cart->tip());
    }
    public function testShows() {
        $this->expectOutputRegex('/Total/');
        $sum = 3;
        require 'src/page.phtml';
    }
    public function testPosts() {
        (new Shop\\Cart())->postage(1);
        $this->markTestIncomplete('later');
    }
}
"""
PHP_EDITS = [
    ("$price * 1", "1 * $price", "passed"),
    ("hook()", "hook(int $times = 1)", "passed"),
    ("LIMIT = 100", "LIMIT = 10 * 10", "passed"),
    ("$price * 1", "$price * 2", "failed"),
    ("return 0", "return 1", "unverified"),
    ("$sum - 5", "$sum + 5", "unverified"),
    ("        return $sum - 5;\n", "", "unverified"),
    ("$sum + 2", "$sum - 2", "unverified"),
    ("$sum + 7", "$sum + 8", "unverified"),
]
PAGE = "<h1>Total</h1>\n<?php if ($sum > 9): ?>\n  <b>Much: <?= $sum ?></b>\n<?php endif ?>\n"
PHP = {
    "phpunit.xml": '<phpunit bootstrap="src/Cart.php"><testsuites><testsuite name="all">'
    "<directory>tests</directory></testsuite></testsuites></phpunit>",
    "src/Cart.php": PHP_CART,
    "src/page.phtml": PAGE,
    "tests/CartTest.php": PHPUNIT,
}
STATUSES = {"passed": 0, "failed": 1, "unverified": 3}


def check_edits(project, path, text, edits):
    for old, new, verdict in edits:
        assert old in text
        project.write(path, text.replace(old, new))
        project.run("verify", status=STATUSES[verdict])


@pytest.mark.parametrize(
    ("program", "files"),
    [
        ("rspec", {"shop.gemspec": "", "spec/cart_spec.rb": SPEC}),
        ("ruby", {"Rakefile": "", "test/cart_test.rb": MINITEST}),
    ],
)
def test_only_ruby_that_a_passing_test_runs_is_passed(project, needs, program, files):
    needs(program)
    project.commit(files | {"lib/cart.rb": CART})
    check_edits(project, "lib/cart.rb", CART, RUBY_EDITS)


def test_only_php_that_a_passing_test_runs_is_passed(project, needs):
    needs("phpunit")
    project.commit(PHP)
    check_edits(project, "src/Cart.php", PHP_CART, PHP_EDITS)


def test_a_phpunit_from_outside_gets_the_autoloader(project, needs):
    needs("phpunit")
    settings = PHP["phpunit.xml"].replace(' bootstrap="src/Cart.php"', "")
    project.commit(PHP | {"phpunit.xml": settings, "composer.json": "{}", ".gitignore": "vendor"})
    project.write("vendor/autoload.php", "<?php require __DIR__ . '/../src/Cart.php';")
    check_edits(project, "src/Cart.php", PHP_CART, [PHP_EDITS[0], PHP_EDITS[3]])


def test_a_suite_that_once_could_not_start_excuses_no_later_fault(project, needs):
    needs("phpunit")
    outage = project.write(project.home / "outage", "")
    start = f"<?php if (file_exists('{outage}')) exit(2); require 'src/Cart.php';"
    settings = PHP["phpunit.xml"].replace("src/Cart.php", "start.php")
    project.commit(PHP | {"phpunit.xml": settings, "start.php": start})
    check_edits(project, "src/Cart.php", PHP_CART, [("$price * 1", "$price * 2", "unverified")])
    outage.unlink()
    check_edits(project, "src/Cart.php", PHP_CART, [("$price * 1", "$price * 2", "failed")])


def test_a_template_passes_only_with_proof(project, needs):
    needs("phpunit")
    project.commit(PHP)
    edits = [("Much", "Little", "unverified"), ("Total", "Sum", "failed")]
    check_edits(project, "src/page.phtml", PAGE, edits)
    project.write("src/page.phtml", PAGE.replace("<?= $sum", "<?= -$sum"))
    assert "template at src/page.phtml:3" in project.json("verify", status=3)["reason"]
    project.commit({"src/page.phtml": PAGE.replace("Total", "Sum")})
    project.write("src/page.phtml", PAGE)
    assert project.json("verify")["proven"]


@pytest.mark.parametrize(
    ("gem", "tests"),
    [
        ("rspec", {"spec/cart_spec.rb": SPEC}),
        ("minitest", {"test/cart_test.rb": MINITEST}),
        ("minitest", {"spec/cart_spec.rb": MINITEST}),
        ("minitest", {"test/spec_cart.rb": MINITEST}),
    ],
)
def test_bundler_runs_the_tests(project, needs, gem, tests):
    needs("bundle", "rspec")
    project.commit(tests | {"Gemfile": f'gem "{gem}"\n', "lib/cart.rb": CART})
    (run,) = [each for each in project.json("check")["checks"] if each["name"] == gem]
    assert run["tests"] == {"passed": 3, "failed": 0, "skipped": 1}
    check_edits(project, "lib/cart.rb", CART, [RUBY_EDITS[0], *RUBY_EDITS[5:7]])


def test_a_bundle_that_is_not_installed_verifies_nothing(project, needs):
    needs("bundle")
    gems = 'gem "minitest"\ngem "only-in-this-test"\n'
    project.commit({"Gemfile": gems, "lib/cart.rb": CART, "test/cart_test.rb": MINITEST})
    assert "bundle install" in project.run("check").stdout
    check_edits(project, "lib/cart.rb", CART, [("price * 1", "price * 2", "unverified")])


def test_the_gems_inside_a_gem_are_tested_too(project, needs):
    needs("rspec")
    inner = {"plugin.gemspec": "", "lib/cart.rb": CART, "spec/cart_spec.rb": SPEC}
    outer = {"shop.gemspec": "", "lib/cart.rb": CART, "test/cart_test.rb": MINITEST}
    project.commit(outer | {f"plugin/{path}": text for path, text in inner.items()})
    ran = {run["name"] for run in project.json("check")["checks"] if run["status"] == "passed"}
    assert ran == {"ruby", "minitest", "rspec"}
    check_edits(project, "plugin/lib/cart.rb", CART, [RUBY_EDITS[0], RUBY_EDITS[5]])
