"""Languages that muscle recognises, and for which it has no rules or tools of its own."""

from typing import Any

from muscle_daemon.languages.spec import LanguageSpec


def _parsed(name: str, extensions: str, **more: Any) -> LanguageSpec:
    """Describe a language for which ast-grep has a grammar of the same name."""
    first = extensions.split()[0]
    return LanguageSpec(name, {extensions: first}, {name: first}, **more)


OTHERS = (
    _parsed("csharp", "cs", aliases="c#", imports="using", folder_is_namespace=True),
    _parsed("kotlin", "kt kts", family="java", definitions="fun", folder_is_namespace=True),
    _parsed("php", "php", index_files="index", check_commands="phpunit"),
    _parsed(
        "ruby",
        "rb rake",
        interpreters="ruby",
        comments="#",
        imports="require require_relative",
        imports_only_itself=True,
        folder_is_namespace=True,
        check_commands="rspec",
    ),
    _parsed("scala", "scala", family="java"),
    _parsed("swift", "swift", folder_is_namespace=True),
    _parsed("lua", "lua", comments="--"),
    _parsed("elixir", "ex exs", comments="#"),
    _parsed("dart", "dart", generated_paths=r"\.g\.dart"),
    LanguageSpec("shell", {"sh bash zsh fish": ""}, interpreters="bash zsh sh", comments="#"),
    LanguageSpec("sql", {"sql": ""}, comments="--"),
    LanguageSpec("vue", {"vue": ""}, family="javascript", index_files="index"),
    LanguageSpec("svelte", {"svelte": ""}, family="javascript", index_files="index"),
    LanguageSpec("html", {"html htm": ""}, comments=""),
    LanguageSpec(
        "css", {"css scss less": ""}, index_files="index", generated_paths=r"\.min\.css|\.css\.map"
    ),
)
