"""Read, validate and write a model pack's two files, `pack.json` and `lessons.json`."""

import functools
import os
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from muscle_client.wire.decoding import read_text
from muscle_client.wire.errors import MuscleError, write_error
from muscle_client.wire.files import write_atomically
from muscle_daemon.domain.encoding import json_fault, parse_untrusted_json
from muscle_daemon.domain.record import Record, without_blanks
from muscle_daemon.domain.text import digest, one_line, squeeze
from muscle_daemon.system.masking import mask
from muscle_daemon.system.model_names import checked_canonical

MANIFEST, LESSONS = "pack.json", "lessons.json"
LONGEST_LESSON = 600
MOST_LESSONS = 200

M = TypeVar("M", bound=BaseModel)


def _checked_text(text: str) -> str:
    text = squeeze(text)
    if not text or not text.isprintable():
        raise ValueError("it is empty, or holds characters that cannot be seen")
    if mask(text) != text:
        raise ValueError("it holds what looks like a secret")
    return text


Key = Annotated[str, AfterValidator(checked_canonical)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.+:/@-]{0,99}$")]
Format = Literal["1.0"]


class _Tolerant(Record):
    model_config = ConfigDict(extra="ignore")

    _blanks = model_validator(mode="before")(without_blanks)


class Advice(_Tolerant):
    canonical_model_key: Key
    lesson_key: Name
    lesson_text: Annotated[str, Field(max_length=LONGEST_LESSON), AfterValidator(_checked_text)]
    scope_tags: list[Name] = Field(default=[], max_length=20)
    safety_scope: Literal["review-only", "review-and-fix", "all-stages"] = "review-only"
    portability: Literal["portable"] = "portable"
    evidence: dict[str, Any] = Field(default={})
    rationale: str | None = Field(default=None, max_length=1000)


class PackManifest(_Tolerant):
    schema_version: Format
    repository_layout_version: Format
    lessons_schema_version: Format
    repository_path: str
    canonical_model_key: Key
    version: Name
    supported_aliases: list[Annotated[str, Field(max_length=200)]] = Field(max_length=50)
    pack_id: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.-]{0,59}$")] | None = None


class _Lessons(_Tolerant):
    schema_version: Format
    canonical_model_key: Key
    lesson_count: int
    lessons: list[Advice] = Field(max_length=MOST_LESSONS)


class Bundle(Record):
    manifest: PackManifest
    lessons: list[Advice]

    @property
    def key(self) -> str:
        return self.manifest.canonical_model_key

    @property
    def pack_id(self) -> str:
        return self.manifest.pack_id or self.key.replace("/", "-").replace("@", "-")

    @property
    def digest(self) -> str:
        return digest(self.model_dump(include={"manifest", "lessons"}))

    def files(self) -> dict[str, str]:
        listed = _Lessons(
            schema_version="1.0",
            canonical_model_key=self.key,
            lesson_count=len(self.lessons),
            lessons=self.lessons,
        )
        parts = {MANIFEST: self.manifest, LESSONS: listed}
        return {
            name: part.model_dump_json(indent=2, exclude_none=True) + "\n"
            for name, part in parts.items()
        }


def folder_for(key: str) -> str:
    """Return the folder that holds a model's pack in a repository of packs."""
    return f"packs/{key}"


def new(key: str, pack_id: str | None, version: str, lessons: list[Advice]) -> Bundle:
    manifest = PackManifest(
        schema_version="1.0",
        repository_layout_version="1.0",
        lessons_schema_version="1.0",
        repository_path=folder_for(key),
        canonical_model_key=key,
        version=version,
        supported_aliases=[],
        pack_id=pack_id,
    )
    return Bundle(manifest=manifest, lessons=lessons)


def parse(read: Callable[[str], str]) -> Bundle:
    """Parse and validate a pack. `read` returns the text of one of its files, by name."""
    manifest, listed = _parsed(PackManifest, MANIFEST, read), _parsed(_Lessons, LESSONS, read)
    key, names = manifest.canonical_model_key, [each.lesson_key for each in listed.lessons]
    if manifest.repository_path.strip("/").lower() != folder_for(key):
        raise _invalid(MANIFEST, f"repository_path should be {folder_for(key)}")
    keys = {listed.canonical_model_key, *(each.canonical_model_key for each in listed.lessons)}
    if keys != {key}:
        raise _invalid(LESSONS, f"it has lessons for another model than {key}")
    if listed.lesson_count != len(names):
        raise _invalid(LESSONS, f"lesson_count is {listed.lesson_count}, but it has {len(names)}")
    if len(set(names)) < len(names):
        raise _invalid(LESSONS, "two lessons have the same lesson_key")
    return Bundle(manifest=manifest, lessons=listed.lessons)


def load(folder: str) -> Bundle:
    return parse(lambda name: read_text(os.path.join(folder, name), regular=True))


def write(folder: str, bundle: Bundle) -> None:
    try:
        os.makedirs(folder, exist_ok=True)
        for name, text in bundle.files().items():
            write_atomically(os.path.join(folder, name), text.encode())
    except OSError as error:
        raise write_error(error, folder) from error


@functools.cache
def shipped() -> dict[str, Bundle]:
    root = os.path.join(os.path.dirname(__file__), "shipped")
    return {name: load(os.path.join(root, name)) for name in sorted(os.listdir(root))}


def _parsed(kind: type[M], name: str, read: Callable[[str], str]) -> M:
    try:
        return kind.model_validate(parse_untrusted_json(read(name)))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the whole"
        raise _invalid(name, f"{place}: {first['msg'].removeprefix('Value error, ')}") from None
    except ValueError as error:
        raise _invalid(name, json_fault(error)) from None


def _invalid(name: str, cause: str) -> MuscleError:
    message = f"The pack's {name} is not valid: {one_line(cause, 300)}."
    hint = "Nothing was changed. docs/reference/memory.md has the format."
    return MuscleError("INVALID_PACK", message, hint)
