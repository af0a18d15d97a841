"""Find a PHP project's checks: the interpreter's syntax check, and PHPUnit or Pest."""

from collections.abc import Iterator

from muscle_daemon.languages.tooling import diagnostics, test_results
from muscle_daemon.languages.tooling.tool import OUT, Selection, Tool, ToolSite, missing

_PHPUNIT = ("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")
_MOST_PARSED = 2000
# Before PHP 8.3, `php -l` takes one file.
_PARSE = """\
$status = 0;
foreach (array_slice($argv, 1) as $path) {
    try {
        token_get_all(file_get_contents($path), TOKEN_PARSE);
    } catch (ParseError $error) {
        echo "$path:{$error->getLine()}: error: {$error->getMessage()} [invalid-syntax]\\n";
        $status = 1;
    }
}
exit($status);
"""
_AUTOLOAD = "vendor/autoload.php"
_INSTALL = "Run `composer install`."


def detect(site: ToolSite, selection: Selection) -> Iterator[Tool]:
    selection = selection.of("php")
    php = site.program("php")
    homes = selection.homes(lambda folder: site.has(folder, "composer.json", *_PHPUNIT))
    if loose := selection.outside(homes):
        if php:
            yield _syntax(php, "", loose)
        else:
            yield from missing("php", ["compile"], "", "Install PHP.")
    for home in homes:
        if not php:
            yield from missing("php", ["compile", "test"], home, "Install PHP.")
            continue
        yield _syntax(php, home, selection.under(home))
        if not site.has(home, *_PHPUNIT):
            why = ("there is no phpunit.xml", "Add one, or set checks.test.")
            yield Tool("phpunit", "test", home, skip=why)
            continue
        own = [name for name in ("vendor/bin/pest", "vendor/bin/phpunit") if site.has(home, name)]
        lacks_packages = site.has(home, "composer.json") and not site.has(home, "vendor")
        program = site.path(home, own[0]) if own else site.program("phpunit")
        if not program or lacks_packages:
            yield from missing("phpunit", ["test"], home, _INSTALL)
            continue
        options = ["--do-not-cache-result", f"--log-junit={OUT}/{test_results.JUNIT_NAME}"]
        settings = "".join(site.text(home, name) for name in _PHPUNIT)
        # Only the project's own PHPUnit loads Composer's classes unasked.
        if not own and "bootstrap=" not in settings and site.has(home, _AUTOLOAD):
            options.append(f"--bootstrap={_AUTOLOAD}")
        command = [program, *options, *selection.tests_seen_from(home)]
        bails = any(f'stopOn{kind}="true"' in settings for kind in ("Failure", "Error", "Defect"))
        yield Tool("phpunit", "test", home, command, test_results.any_runner, bails=bails)


def _syntax(php: str, home: str, files: list[str]) -> Tool:
    command = [php, "-r", _PARSE, "--", *files[:_MOST_PARSED]]
    return Tool("php", "compile", home, command, diagnostics.lines)
