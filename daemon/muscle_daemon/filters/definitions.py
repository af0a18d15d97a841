"""Read and validate `filters.yaml`, and load the filters that come with muscle."""

import functools
import hashlib
import os
import re
from typing import Annotated, Any, NamedTuple

from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from muscle_client.wire.decoding import decode
from muscle_daemon.domain.record import Record, nearest, without_blanks
from muscle_daemon.domain.text import one_line
from muscle_daemon.system import yaml_text
from muscle_daemon.system.yaml_text import InvalidYamlError

_MOST_BYTES = 256 * 1024
_MOST_FILTERS = 200
_MOST_ITEMS = 200


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"it is not a regular expression ({error})") from None
    return pattern


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Regex = Annotated[str, Field(min_length=1, max_length=4000), AfterValidator(_compiles)]
Regexes = Annotated[list[Regex], Field(max_length=_MOST_ITEMS), BeforeValidator(_as_list)]
Texts = Annotated[list[str], Field(max_length=_MOST_ITEMS), BeforeValidator(_as_list)]


class _YamlRecord(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """Drop the keys that have no value, so that their defaults apply."""
        if not isinstance(given, dict):
            raise ValueError("it should hold `key: value` lines")
        return without_blanks(given)


class Example(_YamlRecord):
    input: str
    exit_code: int = 0
    expected: str | None = None
    expected_contains: Texts = Field(default_factory=list)
    expected_not_contains: Texts = Field(default_factory=list)
    name: str | None = None

    @model_validator(mode="after")
    def _expects_something(self) -> "Example":
        if self.expected is None and not self.expected_contains + self.expected_not_contains:
            raise ValueError("it needs `expected`, `expected_contains` or `expected_not_contains`")
        return self


def _aliased(*names: str, **options: Any) -> Any:
    return Field(validation_alias=AliasChoices(*names), **options)


class Filter(_YamlRecord):
    name: str = Field(pattern=r"^\S([^\p{C}]*\S)?$", max_length=80)
    description: str | None = None
    command_regex: Regex | None = _aliased("command_regex", "command", default=None)
    keep_regexes: Regexes = _aliased("keep_regexes", "keep_regex", default_factory=list)
    strip_regexes: Regexes = _aliased("strip_regexes", "strip_regex", default_factory=list)
    heading_regex: Regex | None = None
    line_cap: int | None = Field(default=None, ge=1)
    success_message: str | None = Field(default=None, max_length=500)
    unless: Regex | None = None
    tests: list[Example] = Field(default_factory=list, max_length=_MOST_ITEMS)


class _Document(_YamlRecord):
    filters: list[Filter] = Field(default_factory=list, max_length=_MOST_FILTERS)


class InvalidFileError(Exception):
    """A filters file cannot be used. The message says where the fault is, and what it is."""


class FilterFile(NamedTuple):
    """The bytes of a filters file, read once so that what is trusted is what gets parsed."""

    path: str
    data: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


def read(path: str) -> FilterFile | None:
    if not os.path.lexists(path):
        return None
    if not os.path.isfile(path):
        raise InvalidFileError("it is not a regular file")
    try:
        with open(path, "rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InvalidFileError(str(error.strerror)) from error
    if len(data) > _MOST_BYTES:
        raise InvalidFileError("it is larger than 256 KiB")
    return FilterFile(path, data)


@functools.cache
def built_in() -> list[Filter]:
    with open(os.path.join(os.path.dirname(__file__), "built_in.yaml"), "rb") as file:
        return parse(file.read())


def built_in_for(command: str) -> Filter | None:
    """Find a command's built-in filter. Their regexes take linear time, so no worker is needed."""
    return next((f for f in built_in() if re.search(f.command_regex or "", command)), None)


def parse(data: bytes) -> list[Filter]:
    if (text := decode(data)) is None:
        raise InvalidFileError("it is not text")
    try:
        document = yaml_text.load(text)
    except InvalidYamlError as error:
        advice = "; put a regex in single quotes" if "escape" in error.problem else ""
        raise InvalidFileError(f"{error}{advice}") from None
    try:
        filters = _Document.model_validate({} if document is None else document).filters
    except ValidationError as error:
        raise InvalidFileError(_describe_error(error)) from None
    names = [each.name for each in filters]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InvalidFileError(f"two filters are named `{twice}`")
    return filters


def _describe_error(error: ValidationError) -> str:
    # A misspelt key is also reported as a missing one, which helps less.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    path = [str(part + 1) if isinstance(part, int) else part for part in first["loc"]]
    cause = first["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
    if first["type"] == "extra_forbidden":
        kinds: dict[int, type[Record]] = {1: _Document, 3: Filter}
        kind = kinds.get(len(path), Example)
        key = path.pop()
        if kind is Filter and key in ("command", "keep_regex", "strip_regex"):
            cause = f"`{key}` is another name for a key that it already has"
        else:
            cause = f"`{key}` is not a key; did you mean `{nearest(key, kind.model_fields)}`?"
    elif first["type"] == "missing":
        cause = f"`{path.pop()}` is missing"
    elif first["type"] == "string_pattern_mismatch":
        cause = "it should be one line of text"
    return one_line(f"at {' > '.join(path)}: {cause}" if path else cause, 300)
