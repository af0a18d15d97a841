"""One hook's dealings with its conversation. Answers come from memory, and writes follow them."""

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
    finished_turns: dict[str, dict[str, str]] = field(default_factory=dict)
    """By conversation, its files as they were before the turn that is yet to be learned from."""
    answers: dict[str, str] = field(default_factory=dict)
    """What the latest hook events were told, by event id."""


@dataclass
class HookCall:
    request: Request
    settings: Settings
    event: HostEvent
    conversation: Conversation
    turn: Turn
    heard: bool
    """False for an event that was kept while the daemon was away: its hook has long ended."""
    events: list[audit.AuditEvent] = field(default_factory=list)

    def note(self, what: str, summary: str, **details: object) -> None:
        about = {"host": self.event.host, "event": self.event.name}
        self.events.append(
            audit.event(f"hook_{what}", self.event.session, summary, "muscle", **about, **details)
        )

    async def save(self) -> None:
        # Copied now, since the next hook may change it while the writer is at work.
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
