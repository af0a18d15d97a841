"""A Lane as a file: its checkpoint, and one last line for what that format has no place for.

The line is a comment in the last section, so the front matter and headings stay as MUSE has them.
"""

import functools
import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, ValidationError

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.encoding import parse_untrusted_json
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import one_line
from muscle_daemon.lanes import checkpoint, records
from muscle_daemon.lanes.checkpoint import HEADINGS, REPLACED, Checkpoint, comparable

MOST_NOTES = 200
MOST_DIRECTIVES = 50

Relation = Literal["same", "later", "earlier", "diverged"]
_Text = Annotated[str, Field(max_length=4000)]

_LINE = re.compile(r"(?m)^<!-- muscle: (.*) --> *(?:\n|\Z)")
_MOST_DIFFERENCES = 8


class CarriedDirective(Record):
    at: str = Field(max_length=30)
    sender: str = Field(pattern=f"^{checkpoint.NAME}$")
    text: _Text
    done: bool = False


class Extras(Record):
    model_config = ConfigDict(extra="ignore")  # A later release may carry more.

    scopes: list[_Text] = Field(default=[], max_length=1000)
    closed: bool = False
    reopen_if: list[_Text] = Field(default=[], max_length=1000)
    sources: list[_Text] = Field(default=[], max_length=MOST_NOTES)
    unsourced: int | None = Field(
        default=None, ge=0, le=10**9, description="The requests in its source gaps, if it has any."
    )
    directives: list[CarriedDirective] = Field(default=[], max_length=MOST_DIRECTIVES)
    revisions: str = Field(
        default="", pattern=r"^[0-9a-f ]*$", max_length=9 * records.MOST_REVISIONS
    )


@dataclass
class Portable:
    content: Checkpoint
    extras: Extras

    @property
    def revision(self) -> str:
        return records.revision(self.content, self.extras.scopes, is_closed=self.extras.closed)

    @property
    def history(self) -> list[str]:
        """List the digests of its earlier contents, and last that of this one."""
        earlier = self.extras.revisions.split()
        return earlier if earlier[-1:] == [self.revision] else [*earlier, self.revision]


def render(lane: Portable) -> str:
    text, carried = checkpoint.render(lane.content), lane.extras.model_dump(exclude_defaults=True)
    if carried.keys() <= {"revisions"} and len(lane.history) == 1:
        return text
    line = json.dumps(carried, ensure_ascii=False).replace(">", r"\u003e")
    ending = "" if text.endswith("\n") else "\n"
    return f"{text}{ending}<!-- muscle: {line} -->\n"


def parse(text: str) -> tuple[Checkpoint, Extras | None]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    conflict = re.search(r"(?m)^<{7} ", text)
    if conflict and "\n>>>>>>> " in text[conflict.end() :]:
        number = text.count("\n", 0, conflict.start()) + 1
        hint = "Take one side with `git checkout --theirs FILE`, and import that with --merge."
        message = f"Line {number} of the checkpoint: it has a merge conflict."
        raise MuscleError("BAD_CHECKPOINT", message, hint)
    content, lines = checkpoint.parse(_LINE.sub("", text)), list(_LINE.finditer(text))
    try:
        return content, Extras.model_validate(parse_untrusted_json(lines[-1][1])) if lines else None
    except ValueError as error:
        where = error.errors()[0]["loc"] if isinstance(error, ValidationError) else ()
        cause = f"`{where[0]}` is not as muscle wrote it" if where else "it is not a JSON object"
        number = text.count("\n", 0, lines[-1].start()) + 1
        hint = "Export it again, or delete that line, which has the scope. Nothing was stored."
        raise MuscleError(
            "BAD_CHECKPOINT", f"Line {number} of the checkpoint: {cause}.", hint
        ) from None


def relation(file: Portable, here: Portable) -> Relation:
    """Tell how a file's Lane stands to the one here. Taking a `later` one loses nothing."""
    if file.revision == here.revision:
        return "same"
    is_later, is_earlier = _descends(file, here), _descends(here, file)
    if is_later and is_earlier:  # A change was made and then undone, such as closing.
        return "later" if len(file.history) > len(here.history) else "earlier"
    if is_later or is_earlier:
        return "later" if is_later else "earlier"
    return "diverged"


def lacking(content: Checkpoint, other: Checkpoint, key: str) -> list[str]:
    """List the items that `other` has in a section and `content` has not."""
    if content.sections[key].text.startswith(other.sections[key].text) and key not in REPLACED:
        return []
    have, missing = Counter(map(comparable, content.items(key))), []
    for item in other.items(key):
        have[comparable(item)] -= 1
        if have[comparable(item)] < 0:
            missing.append(item)
    return missing


def merge(file: Portable, here: Portable, ancestor: Portable | None) -> None:
    """Settle in `file` the parts that a save replaces: the side that changed one wins.

    Where both did, or nothing tells which did, both are kept.
    """

    def winner(part: Callable[[Portable], object]) -> Portable | None:
        if part(here) == part(file) or (ancestor and part(ancestor) == part(here)):
            return file
        return here if ancestor and part(ancestor) == part(file) else None

    for key in REPLACED:
        section = file.content.sections[key]
        if side := winner(functools.partial(_items, key=key)):
            section.text = side.content.sections[key].text
            continue
        ours, theirs = here.content.items(key), lacking(here.content, file.content, key)
        if key == "next_action" and ours and theirs:
            ours = [f"One clone said: {item}" for item in ours]
            theirs = [f"Another said: {item}" for item in theirs]
        section.text = "\n".join(map(checkpoint.bullet, ours + theirs))
    both = here.extras, file.extras
    side = winner(lambda each: sorted(each.extras.scopes))
    scopes = side.extras.scopes if side else both[0].scopes + both[1].scopes
    file.extras.scopes = list(dict.fromkeys(scopes))
    file.extras.closed = all(each.closed for each in both)
    counts = [each.unsourced for each in both if each.unsourced is not None]
    file.extras.unsourced = max(counts, default=None)


def differences(file: Portable, here: Portable) -> list[str]:
    """Say in a sentence for each side what only that side has."""
    sentences = []
    for name, one, other in (("Only here", here, file), ("Only in the file", file, here)):
        rows = [
            f'{heading} "{one_line(item, 160)}"'
            for key, heading in HEADINGS.items()
            for item in lacking(other.content, one.content, key)
        ]
        rows += [f"scope `{s}`" for s in one.extras.scopes if s not in other.extras.scopes]
        rows += ["it is closed"] if one.extras.closed and not other.extras.closed else []
        if len(rows) > _MOST_DIFFERENCES:
            rows[_MOST_DIFFERENCES:] = [f"and {len(rows) - _MOST_DIFFERENCES:,} more"]
        sentences += [f"{name}: {'; '.join(rows)}."] if rows else []
    return sentences


def _items(lane: Portable, key: str) -> list[str]:
    return lane.content.items(key)


def _descends(child: Portable, parent: Portable) -> bool:
    growing = [key for key in HEADINGS if key not in REPLACED]
    if any(lacking(child.content, parent.content, key) for key in growing):
        return False
    if parent.revision in child.history:
        return True
    # With no history to go by, as after a save by MUSE, it must have grown, and undo nothing.
    has_grown = any(lacking(parent.content, child.content, key) for key in growing)
    is_untouched = len(parent.history) == len(child.history) == 1
    return has_grown and (_replaceable(child) == _replaceable(parent) or is_untouched)


def _replaceable(lane: Portable) -> object:
    items = [lane.content.items(key) for key in REPLACED]
    return items, sorted(lane.extras.scopes), lane.extras.closed
