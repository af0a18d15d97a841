"""Cap the tokens that automatic work may use in a day. The count survives daemon restarts."""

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
        """Reserve tokens before a request, so that no crash or parallel request exceeds the cap."""

        def change(connection: Connection) -> bool:
            fits = spent_today(connection) + tokens <= self.daily
            if fits:
                _add(connection, tokens)
            return fits

        return await self.database.write(change)

    async def correct(self, by: int) -> None:
        await self.database.write(_add, by)


def _add(connection: Connection, tokens: int) -> None:
    state.set_automatic_spend(connection, now()[:10], max(0, spent_today(connection) + tokens))
