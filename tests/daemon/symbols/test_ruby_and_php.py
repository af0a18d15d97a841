"""A model is shown the callees and callers of Ruby and PHP, and never a namesake."""

import pytest


def ruby(opening, method, word):
    return f"{opening}\n  def {method}\n    {word}\n  end\nend\n"


def php(namespace, opening, word):
    method = f"  function save($n) {{\n    return {word};\n  }}\n"
    return f"<?php\nnamespace {namespace};\n{opening} {{\n{method}}}\n"


STORES = {
    "src/Old/Store.php": php("Shop\\Old", "class Store", "DECOY"),
    "src/New/Store.php": php("Shop\\Fresh", "class Store", "WANTED"),
}
PROJECTS = {
    "ruby: a class of the same module": {
        "lib/shop/store.rb": f"module Shop\n{ruby('class Store', 'full?(n)', 'WANTED')}end\n",
        "lib/bank/store.rb": f"module Bank\n{ruby('class Store', 'full?(n)', 'DECOY')}end\n",
        "lib/shop/use.rb": f"module Shop\n{ruby('class Use', 'run', 'Store.new.full? 4')}end\n",
    },
    "ruby: a module that many files open": {
        "lib/shop.rb": "module Shop\nend\n",
        "lib/shop/store.rb": ruby("class Shop::Store", "self.save", "WANTED"),
        "lib/store.rb": ruby("class Store", "self.save", "DECOY"),
        "lib/shop/other.rb": "module Shop\nend\n",
        "use.rb": "Shop::Store.save\n",
    },
    "ruby: a mixin's method, called by its bare name": {
        "taxed.rb": ruby("module Taxed", "tax", "WANTED"),
        "other.rb": ruby("class Other", "tax", "DECOY"),
        "use.rb": ruby("class Use\n  include Taxed", "run", "1 + tax"),
    },
    "ruby: a base, and not a block's variable": {
        "base.rb": ruby("class Base\n  def row = DECOY", "save(n)", "WANTED"),
        "use.rb": ruby("class Use < Base", "run", "[1].each { |row| save row }"),
    },
    "ruby: an attribute": {
        "store.rb": ruby("class Store", "save", "WANTED"),
        "other.rb": ruby("class Other", "save", "DECOY"),
        "use.rb": ruby(
            "class Use\n  attr_reader :kept\n  def initialize\n    @kept = Store.new\n  end",
            "run",
            "kept.save",
        ),
    },
    "ruby: a required file": {
        "a/fees.rb": "def fee(n)\n  WANTED\nend\n",
        "b/fees.rb": "def fee(n)\n  DECOY\nend\n",
        "a/use.rb": 'require_relative "fees"\nfee 41\n',
    },
    "php: an alias in a group": STORES
    | {"use.php": "<?php\nuse Shop\\{Fresh\\Store as Kept};\n(new Kept)->x;\nKept::save(41);\n"},
    "php: a property's type": STORES
    | {
        "src/Run.php": "<?php\nuse Shop\\Fresh\\Store;\nclass Run {\n  private ?Store $kept;\n"
        "  function run() { $this->kept?->save(41); }\n}\n"
    },
    "php: a promoted parameter, in the same namespace": STORES
    | {
        "src/New/Run.php": "<?php\nnamespace Shop\\Fresh;\nclass Run {\n"
        "  function __construct(private Store $kept) {}\n"
        "  function run() { $this->kept->save(41); }\n}\n"
    },
    "php: a trait": {
        "a/Saves.php": php("A", "trait Saves", "WANTED"),
        "a/Other.php": php("A", "class Other", "DECOY"),
        "b/Run.php": "<?php\nuse A\\Saves;\nclass Run {\n  use Saves;\n"
        "  function run() { $this->save(41); }\n}\n",
    },
    "php: a function, from a template": {
        "lib/fees.php": "<?php\nfunction fee($n) {\n  return WANTED;\n}\n",
        "page.phtml": "<h1>What's due</h1>\n<b><?= fee(41) ?></b>\n",
    },
}


@pytest.mark.long
@pytest.mark.parametrize("files", PROJECTS.values(), ids=PROJECTS)
def test_a_name_means_its_own_definition(project, model, files):
    project.commit(files)
    *_, user = files
    project.review(user, "--no-linters")
    callees = model.requests[-1].section("CALLEES")
    assert "WANTED" in callees and "DECOY" not in callees


@pytest.mark.parametrize("name", ["ruby: an attribute", "php: a property's type"])
def test_a_changed_method_comes_with_its_caller(project, model, name):
    project.commit(files := PROJECTS[name])
    home = next(path for path, text in files.items() if "WANTED" in text)
    project.write(home, files[home].replace("WANTED", "CHANGED"))
    project.review("--changed", "--no-linters")
    assert "kept" in model.requests[-1].section("CALLERS")
