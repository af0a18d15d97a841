"""Export a Lane, and import one: as a new Lane, as a later version, or merged with the one here."""

import re
import secrets
from dataclasses import replace
from typing import Any, Literal

from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_REFUSED, MuscleError
from muscle_daemon.domain.text import now, one_line, plain
from muscle_daemon.lanes import (
    bookmarks,
    brief,
    checkpoint,
    directives,
    handover,
    ownership,
    portable,
    records,
    scopes,
)
from muscle_daemon.lanes.checkpoint import LIMIT, REPLACED, Checkpoint
from muscle_daemon.lanes.handover import ChangedLane
from muscle_daemon.lanes.lane import Lane, Receipt, SourceGap, id_of
from muscle_daemon.lanes.ownership import Actor
from muscle_daemon.lanes.portable import CarriedDirective, Extras, Portable
from muscle_daemon.runtime.request import Request

Origin = Literal["import", "team"]

UNCHANGED = "It was there already."

_NOTES_BYTES = 32 * 1024
_LONGEST_NOTE = 4000


def read(request: Request, text: str) -> tuple[Checkpoint, Extras | None, list[str]]:
    """Parse a file and mask its secrets. Return its parts, and a warning if it held any."""
    size = checkpoint.size(text.removeprefix("\ufeff").replace("\r\n", "\n"))
    # The line of extras may take a file past the limit of its checkpoint.
    if size > 2 * LIMIT or "<!-- muscle: " not in text:
        handover.require_size(size, "The file")
    content, extras = portable.parse(text)
    handover.require_size(checkpoint.size(original := checkpoint.render(content)), "The file")
    for section in content.sections.values():
        section.text = request.masked(section.text)
    content.preamble, warnings = request.masked(content.preamble), []
    if checkpoint.render(content) != original:
        warnings.append(
            "It held what looks like a secret, which was masked, so an export will differ there."
        )
    if extras:
        extras.scopes = scopes.checked(extras.scopes)
        extras.sources = [plain(request.masked(note), _LONGEST_NOTE) for note in extras.sources]
        extras.reopen_if = [one_line(request.masked(text), 1000) for text in extras.reopen_if]
        for directive in extras.directives:
            directive.text = plain(request.masked(directive.text), 2000)
    return content, extras, warnings


def names_in(content: Checkpoint) -> tuple[str, str]:
    return str(content.value("role")).lower(), str(content.value("lane") or "default")


def as_portable(connection: Connection, lane: Lane, version: int | None = None) -> Portable:
    content = checkpoint.for_export(records.checkpoint_of(connection, lane, version))
    versions = [event.details for event in records.events(connection, lane, ["version"])]
    versions = [each for each in versions if each["version"] <= (version or lane.version)]
    extras = Extras(scopes=lane.scopes, closed=lane.state == "closed", unsourced=lane.unsourced)
    extras.sources = _latest_notes(versions)
    if version in (None, lane.version):
        extras.reopen_if = lane.receipt.reopen_conditions if lane.receipt else []
        extras.directives = [
            CarriedDirective(at=d.created_at, sender=d.sender, text=d.text, done=d.state == "done")
            for d in _own_directives(connection, lane)[-portable.MOST_DIRECTIVES :]
        ]
    else:
        then = {key: versions[0].get(key) for key in ("scopes", "closed", "unsourced")}
        extras = extras.model_copy(update=then if "scopes" in versions[0] else {"closed": False})
    found, history = Portable(content, extras), list(lane.revisions)
    while history and history[-1] != found.revision:
        history.pop()
    extras.revisions = " ".join(history or [found.revision])
    return found


def _latest_notes(versions: list[dict[str, Any]]) -> list[str]:
    """Return the latest source notes that fit, oldest first, of versions listed newest first."""
    notes, room = list[str](), _NOTES_BYTES
    for details in versions:
        for note in (plain(each, _LONGEST_NOTE) for each in details.get("sources", [])[::-1]):
            if note not in notes and (room := room - checkpoint.size(note)) >= 0:
                notes.append(note)
    return notes[: portable.MOST_NOTES][::-1]


def compared(here: Portable, content: Checkpoint, extras: Extras | None) -> Portable:
    """Complete a file for comparing. One without extras says nothing against the scope here."""
    return Portable(content, extras or Extras(scopes=here.extras.scopes, closed=here.extras.closed))


async def import_(
    request: Request, actor: Actor, text: str, *, merge: bool = False, origin: Origin = "import"
) -> ChangedLane:
    content, extras, warnings = read(request, text)
    role, name = names_in(content)
    await bookmarks.catch_up(request, id_of(role, name))

    def change(connection: Connection) -> ChangedLane:
        if lane := records.get(connection, id_of(role, name)):
            here = as_portable(connection, lane)
            file = compared(here, content, extras)
            relation = portable.relation(file, here)
            if relation == "same" and not _has_news(file, here):
                summary = brief.summary(lane, idle=False)
                return ChangedLane(**dict(summary), warnings=[UNCHANGED])
            _refuse_unless_taken(lane, file, here, relation, merge=merge)
            if relation != "same":
                warnings.extend(_fence(lane, actor, origin))
            what = _update(connection, lane, file, here, relation)
            if lane.writer and lane.scopes != here.extras.scopes:
                there = replace(actor, checkout=lane.checkout)
                warnings.extend(ownership.require_no_overlap(connection, lane, there))
        else:
            lane = handover.new_lane(connection, actor, role, name, [])
            file, here, what = Portable(content, extras or Extras()), None, "Imported."
            lane.from_file, lane.revisions = origin, file.history[:-1]
            _take_state(lane, file)
        known = here.extras.sources if here else []
        notes = [note for note in file.extras.sources if note not in known]
        _take_directives(connection, lane, file.extras.directives)
        records.add_version(connection, lane, file.content, actor.writer, what, sources=notes)
        return handover.changed(connection, lane, actor, "imported", warnings)

    return await request.memory().write(change)


def _has_news(file: Portable, here: Portable) -> bool:
    """Tell whether a file with the same content has source notes or directives to take."""
    known = {(each.at, each.text): each.done for each in here.extras.directives}
    return not set(file.extras.sources) <= set(here.extras.sources) or any(
        (each.at, each.text) not in known or (each.done and not known[each.at, each.text])
        for each in file.extras.directives
    )


def _refuse_unless_taken(
    lane: Lane, file: Portable, here: Portable, relation: portable.Relation, *, merge: bool
) -> None:
    if relation == "earlier":
        message = f"Lane {lane.label} exists, and has all that the file has, and more."
        hint = f"Nothing was changed. `muscle lane export {lane.label}` gives the later version."
        raise MuscleError("LANE_EXISTS", message, hint)
    if relation == "diverged" and not merge:
        opening = f"Lane {lane.label} and the file have both changed, so nothing was imported."
        message = " ".join([opening, *portable.differences(file, here)])
        hint = "Add --merge to keep what both have."
        raise MuscleError("LANE_DIVERGED", message, hint, EXIT_REFUSED)


def _fence(lane: Lane, actor: Actor, origin: Origin) -> list[str]:
    """Release a Lane whose writer has not seen what is coming in, and return a warning."""
    if origin == "import" and lane.is_written_by(actor.writer):
        return []
    writer, lane.from_file = lane.writer, origin
    if not writer:
        return []
    lane.displaced = [writer, *lane.aliases]
    ownership.let_go(lane)
    lane.state = "released"
    advice = f"Take it up again with `muscle lane resume {lane.label} --claim`."
    return [f"Lane {lane.label} has moved on, so {writer} is no longer its writer. {advice}"]


def _update(
    connection: Connection, lane: Lane, file: Portable, here: Portable, relation: portable.Relation
) -> str:
    """Make `file` and `lane` into the next version, and return its summary."""
    present = records.checkpoint_of(connection, lane)
    if relation == "same":
        file.content = present
        return "Imported source notes and directives."
    history = file.history if relation == "later" else [*here.history, *file.history]
    if relation == "diverged":
        portable.merge(file, here, _common_ancestor(connection, lane, file))
    lane.revisions = history if file.extras.revisions or relation != "later" else []
    for key, section in file.content.sections.items():
        # Old versions are restored from the lengths of the sections, so these must only grow.
        if key not in REPLACED and not section.text.startswith(present.sections[key].text):
            added = map(checkpoint.bullet, portable.lacking(present, file.content, key))
            section.text = "\n".join(filter(None, [present.sections[key].text, *added]))
    handover.require_size(checkpoint.size(checkpoint.render(file.content)), "The checkpoint")
    lane.imported_save = str(file.content.value("updated_at") or "")[:30]
    for claim in (claim for claim in lane.claims if not claim.file):
        claim.outdated_by = claim.outdated_by or ["the Lane"]
    _take_state(lane, file)
    records.set_manifest(connection, lane, None)
    return "Imported a later version." if relation == "later" else "Merged with a file."


def _common_ancestor(connection: Connection, lane: Lane, file: Portable) -> Portable | None:
    """Return the latest version here that the file's Lane went through too, if there is one."""
    theirs = set(file.history)
    for event in records.events(connection, lane, ["version"]):
        if event.details.get("revision") in theirs:
            return as_portable(connection, lane, event.details["version"])
    return None


def _take_state(lane: Lane, file: Portable) -> None:
    head, extras = file.content.value("head"), file.extras
    lane.saved_head = head if re.fullmatch(r"[0-9a-f]{40,64}", str(head)) else None
    lane.scopes = extras.scopes
    _take_gaps(lane, extras.unsourced)
    was_closed = lane.state == "closed"
    if extras.closed:
        ownership.let_go(lane)
        lane.state = "closed"
    elif was_closed:
        lane.state = "released"
    known = lane.receipt.reopen_conditions if lane.receipt else []
    if (extras.closed and not was_closed) or not set(extras.reopen_if) <= set(known):
        lane.receipt = Receipt(
            id=secrets.token_hex(4),
            closed_at=now(),
            writer="another clone",
            scopes=extras.scopes,
            head=lane.saved_head,
            checks_status="not run",
            checks=[],
            unverified=["It was closed in another clone, whose checks are no evidence here."],
            reopen_conditions=list(dict.fromkeys(known + extras.reopen_if)),
        )


def _take_gaps(lane: Lane, unsourced: int | None) -> None:
    """Keep the gaps here, whose requests can still be quoted, and add one for the file's others."""
    others = (unsourced or 0) - sum(gap.requests for gap in lane.gaps)
    if unsourced is not None and (others > 0 or not lane.gaps):
        lane.gaps.append(SourceGap(version=lane.version + 1, requests=max(others, 0)))


def _own_directives(connection: Connection, lane: Lane) -> list[directives.Directive]:
    every = directives.listed(connection, lane.role, done_too=True)
    return [each for each in every if each.lane and each.is_for(lane)]


def _take_directives(connection: Connection, lane: Lane, carried: list[CarriedDirective]) -> None:
    known = {(each.created_at, each.text): each for each in _own_directives(connection, lane)}
    for each in carried:
        # A file's text is shown in the brief, and is never pushed to an agent as an order.
        directive = known.get((each.at, each.text)) or directives.send(
            connection, lane.role, each.sender, each.text, "muscle", lane.name, [lane.label]
        )
        directive.created_at = each.at
        if each.done:
            directive.state = "done"
        directives.save(connection, directive)
