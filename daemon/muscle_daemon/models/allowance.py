"""The tokens that work which nobody asked for may use in a day. The count outlives the daemon."""

from dataclasses import dataclass

from sqlalchemy import Connection

from muscle_daemon.domain.text import now
from muscle_daemon.store import state
from muscle_daemon.store.database import Database


def spent_today(connection: Connection) -> int:
    day, tokens = state.automatic_spend(connection)
    return tokens if day == now()[:10] else 0


@dataclass(frozen=True)
class Allowance:
    database: Database
    daily: int

    @property
    def refusal(self) -> str:
        return f"today's {self.daily:,} tokens for automatic work are used up (model.daily_tokens)"

    async def reserve(self, tokens: int) -> bool:
        """Before a request, so that neither a crash nor requests side by side can pass the cap."""

        def change(connection: Connection) -> bool:
            fits = spent_today(connection) + tokens <= self.daily
            return fits and _add(connection, tokens)

        return await self.database.write(change)

    async def correct(self, by: int) -> None:
        await self.database.write(_add, by)


def _add(connection: Connection, tokens: int) -> bool:
    state.set_automatic_spend(connection, now()[:10], max(0, spent_today(connection) + tokens))
    return True
