"""Define the files for a rule in words and for a note, and turn memory into them and back."""

from typing import Any

from pydantic import Field, field_validator

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.finding import CATEGORIES, SEVERITIES, Level, rank
from muscle_daemon.domain.memory import Contract, Note, NoteCategory, Rule
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line, plain
from muscle_daemon.memory import rules, shared_files
from muscle_daemon.runtime.operation import checked_scope
from muscle_daemon.system.masking import mask


class _Scoped(Record):
    @field_validator("scope", check_fields=False)
    @classmethod
    def _is_inside(cls, glob: str | None) -> str | None:
        try:
            return None if glob is None else checked_scope(glob)
        except MuscleError as error:
            raise ValueError(error.message) from None


class SharedRule(_Scoped):
    id: str | None = Field(default=None, pattern=r"^r-[0-9a-f]{10}$")
    text: str = Field(pattern=r"\S", max_length=1000)
    scope: str = "**"
    severity: Level = "medium"
    category: str = "best_practice"
    analyzer: str | None = Field(default=None, max_length=200, pattern=r"^\S+$")
    function: str | None = Field(default=None, max_length=1000, pattern=r"^.+:[^:]+$")

    @property
    def key(self) -> str:
        return self.id or rules.id_for(self.text, self.scope)

    def fields(self) -> dict[str, Any]:
        """Return the fields of the rule that this file stands for."""
        path, _, name = one_line(self.function or "", 1000).rpartition(":")
        return {
            "text": one_line(mask(self.text), 500),
            "scope": self.scope,
            "severity": SEVERITIES[rank(self.severity)],
            "category": self.category if self.category in CATEGORIES else "best_practice",
            "contract": Contract(file=path, function=name) if name else None,
        }


class SharedNote(_Scoped):
    category: NoteCategory
    title: str = Field(pattern=r"\S", max_length=1000)
    scope: str | None = None
    content: str = ""

    def fields(self) -> dict[str, Any]:
        title, content = one_line(mask(self.title), 1000), plain(mask(self.content), 10**8)
        return dict(self) | {"title": title, "content": content}


def of_rule(rule: Rule) -> SharedRule:
    contract = rule.contract and f"{rule.contract.file}:{rule.contract.function}"
    return SharedRule.model_validate(
        rule.model_dump(include={"text", "scope", "category"})
        | {"id": rules.id_for(rule.text, rule.scope), "severity": rule.severity.lower()}
        | {"analyzer": rule.kind, "function": contract}
    )


def note_text(note: Note) -> str:
    return shared_files.dump(SharedNote(**note.model_dump(include=set(SharedNote.model_fields))))
