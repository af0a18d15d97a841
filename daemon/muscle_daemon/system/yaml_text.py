"""Read and write YAML. ruamel is slow to import, so it is loaded on first use.

Reading refuses a document that is small as text but huge, or endless, once its aliases expand.
"""

import contextlib
import io
from collections.abc import Iterator, Sequence
from typing import Any

from muscle_daemon.domain.encoding import MAX_DEPTH, TOO_DEEP

_MOST_CHARACTERS = 2_000_000
_VALUE_OVERHEAD = 10
"""Each value counts as this many extra characters. Only aliases take 256 KiB past the limit."""
_TOO_LARGE = "its aliases expand to over 2 MB"
LIMIT_PROBLEMS = (TOO_DEEP, _TOO_LARGE)


class InvalidYamlError(ValueError):
    """YAML could not be read. `problem` quotes no value, as it may be secret. Lines start at 1."""

    def __init__(self, problem: str, line: int | None) -> None:
        super().__init__(f"line {line}: {problem}" if line else problem)
        self.problem, self.line = problem, line


def load(text: str, *, keep_layout: bool = False) -> Any:
    """Parse one document. With `keep_layout`, `dump` can write it back with its comments."""
    with _as_invalid_yaml():
        return bounded(_yaml(keep_layout)).load(text)


def load_all(text: str) -> list[Any]:
    with _as_invalid_yaml():
        return list(bounded(_yaml(False)).load_all(text))


def compose(text: str) -> Any:
    """Parse one document into ruamel's nodes, which record their positions in the text."""
    with _as_invalid_yaml():
        return bounded(_yaml(False)).compose(text)


def check_syntax(text: str) -> None:
    """Raise InvalidYamlError if the text does not parse. Tags and aliases are not resolved."""
    with _as_invalid_yaml():
        list(_yaml(False).parse(text))


def dump(documents: Sequence[Any], *, keep_layout: bool = False) -> str:
    output = io.StringIO()
    _yaml(keep_layout).dump_all(documents, output)
    return output.getvalue()


def _yaml(keep_layout: bool) -> Any:
    from ruamel.yaml import YAML

    yaml = YAML(typ="rt" if keep_layout else "safe", pure=True)
    yaml.width = 4096
    if keep_layout:
        yaml.preserve_quotes = True
        yaml.indent(mapping=2, sequence=4, offset=2)
    else:
        yaml.default_flow_style = False
        yaml.representer.sort_base_mapping_type_on_output = False
        yaml.representer.ignore_aliases = lambda data: True
    return yaml


@contextlib.contextmanager
def _as_invalid_yaml() -> Iterator[None]:
    from ruamel.yaml.error import YAMLError

    try:
        yield
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or "it is not valid YAML"
        line = mark.line + 1 if mark else None
        raise InvalidYamlError(problem.partition(" with value")[0], line) from None


def bounded(yaml: Any) -> Any:
    """Limit a ruamel loader's depth and size, so that it raises a `YAMLError` naming the limit.

    Documents are measured before they are built, since building them expands merge keys.
    """
    from ruamel.yaml import scanner

    class Scanner(yaml.Scanner or scanner.Scanner):  # type: ignore[misc]
        def fetch_flow_collection_start(self, *arguments: Any, **options: Any) -> None:
            # The scanner looks far ahead, at a cost that grows with each open bracket.
            if self.flow_level > MAX_DEPTH:
                raise _limit_error(TOO_DEEP, self.reader.get_mark())
            super().fetch_flow_collection_start(*arguments, **options)

    class Composer(yaml.Composer):  # type: ignore[misc]
        room = _MOST_CHARACTERS

        def compose_document(self) -> Any:
            try:
                document = super().compose_document()
            except RecursionError:
                raise _limit_error(TOO_DEEP) from None
            self.room = _room_after(document, self.room)
            return document

    yaml.Scanner, yaml.Composer = Scanner, Composer
    return yaml


def _room_after(document: Any, room: int) -> int:
    pending = [(document, 0)]
    while pending:
        node, depth = pending.pop()
        if node.id == "scalar":
            room -= len(node.value)
        elif depth >= MAX_DEPTH:
            raise _limit_error(TOO_DEEP, node.start_mark)
        else:
            inner = node.value if node.id == "sequence" else [n for p in node.value for n in p]
            room -= _VALUE_OVERHEAD * len(inner)
            pending += [(each, depth + 1) for each in inner]
        if room < 0:
            raise _limit_error(_TOO_LARGE)
    return room


def _limit_error(problem: str, mark: Any = None) -> Exception:
    from ruamel.yaml.error import MarkedYAMLError

    return MarkedYAMLError(problem=problem, problem_mark=mark)
