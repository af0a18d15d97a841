"""The in-memory state of hooks, which lets them answer at once and write to the database later."""

import time
from dataclasses import dataclass, field

from sqlalchemy import Connection

from muscle_daemon.agents.hooks import conversations
from muscle_daemon.agents.hooks.conversations import Conversation, Turn
from muscle_daemon.hosts.payloads import HostEvent
from muscle_daemon.runtime.request import Request
from muscle_daemon.store import audit
from muscle_daemon.system.settings import Settings

_IN_MEMORY = 50


@dataclass
class HookState:
    """What the daemon keeps in memory between one hook and the next."""

    conversations: dict[str, tuple[Conversation, Turn]] = field(default_factory=dict)
    answers: dict[str, str] = field(default_factory=dict)
    """The answers given to the latest hook events, by event id."""


@dataclass
class HookCall:
    request: Request
    settings: Settings
    event: HostEvent
    conversation: Conversation
    turn: Turn
    heard: bool
    """Whether the hook is still waiting for an answer. False for an event replayed from disk."""
    events: list[audit.AuditEvent] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)
    unrecorded: list[str] = field(default_factory=list)
    """These lines of the answer quote a transcript, so they must not be stored."""

    def note(self, what: str, summary: str, **details: object) -> None:
        about, session = {"host": self.event.host, "event": self.event.name}, self.event.session
        event = audit.event(f"hook_{what}", session, summary, "muscle", **about, **details)
        self.events.append(event)

    async def save(self) -> None:
        # Copy the conversation, since the next hook may change it during the write.
        copy, events, self.events = self.conversation.model_copy(deep=True), self.events, []

        def change(connection: Connection) -> None:
            conversations.save(connection, copy)
            audit.record(connection, events)
            if self.event.moment == "start":
                conversations.prune(connection)

        await self.request.database.write(change)


async def call_for(
    request: Request, settings: Settings, event: HostEvent, *, heard: bool
) -> HookCall:
    known = request.services.state(HookState).conversations
    key = conversations.id_of(event.session)
    if key not in known:
        stored = await request.database.read(conversations.load, key)
        known.setdefault(key, (stored or Conversation(id=key), Turn()))
    known[key] = known.pop(key)
    for old in list(known)[:-_IN_MEMORY]:
        del known[old]
    return HookCall(request, settings, event, *known[key], heard)
